-- One row for each client, over its rows that have every prediction: its size, and how much of the objective it holds.
select
    client,
    sum(weight) as weight,
    sum(weight * abs(objective)) as absolute_objective
from used_rows
where client is not null and ($parts = 1 or hash(client) % $parts = $part)
group by client
