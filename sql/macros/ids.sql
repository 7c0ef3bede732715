-- Ids are text, so that 7, 7.0 and '7' are one id and '007' is another.

create temp macro id_from_number(cell, exact_below) as
case
    when not abs(cell::double) < exact_below then null
    when cell = trunc(cell) then coalesce(try_cast(cell as bigint)::varchar, cell::hugeint::varchar)
    else cell::varchar
end;

-- A quick superset of the cells that tidy_id changes.
create temp macro maybe_untidy(cell) as
(strlen(cell) < 7 and not ascii(cell) between 48 and 57)
or contains(cell, ' ') or contains(cell, '.') or contains(cell, ',') or contains(cell, chr(9))
or contains(cell, chr(160));

create temp macro bare_id(cell) as trim(cell, ' ' || chr(9) || chr(160));

create temp macro tidy_id(cell, missing) as
case
    when list_contains(missing, lower(bare_id(cell))) then null
    -- A spreadsheet has rounded a long id, so different ids have become one.
    when regexp_full_match(bare_id(cell), '\d[.,]\d+[eE]\+\d+') then null
    else regexp_replace(bare_id(cell), '^(-?\d+)[.,]00?$', '\1')
end;
