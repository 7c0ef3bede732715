-- One row for each named client and each hashed group of the others.
select
    coalesce($first_named + list_position($named::ubigint[], client_hash) - 1, client_hash % $groups)::bigint as slot,
    sum(row_count)::double as row_count,
    count(*)::double as client_count,
    fsum(columns('^(absolute|squared|hit|mistake)_\d+$')) as "\0",
    fsum(columns('^absolute_\d+$') / row_count) as "client_\0"
from forecast_client_totals
group by slot
