-- One row for each validated row of a segment, with defaults for the columns that the study does not set.
-- `complete` says that every model has every prediction that it needs for the row.
select
    $client as client,
    $day as day,
    $weight as weight,
    $complete as complete,
    $other_columns
from $source
where $segment
