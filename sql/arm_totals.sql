-- One row for each date, stratum and arm, apart for rows with and without every prediction.
select
    cell,
    day,
    stratum,
    arm_index,
    complete,
    count(*) as row_count,
    sum(weight) as weight,
    sum(weight * weight) as squared_weight,
    count_if(y_0 <> 0)::bigint as not_zero,
    count_if(y_0 <> 1)::bigint as not_one,
    sum(weight * columns('^y_\d+$')) as "sum_\0",
    min(columns('^y_\d+$')) as "least_\0",
    max(columns('^y_\d+$')) as "most_\0",
    count_if(columns('^has_\d+$'))::bigint as "rows_\0"
from arm_rows
group by cell, day, stratum, arm_index, complete
order by day, stratum, arm_index, complete
limit $most_rows
