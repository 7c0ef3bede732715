"""The user's own SQL, run by DuckDB or in their warehouse, and copied as one Parquet file."""

import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa

from uplift_assets.errors import InputError, listing
from uplift_assets.errors.secrets import keep_secret, secrets_in
from uplift_assets.files.disks import as_disk_error
from uplift_assets.inputs.failures import failure
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parquet import parquet_parts
from uplift_assets.inputs.parts import Part
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import Warehouse, engine_settings, file_list, literal, quoted

# Text, quoted names and comments are matched so that they are passed over.
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--.*|/\*(?s:.*?)\*/|(?<![\w$])\$(?P<name>start|end)(?P<time>_time)?\b""")
_ALWAYS = Dates(date(1900, 1, 1), date(2199, 12, 31))
_DRIVERS = {"postgres": "postgresql"}  # by a URI's scheme, where the two differ


def takes_dates(study: Study) -> bool:
    return any(match["name"] for match in _PARAMETER.finditer(study.data.query or ""))


def _with_bounds(study: Study, dates: Dates) -> str:
    """As typed literals, since every driver spells a bound parameter in its own way. `$end` is the day after."""
    closed = dates.within(_ALWAYS)
    assert closed.first and closed.last
    bounds = {"start": closed.first, "end": closed.last + timedelta(1)}

    def bound(match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        day = bounds[match["name"]]
        if not match["time"]:
            return f"cast('{day}' as date)"
        midnight = datetime.combine(day, time(), ZoneInfo(study.data.timezone)).astimezone(UTC)
        return f"cast('{midnight}' as timestamp with time zone)"

    return _PARAMETER.sub(bound, study.data.query or "")


def _run_in_duckdb(warehouse: Warehouse, study: Study, query: str, copy: Path) -> None:
    with duckdb.connect(config=engine_settings(warehouse.allowance, warehouse.scratch / "spill")) as connection:
        connection.execute(
            f"set file_search_path = {literal(study.folder)}; set timezone = {literal(study.data.timezone)};"
            "set enable_progress_bar = false"
        )
        if study.data.database:
            connection.execute(f"attach {literal(study.locate(study.data.database))} as source (read_only); use source")
        result = connection.sql(query)
        if result is None:
            raise InputError("data.query returns no table. End it with a select.")
        result.write_parquet(str(copy))


def _adbc_driver(study: Study) -> Any:
    scheme = str(study.data.database).partition("://")[0].lower()
    name = study.data.driver or _DRIVERS.get(scheme, scheme)
    try:
        return import_module(f"adbc_driver_{name}.dbapi")
    except ImportError:
        raise InputError(
            f"data.database needs the ADBC driver {name!r}. Install the package adbc-driver-{name}, or name another in "
            "data.driver. The `adbc` extra has PostgreSQL's."
        ) from None


def _run_in_the_warehouse(warehouse: Warehouse, study: Study, query: str, copy: Path) -> None:
    """In a transaction that is never committed."""
    driver, streamed, coins = _adbc_driver(study), copy.with_suffix(".streamed"), 1
    with driver.connect(study.data.database) as connection, connection.cursor() as cursor:
        if driver.__name__.startswith("adbc_driver_postgresql"):
            cursor.execute("set transaction read only")
            cursor.execute(f"set time zone {literal(study.data.timezone)}")
            cursor.execute("select scale(1::money::numeric)")
            coins = 10 ** cursor.fetchall()[0][0]
        cursor.execute(query.strip().removesuffix(";"))
        batches = cursor.fetch_record_batch()
        if repeated := [name for name, count in Counter(map(str.lower, batches.schema.names)).items() if count > 1]:
            raise InputError(f"data.query gives several columns the name {listing(repeated)}. Rename them.")
        warehouse.connection.from_arrow(batches).write_parquet(str(streamed))
    source = f"read_parquet({file_list([str(streamed)])}, hive_partitioning = false)"
    columns = [f"{_typed(warehouse, source, field, coins)} as {quoted(field.name)}" for field in batches.schema]
    warehouse.connection.sql(f"select {', '.join(columns)} from {source}").write_parquet(str(copy))


def _typed(warehouse: Warehouse, source: str, field: pa.Field, coins: int) -> str:
    """PostgreSQL's driver gives `money` in cents, `numeric` as text, and an enum as bytes."""
    kind, column = (field.metadata or {}).get(b"POSTGRESQL:type"), quoted(field.name)
    if kind == b"money":
        return f"{column} / {coins}"
    if kind == b"numeric" and warehouse.count(f"{source} where contains({column}, '.')"):
        return f"{column}::double"  # whole numbers may be long ids, and stay text
    is_bytes = isinstance(field.type, pa.OpaqueType) and field.type.storage_type == pa.binary()
    return f"try(decode({column}))" if is_bytes else column


def query_part(warehouse: Warehouse, study: Study, dates: Dates) -> Part:
    """It runs once, on a connection of its own."""
    copy, data = warehouse.scratch / f"{warehouse.new_name('query')}.parquet", study.data
    keep_secret(secrets_in(f"{data.query} {data.database}"))
    try:
        run = _run_in_the_warehouse if data.is_in_a_warehouse else _run_in_duckdb
        run(warehouse, study, _with_bounds(study, dates), copy)
    except InputError:
        raise
    except Exception as error:  # each driver has errors of its own
        refusal = as_disk_error(error, "The temporary folder (TMPDIR)") or InputError(
            failure("data.query failed", error, "Correct it, or check what it reads.")
        )
    else:
        (part,) = parquet_parts(warehouse, [File.at(str(copy))], lambda file, header: True)
        return replace(part, names=["data.query"], partitions=[{}])
    raise refusal  # out here, it is not chained to the driver's error, which may hold a password
