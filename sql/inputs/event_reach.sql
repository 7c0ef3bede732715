-- The dates that the events cover. A few strays, such as a mistyped year, must not stretch them: those are the first
-- and the last three events, or a twentieth of a usual day's if that is more. `holes` are the dates in between
-- that have none and should have many.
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
),

extent as (
    select
        min(day) as first_day,
        max(day) as last_day,
        coalesce(arg_min(event_count >= greatest(usual_count / 2, 20), day), false) as starts_abruptly
    from placed
    where least(up_to_here, from_here_on) > greatest(usual_count / 20, 3)
),

calendar as (
    select unnest(generate_series(first_day, last_day, interval 1 day))::date as day from extent
),

-- What a date should have is the lesser of two medians: that of its weekday, and that of the fortnight on either side.
expected as (
    select
        calendar.day,
        by_day.event_count,
        least(
            coalesce(median(by_day.event_count) over (partition by dayofweek(calendar.day)), 0),
            median(by_day.event_count) over (order by calendar.day rows between 14 preceding and 14 following)
        ) as expected_count
    from calendar
    left join by_day on calendar.day = by_day.day
)

select
    first_day,
    last_day,
    starts_abruptly,
    (
        select list(expected.day order by expected.day)
        from expected
        where expected.event_count is null and expected.expected_count >= 20
    ) as holes
from extent
