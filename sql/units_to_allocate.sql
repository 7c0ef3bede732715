-- One row for each unit, with its predictions and its client's draw from 0 to 1.
-- MD5 is the same in every release and every warehouse, so a saved policy keeps choosing the same clients.
select
    unit,
    ('0x' || left(md5(coalesce(client, unit)), 8))::uinteger / 4294967296 as draw,
    $other_columns
from arm_rows
