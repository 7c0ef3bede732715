-- One row for each date and each pattern of which models have a prediction, with every model's summed losses.
select
    day as date,
    complete,
    columns('(?s)^has:.*'),
    count(*) as row_count,
    coalesce(fsum(columns('(?s)^loss:.*')), 0) as "\0"
from forecast_rows
group by all
order by all
