-- One row for each date: a digest of its rows that does not depend on their order.
select
    day,
    count(*) as row_count,
    sum(row_hash)::varchar as digest
from hashed_rows
group by day
