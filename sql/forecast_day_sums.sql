-- One row for each date. A row counts for its share of its client, so that the mean over clients can be drawn by day.
with sizes as (
    select
        hash(client) as client_hash,
        row_count as client_rows
    from $client_totals
)

select
    forecast_rows.day as date,
    count(*)::double as rows_used,
    sum(1 / sizes.client_rows) as clients,
    sum(columns('(?s)^loss:.*')) as "\0",
    sum(columns('(?s)^loss:.*') / sizes.client_rows) as "client_\0"
from forecast_rows
inner join sizes on hash(forecast_rows.client) = sizes.client_hash
where forecast_rows.complete
group by forecast_rows.day
order by forecast_rows.day
