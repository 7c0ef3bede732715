-- One row for each client: the sum of its totals over the days of the window.
select
    client,
    coalesce(sum(columns(* exclude (client))), 0)
from day_totals
where $parts = 1 or hash(client) % $parts = $part
group by client
