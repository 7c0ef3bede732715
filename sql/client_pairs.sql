-- One row for each slice of the trial (all of it, a date, a stratum): the weight of the pairs of rows that share a
-- client, and of those that also share an arm. They show how far clustering widens the chance spread of an arm's share.
with client_arms as (
    select
        client,
        arm_index,
        day,
        stratum,
        case when grouping(day) = 0 then 'date' when grouping(stratum) = 0 then 'stratum' else 'all' end as slice_by,
        sum(weight) as arm_weight
    from arm_rows
    where $parts = 1 or hash(client) % $parts = $part
    group by grouping sets ((client, arm_index), (client, arm_index, day), (client, arm_index, stratum))
    having list_contains($slices_by, slice_by)
),

clients as (
    select
        slice_by,
        coalesce(day::varchar, stratum, '') as slice,
        sum(arm_weight) as client_weight,
        sum(arm_weight * arm_weight) as same_arm_pairs
    from client_arms
    group by slice_by, slice, client
)

select
    slice_by,
    slice,
    sum(client_weight * client_weight) as all_pairs,
    sum(same_arm_pairs) as same_arm_pairs
from clients
group by slice_by, slice
