-- One row for each date: a digest of its rows that does not depend on their order.
select
    coalesce(($day)::varchar, 'all') as day_name,
    sum($row_hash)::varchar as hash_sum
from $rows
group by day_name
