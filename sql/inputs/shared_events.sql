-- An id with rows on two dates whose windows overlap, so that one event would count for both.
with neighbours as (
    select
        $id as id,
        day,
        day - lag(day) over (partition by $id order by day) as days_apart
    from $trial
)

select
    id,
    day
from neighbours
where days_apart between 1 and coalesce($within_days, days_apart)
order by id, day
limit 1
