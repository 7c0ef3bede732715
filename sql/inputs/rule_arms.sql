-- One row for each way in which a rule's column spells an arm, the commonest first.
select
    $named as spelling,
    count(*) as row_count
from $rows
where $named is not null
group by spelling
order by row_count desc, spelling asc
limit $most
