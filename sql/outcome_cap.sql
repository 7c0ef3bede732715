-- The pooled quantile of an outcome: the least value that at least that share of the rows do not exceed.
with highest as (
    select $outcome as outcome
    from trial_rows
    order by outcome desc
    limit $from_the_top
)

select
    min(outcome) as cap,
    (select min(trial_rows.$outcome) from trial_rows) as least_outcome
from highest
