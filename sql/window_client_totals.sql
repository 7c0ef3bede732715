-- One row for each client: the sum of its totals over the days of the window.
-- each_days_totals is the days' files together. Clients are split into `parts` only where they would not fit in memory.
select
    client,
    coalesce(sum(columns(* exclude (client))), 0)
from each_days_totals
where $parts = 1 or hash(client) % $parts = $part
group by client
