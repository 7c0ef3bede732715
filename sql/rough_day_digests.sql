-- One row for each date: an exact digest of its rows but for their amounts, and a point that moves smoothly with those.
-- Each row is a step of length 1, at an angle that is set by its other cells and turned by each of its amounts.
with steps as (
    select
        coalesce(($day)::varchar, 'all') as day_name,
        $row_hash as row_hash,
        $turn as turn
    from $rows
)

select
    day_name,
    sum(row_hash)::varchar as hash_sum,
    count(*) as row_count,
    fsum(cos(row_hash % 6283 / 1000 + turn)) as x,
    fsum(sin(row_hash % 6283 / 1000 + turn)) as y
from steps
group by day_name
