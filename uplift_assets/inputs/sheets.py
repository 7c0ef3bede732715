"""CSV files and workbooks as parts. Every cell stays text here: the study, not a guess, gives it a type."""

import csv
import gzip
import io
import itertools
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from python_calamine import CalamineError, CalamineWorkbook

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.files.decoding import as_text
from uplift_assets.inputs.fields import Field, columns_held
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import CHUNK_ROWS, Part, first_line
from uplift_assets.study.sections import FileFormat
from uplift_assets.warehouse.database import Warehouse

_HEAD_ROWS = 50
_DELIMITERS = "\t;|,"  # a comma last: it also turns up inside names
_TOTAL = re.compile(r"((grand )?totals?|sum|итого|всего|общий итог|合计|总计)\W*", re.IGNORECASE)


@contextmanager
def _opened(file: File, form: FileFormat) -> Iterator[io.TextIOWrapper]:
    try:
        with file.filesystem.open(file.url, "rb") as stored:
            binary: Any = gzip.GzipFile(fileobj=stored) if file.is_gzipped else stored
            yield as_text(binary, form.encoding)
    except UnicodeError as error:
        raise InputError(
            f'{file.url}: cannot be read as text ({error}). Set data.encoding, such as "gbk" or "cp1251", '
            "or save the file as UTF-8."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file.url}: cannot be read ({first_line(error)}). Export it again.") from None


def _copy_rest(warehouse: Warehouse, lines: list[str], text: io.TextIOWrapper) -> str:
    copy = warehouse.scratch / warehouse.new_name("text")
    with copy.open("w", encoding="utf-8", newline="\n") as plain:
        plain.writelines(lines)
        shutil.copyfileobj(text, plain, 1 << 20)
        plain.write("\n")
    return str(copy)


def plain_copy(warehouse: Warehouse, file: File, form: FileFormat) -> str:
    """The path of a local, unpacked, UTF-8 copy."""
    with _opened(file, form) as text:
        return _copy_rest(warehouse, [], text)


def _header_row(file: File, rows: list[list[str]], fields: list[Field]) -> int:
    """The row that holds the study's columns. With none to go by, the first that is mostly names."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{file.url} is empty. Export it again.")
    held = [columns_held(row, fields) for row in rows]
    if any(held):
        return held.index(max(held))
    names = [sum(any(map(str.isalpha, cell)) for cell in row) for row in rows]
    enough = 0.6 * max(names) * (max(map(len, rows)) > 1)  # a bare list has no title
    return next(at for at, row in enumerate(rows) if names[at] >= enough and "".join(row).strip())


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # The last line end would otherwise be offered as a delimiter, and a lone column has none to find.
    return sniffer.sniff(line.strip("\n") + "," * (not set(line) & set(_DELIMITERS)), _DELIMITERS).delimiter


def delimited_part(warehouse: Warehouse, file: File, fields: list[Field], form: FileFormat) -> Part:
    with _opened(file, form) as text:
        head = list(itertools.islice(text, _HEAD_ROWS))
        separators = re.compile(f'[{re.escape(form.delimiter or _DELIMITERS)}"]')
        at = _header_row(file, [separators.split(line) for line in head], fields)
        try:
            delimiter = form.delimiter or _delimiter(head[at])
            header = _split(head[at].removeprefix("\ufeff"), delimiter)
        except csv.Error as error:
            raise InputError(f"{file.url}: row {at + 1} is not a header ({error}). Set data.delimiter.") from None
        copy = _copy_rest(warehouse, head[at + 1 :], text)
    chunks = _numbered(file, _parse(file, copy, len(header), delimiter, at + 2), at + 2)
    return Part([file.url], header, chunks=chunks, partitions=[file.partitions], point_is_usual=delimiter == ",")


def _parse(file: File, copy: str, width: int, delimiter: str, first_row: int) -> Iterator[pa.Table]:
    names, uneven = [f"c{at}" for at in range(width)], []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(delimiter + " \t\xa0\x1a"):
            uneven.append(row)
            return "error"
        return "skip"

    try:
        reader = arrow_csv.open_csv(
            copy,
            arrow_csv.ReadOptions(column_names=names, block_size=4 << 20, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        while batches := list(itertools.islice(reader, 8)):
            chunk = pa.Table.from_batches(batches)
            _refuse_swallowed_rows(file, chunk, delimiter)
            yield chunk
    except pa.ArrowInvalid as error:
        if not uneven:
            raise InputError(f"{file.url}: {first_line(error)}. Check for a quote that is never closed.") from None
        row = uneven[0]
        raise InputError(
            f"{file.url}: row {row.number + first_row - 1:,} has {row.actual_columns} cells and the header has "
            f"{width}: {row.text[:80]!r}. Mend or delete the row, put quotes around cells that hold {delimiter!r}, "
            "or set data.delimiter."
        ) from None


def _refuse_swallowed_rows(file: File, chunk: pa.Table, delimiter: str) -> None:
    """A quote that is never closed makes one cell of all the rows after it."""
    whole_row = f"\\n([^\\n]*\\x{ord(delimiter):02x}){{{min(chunk.num_columns - 1, 999)}}}"
    for cells in (cells for column in chunk.columns for cells in column.chunks):
        if b"\n" in (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            for cell in cells.filter(pc.match_substring_regex(cells, whole_row))[:1]:
                raise InputError(
                    f"{file.url}: the quoted cell that starts {cell.as_py()[:60]!r} runs on over what look like "
                    "whole rows. Close or remove its quote."
                )


def _numbered(file: File, chunks: Iterable[pa.Table], first_row: int) -> Iterator[pa.Table]:
    """Rows get the numbers that a spreadsheet shows; blank ones go."""
    last: dict[str, Any] = {}
    for chunk in chunks:
        blank = pa.scalar(True)
        for column in chunk.columns:
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
            if not pc.any(blank).as_py():
                break
        kept = chunk.append_column("source_row", pa.array(np.arange(len(chunk)) + first_row))
        kept = kept.filter(pc.invert(blank)) if pc.any(blank).as_py() else kept
        first_row += len(chunk)
        last = kept.slice(len(kept) - 1).to_pylist()[0] if len(kept) else last
        yield kept
    row = last.pop("source_row", None)
    if _TOTAL.fullmatch(label := next((cell.strip() for cell in last.values() if cell.strip()), "")):
        raise InputError(f"{file.url}: row {row:,} starts with {label!r}, like a row of totals. Delete that row.")


def workbook_part(file: File, fields: list[Field], form: FileFormat) -> Part:
    try:
        with file.filesystem.open(file.url, "rb") as binary:
            book = CalamineWorkbook.from_filelike(io.BytesIO(binary.read()))
        if form.sheet and form.sheet not in book.sheet_names:
            raise InputError(f"{file.url} has no sheet {form.sheet!r}. {suggestion(form.sheet, book.sheet_names)}")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in ([form.sheet] if form.sheet else book.sheet_names)
        }
    except (CalamineError, OSError) as error:
        raise InputError(f"{file.url}: not a whole workbook ({first_line(error)}). Save it again.") from None
    heads = {name: [list(map(_cell_text, row)) for row in rows[:_HEAD_ROWS]] for name, rows in sheets.items()}
    held = {name: max((columns_held(row, fields) for row in head), default=-1) for name, head in heads.items()}
    best, *rivals = [name for name in held if held[name] == max(held.values())]
    if rivals and held[best] > 0:
        raise InputError(f"{file.url}: sheets {listing([best, *rivals])} all hold the columns. Set data.sheet.")
    at = _header_row(file, heads[best], fields)
    header, rows = heads[best][at], sheets[best][at + 1 :]
    chunks = (
        pa.table(
            {
                f"c{column}": pa.array([_cell_text(row[column]) for row in rows[start : start + CHUNK_ROWS]], "string")
                for column in range(len(header))
            }
        )
        for start in range(0, max(len(rows), 1), CHUNK_ROWS)
    )
    return Part([file.url], header, chunks=_numbered(file, chunks, at + 2), partitions=[file.partitions])


def _cell_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= 1e15:  # Excel keeps 15 digits, so as an id this is already damaged
        return f"{cell:.16e}"
    text = repr(cell).removesuffix(".0")
    return text + "0" * (text[-4:-3] == ".")  # a stored 1.234 must not pass for thousands
