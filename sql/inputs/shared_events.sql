-- An id with two rows whose windows overlap, so that one event would count for both.
with neighbours as (
    select
        $id as id,
        row_number() over in_order as place,
        $day - lag($day) over in_order as days_apart
    from $trial
    window in_order as (partition by $id order by $day)
)

select id
from neighbours
where place > 1 and not coalesce(days_apart > $within_days, false)
order by id
limit 1
