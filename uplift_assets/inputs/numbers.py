"""Numbers written as text. Whether 1.234 is a decimal is shown by its own column or by a setting, or it is a fault."""

from typing import NamedTuple

from uplift_assets.inputs.parts import Column, Part
from uplift_assets.study.labels import MISSING
from uplift_assets.warehouse.database import Warehouse, filled, literal


class Marks(NamedTuple):
    """What a column's cells show, from sql/inputs/number_marks.sql."""

    proved: list[str]  # the decimal marks without which some cell is no number
    unclear: str | None  # a cell that either mark reads, as different numbers
    has_bare_wholes: bool  # 950 beside 1.250 is how thousands look
    needs_parsing: bool


def numbers_from_text(warehouse: Warehouse, part: Part, cells: list[str], setting: str | None) -> dict[str, Column]:
    warehouse.need_macros("numbers")
    columns = {cell: Column(cell, f"try_cast({cell}::varchar as double)", is_costly=True) for cell in cells}
    tests = ", ".join(f"is_plain_column({cell}::varchar)" for cell in cells)
    (are_plain,) = warehouse.rows(f"select {tests} from {part.scan}")
    doubtful = {
        cell: Marks(*warehouse.rows(filled("inputs/number_marks", cell=f"{cell}::varchar", rows=part.scan))[0])
        for cell, is_plain in zip(cells, are_plain, strict=True)
        if is_plain is False or setting == ","
    }
    # Other columns can raise a doubt, but never settle one: they may come from another system.
    point_is_usual = part.point_is_usual and not any("," in marks.proved for marks in doubtful.values())
    for cell, marks in doubtful.items():
        mark = _decimal_mark(marks, setting, point_is_usual)
        if marks.needs_parsing or mark != ".":
            value = f"read_number({cell}::varchar, {mark == ','}, {literal(list(MISSING))})"
            columns[cell] = Column(cell, value, is_costly=True, problem=None if mark else _problem(marks, setting))
    return columns


def _decimal_mark(marks: Marks, setting: str | None, point_is_usual: bool) -> str | None:
    """None if it matters, and the cells, the setting and the kind of file are silent or disagree."""
    if marks.unclear is None:
        return "."
    candidates = {*marks.proved, setting} - {None}
    if point_is_usual and "," not in marks.unclear:
        if marks.proved:
            return "."  # whatever the setting says of the study's other files
        if not marks.has_bare_wholes:
            candidates.add(".")
    return candidates.pop() if len(candidates) == 1 else None


def _problem(marks: Marks, setting: str | None) -> str:
    problem = f"in {marks.unclear!r} the mark could set off decimals or thousands"
    if len(marks.proved) > 1:
        return f"{problem}, and the other numbers have both decimal points and commas. Write them all one way."
    if setting:
        return (
            f"{problem}, and the file disagrees with data.decimal. Write its numbers without thousands marks, and "
            "either with that decimal mark or with the setting removed."
        )
    return f'{problem}, and the column\'s other numbers do not tell. Set data.decimal to "." or ",".'
