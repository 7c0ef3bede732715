"""A workbook's sheet of rows."""

import io
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.inputs.failures import first_line
from uplift_assets.inputs.fields import Field, columns_held, find_columns
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import CHUNK_ROWS
from uplift_assets.inputs.sheets import HEAD_ROWS, Sheet, header_place
from uplift_assets.study.sections import FileFormat


def workbook_sheet(file: File, fields: list[Field], form: FileFormat) -> Sheet:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.filesystem.cat_file(file.url)))
        if form.sheet and form.sheet not in book.sheet_names:
            raise InputError(f"{file.url} has no sheet {form.sheet!r}. {suggestion(form.sheet, book.sheet_names)}")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in ([form.sheet] if form.sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"{file.url}: not a whole workbook ({first_line(error)}). Save it again.") from None
    heads = {name: [list(map(_cell_text, row)) for row in rows[:HEAD_ROWS]] for name, rows in sheets.items()}
    name = _only_sheet(file, heads, fields)
    place = header_place(file, heads[name], fields)
    header, rows = heads[name][place], sheets[name][place + 1 :]
    found = find_columns(header, fields)
    amounts = {place for field in found if field.kind == "number" for place in found[field]}
    amounts -= {place for field in found if field.kind != "number" for place in found[field]}
    chunks = (
        pa.table(
            {
                f"c{column}": [_cell_text(row[column], column in amounts) for row in rows[start : start + CHUNK_ROWS]]
                for column in range(len(header))
            }
        )
        for start in range(0, len(rows), CHUNK_ROWS)
    )
    return Sheet(header, place + 2, chunks, point_is_usual=False)


def _only_sheet(file: File, heads: dict[str, list[list[str]]], fields: list[Field]) -> str:
    """Another sheet may hold more rows if it has most of the same columns, or just as many under other names."""
    held = {name: max((columns_held(row, fields) for row in head), default=0) for name, head in heads.items()}
    widths = {name: sum(map(any, zip(*head, strict=True))) for name, head in heads.items()}
    best = max(heads, key=lambda name: (held[name], widths[name]))
    rivals = [name for name in heads if 2 * held[name] > held[best] or widths[name] == widths[best] > 1]
    if len(rivals) > 1 and held[best]:
        raise InputError(
            f"{file.url}: sheets {listing(rivals)} may all hold rows, and only one is read. Set data.sheet, or put "
            "the rows on one sheet."
        )
    return best


def _cell_text(cell: Any, is_amount: bool = False) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= 1e15:  # Excel keeps 15 digits, so as an id this is already damaged
        return f"{cell:.16e}"
    text = repr(cell).removesuffix(".0")
    return f"{text}0" if is_amount and text[-4:-3] == "." else text  # a stored 1.234 must not pass for thousands
