"""Numbers written as text. Whether 1.234 is a decimal is shown by its own column or by a setting, or it is a fault."""

from typing import NamedTuple

from uplift_assets.inputs.parts import Part
from uplift_assets.study.labels import MISSING
from uplift_assets.study.sections import FileFormat
from uplift_assets.warehouse.database import Warehouse, filled, literal


class Marks(NamedTuple):
    """What a column's cells show. sql/inputs/number_marks.sql says how."""

    proved: list[str]
    unclear: str | None
    has_bare_wholes: bool
    needs_parsing: bool


def find_marks(warehouse: Warehouse, part: Part, cells: list[str]) -> dict[str, Marks]:
    """By cell, for the columns that a plain cast does not settle."""
    if not cells:
        return {}
    warehouse.need_macros("numbers")
    (doubts,) = warehouse.rows(
        f"select {', '.join(f'bool_or(is_doubtful({cell}))' for cell in cells)} from {part.scan}"
    )
    return {
        cell: Marks(*warehouse.rows(filled("inputs/number_marks", cell=cell, rows=part.scan))[0])
        for cell, is_doubtful in zip(cells, doubts, strict=True)
        if is_doubtful
    }


def decimal_mark(column: Marks, part_columns: list[Marks], part: Part, form: FileFormat) -> str | None:
    """None if it matters and is not known. The rest of the file can raise a doubt, but never settles one."""
    if column.unclear is None:
        return "."
    stated = {form.decimal} if form.decimal else set()
    candidates = set(column.proved) | stated
    if part.point_is_usual and "," not in column.unclear and not any("," in each.proved for each in part_columns):
        if column.proved:
            return "."  # whatever the setting says of the study's other files
        if not column.has_bare_wholes:  # 950 beside 1.250 is how thousands look
            candidates.add(".")
    return candidates.pop() if len(candidates) == 1 else None


def unclear_number(column: Marks, form: FileFormat) -> str:
    problem = f"in {column.unclear!r} the mark could set off decimals or thousands"
    if len(column.proved) > 1:
        return f"{problem}, and the other numbers have both decimal points and commas. Write them all one way."
    if form.decimal:
        return (
            f"{problem}, and the file disagrees with data.decimal. Write its numbers without thousands marks, and "
            "either with that decimal mark or with the setting removed."
        )
    return f'{problem}, and the column\'s other numbers do not tell. Set data.decimal to "." or ",".'


def number_sql(cell: str, column: Marks | None, mark: str | None) -> str:
    if column and (column.needs_parsing or mark == ","):
        return f"read_number({cell}, {mark == ','}, {literal(list(MISSING))})"
    return f"try_cast({cell} as double)"
