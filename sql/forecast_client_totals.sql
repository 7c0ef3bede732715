-- One row for each client, over its rows that every model predicted: their number, and each model's summed losses.
select
    client,
    count(*)::double as row_count,
    sum(columns('(?s)^loss:.*')) as "\0"
from forecast_rows
where complete and client is not null and ($parts = 1 or hash(client) % $parts = $part)
group by client
