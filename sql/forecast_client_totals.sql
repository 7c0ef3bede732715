-- One row for each client: its rows, and each model's summed errors and confusion counts.
select
    client,
    hash(client) as client_hash,
    count(*) as row_count,
    sum(columns('^(absolute|squared|hit|mistake)_\d+$')) as "\0"
from forecast_errors
where $parts = 1 or hash(client) % $parts = $part
group by client
