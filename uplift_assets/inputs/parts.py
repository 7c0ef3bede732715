"""Parquet files, frames and queries as parts: stretches of a table that share a header."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.errors import InputError
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.inputs.files import File
from uplift_assets.study import Study
from uplift_assets.warehouse.database import Warehouse, engine_settings, file_list, literal

CHUNK_ROWS = 122_880  # one DuckDB row group


@dataclass
class Part:
    """Columns are called c0, c1, … so that users' names never reach SQL."""

    names: list[str]  # of its files, for messages
    header: list[str]
    scan: str = ""  # a from-clause, for what can be read many times
    chunks: Iterable[pa.Table] = ()  # otherwise its rows, once, each with a `source_row`
    file_index: str = "0"
    source_row: str = "row_number() over ()"
    partitions: list[dict[str, str | None]] = field(default_factory=list)  # one for each file
    point_is_usual: bool = True  # whether 1.234 is a decimal when nothing else in the file tells


def first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0].rstrip(".")[:300]


def parquet_parts(warehouse: Warehouse, files: list[File]) -> Iterator[Part]:
    alike: dict[tuple[Any, ...], list[File]] = {}
    for file in files:
        warehouse.need_filesystem(file.url, file.filesystem)
        try:
            with file.filesystem.open(file.url, "rb") as binary:
                schema = pq.read_schema(binary)
        except (OSError, pa.ArrowException, ValueError) as error:
            raise InputError(f"{file.url}: not a whole Parquet file ({first_line(error)}). Export it again.") from None
        alike.setdefault((tuple(schema.names), tuple(schema.types), tuple(file.partitions)), []).append(file)
    for (header, _, _), group in alike.items():
        urls, aliases = [file.url for file in group], ", ".join(f"c{at}" for at in range(len(header)))
        yield Part(
            urls,
            list(header),
            scan=f"read_parquet({file_list(urls)}, hive_partitioning = false) as part({aliases})",
            file_index="file_index::bigint",
            source_row="file_row_number + 1",
            partitions=[file.partitions for file in group],
        )


def frame_part(warehouse: Warehouse, frame: Any, fields: list[Field], name: str) -> Part:
    header, column_at = frame_columns(frame, name)
    wanted = {at for places in find_columns(header, fields).values() for at in places} or {0}
    if not header:
        raise InputError(f"{name} has no columns.")
    table = pa.table({f"c{at}": column_at(at) for at in sorted(wanted)})
    view = warehouse.new_name("frame")
    # DuckDB gives a thread whole record batches.
    warehouse.connection.register(view, pa.Table.from_batches(table.to_batches(CHUNK_ROWS), table.schema))
    return Part([name], header, scan=view)


def frame_columns(frame: Any, name: str) -> tuple[list[str], Any]:
    """A frame's header, named index levels included, and a function that gives one column as Arrow."""
    if isinstance(frame, pd.DataFrame):
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        width = len(frame.columns)
        return [str(label) for label in [*frame.columns, *levels]], lambda at: _from_pandas(
            frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width])
        )
    try:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
    except (TypeError, ValueError, pa.ArrowException):
        raise InputError(f"{name} must be a pandas, Polars or Arrow table, not a {type(frame).__name__}.") from None
    return table.column_names, lambda at: _plain(table.column(at))


def _from_pandas(values: pd.Series | pd.Index) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        values = values.astype("str")
    try:
        # NaN already means missing, so floats need no scan for it.
        return _plain(pa.array(values.to_numpy() if values.dtype == "float64" else values))
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        return pa.array(values.astype(object).astype("str"))


def _plain(column: pa.Array) -> pa.Array:
    """DuckDB reads every Arrow type but this one."""
    return column.cast(pa.float64()) if column.type == pa.float16() else column


def query_part(warehouse: Warehouse, study: Study) -> Part:
    """The user's SQL runs once, on a connection of its own."""
    copy = warehouse.scratch / f"{warehouse.new_name('query')}.parquet"
    database = study.data.database
    try:
        with duckdb.connect(config=engine_settings(warehouse.allowance, warehouse.scratch / "spill")) as connection:
            connection.execute(
                f"set file_search_path = {literal(study.folder)}; set timezone = {literal(study.data.timezone)};"
                "set enable_progress_bar = false"
            )
            if database:
                connection.execute(f"attach {literal(study.locate(database))} as source (read_only); use source")
            result = connection.sql(study.data.query or "")
            if result is None:
                raise InputError("data.query returns no table. End it with a select.")
            result.write_parquet(str(copy))
    except duckdb.Error as error:
        raise InputError(f"data.query failed: {first_line(error)}.") from None
    (part,) = parquet_parts(warehouse, [File.at(str(copy))])
    part.names, part.partitions = ["data.query"], []
    return part


def json_lines_part(warehouse: Warehouse, file: File, copy: str) -> Part:
    """`copy` is the file as plain UTF-8. Values are read as text: a guessed type would round later rows."""
    source = file_list([copy])
    try:
        keys = warehouse.rows(f"select distinct unnest(json_keys(json)) from read_ndjson_objects({source}) order by 1")
    except duckdb.Error as error:
        reason = first_line(error).replace(copy, file.url)
        raise InputError(f"{file.url}: {reason}. Each line must be one whole JSON object.") from None
    header = [key for (key,) in keys]
    if not header:
        raise InputError(f"{file.url} holds no JSON objects. Export it again, one object on each line.")
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in header]
    columns = ", ".join(f"cells[{at + 1}] as c{at}" for at in range(len(header)))
    table = warehouse.new_name("json")
    warehouse.define(
        table,
        f"select {columns} from (select json ->> {literal(pointers)} as cells from read_ndjson_objects({source}))",
        keep=True,
    )
    return Part([file.url], header, scan=table, source_row="rowid + 1", partitions=[file.partitions])
