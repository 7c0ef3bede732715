"""Parquet files as parts. A query's result becomes one too."""

import base64
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa

from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import Part
from uplift_assets.warehouse.database import Warehouse, file_list


class _Column(NamedTuple):
    name: str
    sql_type: str | None
    is_unmarked_utc: bool


def parquet_parts(
    warehouse: Warehouse, files: list[File], is_wanted: Callable[[File, list[str]], bool]
) -> Iterator[Part]:
    """Files with the same columns are scanned together. `is_wanted` judges a file by its header."""
    alike: dict[tuple[tuple[_Column, ...], tuple[str, ...]], list[File]] = {}
    for file in files:
        warehouse.need_filesystem(file.url, file.filesystem)
        with reading_errors(file.url, "Check that it is a whole Parquet file and may be read, or export it again."):
            columns = tuple(_columns(warehouse, file))
        if is_wanted(file, [column.name for column in columns]):
            alike.setdefault((columns, tuple(file.partitions)), []).append(file)
    for (columns, _), group in alike.items():
        urls = [file.url for file in group]
        aliases = ", ".join(f"c{place}" for place in range(len(columns)))
        cells = ", ".join(
            f"timezone('UTC', c{place}) as c{place}" if column.is_unmarked_utc else f"c{place}"
            for place, column in enumerate(columns)
        )
        yield Part(
            urls,
            [column.name for column in columns],
            f"(select {cells}, file_index, file_row_number "
            f"from read_parquet({file_list(urls)}, hive_partitioning = false) as part({aliases}))",
            file_index="file_index::bigint",
            source_row="file_row_number + 1",
            partitions=[file.partitions for file in group],
        )


def _columns(warehouse: Warehouse, file: File) -> Iterator[_Column]:
    """From DuckDB, since Arrow refuses a whole file for one column of a type that it lacks."""
    source, nested = file_list([file.url]), 0
    _root, *nodes = warehouse.rows(f"select name, type, duckdb_type, num_children from parquet_schema({source})")
    for name, stored_as, sql_type, children in nodes:
        if nested:  # the members of a list or struct follow it
            nested -= 1
        else:
            yield _Column(name, sql_type, stored_as == "INT96" and not _was_local_time(warehouse, source, name))
        nested += children or 0


def _was_local_time(warehouse: Warehouse, source: str, column: str) -> bool:
    """An INT96 timestamp, Spark's default, is in UTC. Arrow may write others, and then leaves a note."""
    notes = warehouse.rows(f"select value from parquet_kv_metadata({source}) where key = 'ARROW:schema'")
    return any(
        pa.ipc.read_schema(pa.py_buffer(base64.b64decode(note))).field(column).type.tz is None for (note,) in notes
    )
