"""A user's table, from any number of files or a frame, as one typed view."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import duckdb

from uplift_assets.errors import InputError, NoRowsError, listing, refuse
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.files import File, list_files
from uplift_assets.inputs.parts import Part, first_line, frame_part, json_lines_part, parquet_parts, query_part
from uplift_assets.inputs.sheets import delimited_part, plain_copy, workbook_part
from uplift_assets.inputs.typed import TypedPart, typed_part
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.warehouse.database import Warehouse, literal, quoted


@dataclass(frozen=True)
class Source:
    """Where rows come from: a frame, else the files under some paths, else the study's query."""

    name: str
    paths: list[str] = field(default_factory=list)
    frame: Any = None


@dataclass
class Table:
    warehouse: Warehouse
    view: str
    parts: list[TypedPart]
    conditions: list[str] = field(default_factory=list)
    is_held: bool = False

    @property
    def quickest(self) -> str:
        """The same rows, for finding gaps and repeats."""
        return self.view if self.is_held or len(self.parts) > 1 else f"({self.select(bare=True)})"

    @property
    def fields(self) -> dict[str, Field]:
        return {field.name: field for part in self.parts for field in part.columns}

    @property
    def absent(self) -> set[str]:
        return set().union(*(part.absent for part in self.parts))

    @property
    def faults(self) -> list[str]:
        return [fault for part in self.parts for fault in part.faults]

    @property
    def name(self) -> str:
        first, *others = (name for part in self.parts for name in part.part.names)
        return first + (f" (and {len(others):,} more files)" if others else "")

    def select(self, **form: bool) -> str:
        union = " union all by name ".join(part.select(**form) for part in self.parts)
        return f"select * from ({union}) as typed where {' and '.join(self.conditions) or 'true'}"

    def examples(self, name: str, condition: str, *parameters: Any, most: int = 1) -> list[tuple[str, int, str | None]]:
        """(file, row, cell) of the first rows that meet a condition."""
        return self.warehouse.rows(
            f"select source_file, source_row, {quoted('shown:' + name)} from ({self.select(located=True)}) "
            f"where {condition} order by source_file, source_row limit {most}",
            *parameters,
        )


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """DuckDB meets the damage in a file only when a query reaches it."""
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException):
        raise  # not the file's fault
    except duckdb.Error as error:
        raise InputError(f"{name}: cannot be read ({first_line(error)}). Export it again.") from None


def read_parts(warehouse: Warehouse, study: Study, source: Source, fields: list[Field], dates: Dates) -> Iterator[Part]:
    if source.frame is not None:
        yield frame_part(warehouse, source.frame, fields, source.name)
        return
    if not source.paths:
        if not study.data.query:
            raise InputError("The study has no data. Set data.path or data.query, or pass a frame as `data`.")
        yield query_part(warehouse, study)
        return
    files = _files_for(study, source, dates)
    yield from parquet_parts(warehouse, [file for file in files if file.format == "parquet"])
    for file in files:
        if file.format == "delimited":
            yield delimited_part(warehouse, file, fields, study.data)
        elif file.format == "workbook":
            yield workbook_part(file, fields, study.data)
        elif file.format == "json_lines":
            yield json_lines_part(warehouse, file, plain_copy(warehouse, file, study.data))


def _files_for(study: Study, source: Source, dates: Dates) -> list[File]:
    found = {path: list_files(study, [path]) for path in source.paths}
    refuse(
        [
            f"{source.name}: no file is at {study.locate(path)!r}. Paths are relative to the study file."
            for path, files in found.items()
            if not files
        ]
    )
    files = list({file.url: file for files in found.values() for file in files}.values())
    wanted = [file for file in files if (day := file.partition_day(study.data.date)) is None or day in dates]
    if not wanted:
        raise NoRowsError(f"{source.name}: {listing(source.paths)} has no folder for {dates}.")
    return wanted


def read_table(
    warehouse: Warehouse,
    study: Study,
    source: Source,
    fields: list[Field],
    dates: Dates = ALL_DATES,
    if_undated: str | None = None,
    once: bool = False,
) -> Table:
    """`if_undated` chooses the rows of a table that has no date.

    With `once` the files are not read again, so what is validated is what is used.
    """
    table = Table(warehouse, warehouse.new_name("input"), [])
    with reading_errors(source.name):
        for part in read_parts(warehouse, study, source, fields, dates):
            table.parts.append(typed_part(warehouse, part, fields, study.data))
    if "day" in table.fields:
        # Rows with no date stay, for the contract to report.
        ends = [f"day {sign} {literal(day)}" for sign, day in ((">=", dates.first), ("<=", dates.last)) if day]
        ends += [f"day <> {literal(day)}" for day in study.data.skip_dates]
        table.conditions += [f"(day is null or ({' and '.join(ends)}))"] if ends else []
    elif if_undated:
        table.conditions.append(if_undated)
    table.is_held = once or any(part.is_costly for part in table.parts)
    with reading_errors(table.name):
        warehouse.define(table.view, table.select(), keep=table.is_held)
    return table
