-- The rows, each with its client's mean predictions on that client's first date.
-- Later predictions may have seen the client's outcomes.
with first_days as (
    select
        client,
        min(day) as first_day
    from own_rows
    where complete
    group by client
),

means as (
    select
        own_rows.client,
        sum(own_rows.weight * columns('(?s)^prediction:.*')) / sum(own_rows.weight) as "\0"
    from own_rows
    inner join first_days
        on own_rows.client = first_days.client and own_rows.day is not distinct from first_days.first_day
    where own_rows.complete
    group by own_rows.client
),

own as (
    select * not like 'prediction:%' from own_rows
)

select *  -- noqa: AM04, RF02
from own
left join means using (client)  -- noqa: ST07
