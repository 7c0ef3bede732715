-- One row for each date. A row counts for its share of its client, so that the mean over clients can be drawn by day.
with sizes as (
    select
        client_hash,
        row_count as client_rows
    from forecast_client_totals
)

select
    errors.day,
    count(*)::double as row_count,
    sum(1 / sizes.client_rows) as client_count,
    sum(columns('^(absolute|squared|hit|mistake)_\d+$')) as "\0",
    sum(columns('^absolute_\d+$') / sizes.client_rows) as "client_\0"
from forecast_errors as errors
inner join sizes on hash(errors.client) = sizes.client_hash
group by errors.day
order by errors.day
