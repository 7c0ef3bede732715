-- The numbers, from 0, of the rows in use that hold most of the objective.
with numbered as (
    select
        row_number() over () - 1 as row_index,
        weight * abs(objective) as absolute_objective
    from used_rows
)

select row_index
from numbered
order by absolute_objective desc, row_index asc
limit $most
