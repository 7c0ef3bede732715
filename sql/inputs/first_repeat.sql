-- One row, or none: the first key that stands in several rows, and how many such keys there are.
select
    row($key) as repeated_key,
    count(*) over () as repeated_keys
from $rows
where $id is not null
group by repeated_key
having count(*) > 1
order by repeated_key
limit 1
