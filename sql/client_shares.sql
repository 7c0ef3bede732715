-- One row for each slice of the trial (all of it, a date, a stratum): the sums that show how far
-- arms cluster in clients, which widens the chance spread of an arm's share.
with slices as (
    select
        client,
        arm_index,
        day,
        stratum,
        grouping(day, stratum) as slice_kind,
        sum(weight) as arm_weight
    from arm_rows
    where $parts = 1 or hash(client) % $parts = $part
    group by grouping sets ((client, arm_index), (client, arm_index, day), (client, arm_index, stratum))
    having slice_kind = 3 or (slice_kind = 1 and $by_day) or (slice_kind = 2 and $by_stratum)
),

clients as (
    select
        slice_kind,
        day,
        stratum,
        sum(arm_weight) as client_weight,
        sum(arm_weight * arm_weight) as same_arm_pairs
    from slices
    group by slice_kind, day, stratum, client
)

select
    slice_kind,
    day,
    stratum,
    sum(client_weight * client_weight) as all_pairs,
    sum(same_arm_pairs) as same_arm_pairs
from clients
group by slice_kind, day, stratum
