-- One row: what a column of numbers written as text shows about its decimal mark.
-- Only a cell's shape matters, so digits are blurred first, which leaves few shapes to read both ways.
with shapes as (
    select
        translate($cell, '23456789', '11111111') as shape,
        min($cell) as example
    from $rows
    group by shape
),

readings as (
    select
        shape,
        example,
        with_decimal_point(bare_number(shape)) as by_point,
        with_decimal_comma(bare_number(shape)) as by_comma
    from shapes
)

select
    list_distinct([
        max(if(by_point is not null and by_comma is null, '.', null)),
        max(if(by_comma is not null and by_point is null, ',', null))
    ]) as proved,
    -- Such as 1.234. One with a comma comes first, as no kind of file makes that usual.
    first(example order by contains(example, ',') desc, example) filter (where by_point <> by_comma) as unclear,
    bool_or(regexp_full_match(shape, '\s*[+-]?1\d{0,2}\s*')) as has_bare_wholes,
    bool_or(shape <> '' and try_cast(example as double) is null) as needs_parsing
from readings
