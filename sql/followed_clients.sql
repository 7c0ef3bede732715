-- The clients that come first by some size. The hash settles ties, whatever the order of the rows.
select
    hash(client) as client_hash,
    client
from $client_totals
order by $size desc, client_hash asc
limit $most
