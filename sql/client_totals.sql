-- One row for each client, over its rows that have every prediction: its size, how much of the objective it holds,
-- and its rows in each arm.
-- used_rows is trial_rows without those that lack a prediction. Clients are split into `parts` only to fit in memory.
select
    client,
    sum(weight) as weight,
    sum(weight * abs(objective)) as absolute_objective,
    count_if(columns('(?s)^in_arm:(.*)'))::double as "rows_in:\1"
from used_rows
where client is not null and ($parts = 1 or hash(client) % $parts = $part)
group by client
