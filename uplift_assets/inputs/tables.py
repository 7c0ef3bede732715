"""A user's table, from any number of files or a frame, as one typed view."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from uplift_assets.errors import InputError, NoRowsError, listing, refuse
from uplift_assets.inputs.copies import refuse_copies
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.files import File, list_files
from uplift_assets.inputs.parquet import parquet_parts
from uplift_assets.inputs.parts import Part, frame_part
from uplift_assets.inputs.query import query_part
from uplift_assets.inputs.sheets import sheet_part
from uplift_assets.inputs.stata import stata_part
from uplift_assets.inputs.text import delimited_sheet, json_lines_part
from uplift_assets.inputs.typed import TypedPart, typed_part
from uplift_assets.inputs.workbooks import workbook_sheet
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.study.labels import name_key
from uplift_assets.warehouse.database import Warehouse, literal, quoted


@dataclass(frozen=True)
class Source:
    """Where rows come from: a frame, else the files under some paths, else the study's query."""

    name: str
    paths: list[str] = field(default_factory=list)
    frame: Any = None


class Example(NamedTuple):
    file: str
    row: int
    cell: str | None


@dataclass(frozen=True)
class Table:
    warehouse: Warehouse
    view: str
    parts: list[TypedPart]
    condition: str  # which of the parts' rows are in the view
    is_held: bool  # whether the view is a copy
    files: list[str]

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
        return f"{first} (and {len(others):,} more files)" if others else first

    @property
    def to_validate(self) -> str:
        """The view's rows. Ids that are integers stay so where they can: making them text takes longer than checks."""
        return self.view if self.is_held else f"(from {self.unfiltered(whole_ids=True)} where {self.condition})"

    def unfiltered(self, **form: bool) -> str:
        return f"({' union all by name '.join(part.select(**form) for part in self.parts)})"

    def examples(self, name: str, condition: str, *parameters: Any, most: int = 1) -> list[Example]:
        """A field's cell in the first rows that meet a condition."""
        found = self.warehouse.rows(
            f"select source_file, source_row, {quoted('cell:' + name)} from {self.unfiltered(located=True)} "
            f"where ({self.condition}) and ({condition}) order by source_file, source_row limit {most}",
            *parameters,
        )
        return [Example(*row) for row in found]


def source_files(study: Study, source: Source) -> list[File]:
    found = {path: list_files(study, [path]) for path in source.paths}
    refuse(
        f"{source.name}: no file is at {study.locate(path)!r}. Paths are relative to the study file."
        for path, files in found.items()
        if not files
    )
    files = list({file.url: file for files in found.values() for file in files}.values())
    refuse_copies(files)
    return files


def read_parts(
    warehouse: Warehouse, study: Study, source: Source, files: list[File], fields: list[Field], dates: Dates = ALL_DATES
) -> Iterator[Part]:
    def may_hold_the_dates(file: File, header: list[str]) -> bool:
        """A folder's name dates only the rows that have no date of their own."""
        day = file.partition_day(study.data.date)
        return day is None or day in dates or name_key(study.data.date or "") in map(name_key, header)

    if source.frame is not None:
        yield frame_part(warehouse, source.frame, fields, source.name)
    elif not files and not study.data.query:
        raise InputError("The study has no data. Set data.path or data.query, or pass a frame as `data`.")
    elif not files:
        yield query_part(warehouse, study, dates)
    yield from parquet_parts(warehouse, [file for file in files if file.format == "parquet"], may_hold_the_dates)
    for file in files:
        with reading_errors(file.url):
            if file.format == "json_lines":
                yield json_lines_part(warehouse, file, study.data)
            elif file.format == "stata":
                yield stata_part(warehouse, file, fields)
            elif file.format != "parquet":
                if file.format == "workbook":
                    sheet = workbook_sheet(file, fields, study.data)
                else:
                    sheet = delimited_sheet(warehouse, file, fields, study.data)
                if may_hold_the_dates(file, sheet.header):
                    yield sheet_part(warehouse, file, sheet, fields)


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
    files, parts = source_files(study, source), []
    for part in read_parts(warehouse, study, source, files, fields, dates):
        with reading_errors(listing(part.names, 3)):
            parts.append(typed_part(warehouse, part, fields, study.data))
    if not parts:
        raise NoRowsError(f"{source.name}: {listing(source.paths)} has no folder for {dates}.")
    dated = [any(field.name == "day" for field in part.columns) for part in parts]
    condition = _on_dates(study, dates) if any(dated) else if_undated or "true"
    with reading_errors(listing(source.paths, 3) or source.name):
        if all(dated) and len(parts) > 1 and condition != "true":
            # What is wrong with the files of other dates, such as a column that came later, is no fault of these.
            parts = [part for part in parts if _may_have_rows(warehouse, part, condition)] or parts[:1]
        is_held = once or any(column.is_costly for part in parts for column in part.columns.values())
        table = Table(warehouse, warehouse.new_name("input"), parts, condition, is_held, [file.url for file in files])
        warehouse.define(table.view, f"from {table.unfiltered()} where {condition}", keep=is_held)
    return table


def _on_dates(study: Study, dates: Dates) -> str:
    """Rows with no date stay, for the contract to report."""
    tests = [f"day {sign} {literal(day)}" for sign, day in ((">=", dates.first), ("<=", dates.last)) if day]
    tests += [f"day <> {literal(day)}" for day in study.data.skip_dates]
    return f"day is null or ({' and '.join(tests)})" if tests else "true"


def _may_have_rows(warehouse: Warehouse, part: TypedPart, condition: str) -> bool:
    is_ambiguous = any(field.name == "day" and column.problem for field, column in part.columns.items())
    return is_ambiguous or bool(warehouse.rows(f"select 1 from ({part.select()}) where {condition} limit 1"))
