-- Dates written as text. A time with an offset falls on the day of the connection's time zone.

create temp macro date_part_of(cell) as regexp_replace(trim(cell), '[T ,]+\d{1,2}:\d{2}.*$', '');

create temp macro time_part_of(cell) as regexp_extract(trim(cell), '[T ,](\d{1,2}:\d{2}.*)$', 1);

-- %Y also takes 26, as the year 26.
create temp macro real_day(moment) as if(year(moment::date) between 1900 and 2200, moment::date, null);

create temp macro calendar_day(written, formats) as
case
    -- A spreadsheet's serial number, from 1982 to 2091.
    when regexp_full_match(written, '[3-6]\d{4}([.,]\d+)?') then date '1899-12-30' + left(written, 5)::integer
    else real_day(try_strptime(regexp_replace(written, '^(\d{8})\.0$', '\1'), formats))
end;

create temp macro read_day(cell, formats) as
case
    when regexp_full_match(time_part_of(cell), '(?i)[\d:.]* ?([ap]m)?') then calendar_day(date_part_of(cell), formats)
    -- Not a zone's initials: CST is both Chicago's and China's.
    when regexp_matches(time_part_of(cell), '(Z|UTC|GMT|[+-][\d:]+|/\w+)$')
        then try_cast(
            calendar_day(date_part_of(cell), formats) || ' ' || regexp_replace(time_part_of(cell), ' ([+-])', '\1')
            as timestamptz
        )::date
end;
