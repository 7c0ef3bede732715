"""What valid rows look like. Pandera validates them batch by batch; SQL finds repeats, and an example of each fault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import pandera.pyarrow as pandera
import pyarrow as pa
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from uplift_assets.errors import Fault, counted
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.tables import Table
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import arm_key
from uplift_assets.warehouse.database import filled, literal, quoted

_BATCH_CELLS = 4_000_000  # some 32 MB. Each call of Pandera has a fixed cost, so batches are few and large.
_FILL_IN = "Fill these in, or remove the rows."
_IF_EMPTY = {
    "outcome": "An empty outcome is not a zero: write 0 where nothing happened, or remove the rows.",
    "assignment": "A rule names an arm in every row: write control's label for those who get nothing.",
    "day": "Write dates as YYYY-MM-DD, or set data.date_format.",
    "unit": f"{_FILL_IN} Export long ids as text: as numbers they lose their last digits.",
    "client": f"{_FILL_IN} Export long ids as text: as numbers they lose their last digits.",
}


class Breach(NamedTuple):
    column: str
    problem: str  # continues "3 values are …"
    cure: str


def _number_check(study: Study, role: str) -> pandera.Check:
    """Every range has two ends, because Pandera takes infinity for a float like any other."""
    decision = study.decision
    if role == "weight":
        return pandera.Check.in_range(0, limits.MAGNITUDE, include_min=False, error="a weight above 0")
    if role == "propensity" and study.data.propensity_of == "treatment":
        return pandera.Check.in_range(1e-12, 1 - 1e-12, error="a chance of treatment, above 0 and under 1")
    if role == "propensity":
        return pandera.Check.in_range(1e-12, 1, error="the chance, above 0 and at most 1, of the arm that the row got")
    if decision.metric == "f1" and role == "actual":
        return pandera.Check.isin([0, 1], error="0 or 1, as F1 needs")
    if decision.metric == "f1" and decision.threshold is None:
        return pandera.Check.in_range(0, 1, error="between 0 and 1 (for other scores, set decision.threshold)")
    return pandera.Check.in_range(-limits.MAGNITUDE, limits.MAGNITUDE, error="a finite number")


def input_schema(study: Study, fields: Iterable[Field]) -> pandera.DataFrameSchema:
    """A missing prediction is valid: the row is left out, and counts against coverage."""
    columns = {
        field.name: pandera.Column(
            {"number": pa.float64(), "date": pa.date32()}.get(field.kind),  # ids and labels are text or integers
            checks=[_number_check(study, field.role)] if field.kind == "number" else [],
            nullable=field.role in ("prediction", "segment"),
            title=field.source,
        )
        for field in fields
    }
    return pandera.DataFrameSchema(columns)


def find_faults(study: Study, table: Table, key: list[str], unused: set[str] | None = None) -> list[str]:
    """Every breach of the contract, each with its count and an example. `key` must identify a row."""
    skipped = table.absent | (unused or set())
    fields = {name: field for name, field in table.fields.items() if name not in skipped}
    counts: Counter[Breach] = Counter()
    first_values: dict[Breach, object] = {}
    with reading_errors(table.name):
        for error in _schema_errors(study, table, list(fields.values())):
            breach = _breach(fields[error.schema.name], error)
            counts[breach] += len(error.failure_cases)
            first_values.setdefault(breach, error.failure_cases[breach.column][0].as_py())
        faults = [
            describe(table, breach, counts[breach], f"{_cell(fields[breach.column])} is not distinct from ?", value)
            for breach, value in sorted(first_values.items(), key=lambda item: list(fields).index(item[0].column))
        ]
        if key and skipped.isdisjoint(key):
            for_each = "".join(f" for each {table.fields[name].source!r}" for name in key[1:])
            cure = f"A unit may stand once{for_each}: remove the copies, or set data.client if one id has many rows."
            faults += find_repeats(table, key, "unit", cure)
    return faults


def _cell(field: Field) -> str:
    """NaN means missing, but Pandera would hold it to a column's range."""
    return f"nullif({quoted(field.name)}, 'nan'::double)" if field.kind == "number" else quoted(field.name)


def _schema_errors(study: Study, table: Table, fields: list[Field]) -> Iterator[SchemaError]:
    if not fields:
        return
    cells = ", ".join(f"{_cell(field)} as {quoted(field.name)}" for field in fields)
    rows = table.warehouse.connection.sql(f"select {cells} from {table.to_validate}")
    batches = rows.to_arrow_reader(_BATCH_CELLS // len(fields))
    for errors in table.warehouse.allowance.map(partial(_validate, study, fields), batches):
        yield from errors


def _validate(study: Study, fields: list[Field], batch: pa.RecordBatch) -> list[SchemaError]:
    """Batches run side by side, so each has its own schema."""
    try:
        # Stated here, or the PANDERA_VALIDATION_* variables could switch it off.
        with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            input_schema(study, fields).validate(pa.table(batch), lazy=True)
    except SchemaErrors as errors:
        return list(errors.schema_errors)
    return []


def _breach(field: Field, error: SchemaError) -> Breach:
    if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        problem = "empty" if field.kind == "number" else "empty or unreadable"
        return Breach(field.name, problem, _IF_EMPTY.get(field.role, _FILL_IN))
    if error.reason_code == SchemaErrorReason.DATAFRAME_CHECK:
        return Breach(field.name, f"not {error.check.error}", "Correct these cells.")
    raise error  # the readers choose the columns and their types, so this is no fault of the input


def describe(table: Table, breach: Breach, count: int, condition: str, *parameters: object) -> str:
    """The example is the first row that meets the condition."""
    field, (example,) = table.fields[breach.column], table.examples(breach.column, condition, *parameters)
    problem = (
        f"{example.file}, column {field.source!r}: {counted(count, 'value')} {'is' if count == 1 else 'are'} "
        f"{breach.problem}, such as in row {example.row:,}"
    )
    cell = f": {example.cell[:60]!r}" if example.cell and example.cell.strip() else ""
    text = f"{problem}{cell}. {breach.cure}"
    return Fault(text, f"{problem}. {breach.cure}" if field.kind == "id" else text)


def find_repeats(table: Table, key: list[str], noun: str, cure: str) -> list[str]:
    """The key starts with an id, which is called `noun`."""
    warehouse, unit = table.warehouse, key[0]
    cells = ", ".join(_arm_by_meaning(table) if name == "arm" else name for name in key)
    # Counting hashes is several times quicker than grouping text, and proves that there is no repeat.
    if warehouse.rows(f"select count(distinct hash({cells})) = count(*) from {table.to_validate}") == [(True,)]:
        return []
    for values, count in warehouse.rows(filled("inputs/first_repeat", id=unit, key=cells, rows=table.view)):
        has_that_key = f"row({cells}) is not distinct from row({', '.join('?' for _ in key)})"
        first, second = table.examples(unit, has_that_key, *values, most=2)
        problem = f"{first.file}, column {table.fields[unit].source!r}: {counted(count, noun)} repeated, such as"
        other_file = "" if second.file == first.file else f"{second.file} "
        rest = f"in row {first.row:,} and {other_file}row {second.row:,}. {cure}"
        return [Fault(f"{problem} {values[0]!r} {rest}", f"{problem} {rest}")]
    return []


def _arm_by_meaning(table: Table) -> str:
    """SQL under which "on" and "ON" are one arm."""
    spellings = [arm for (arm,) in table.warehouse.rows(f"select distinct arm from {table.view} where arm is not null")]
    return f"({literal(list(map(arm_key, spellings)))}::varchar[])[list_position({literal(spellings)}::varchar[], arm)]"
