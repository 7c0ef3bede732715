-- One row for each pattern of which models have a prediction, with the baseline's errors on those rows.
select
    columns('^has_\d+$'),
    count(*) as row_count,
    coalesce(fsum(abs(baseline - actual)), 0) as absolute,
    coalesce(fsum(pow(baseline - actual, 2)), 0) as squared,
    coalesce(count_if((baseline >= $threshold) <> (actual = 1)), 0)::bigint as mistake
from forecast_rows
group by all
order by all
