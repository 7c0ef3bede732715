"""Running a policy on units that have predictions and no outcomes, a batch at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.errors import Fault, InputError, counted, refuse
from uplift_assets.files.atomic import AnyPath, replacing
from uplift_assets.files.spreadsheet import write_csv
from uplift_assets.inputs.arms import Arms, prediction_faults
from uplift_assets.inputs.assignments import rule_faults
from uplift_assets.inputs.contract import find_faults
from uplift_assets.inputs.fields import Field, find_columns, key_fields, prediction_fields
from uplift_assets.inputs.files import list_files
from uplift_assets.inputs.parts import frame_columns
from uplift_assets.inputs.rows import widen
from uplift_assets.inputs.tables import Source, read_table
from uplift_assets.study import Study
from uplift_assets.uplift.batches import BATCH_ROWS
from uplift_assets.uplift.columns import Columns, define_arm_rows, define_first_predictions
from uplift_assets.uplift.policy.bare import are_bare_predictions, as_units
from uplift_assets.uplift.policy.rule import Choice, Rule
from uplift_assets.warehouse.database import Warehouse, filled, quoted, warehouse_for
from uplift_assets.warehouse.progress import progress

_SCHEMA = pa.schema([("unit", pa.string()), ("arm", pa.string()), ("roi", pa.float64())])


def by_column(name: str) -> str:
    return f"segment:{name}"


def _written(with_roi: bool) -> pa.Schema:
    return _SCHEMA if with_roi else _SCHEMA.remove(_SCHEMA.get_field_index("roi"))


def _is_long(study: Study) -> bool:
    return any(model.is_long for model in study.models.values())


def _unit_fields(study: Study, by: Sequence[str]) -> list[Field]:
    by_client = study.decision.assign == "client"
    is_optional = {"unit": False, "client": not by_client, "day": True}
    if by_client:
        is_optional["weight"] = True
    if _is_long(study):
        is_optional["arm"] = False
    keys = [
        replace(field, optional=is_optional[name]) for name, field in key_fields(study).items() if name in is_optional
    ]
    keys += [Field(by_column(name), name, "label", "by") for name in by]
    return keys + [field for model in study.models for field in prediction_fields(study, model)]


def _read_units(warehouse: Warehouse, rule: Rule, study: Study, units: Any, by: Sequence[str]) -> tuple[Columns, int]:
    """Define `arm_rows`, and count them. Without a unit column, a unit is its row's number from 0."""
    is_path, is_long = isinstance(units, str | os.PathLike), _is_long(study)
    source = Source("The units", [os.fspath(units)]) if is_path else Source("The units' frame", frame=units)
    table = read_table(warehouse, study, source, _unit_fields(study, by))
    refuse(table.faults)
    rows = widen(warehouse, study, table) if is_long else table.view
    warehouse.define("trial_rows", f"select *, row_number() over () - 1 as position from {rows}", keep=is_long)
    arms, held = Arms(rule.arms, {}, []), warehouse.column_names("trial_rows")
    columns, faults = Columns.of(study, arms), []
    unused = {name for name in held if name.startswith("prediction:")} - set(columns.names)
    for model in study.models:
        faults += [*prediction_faults(study, model, arms, held, table), *rule_faults(study, model, rule.arms, table)]
    key: list[str] = [name for name in ("unit", "day", "arm") if name in table.fields and "unit" in table.fields]
    refuse([*faults, *find_faults(study, table, key, unused)])
    others = {"unit": "unit" if "unit" in held else "position::varchar", "position": "position"}
    others |= {by_column(name): quoted(by_column(name)) for name in by}
    define = define_first_predictions if study.decision.assign == "client" and study.models else define_arm_rows
    define(warehouse, columns, others)
    ((count, lacking, example),) = warehouse.rows(
        "select count(*), count(if(complete, null, 1)), min(if(complete, null, unit)) from arm_rows"
    )
    if lacking:
        seen = f"{table.name}: a prediction of {rule.model!r} is empty for {counted(lacking, 'unit')}"
        cure = "Score them, or leave them out and give them an arm yourself."
        raise InputError(Fault(f"{seen}, such as {example!r}. {cure}", f"{seen}. {cure}"))
    return columns, count


def allocations(rule: Rule, units: Any, by: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
    """Each unit with its arm and ROI, and its values in the columns `by`."""
    study, passed_on = Study(**rule.study), list(map(by_column, by))
    with warehouse_for(study) as warehouse:
        columns, count = _read_units(warehouse, rule, study, units, by)
        predictions = [name for model in study.models for name in columns.needed_by(model)]
        select = filled(
            "units_to_allocate", other_columns=", ".join(map(quoted, ["position", *predictions, *passed_on]))
        )
        if study.decision.assign == "client":  # joining each client's first predictions has shuffled the rows
            select += " order by position"

        def choose(record: pa.RecordBatch) -> Choice:
            draw = record["draw"].to_numpy()
            if rule.mix:
                return rule.choose_at_random(draw)
            numbers = columns.numbers(lambda name: record[name].to_numpy(), len(record), columns.covariates.stop)
            choice = rule.choose(columns.points(rule.model, rule.prices, numbers, rule.revenue_share or 0), draw)
            return choice._replace(roi=np.full(len(draw), np.nan)) if study.is_rule(rule.model) else choice

        def allocate(record: pa.RecordBatch) -> pa.RecordBatch:
            choice = choose(record)
            own = {"arm": pa.array(rule.arms).take(choice.arm), "roi": pa.array(choice.roi, from_pandas=True)}
            return pa.record_batch({"unit": record["unit"], **own, **{name: record[name] for name in passed_on}})

        records = warehouse.connection.sql(select).to_arrow_reader(BATCH_ROWS)
        with progress("Allocating", count, " units") as advance:
            for allocation in warehouse.allowance.map(allocate, records):
                advance(len(allocation))
                yield allocation


def allocate_to_frame(rule: Rule, units: Any, with_roi: bool) -> pd.DataFrame:
    if are_bare_predictions(rule, units):
        rule, units = as_units(rule, units)
    allocated = pa.Table.from_batches(allocations(rule, units), _SCHEMA).select(_written(with_roi).names).to_pandas()
    study = Study(**rule.study)
    unit = key_fields(study).get("unit")
    if unit is None:
        allocated["unit"] = np.arange(len(allocated))
    if not isinstance(units, str | os.PathLike) and not _is_long(study):
        # The caller's own ids and index, so that the result joins back.
        if unit:
            header, column_at = frame_columns(units, "The units' frame")
            allocated["unit"] = column_at(find_columns(header, [unit])[unit][0]).to_pandas()
        if isinstance(units, pd.DataFrame) and not set(units.index.names) & set(allocated.columns):
            allocated.index = units.index
    return allocated


def unit_files(rule: Rule, units: Any) -> list[str]:
    is_path = isinstance(units, str | os.PathLike)
    return [file.url for file in list_files(Study(**rule.study), [os.fspath(units)])] if is_path else []


def allocate_to_file(rule: Rule, units: Any, path: AnyPath, with_roi: bool) -> dict[str, int]:
    suffix, counts = Path(path).suffix.lower(), dict.fromkeys(rule.arms, 0)
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: allocations are written as .csv or .parquet.")

    schema = _written(with_roi)

    def tallied() -> Iterator[pa.RecordBatch]:
        for allocation in allocations(rule, units):
            for tally in allocation["arm"].value_counts().to_pylist():
                counts[tally["values"]] += tally["counts"]
            yield allocation.select(schema.names)

    with replacing(path, unit_files(rule, units)) as draft:
        if suffix == ".csv":
            write_csv(draft, schema, tallied())
        else:
            with pq.ParquetWriter(draft, schema) as writer:
                for allocation in tallied():
                    writer.write_batch(allocation)
    return counts
