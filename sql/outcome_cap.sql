-- An outcome's pooled quantile, the least value that at least that share of the rows do not exceed; and its mirror.
with highest as (
    select $outcome as outcome
    from trial_rows
    order by outcome desc
    limit $from_the_end
),

lowest as (
    select $outcome as outcome
    from trial_rows
    order by outcome asc
    limit $from_the_end
)

select
    (select min(highest.outcome) from highest) as upper_quantile,
    max(outcome) as lower_quantile
from lowest
