-- One row for each date, stratum and arm, apart for rows with and without every prediction.
-- arm_rows is trial_rows with arms numbered as in `arms`, control first. `most_rows` guards against endless strata.
select
    day as date,
    stratum,
    ($arms::varchar[])[arm_index + 1] as arm,
    complete,
    count(*) as row_count,
    sum(weight) as weight,
    sum(weight * weight) as squared_weight,
    count_if(objective <> 0)::bigint as not_zero,
    count_if(objective <> 1)::bigint as not_one,
    sum(weight * columns('(?s)^outcome:(.*)')) as "sum:\1",
    min(columns('(?s)^outcome:(.*)')) as "least:\1",
    max(columns('(?s)^outcome:(.*)')) as "most:\1",
    count_if(columns('(?s)^has:(.*)'))::bigint as "predicted_by:\1"
from arm_rows
group by day, stratum, arm_index, complete
order by day, stratum, arm_index, complete
limit $most_rows
