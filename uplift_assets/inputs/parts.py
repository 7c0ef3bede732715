"""A part is a stretch of a table whose rows share a header: a frame, a file, or Parquet files that are alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.inputs.fields import Field, places_of
from uplift_assets.study.labels import name_key
from uplift_assets.warehouse.database import Warehouse

CHUNK_ROWS = 122_880  # one DuckDB row group


@dataclass(frozen=True)
class Part:
    """`scan` is a from-clause whose columns are called c0, c1, …, so that users' names never reach SQL."""

    names: list[str]  # of its files, for messages
    header: list[str]
    scan: str
    file_index: str = "0"  # SQL for a row's place in `names`
    source_row: str = "row_number() over ()"  # SQL for its number in that file
    partitions: list[dict[str, str | None]] = field(default_factory=lambda: [{}])  # each file's Hive folders
    point_is_usual: bool = True  # whether this kind of file writes decimals with a point


class Column(NamedTuple):
    """One field of one part."""

    cell: str  # SQL for it as the user wrote it
    value: str  # SQL for it in the study's type
    is_costly: bool = False  # worth converting once and holding, not on each pass
    is_whole_id: bool = False
    problem: str | None = None


class Extended(NamedTuple):
    """A caller's frame with more columns, which replace any of the same name. The frame itself is not copied."""

    frame: Any
    more: dict[str, Any]
    kept: np.ndarray | None = None  # whether each row is


def frame_part(warehouse: Warehouse, frame: Any, fields: list[Field], name: str) -> Part:
    header, column_at = frame_columns(frame, name)
    if not header:
        raise InputError(f"{name} has no columns.")
    table = pa.table({f"c{place}": column_at(place) for place in places_of(header, fields)})
    view = warehouse.new_name("frame")
    # DuckDB gives a thread whole record batches.
    warehouse.connection.register(view, pa.Table.from_batches(table.to_batches(CHUNK_ROWS), table.schema))
    return Part([name], header, view)


def frame_columns(frame: Any, name: str) -> tuple[list[str], Callable[[int], Any]]:
    """A frame's header, named index levels included, and a function that gives one column as Arrow.

    A column that is never asked for is never converted, so its type does not matter.
    """
    if isinstance(frame, Extended):
        return _extended_columns(frame, name)
    if isinstance(frame, pd.DataFrame):
        columns = [column for _, column in frame.items()]
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        columns += [frame.index.get_level_values(level) for level in levels]
        return [str(column.name) for column in columns], lambda place: _from_pandas(columns[place])
    if hasattr(frame, "collect"):  # Polars, which we do not import
        frame = frame.collect()
    if hasattr(frame, "get_columns"):
        return frame.columns, lambda place: _from_polars(frame.to_series(place))
    try:
        table = pa.table(frame)
    except (TypeError, ValueError, pa.ArrowException):
        raise InputError(f"{name} must be a pandas, Polars or Arrow table, not a {type(frame).__name__}.") from None
    return table.column_names, lambda place: _for_duckdb(table.column(place))


def _extended_columns(frame: Extended, name: str) -> tuple[list[str], Callable[[int], Any]]:
    (header, column_at), replaced = frame_columns(frame.frame, name), set(map(name_key, frame.more))
    own, more = [at for at, each in enumerate(header) if name_key(each) not in replaced], list(frame.more.values())

    def column(place: int) -> Any:
        values = column_at(own[place]) if place < len(own) else _from_pandas(pd.Series(more[place - len(own)]))
        return values if frame.kept is None else values.filter(frame.kept)

    return [*(header[at] for at in own), *frame.more], column


def _from_pandas(values: pd.Series | pd.Index) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        values = values.astype("string")
    try:
        # NaN already means missing, so floats need no scan for it.
        return _for_duckdb(pa.array(values.to_numpy() if values.dtype == "float64" else values))
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        return pa.array(values.astype(object).astype("string"))


def _from_polars(values: Any) -> pa.Array:
    is_too_wide = str(values.dtype).endswith("Int128")  # Arrow has no such type
    return _for_duckdb(pa.chunked_array(values.cast(str) if is_too_wide else values))


def _for_duckdb(column: pa.Array) -> pa.Array:
    """DuckDB reads every Arrow type but these two."""
    if pa.types.is_decimal256(column.type):
        return column.cast(pa.float64() if column.type.scale > 0 else pa.string())  # whole ones may be long ids
    return column.cast(pa.float64()) if column.type == pa.float16() else column
