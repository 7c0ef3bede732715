-- One row for each spelling in a segment column, the most common first.
select $value as spelling
from trial_rows
group by spelling
order by count(*) desc, spelling asc
limit $most
