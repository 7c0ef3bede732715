"""A private, in-memory DuckDB that runs the files in sql/."""

import itertools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.files.disks import naming_disk_errors
from uplift_assets.files.scratch import Scratch
from uplift_assets.study import Study
from uplift_assets.warehouse.resources import Allowance, one_blas_thread

_BYTES_PER_GROUP = 200
SQL_FOLDER = Path(__file__).parents[1] / "sql"


@cache
def sql_text(name: str) -> str:
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def filled(name: str, **parts: str) -> str:
    """A SQL file with pieces of SQL in place of some `$names`. Users' text must be `quoted` or a `literal` first."""
    return Template(sql_text(name)).safe_substitute(parts)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value as SQL, for views, which take no bound parameters."""
    if isinstance(value, list):
        return f"[{', '.join(literal(item) for item in value)}]"
    if value is None:
        return "null"
    return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def file_list(paths: list[str]) -> str:
    """Paths as DuckDB's readers take them: they would read [, * and ? as wildcards."""
    return literal([path.translate({ord(mark): f"[{mark}]" for mark in "[*?"}) for path in paths])


class Warehouse:
    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path, allowance: Allowance) -> None:
        self.connection = connection
        self.scratch = scratch
        self.allowance = allowance
        self._serial = itertools.count()
        self._macros: set[str] = set()
        self._servers: dict[str, tuple[Any, Any]] = {}  # host and port, by protocol

    def new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._serial)}"

    def columns(self, name: str, **parameters: Any) -> dict[str, np.ndarray]:
        """The result of a SQL file, by column."""
        with _naming(name):
            return dict(self.connection.execute(sql_text(name), parameters).fetchnumpy())

    def define(self, name: str, select: str | None = None, *, keep: bool = False) -> None:
        """Name a select, by default the SQL file of that name. `keep` runs it once and holds the rows."""
        with _naming(name):
            self.connection.execute(
                f"create or replace temp {'table' if keep else 'view'} {name} as {select or sql_text(name)}"
            )

    def drop(self, name: str) -> None:
        """A view or a table."""
        is_view = self.rows("select 1 from duckdb_views() where temporary and view_name = ?", name)
        self.connection.execute(f"drop {'view' if is_view else 'table'} {name}")

    def parts_for(self, groups: int) -> list[dict[str, int]]:
        """The parameters that run a grouping in parts. DuckDB spills, but runs out of memory on far more than fit."""
        parts = 1 + groups * _BYTES_PER_GROUP // self.allowance.memory
        return [{"parts": parts, "part": part} for part in range(parts)]

    def hold(self, name: str, *runs: dict[str, Any]) -> str:
        """Run a SQL file once for each set of parameters, and return the name of a table with all the results."""
        table = self.new_name(name)
        for number, parameters in enumerate(runs or [{}]):
            start = f"insert into {table}" if number else f"create temp table {table} as"
            with _naming(name):
                self.connection.execute(f"{start} {sql_text(name)}", parameters)
        return table

    def arrow(self, select: str, parameters: dict[str, Any] | None = None) -> pa.Table:
        return self.connection.sql(select, params=parameters).to_arrow_table()

    def need_macros(self, name: str) -> None:
        if name not in self._macros:
            self._macros.add(name)
            self.connection.execute(sql_text(f"macros/{name}"))

    def need_filesystem(self, url: str, filesystem: Any) -> None:
        """DuckDB keeps one for each protocol, and would look for a second server's files on the first."""
        protocol, is_remote, _ = url.partition("://")
        if not is_remote:
            return
        server = (filesystem.storage_options.get("host"), filesystem.storage_options.get("port"))
        if self._servers.setdefault(protocol, server) != server:
            raise InputError(f"Parquet files are on several servers ({protocol}://). Copy them to one.")
        if not self.connection.filesystem_is_registered(protocol):
            self.connection.register_filesystem(filesystem)

    def rows(self, select: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(select, parameters).fetchall()

    def count(self, rows: str, column: str = "*") -> int:
        return int(self.rows(f"select count({column}) from {rows}")[0][0])

    def column_names(self, view: str) -> list[str]:
        return self.connection.sql(f"from {view}").columns


@contextmanager
def _naming(step: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        error.add_note(f"in the SQL step {step!r}")
        raise


def engine_settings(allowance: Allowance, spill: Path) -> dict[str, Any]:
    return {
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,  # a corrected file may have the old one's size and time
        "python_enable_replacements": False,
        "threads": allowance.threads,
        "memory_limit": f"{allowance.memory // 2}B",  # the other half is for the ranked sums
        "temp_directory": str(spill),
    }


@cache
def _engine(allowance: Allowance, process: int) -> tuple[duckdb.DuckDBPyConnection, Scratch]:
    """Starting DuckDB takes as long as a small study, so a process keeps it. A forked one needs its own."""
    scratch = Scratch(Path(gettempdir()))
    return duckdb.connect(config=engine_settings(allowance, scratch.folder / "spill")), scratch


@contextmanager
def open_warehouse(allowance: Allowance, timezone: str = "UTC") -> Iterator[Warehouse]:
    """Everything defined in it is temporary, which makes it private to this connection."""
    with naming_disk_errors("The temporary folder (TMPDIR)"):
        engine, scratch = _engine(allowance, os.getpid())
        with one_blas_thread(), TemporaryDirectory(dir=scratch.folder) as folder, engine.cursor() as connection:
            connection.execute(f"set enable_progress_bar = false; set session timezone = {literal(timezone)}")
            yield Warehouse(connection, Path(folder), allowance)


def warehouse_for(study: Study) -> AbstractContextManager[Warehouse]:
    return open_warehouse(Allowance.of(study.resources), study.data.timezone)


@cache
def hash_probe() -> str:
    """It changes if DuckDB's hash does."""
    with duckdb.connect() as connection:
        return str(connection.execute("select hash('client'), hash(1.5::double), hash(date '2000-01-01')").fetchall())
