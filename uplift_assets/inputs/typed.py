"""A part's columns as the types that the study gives them.

A cell that cannot be read is never dropped: a number becomes infinity and a date or id null, which the contract then
reports with the cell's own text.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from uplift_assets.errors import Fault, listing
from uplift_assets.inputs.dates import days_from_text
from uplift_assets.inputs.fields import Field, find_columns, nearest_name
from uplift_assets.inputs.files import iso_day
from uplift_assets.inputs.numbers import numbers_from_text
from uplift_assets.inputs.parts import Column, Part
from uplift_assets.study.labels import MISSING, name_key
from uplift_assets.study.sections import FileFormat
from uplift_assets.warehouse.database import Warehouse, literal, quoted

_WHOLE = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
_SQL_TYPES = {"number": "double", "date": "date"}


@dataclass(frozen=True)
class TypedPart:
    part: Part
    columns: dict[Field, Column]
    absent: set[str]
    faults: list[str]

    def select(self, *, located: bool = False, whole_ids: bool = False) -> str:
        """`located` adds each row's file, number and cells. `whole_ids` leaves ids that are integers as they are."""
        part, columns = self.part, []
        for field, column in self.columns.items():
            value = column.cell if whole_ids and column.is_whole_id else column.value
            columns.append(f"{value} as {quoted(field.name)}")
            if located:
                columns.append(f"{column.cell}::varchar as {quoted('cell:' + field.name)}")
        if located:
            columns += [f"{literal(part.names)}[{part.file_index} + 1] as source_file, {part.source_row} as source_row"]
        return f"select {', '.join(columns) or 'null'} from {part.scan}"


def typed_part(warehouse: Warehouse, part: Part, fields: Iterable[Field], form: FileFormat) -> TypedPart:
    own = set(map(name_key, part.header))
    header = part.header + [key for key in part.partitions[0] if name_key(key) not in own]
    found = {field: places for field, places in find_columns(header, fields).items() if places or not field.optional}
    cells = {field: _cell(part, field, header, places[0]) for field, places in found.items() if places}
    converted, columns, faults = _converted(warehouse, part, cells, form), {}, []
    for field, places in found.items():
        columns[field] = converted.get(field, Column("null", f"null::{_SQL_TYPES.get(field.kind, 'varchar')}"))
        if not places:
            problem = f"{part.names[0]} has no column {field.source!r} ({field.setting})"
            faults.append(no_column(problem, field.source, header))
        elif len(places) > 1:
            faults.append(
                f"{part.names[0]}: columns {listing(header[place] for place in places)} all fit {field.source!r} "
                f"({field.setting}). Rename all but one."
            )
        elif columns[field].problem:
            faults.append(f"{part.names[0]}, column {field.source!r}: {columns[field].problem}")
    return TypedPart(part, columns, {field.name for field in found if field not in cells}, faults)


def no_column(problem: str, name: str, header: list[str]) -> str:
    """Where a file has no header, a row of data stands in its place, so the header is not listed in public."""
    hint = nearest_name(name, filter(None, header))
    return Fault(f"{problem}. {hint}", f"{problem}. {hint if hint.endswith('?') else 'Add it, or correct the study.'}")


def _cell(part: Part, field: Field, header: list[str], place: int) -> str:
    """SQL for a column of the part's own, or else for the value in its Hive folder's name."""
    if place < len(part.header):
        return f"c{place}"
    values = [folders[header[place]] for folders in part.partitions]
    days = [iso_day(value) for value in values]
    listed = f"{literal(days)}::date[]" if field.kind == "date" and all(days) else f"{literal(values)}::varchar[]"
    return f"({listed})[{part.file_index} + 1]"


def _converted(warehouse: Warehouse, part: Part, cells: dict[Field, str], form: FileFormat) -> dict[Field, Column]:
    scanned = warehouse.connection.sql(f"select {', '.join([*cells.values(), 'null'])} from {part.scan}")
    types = dict(zip(cells, map(str, scanned.types), strict=False))
    written = [cell for field, cell in cells.items() if field.kind == "number" and not _is_numeric(types[field])]
    numbers = numbers_from_text(warehouse, part, written, form.decimal) if written else {}
    columns = {}
    for field, cell in cells.items():
        sql_type = types[field]
        if field.kind == "number":
            columns[field] = numbers[cell] if cell in written else Column(cell, f"{cell}::double")
        elif field.kind == "date" and sql_type.startswith(("DATE", "TIMESTAMP")):
            columns[field] = Column(cell, f"{cell}::date", is_costly="ZONE" in sql_type or "TZ" in sql_type)
        elif field.kind == "date":
            columns[field] = days_from_text(warehouse, part, cell, form.date_format)
        elif field.kind == "arm":  # arms are few, so Python matches their spellings
            columns[field] = Column(cell, f"{cell}::varchar")
        else:
            columns[field] = _id_or_label(warehouse, part, field, cell, sql_type)
    return columns


def _is_numeric(sql_type: str) -> bool:
    return sql_type in _WHOLE or sql_type in ("BOOLEAN", "DOUBLE", "FLOAT") or sql_type.startswith("DECIMAL")


def _id_or_label(warehouse: Warehouse, part: Part, field: Field, cell: str, sql_type: str) -> Column:
    text = f"{cell}::varchar"
    if sql_type in _WHOLE or sql_type == "BOOLEAN":
        return Column(cell, text, is_whole_id=sql_type in _WHOLE)
    warehouse.need_macros("ids")
    if _is_numeric(sql_type):
        # Beyond this a float has lost an id's last digits, and different ids have become one.
        exact_below = {"DOUBLE": 2**53, "FLOAT": 2**24}.get(sql_type, 1e38)
        return Column(cell, f"id_from_number({cell}, {exact_below})")
    # NA is a place or a product as often as a gap, so only an id may be missing that way.
    tidied = f"tidy_id({text}, {literal(list(MISSING) if field.kind == 'id' else [''])})"
    is_untidy = f"maybe_untidy({text}) and {tidied} is distinct from {text}"
    if warehouse.rows(f"select 1 from {part.scan} where {is_untidy} limit 1"):
        return Column(cell, tidied, is_costly=True)
    return Column(cell, text)
