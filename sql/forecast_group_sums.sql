-- One row for each followed client, and for each hashed group of the others.
select
    coalesce(
        $first_followed + list_position($followed::ubigint[], hash(client)) - 1, hash(client) % $hashed_groups
    )::bigint as place,
    sum(row_count) as rows_used,
    count(*)::double as clients,
    fsum(columns('(?s)^loss:.*')) as "\0",
    fsum(columns('(?s)^loss:.*') / row_count) as "client_\0"
from $client_totals
group by place
