"""CSV that a spreadsheet opens without running any of it."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+([.,]\d+)?%?$"


def _as_plain_text(column: pa.Array) -> pa.Array:
    if column.type not in (pa.string(), pa.large_string()):
        return column
    risky = pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column) if pc.any(risky).as_py() else column


def write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], *, for_excel: bool = False) -> None:
    """Text that would be a formula gets a leading apostrophe. `for_excel` adds the mark by which Excel knows UTF-8."""
    with path.open("wb") as file:
        file.write(",".join(schema.names).encode("utf-8-sig" if for_excel else "utf-8") + b"\n")
        with arrow_csv.CSVWriter(file, schema, write_options=arrow_csv.WriteOptions(include_header=False)) as writer:
            for batch in batches:
                writer.write_batch(pa.record_batch([_as_plain_text(column) for column in batch.columns], schema=schema))
