"""Running a policy on units that have predictions and no outcomes, a batch at a time."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.errors import InputError, counted, refuse
from uplift_assets.files.atomic import replacing
from uplift_assets.files.spreadsheet import write_csv
from uplift_assets.inputs.arms import Arms, prediction_columns, prediction_faults
from uplift_assets.inputs.contract import find_faults
from uplift_assets.inputs.fields import find_columns, key_fields, prediction_fields
from uplift_assets.inputs.parts import frame_columns
from uplift_assets.inputs.rows import widen
from uplift_assets.inputs.tables import Source, read_table
from uplift_assets.study import Study
from uplift_assets.uplift.batches import BATCH_ROWS, predicted_points, read_numbers
from uplift_assets.uplift.layout import Layout, define_predicted_rows
from uplift_assets.warehouse.database import Warehouse, open_warehouse
from uplift_assets.warehouse.progress import progress
from uplift_assets.warehouse.resources import Allowance

if TYPE_CHECKING:
    from uplift_assets.uplift.policy import Policy

_SCHEMA = pa.schema([("unit", pa.string()), ("arm", pa.string())])


def _read_units(warehouse: Warehouse, policy: "Policy", study: Study, units: Any) -> tuple[Layout, int]:
    """Define `arm_rows`, and count them. Without a unit column, a unit is its row's number from 0."""
    is_path = isinstance(units, str | os.PathLike)
    source = Source("The units", [os.fspath(units)]) if is_path else Source("The units' frame", frame=units)
    is_long, by_client = study.models[policy.model].is_long, study.decision.assign == "client"
    optional = {"unit": False, "client": not by_client, "day": True}
    optional |= ({"weight": True} if by_client else {}) | ({"arm": False} if is_long else {})
    fields = [replace(field, optional=optional[name]) for name, field in key_fields(study).items() if name in optional]
    table = read_table(warehouse, study, source, fields + prediction_fields(study, policy.model))
    refuse(table.faults)
    rows = widen(warehouse, study, table) if is_long else table.view
    warehouse.define("trial_rows", f"select *, row_number() over () - 1 as position from {rows}", keep=is_long)
    arms, columns = Arms(policy.arms, {}, []), warehouse.column_names("trial_rows")
    needed = {name for names in prediction_columns(study, policy.model, arms).values() for name in names}
    unused = {name for name in columns if name.startswith("prediction:") and name not in needed}
    key: list[str] = [name for name in ("unit", "day", "arm") if name in table.fields and "unit" in table.fields]
    refuse([*prediction_faults(study, policy.model, arms, columns, table), *find_faults(study, table, key, unused)])
    layout, unit = Layout.of(study, arms), "unit" if "unit" in columns else "position::varchar"
    define_predicted_rows(warehouse, study, arms, layout, [f"{unit} as unit", "position"])
    ((count, lacking, example),) = warehouse.rows(
        "select count(*), count(if(complete, null, 1)), min(if(complete, null, unit)) from arm_rows"
    )
    if lacking:
        raise InputError(
            f"{table.name}: a prediction of {policy.model!r} is empty for {counted(lacking, 'unit')}, such as "
            f"{example!r}. Score them, or leave them out and give them an arm yourself."
        )
    return layout, count


def _allocations(policy: "Policy", units: Any) -> Iterator[pa.RecordBatch]:
    study = Study.load(policy.study)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        layout, count = _read_units(warehouse, policy, study, units)
        lines = range(layout.covariates.stop, len(layout.columns))
        predictions = ", ".join(layout.columns[line] for line in lines if line not in layout.unpredicted)
        # MD5 is the same in every release and every warehouse, so a saved policy keeps choosing the same clients.
        luck = "('0x' || left(md5(coalesce(client, unit)), 8))::uinteger / 4294967296 as luck"
        order = " order by position" * (study.decision.assign == "client")
        records = warehouse.connection.sql(f"select unit, {luck}, {predictions} from arm_rows{order}")

        def allocate(record: pa.RecordBatch) -> pa.RecordBatch:
            numbers = read_numbers(lambda name: record[name].to_numpy(), len(record), layout, lines.start)
            points = predicted_points(study, layout, np.array(policy.rates), policy.model, numbers)
            arms = pa.array(policy.arms).take(policy.choose(points, record["luck"].to_numpy()))
            return pa.record_batch([record["unit"], arms], schema=_SCHEMA)

        with progress("Allocating", count, " units") as advance:
            for allocation in warehouse.allowance.map(allocate, records.to_arrow_reader(BATCH_ROWS)):
                advance(len(allocation))
                yield allocation


def allocate_to_frame(policy: "Policy", units: Any) -> pd.DataFrame:
    allocated = pa.Table.from_batches(_allocations(policy, units), _SCHEMA).to_pandas()
    study = Study.load(policy.study)
    unit = key_fields(study).get("unit")
    if unit is None:
        allocated["unit"] = np.arange(len(allocated))
    if not isinstance(units, str | os.PathLike) and not study.models[policy.model].is_long:
        # The caller's own ids and index, so that the result joins back.
        if unit:
            header, column_at = frame_columns(units, "The units' frame")
            allocated["unit"] = column_at(find_columns(header, [unit])[unit][0]).to_pandas()
        if isinstance(units, pd.DataFrame) and not set(units.index.names) & set(allocated.columns):
            allocated.index = units.index
    return allocated


def allocate_to_file(policy: "Policy", units: Any, path: str | os.PathLike[str]) -> dict[str, int]:
    suffix, counts = Path(path).suffix.lower(), dict.fromkeys(policy.arms, 0)
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: allocations are written as .csv or .parquet.")
    if isinstance(units, str | os.PathLike) and Path(units).resolve() == Path(path).resolve():
        raise InputError(f"{path} holds the units, and would be overwritten. Write to another file.")

    def tallied() -> Iterator[pa.RecordBatch]:
        for allocation in _allocations(policy, units):
            for tally in allocation["arm"].value_counts().to_pylist():
                counts[tally["values"]] += tally["counts"]
            yield allocation

    with replacing(path) as draft:
        if suffix == ".csv":
            write_csv(draft, _SCHEMA, tallied())
        else:
            with pq.ParquetWriter(draft, _SCHEMA) as writer:
                for allocation in tallied():
                    writer.write_batch(allocation)
    return counts
