-- The rows, each with its client's mean predictions on that client's first date in the whole trial.
-- Later predictions may have seen the client's outcomes.
with first_days as (
    select
        client,
        min(day) as first_day
    from all_rows
    where complete
    group by client
),

means as (
    select
        all_rows.client,
        sum(all_rows.weight * columns('(?s)^prediction:.*')) / sum(all_rows.weight) as "\0"
    from all_rows
    inner join first_days
        on all_rows.client = first_days.client and all_rows.day is not distinct from first_days.first_day
    where all_rows.complete
    group by all_rows.client
),

own as (
    select * not like 'prediction:%' from own_rows
)

select *  -- noqa: AM04, RF02
from own
left join means using (client)  -- noqa: ST07
