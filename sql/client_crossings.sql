-- One row for the clients with 1, 2, 3, and 4 or more rows: how many stand in several arms, and how many would if each
-- row were drawn anew, or if each client kept one draw while the arms' shares changed.
with sampled as (
    select
        client,
        arm_index,
        $cell_hash as cell_hash
    from used_rows
    where (hash(client) >> 32) % $every = 0
),

client_arms as (
    select
        sampled.client,
        count(*) as row_count,
        bool_and(sampled.arm_index = cell_shares.arm_index) as is_always_here,
        product(cell_shares.share) as chance_of_always,
        min(cell_shares.share) as least_share
    from sampled
    inner join cell_shares on sampled.cell_hash = cell_shares.cell_hash
    group by sampled.client, cell_shares.arm_index
),

clients as (
    select
        least(max(row_count), 4) as size_class,
        not bool_or(is_always_here) as is_mixed,
        least(sum(chance_of_always), 1) as chance_of_staying,
        1 - sum(least_share) as chance_of_being_moved
    from client_arms
    group by client
)

select
    size_class,
    count(*) as client_count,
    count_if(is_mixed)::bigint as mixed,
    fsum(1 - chance_of_staying) as mixed_if_by_row,
    fsum(chance_of_staying * (1 - chance_of_staying)) as variance_if_by_row,
    fsum(chance_of_being_moved) as mixed_if_by_client
from clients
group by size_class
order by size_class
