"""CSV and JSON Lines. Every cell stays text here: a guessed type would round later rows."""

import csv
import gzip
import io
import itertools
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from uplift_assets.errors import Fault, InputError, counted
from uplift_assets.files.decoding import as_text
from uplift_assets.inputs.failures import failure, first_line
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import Part
from uplift_assets.inputs.sheets import HEAD_ROWS, Sheet, header_place
from uplift_assets.study.sections import FileFormat
from uplift_assets.warehouse.database import Warehouse, file_list, literal

_DELIMITERS = "\t;|,"  # a comma last: it also turns up inside names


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
    except (EOFError, zlib.error) as error:
        raise InputError(f"{file.url}: cannot be unpacked ({error}). Export it again.") from None


@contextmanager
def _plain_copy(warehouse: Warehouse, file: File, form: FileFormat, skip_lines: int = 0) -> Iterator[Path]:
    """Local, unpacked and in UTF-8."""
    copy = warehouse.scratch / warehouse.new_name("text")
    with _opened(file, form) as text, copy.open("w", encoding="utf-8", newline="\n") as plain:
        for _ in range(skip_lines):
            text.readline()
        shutil.copyfileobj(text, plain, 1 << 20)
        plain.write("\n")
    yield copy
    copy.unlink()


def json_lines_part(warehouse: Warehouse, file: File, form: FileFormat) -> Part:
    with _plain_copy(warehouse, file, form) as copy:
        objects = f"read_ndjson_objects({file_list([str(copy)])})"
        try:
            keys = warehouse.rows(f"select distinct unnest(json_keys(json)) from {objects} order by 1")
        except duckdb.InvalidInputException as error:
            reason = first_line(error).replace(str(copy), file.url)
            raise InputError(f"{file.url}: {reason}. Each line must be one whole JSON object.") from None
        header, table = [key for (key,) in keys], warehouse.new_name("json")
        if not header:
            raise InputError(f"{file.url} holds no JSON objects. Export it again, one object on each line.")
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in header]
        columns = ", ".join(f"cells[{place + 1}] as c{place}" for place in range(len(header)))
        select = f"select {columns} from (select json ->> {literal(pointers)} as cells from {objects})"
        warehouse.define(table, select, keep=True)
    return Part([file.url], header, table, source_row="rowid + 1", partitions=[file.partitions])


def delimited_sheet(warehouse: Warehouse, file: File, fields: list[Field], form: FileFormat) -> Sheet:
    with _opened(file, form) as text:
        head = list(itertools.islice(text, HEAD_ROWS))
    separators = re.compile(f'[{re.escape(form.delimiter or _DELIMITERS)}"]')
    place = header_place(file, [separators.split(line) for line in head], fields)
    try:
        delimiter = form.delimiter or _delimiter(head[place])
        header = next(csv.reader([head[place].removeprefix("\ufeff")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{file.url}: row {place + 1} is not a header ({error}). Set data.delimiter.") from None

    def chunks() -> Iterator[pa.Table]:
        with _plain_copy(warehouse, file, form, skip_lines=place + 1) as copy, pa.OSFile(str(copy)) as rows:
            yield from _parse(file, rows, len(header), delimiter, place + 1)

    return Sheet(header, place + 2, chunks(), point_is_usual=delimiter == ",")


def _delimiter(header: str) -> str:
    if not set(header) & set(_DELIMITERS):
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff(header.strip("\n"), _DELIMITERS).delimiter


def _parse(file: File, rows: pa.NativeFile, width: int, delimiter: str, header_row: int) -> Iterator[pa.Table]:
    names, first_row, uneven = [f"c{place}" for place in range(width)], header_row + 1, []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(delimiter + " \t\xa0\x1a"):
            uneven.append(row)
            return "error"
        return "skip"

    try:
        reader = arrow_csv.open_csv(
            rows,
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
            _refuse_swallowed_rows(file, chunk, delimiter, first_row)
            yield chunk
            first_row += len(chunk)
    except pa.ArrowInvalid as error:
        if not uneven:
            cure = "Check for a quote that is never closed."
            raise InputError(failure(f"{file.url}: cannot be read", error, cure)) from None
        row = uneven[0]
        cells = counted(row.actual_columns, "cell")
        problem = f"{file.url}: row {row.number + header_row:,} has {cells} and the header has {width}"
        cure = f"Mend or delete the row, put quotes around cells that hold {delimiter!r}, or set data.delimiter."
        if (row.number, row.actual_columns) == (1, width + 1):
            cure += " If R wrote the file, write it with row.names = FALSE."
        raise InputError(Fault(f"{problem}: {row.text[:80]!r}. {cure}", f"{problem}. {cure}")) from None


def _refuse_swallowed_rows(file: File, chunk: pa.Table, delimiter: str, first_row: int) -> None:
    """A quote that is never closed makes one cell of all the rows after it."""
    whole_row = f"\\n([^\\n]*\\x{ord(delimiter):02x}){{{min(chunk.num_columns - 1, 999)}}}"
    for column in chunk.columns:
        has_line_ends = any(b"\n" in bytes(cells.buffers()[2] or b"") for cells in column.chunks)  # quick to see
        if has_line_ends and (place := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(
                f"{file.url}: a quoted cell in row {first_row + place:,} runs on over what look like whole rows. "
                "Close or remove its quote."
            )
