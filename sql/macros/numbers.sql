-- Numbers written as text. `plain` is the cell cast to a double, and `doubt` its text where that did not settle it.

-- 1.234 casts, but may mean 1234; 1e-06 casts, but proves no decimal point.
create temp macro doubtful_number(cell) as
case
    when try_cast(cell as double) is null then cell
    when cell like '%.___' and abs(try_cast(cell as double)) between 1 and 999.999 then cell
    when not contains(cell, '.') and try_cast(cell as double) <> trunc(try_cast(cell as double)) then cell
end;

create temp macro ascii_number(cell) as
lower(trim(translate(cell, '０１２３４５６７８９．，－−’' || chr(160) || chr(8239) || chr(9), '0123456789.,--''   ')));

-- Accountants write a loss as (5) or 5-.
create temp macro bare_number(cell) as regexp_replace(ascii_number(cell), '^\((\d.*)\)$|^(\d.*)-$', '-\1\2');

create temp macro with_decimal_point(cell) as
case
    when regexp_full_match(cell, '[+-]?(\d+|[1-9]\d{0,2}([, '']\d{3})+)(\.\d+)?(e[+-]?\d+)?')
        then try_cast(translate(cell, ', ''', '') as double)
end;

create temp macro with_decimal_comma(cell) as
case
    when regexp_full_match(cell, '[+-]?(\d+|[1-9]\d{0,2}([. '']\d{3})+)(,\d+)?(e[+-]?\d+)?')
        then try_cast(translate(cell, ',. ''', '.') as double)
end;

-- Which decimal mark a cell proves, '?' if it could be either, else null.
create temp macro mark_proved(plain, doubt) as
case
    when doubt is null then if(plain <> trunc(plain) and isfinite(plain), '.', null)
    when plain is not null then if(contains(doubt, '.'), '?', null)
    when with_decimal_point(bare_number(doubt)) <> with_decimal_comma(bare_number(doubt)) then '?'
    when with_decimal_point(bare_number(doubt)) = with_decimal_comma(bare_number(doubt)) then null
    when with_decimal_point(bare_number(doubt)) is not null then '.'
    when with_decimal_comma(bare_number(doubt)) is not null then ','
end;

create temp macro number_clues(plain, doubt) as
struct_pack(
    marks := [min(nullif(mark_proved(plain, doubt), '?')), max(nullif(mark_proved(plain, doubt), '?'))],
    unclear := arg_max(if(mark_proved(plain, doubt) = '?', doubt, null), contains(doubt, ',')),
    needs_parsing := bool_or(plain is null and doubt <> '')
);

-- Infinity stands for a cell that is no number: the contract refuses it.
create temp macro read_number(plain, doubt, comma_is_decimal, missing) as
case
    when doubt is null or (plain is not null and not comma_is_decimal) then plain
    when list_contains(missing, bare_number(doubt)) then null
    when bare_number(doubt) in ('yes', 'true', 'y', 't', 'да', 'истина', '是') then 1
    when bare_number(doubt) in ('no', 'false', 'n', 'f', 'нет', 'ложь', '否') then 0
    else coalesce(
        if(comma_is_decimal, with_decimal_comma(bare_number(doubt)), null),
        with_decimal_point(bare_number(doubt)),
        with_decimal_comma(bare_number(doubt)),
        'infinity'::double
    )
end;
