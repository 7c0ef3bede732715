"""What CSV files and workbooks share: a header under titles, and rows of text. The study gives cells their types."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from uplift_assets.errors import InputError
from uplift_assets.inputs.fields import Field, columns_held, places_of
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import Part
from uplift_assets.warehouse.database import Warehouse, file_list

HEAD_ROWS = 50
_TOTAL = re.compile(r"((grand )?totals?|sum|итого|всего|общий итог|合计|总计)\W*", re.IGNORECASE)


class Sheet(NamedTuple):
    header: list[str]
    first_row: int  # the number that a spreadsheet shows for the row under the header
    chunks: Iterable[pa.Table]  # columns c0, c1, …; they are read only when asked for, and only once
    point_is_usual: bool


def header_place(file: File, rows: list[list[str]], fields: list[Field]) -> int:
    """The row that holds the study's columns. With none to go by, the first that is mostly names."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{file.url} is empty. Export it again.")
    held = [columns_held(row, fields) for row in rows]
    if any(held):
        return held.index(max(held))
    names = [sum(any(map(str.isalpha, cell)) for cell in row) for row in rows]
    enough = 0.6 * max(names) if max(map(len, rows)) > 1 else 0  # a bare list has no title
    return next(place for place, row in enumerate(rows) if names[place] >= enough and "".join(row).strip())


def sheet_part(warehouse: Warehouse, file: File, sheet: Sheet, fields: list[Field]) -> Part:
    """Copies the study's columns, still as text, to a file that can be scanned many times. Blank rows go."""
    copy = str(warehouse.scratch / warehouse.new_name("sheet"))
    names = [f"c{place}" for place in places_of(sheet.header, fields)]
    schema = pa.schema([*((name, pa.string()) for name in names), ("source_row", pa.int64())])
    next_row, last = sheet.first_row, {}
    with pq.ParquetWriter(copy, schema, compression="none", use_dictionary=False, write_statistics=False) as writer:
        for chunk in sheet.chunks:
            numbered = chunk.append_column("source_row", pa.array(np.arange(len(chunk)) + next_row))
            next_row += len(chunk)
            if len(kept := _without_blanks(numbered, chunk.column_names)):
                writer.write_table(kept.select(schema.names))
                (last,) = kept.slice(len(kept) - 1).to_pylist()
    row = last.pop("source_row", None)
    if _TOTAL.fullmatch(label := next((cell.strip() for cell in last.values() if cell.strip()), "")):
        raise InputError(f"{file.url}: row {row:,} starts with {label!r}, like a row of totals. Delete that row.")
    scan = f"read_parquet({file_list([copy])}, hive_partitioning = false)"
    return Part(
        [file.url],
        sheet.header,
        scan,
        source_row="source_row",
        partitions=[file.partitions],
        point_is_usual=sheet.point_is_usual,
    )


def _without_blanks(rows: pa.Table, columns: list[str]) -> pa.Table:
    is_blank = pa.scalar(True)
    for name in columns:
        is_blank = pc.and_(is_blank, pc.equal(pc.utf8_trim_whitespace(rows[name]), ""))
        if not pc.any(is_blank).as_py():
            return rows
    return rows.filter(pc.invert(is_blank))
