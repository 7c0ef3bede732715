-- Events' ids that the trial has as written, and those that it has in another spelling: with other leading zeros,
-- thousands marks or letter case.
with trial_ids as (
    select distinct $id::varchar as id from $trial
),

event_ids as (
    select
        id,
        id in (select trial_ids.id from trial_ids) as is_known
    from (select distinct $id::varchar as id from $events) as distinct_ids
),

plain_trial_ids as (
    select regexp_replace(lower(id), $ignored, '', 'g') as id
    from trial_ids
    where not (select bool_and(event_ids.is_known) from event_ids)
)

select
    count(*) filter (where not is_known) as respelt,
    count(*) filter (where is_known) as as_written,
    min(id) filter (where not is_known) as example
from event_ids
where is_known or regexp_replace(lower(id), $ignored, '', 'g') in (select plain_trial_ids.id from plain_trial_ids)
