-- One row if some id stands on several dates with nothing to show that it is the same unit on each.
-- One client on all of them shows it. Where the trial has no clients, the date stands in for the client.
select unit
from $rows
where unit is not null
group by unit
having min(day) <> max(day) and min($client) <> max($client)
order by unit
limit 1
