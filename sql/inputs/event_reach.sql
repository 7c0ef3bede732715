-- The dates that the events cover. A few strays, such as a mistyped year, must not stretch them: those are the first
-- and the last three events, or a twentieth of a usual day's if that is more.
with by_day as (
    select
        day,
        count(*) as event_count
    from $events
    where day is not null
    group by day
),

placed as (
    select
        day,
        event_count,
        sum(event_count * event_count) over () / sum(event_count) over () as usual_count,
        sum(event_count) over (order by day asc) as up_to_here,
        sum(event_count) over (order by day desc) as from_here_on
    from by_day
)

select
    min(day) as first_day,
    max(day) as last_day,
    coalesce(arg_min(event_count >= greatest(usual_count / 2, 20), day), false) as starts_abruptly
from placed
where least(up_to_here, from_here_on) > greatest(usual_count / 20, 3)
