"""What valid rows look like, as a Pandera schema, and the SQL derived from it that finds the rows that are not."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandera.pandas as pandera

from uplift_assets.errors import counted
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.tables import Table
from uplift_assets.study import Study, limits
from uplift_assets.warehouse.database import quoted

_DTYPES = {"number": "float64", "date": "date"}
_FILL_IN = "Fill these in, or remove the rows."
_IF_EMPTY = {
    "outcome": "An empty outcome is not a zero: write 0 where nothing happened, or remove the rows.",
    "day": "Write dates as YYYY-MM-DD, or set data.date_format.",
    "unit": f"{_FILL_IN} Export long ids as text: as numbers they lose their last digits.",
    "client": f"{_FILL_IN} Export long ids as text: as numbers they lose their last digits.",
}


@dataclass(frozen=True)
class Breach:
    column: str
    condition: str
    problem: str


def _number_check(study: Study, role: str) -> pandera.Check:
    decision = study.decision
    if role == "weight":
        return pandera.Check.in_range(0, limits.MAGNITUDE, include_min=False, error="a weight above 0")
    if role == "propensity":
        return pandera.Check.in_range(1e-12, 1, error="the chance, above 0 and at most 1, of the arm that the row got")
    if decision.metric == "f1" and role == "actual":
        return pandera.Check.isin([0, 1], error="0 or 1, as F1 needs")
    if decision.metric == "f1" and decision.threshold is None:
        return pandera.Check.in_range(0, 1, error="between 0 and 1 (for other scores, set decision.threshold)")
    return pandera.Check.in_range(-limits.MAGNITUDE, limits.MAGNITUDE, error="a finite number")


def input_schema(study: Study, fields: list[Field], key: list[str]) -> pandera.DataFrameSchema:
    """A missing prediction is valid: the row is left out, and counts against coverage."""
    columns = {
        field.name: pandera.Column(
            _DTYPES.get(field.kind, "str"),
            checks=[_number_check(study, field.role)] if field.kind == "number" else [],
            nullable=field.role in ("prediction", "segment"),
            title=field.source,
            description=_IF_EMPTY.get(field.role, _FILL_IN),
        )
        for field in fields
    }
    return pandera.DataFrameSchema(columns, unique=key or None)


def _breaches(schema: pandera.DataFrameSchema) -> Iterator[Breach]:
    for name, column in schema.columns.items():
        cell = quoted(name)
        is_number = str(column.dtype) == "float64"
        if not column.nullable:
            empty = f"{cell} is null" + f" or isnan({cell})" * is_number
            yield Breach(name, empty, f"empty{'' if is_number else ' or unreadable'}. {column.description}")
        for check in column.checks:
            rule = check.statistics
            if check.name == "isin":
                holds = f"{cell} in ({', '.join(map(str, rule['allowed_values']))})"
            else:
                holds = f"{cell} >{'=' * rule['include_min']} {rule['min_value']} and {cell} <= {rule['max_value']}"
            yield Breach(name, f"not ({holds}) and not isnan({cell})", f"not {check.error}. Correct these cells.")


def find_faults(study: Study, table: Table, key: list[str], unused: set[str] | None = None) -> list[str]:
    """Every breach of the contract, each with its count and an example. `key` must identify a row."""
    skipped = table.absent | (unused or set())
    schema = input_schema(
        study,
        [field for name, field in table.fields.items() if name not in skipped],
        [] if set(key) & skipped else key,
    )
    breaches = list(_breaches(schema))
    counts = [f"count(case when {breach.condition} then 1 end)" for breach in breaches]
    (found,) = table.warehouse.rows(f"select {', '.join(['count(*)', *counts])} from {table.quickest}")
    faults = [
        describe(table, breach.column, count, breach.problem, breach.condition)
        for breach, count in zip(breaches, found[1:], strict=True)
        if count
    ]
    return faults + (_repeats(table, list(schema.unique), found[0]) if schema.unique else [])


def describe(table: Table, column: str, count: int, problem: str, condition: str, *parameters: object) -> str:
    ((file, row, cell),) = table.examples(column, condition, *parameters)
    what, _, cure = problem.partition(". ")
    shown = f": {cell[:60]!r}" if cell and cell.strip() else ""
    return (
        f"{file}, column {table.fields[column].source!r}: {counted(count, 'value')} {'is' if count == 1 else 'are'} "
        f"{what}, such as in row {row:,}{shown}. {cure}"
    )


def _repeats(table: Table, key: list[str], rows: int) -> list[str]:
    columns = ", ".join(key)
    # Counting hashes is several times quicker than grouping text, and proves that there is no repeat.
    if table.warehouse.rows(f"select count(distinct hash({columns})) from {table.quickest}") == [(rows,)]:
        return []
    repeated = table.warehouse.rows(
        f"select {columns}, count(*) over () from {table.view} where {key[0]} is not null "
        f"group by {columns} having count(*) > 1 order by {columns} limit 1"
    )
    if not repeated:
        return []
    *values, count = repeated[0]
    same = " and ".join(f"{name} is not distinct from ?" for name in key)
    (file, row, _), (other_file, other_row, _) = table.examples(key[0], same, *values, most=2)
    scope = "".join(f" for each {table.fields[name].source!r}" for name in key[1:])
    return [
        f"{file}, column {table.fields[key[0]].source!r}: {counted(count, 'unit')} repeated, such as {values[0]!r} in "
        f"row {row:,} and {'' if other_file == file else other_file + ' '}row {other_row:,}. A unit may stand "
        f"once{scope}: remove the copies, or set data.client if one id has many rows."
    ]
