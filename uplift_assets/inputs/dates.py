"""Dates written as text. The order of day, month and year is the one that fits all of a file's dates, or a setting."""

import re

import duckdb

from uplift_assets.errors import InputError
from uplift_assets.inputs.failures import first_line
from uplift_assets.inputs.parts import Column, Part
from uplift_assets.warehouse.database import Warehouse, filled, literal

_CLEAR = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%d-%b-%y"]
_CLEAR += [form.replace("M", month) for month in ("%b", "%B") for form in ("%d M %Y", "%d-M-%Y", "M %d, %Y")]
_ORDERS = {
    "day_first": ["%d/%m/%y", "%d-%m-%y", "%d.%m.%y", "%d/%m/%Y", "%d-%m-%Y", *_CLEAR],
    "month_first": ["%m/%d/%y", "%m-%d-%y", "%m.%d.%y", "%m/%d/%Y", "%m-%d-%Y", *_CLEAR],
    "year_first": ["%y/%m/%d", "%y-%m-%d", "%y.%m.%d", *_CLEAR],
}
_SPELT_OUT_ZONE = re.compile(r"%[HI].*?(?:(?P<offset>[+-]\d\d(?::?\d\d)?)\W*$|(?<!%)(?:Z|UTC|GMT)\W*$)")


def days_from_text(warehouse: Warehouse, part: Part, cell: str, date_format: str | None) -> Column:
    text = f"{cell}::varchar"
    if date_format:
        return Column(cell, _by_format(warehouse, text, date_format), is_costly=True)
    iso = f"if({text} like '____-__-__', try_cast({text} as date), null)"
    others = f"(select {text} as cell from {part.scan} where {iso} is null)"
    if not warehouse.rows(f"from {others} limit 1"):
        return Column(cell, iso, is_costly=True)
    warehouse.need_macros("dates")
    formats = {order: literal(forms) for order, forms in _ORDERS.items()}
    ((order, unclear),) = warehouse.rows(filled("inputs/date_order", cells=others, **formats))
    problem = unclear and (
        f"the date {unclear!r} is ambiguous, and the others do not tell the order of day, month and year. "
        'Set data.date_format, such as "%d/%m/%Y", "%m/%d/%Y" or "%y.%m.%d".'
    )
    return Column(cell, f"coalesce({iso}, read_day({text}, {formats[order]}))", is_costly=True, problem=problem)


def _by_format(warehouse: Warehouse, cell: str, date_format: str) -> str:
    """A file that does not fit the setting may still have ISO dates."""
    warehouse.need_macros("dates")
    moment = f"try_strptime(trim({cell}), {literal(date_format)})"
    if zone := _SPELT_OUT_ZONE.search(date_format):  # strptime would skip it as mere text, and take the time as local
        moment = f"try_strptime(trim({cell}) || ' {zone['offset'] or '+00'}', {literal(date_format + ' %z')})"
    try:
        warehouse.rows(f"select try_strptime('', {literal(date_format)})")
    except duckdb.Error as error:
        raise InputError(f'data.date_format: {first_line(error)}. Write it like "%d/%m/%Y".') from None
    return f"coalesce(real_day({moment}), read_day({cell}, {literal([date_format, '%Y-%m-%d'])}))"
