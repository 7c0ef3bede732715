-- One row for each client of a trial: its size, and how much of the objective it holds.
select
    client,
    hash(client) as client_hash,
    sum(weight) as stake_size,
    sum(weight * abs(y_0)) as stake_outcome
from used_rows
where $parts = 1 or hash(client) % $parts = $part
group by client
