-- The trial's rows, each with the sums of its events, and 0 where it has none.
-- An event counts from the day of the row's assignment, and for `within_days` days after it.
-- noqa: disable=RF02,AM04
with summed as (
    select
        assigned.$id as id,
        $assigned_day as assigned_day,
        count(*) as event_count,
        $sums
    from $trial as assigned
    inner join $events as events on assigned.$id = events.$id and $is_in_window
    group by all
)

select
    trial.*,
    coalesce(columns(summed.* exclude (id, assigned_day)), 0)
from $trial as trial
left join summed on trial.$id = summed.id and $trial_day is not distinct from summed.assigned_day
