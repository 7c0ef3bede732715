-- One row: how many clients there are, how many have several rows, and how many stand in several arms.
with clients as (
    select
        list_sum(list_value(*columns('(?s)^rows_in:.*'))) as row_count,
        greatest(*columns('(?s)^rows_in:.*')) as rows_in_main_arm
    from $client_totals
)

select
    count(*) as all_clients,
    count_if(row_count > 1)::bigint as with_several_rows,
    count_if(rows_in_main_arm < row_count)::bigint as in_several_arms,
    max(row_count) > min(row_count) as sizes_differ
from clients
