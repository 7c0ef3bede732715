-- One row: the order of day, month and year that reads most of a column's dates, and a date
-- that an equally good order reads as another day. Dates that the order does not read are left for the contract.
with written_dates as (
    select distinct date_part_of(cell) as written from $cells
),

readings as (
    select
        written,
        unnest(['day_first', 'month_first', 'year_first']) as date_order,
        unnest([
            calendar_day(written, $day_first), calendar_day(written, $month_first), calendar_day(written, $year_first)
        ]) as read_as
    from written_dates
),

best_orders as (
    select date_order
    from readings
    group by date_order
    qualify count(read_as) = max(count(read_as)) over ()
)

select
    min(date_order) as date_order,
    if(count(distinct read_as) > 1, written, null) as unclear
from readings
where date_order in (select best_orders.date_order from best_orders)
group by written
order by unclear nulls last
limit 1
