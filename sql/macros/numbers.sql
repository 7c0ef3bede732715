-- Numbers written as text.

-- A quick test of a whole column: every cell casts, and if any has a point, one like 12.5 or 0.125 shows its meaning.
create temp macro is_plain_column(cell) as
bool_and(cell = '' or try_cast(cell as double) is not null)
and (
    not bool_or(contains(cell, '.'))
    or bool_or(cell like '0.%' or (contains(cell, '.') and cell not like '%.___' and ascii(cell[-1]) > 32))
);

-- Whether a plain cast leaves a doubt: it fails, or the cell is like 1.234, which may mean 1234.
create temp macro is_doubtful(cell) as
case
    when try_cast(cell as double) is null then cell <> ''
    when strlen(cell) < 16 then regexp_full_match(cell, '\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*')
    else false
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

-- Infinity stands for a cell that is no number: the contract refuses it.
create temp macro read_number(cell, comma_is_decimal, missing) as
case
    when not coalesce(is_doubtful(cell), false) then try_cast(cell as double)
    when list_contains(missing, bare_number(cell)) then null
    when bare_number(cell) in ('yes', 'true', 'y', 't', 'да', 'истина', '是') then 1
    when bare_number(cell) in ('no', 'false', 'n', 'f', 'нет', 'ложь', '否') then 0
    else coalesce(
        if(comma_is_decimal, with_decimal_comma(bare_number(cell)), null),
        with_decimal_point(bare_number(cell)),
        with_decimal_comma(bare_number(cell)),
        'infinity'::double
    )
end;
