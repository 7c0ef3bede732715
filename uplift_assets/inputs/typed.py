"""A part's columns as the types that the study gives them.

A cell that cannot be read is never dropped: a number becomes infinity and a date or id null, which the contract then
reports with the cell's own text.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import duckdb

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.inputs.files import iso_day
from uplift_assets.inputs.parts import Part, first_line
from uplift_assets.study.labels import MISSING, name_key
from uplift_assets.study.sections import FileFormat
from uplift_assets.warehouse.database import Warehouse, literal, quoted

_WHOLE = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
_SQL_TYPES = {"number": "double", "date": "date"}
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%d-%b-%y"]
_PLAIN_DATES += [form.replace("M", month) for month in ("%b", "%B") for form in ("%d M %Y", "%d-M-%Y", "M %d, %Y")]
_DATE_ORDERS = [["%d/%m/%y", "%d/%m/%Y"], ["%m/%d/%y", "%m/%d/%Y"], ["%y/%m/%d"]]


@dataclass
class Column:
    """SQL for one field of one part."""

    value: str
    shown: str  # the cell as the user wrote it
    doubt: str | None = None  # the cell's text where a plain cast did not settle it
    bare: str | None = None  # a whole-number id before it becomes text, which is quicker to validate


@dataclass
class TypedPart:
    part: Part
    columns: dict[Field, Column] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)
    is_costly: bool = False  # worth converting once and holding, not on each pass

    def select(self, *, located: bool = False, bare: bool = False) -> str:
        columns = [f"{(bare and c.bare) or c.value} as {quoted(field.name)}" for field, c in self.columns.items()]
        if located:
            part = self.part
            columns += [f"{c.shown}::varchar as {quoted('shown:' + f.name)}" for f, c in self.columns.items()]
            columns += [f"{literal(part.names)}[{part.file_index} + 1] as source_file, {part.source_row} as source_row"]
        return f"select {', '.join(columns)} from {self.part.scan}"


def typed_part(warehouse: Warehouse, part: Part, fields: Iterable[Field], form: FileFormat) -> TypedPart:
    typed = TypedPart(part)
    sources = _sources(typed, fields)
    types = dict.fromkeys(sources, "VARCHAR")
    if part.scan and sources:
        scanned = warehouse.connection.sql(f"select {', '.join(sources.values())} from {part.scan}")
        types = dict(zip(sources, map(str, scanned.types), strict=True))
    for wanted, source in sources.items():
        typed.columns[wanted] = _convert(warehouse, typed, wanted, source, types[wanted], form)
    if not part.scan:
        _stage(warehouse, typed)
    _settle_numbers(warehouse, typed, form)
    for wanted, column in typed.columns.items():
        if wanted.kind == "date" and column.doubt:
            _settle_dates(warehouse, typed, wanted, form)
        elif wanted.kind in ("id", "label") and column.doubt:
            _tidy(warehouse, typed, wanted)
        elif wanted.name in typed.absent:
            column.value = f"null::{_SQL_TYPES.get(wanted.kind, 'varchar')}"
    return typed


def _sources(typed: TypedPart, fields: Iterable[Field]) -> dict[Field, str]:
    part = typed.part
    own = {name_key(name) for name in part.header}
    from_path = [key for key in (part.partitions or [{}])[0] if name_key(key) not in own]
    header, sources = part.header + from_path, {}
    for wanted, places in find_columns(header, fields).items():
        if len(places) > 1:
            typed.faults.append(
                f"{part.names[0]}: columns {listing(header[at] for at in places)} all fit {wanted.source!r} "
                f"({wanted.setting}). Rename all but one."
            )
        if places and places[0] < len(part.header):
            sources[wanted] = f"c{places[0]}"
        elif places:
            values = [folders[header[places[0]]] for folders in part.partitions]
            days = [iso_day(value) for value in values]
            listed = f"{literal(days)}::date[]" if wanted.kind == "date" and all(days) else literal(values)
            sources[wanted] = f"({listed})[{part.file_index} + 1]"
        elif not wanted.optional:
            typed.faults.append(
                f"{part.names[0]} has no column {wanted.source!r} ({wanted.setting}). "
                + suggestion(wanted.source, filter(None, header))
            )
            typed.absent.add(wanted.name)
            sources[wanted] = "null::integer"
    return sources


def _convert(warehouse: Warehouse, typed: TypedPart, wanted: Field, source: str, kind: str, form: FileFormat) -> Column:
    text = f"{source}::varchar"
    is_whole = kind in _WHOLE or kind == "BOOLEAN"
    is_fraction = kind in ("DOUBLE", "FLOAT") or kind.startswith("DECIMAL")
    if wanted.name in typed.absent or wanted.kind == "arm":  # arms are few, so Python matches their spellings
        return Column(text, source)
    if wanted.kind == "number":
        if is_whole or is_fraction:
            return Column(f"{source}::double", source)
        warehouse.need_macros("numbers")
        return Column(f"try_cast({text} as double)", source, f"doubtful_number({text})")
    if wanted.kind == "date":
        if kind == "DATE" or kind.startswith("TIMESTAMP"):
            typed.is_costly |= "ZONE" in kind
            return Column(f"{source}::date", source)
        plain = "null::date" if form.date_format else f"if({text} like '____-__-__', try_cast({text} as date), null)"
        return Column(plain, source, f"if({plain} is null, {text}, null)")
    if is_whole:
        return Column(text, source, bare=source if kind in _WHOLE else None)
    warehouse.need_macros("ids")
    if is_fraction:
        # Beyond this a float has lost an id's last digits, and different ids have become one.
        exact = {"DOUBLE": 2**53, "FLOAT": 2**24}.get(kind, 1e38)
        return Column(f"id_from_number({source}, {exact})", source)
    return Column(text, source, text)


def _stage(warehouse: Warehouse, typed: TypedPart) -> None:
    """Hold a part that can be read only once, keeping a cell's text only where it is still needed."""
    table, columns = warehouse.new_name("staged"), ["source_row"]
    for at, (wanted, column) in enumerate(typed.columns.items()):
        columns.append(f"{column.value} as value_{at}")
        staged = Column(f"value_{at}", f"value_{at}", column.doubt and f"value_{at}")
        if column.doubt and wanted.kind in _SQL_TYPES:
            columns.append(f"{column.doubt} as doubt_{at}")
            staged = Column(f"value_{at}", f"coalesce(doubt_{at}, value_{at}::varchar)", f"doubt_{at}")
        typed.columns[wanted] = staged
    select = f"select {', '.join(columns)} from chunk"
    statement = f"create temp table {table} as {select}"
    for chunk in typed.part.chunks:
        warehouse.connection.register("chunk", chunk).execute(statement).unregister("chunk")
        statement = f"insert into {table} {select}"
    typed.part.scan, typed.part.source_row = table, "source_row"


def _settle_numbers(warehouse: Warehouse, typed: TypedPart, form: FileFormat) -> None:
    """1.234 and 1,234 mean what the rest of their column says, or else the rest of the file."""
    columns = {wanted: column for wanted, column in typed.columns.items() if wanted.kind == "number" and column.doubt}
    if not columns:
        return
    part = typed.part
    doubts = warehouse.rows(f"select {', '.join(f'count({c.doubt})' for c in columns.values())} from {part.scan}")
    if not any(doubts[0]):
        return
    selects = ", ".join(f"number_clues({column.value}, {column.doubt})" for column in columns.values())
    clues: dict[Field, Any] = dict(zip(columns, warehouse.rows(f"select {selects} from {part.scan}")[0], strict=True))
    marks = {wanted: set(filter(None, clue["marks"])) for wanted, clue in clues.items()}
    for wanted, column in columns.items():
        seen = {form.decimal} if form.decimal else marks[wanted] or set().union(*marks.values())
        unclear = clues[wanted]["unclear"]
        if not seen and part.point_is_usual and "," not in (unclear or ""):
            seen = {"."}
        if unclear and len(seen) != 1:
            typed.faults.append(
                f"{part.names[0]}, column {wanted.source!r}: in {unclear!r} the mark could set off decimals or "
                'thousands, and the other numbers do not tell. Set data.decimal to "." or ",".'
            )
        if clues[wanted]["needs_parsing"] or (unclear and seen == {","}):
            typed.is_costly = True
            column.value = f"read_number({column.value}, {column.doubt}, {seen == {','}}, {literal(list(MISSING))})"


def _settle_dates(warehouse: Warehouse, typed: TypedPart, wanted: Field, form: FileFormat) -> None:
    """01/02/2026 means what the other dates of its file say."""
    column, part = typed.columns[wanted], typed.part
    if not warehouse.rows(f"select 1 from {part.scan} where {column.doubt} is not null limit 1"):
        return
    warehouse.need_macros("dates")
    typed.is_costly = True
    if form.date_format:
        try:
            warehouse.rows(f"select try_strptime('', {literal(form.date_format)})")
        except duckdb.Error as error:
            raise InputError(f'data.date_format: {first_line(error)}. Write it like "%d/%m/%Y".') from None
        whole = f"real_day(try_strptime(trim({column.doubt}), {literal(form.date_format)}))"
        column.value = f"coalesce({whole}, read_day({column.doubt}, {literal([form.date_format, '%Y-%m-%d'])}))"
        return
    orders = [[form.replace("/", mark) for mark in "/-" for form in order] + _PLAIN_DATES for order in _DATE_ORDERS]
    readings = warehouse.rows(
        f"select written, {', '.join(f'calendar_day(written, {literal(order)})' for order in orders)} "
        f"from (select distinct date_part_of({column.doubt}) as written from {part.scan}) order by written"
    )
    read = [sum(row[order] is not None for row in readings) for order in (1, 2, 3)]
    best = [order for order in (1, 2, 3) if read[order - 1] == max(read)]
    if unclear := next((row for row in readings if len({row[order] for order in best}) > 1), None):
        typed.faults.append(
            f"{part.names[0]}, column {wanted.source!r}: the date {unclear[0]!r} is ambiguous, and the others do not "
            'tell the order of day and month. Set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    column.value = f"coalesce({column.value}, read_day({column.doubt}, {literal(orders[best[0] - 1])}))"


def _tidy(warehouse: Warehouse, typed: TypedPart, wanted: Field) -> None:
    column = typed.columns[wanted]
    # NA is a place or a product as often as a gap, so only an id may be missing that way.
    tidied = f"tidy_id({column.value}, {literal(list(MISSING) if wanted.kind == 'id' else [''])})"
    untidy = f"maybe_untidy({column.value}) and {tidied} is distinct from {column.value}"
    if warehouse.rows(f"select 1 from {typed.part.scan} where {untidy} limit 1"):
        typed.is_costly = True
        column.value = tidied
