"""The trial's table and the models' own files, joined and validated: the view `trial_rows`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from uplift_assets.errors import InputError, NoRowsError, refuse, suggestion
from uplift_assets.inputs.arms import (
    Arms,
    arm_faults,
    count_spellings,
    find_arms,
    lookalike_faults,
    prediction_columns,
    prediction_faults,
)
from uplift_assets.inputs.assignments import rule_faults
from uplift_assets.inputs.contract import find_faults
from uplift_assets.inputs.events import UNDATED, Reach, repeated_rows, sum_events
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import Field, key_fields, prediction_fields, trial_fields
from uplift_assets.inputs.known_clients import known_clients
from uplift_assets.inputs.tables import Source, Table, read_table
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.study.labels import arm_key
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted


@dataclass(frozen=True)
class Rows:
    """What is known of the validated rows that the warehouse holds as `trial_rows`."""

    warehouse: Warehouse
    dates: Dates
    arms: Arms | None  # None for forecasts
    unmatched: dict[str, int] = field(default_factory=dict)  # by model: ids in its own file that the trial lacks
    files: list[str] = field(default_factory=list)  # every input file
    event_reach: Reach = UNDATED
    earlier: str | None = None  # a table of the predictions before these dates, where clients keep their first


@dataclass(frozen=True)
class Joined:
    main: Table
    own_files: dict[str, Table]  # by model
    by_unit: dict[str, str]  # by model: the view of its own file with one row for each unit
    faults: list[str]  # found so far: in the tables' columns, and in how they join
    files: list[str]
    event_reach: Reach


def join_predictions(
    warehouse: Warehouse,
    study: Study,
    source: Source,
    fields: list[Field],
    own_sources: Mapping[str, Source],
    dates: Dates = ALL_DATES,
    once: bool = False,
    events: Source | None = None,
) -> Joined:
    """Define `trial_rows`, not yet validated. Models without a source of their own stand in the main table."""
    inline = [field for name in study.models if name not in own_sources for field in prediction_fields(study, name)]
    main = read_table(warehouse, study, source, fields + inline, dates, once=once)
    own_files = {name: _own_table(study, name, own, main, dates) for name, own in own_sources.items()}
    tables, by_unit, columns, joins = [main, *own_files.values()], {}, ["trial.*"], []
    for name, table in own_files.items():
        view = by_unit[name] = widen(warehouse, study, table) if "arm" in table.fields else table.view
        key = ", ".join(_key(table, "unit", "day"))
        columns.append(f"{view}.* exclude ({key})")
        joins.append(f"left join {view} using ({key})")
    faults = [fault for table in tables for fault in table.faults]
    files = [file for table in tables for file in table.files]
    if undated := [table for table in own_files.values() if "day" in main.fields and "day" not in table.fields]:
        faults += _reused_id_faults(study, source, main, dates, undated)
    if study.data.known_clients:
        known = known_clients(warehouse, study)
        columns.append(f"trial.client not in (from {known.view}) as new_client")
        files += known.files
    trial, event_reach = main.view, UNDATED
    if events:
        summed = sum_events(study, main, events, dates)
        trial, event_reach = summed.view, summed.reach
        faults += summed.faults
        files += summed.files
    select = f"select {', '.join(columns)} from {trial} as trial {' '.join(joins)}"
    warehouse.define("trial_rows", select, keep=len(columns) > 1 or events is not None)
    return Joined(main, own_files, by_unit, faults, files, event_reach)


def _key(table: Table, *names: str) -> list[str]:
    return [name for name in names if name in table.fields] if "unit" in table.fields else []


def _own_table(study: Study, model: str, source: Source, main: Table, dates: Dates) -> Table:
    keys = key_fields(study)
    fields = [keys["unit"], *prediction_fields(study, model)]
    if "day" in main.fields:
        fields.append(replace(keys["day"], optional=True))
    if study.models[model].is_long:
        fields.append(keys["arm"])
    # A fault in another day's predictions is no reason to refuse these days.
    in_trial = f"unit is null or unit::varchar in (select unit from {main.view})" if dates else None
    return read_table(main.warehouse, study, source, fields, dates, in_trial)


def _reused_id_faults(study: Study, source: Source, main: Table, dates: Dates, undated: list[Table]) -> list[str]:
    """Predictions without a date can serve several dates only if an id means the same unit on each of them."""
    if dates and len(main.files) > 1:  # those of other dates were passed over
        main = read_table(
            main.warehouse, study, source, [main.fields[name] for name in _key(main, "unit", "day", "client")]
        )
    client = "client" if "client" in main.fields else "day"
    if not main.warehouse.rows(filled("inputs/reused_ids", rows=main.unfiltered(whole_ids=True), client=client)):
        return []
    return [
        f"{table.name} has no column {study.data.date!r} (data.date), but the trial uses the same "
        f"{study.data.unit!r} on several dates, so a prediction could land on the wrong row. Add that column. If an id "
        "is the same unit on every date, set data.client to a column that stays with it, such as the id itself."
        for table in undated
    ]


def widen(warehouse: Warehouse, study: Study, table: Table) -> str:
    """One row for each unit and arm becomes one column for each arm."""
    counts = count_spellings(warehouse, table.view, study.data.arm, table.name)
    refuse(lookalike_faults(table, counts))
    spellings: dict[str, list[str]] = {}
    for spelling in sorted(counts):
        spellings.setdefault(arm_key(spelling), []).append(spelling)
    key = _key(table, "unit", "day")
    columns = [f"min({name}) as {name}" for name in ("client", "weight") if name in table.fields]
    columns += [f"min({quoted(name)}) as {quoted(name)}" for name in table.fields if name.startswith("segment:")]
    columns += [
        f"max(if(arm in {literal(written)}, {quoted(name)}, null)) as {quoted(name + arm)}"
        for name, field in table.fields.items()
        if field.role == "prediction"
        for arm, written in spellings.items()
    ]
    view = warehouse.new_name("wide")
    warehouse.define(view, f"select {', '.join(key + columns)} from {table.view} group by {', '.join(key)}")
    return view


def own_sources(study: Study, frames: Mapping[str, Any]) -> dict[str, Source]:
    for name in frames:
        if name not in study.models:
            raise InputError(f"`predictions` has a frame for {name!r}, not a model. {suggestion(name, study.models)}")
        if not prediction_fields(study, name):
            raise InputError(f"`predictions` has a frame for {name!r}, which gives everybody one arm. Leave it out.")
        if not study.data.unit:
            raise InputError("`predictions` needs data.unit: tables are joined on an id, never on a row's position.")
    sources = {}
    for name, model in study.models.items():
        if name in frames:
            sources[name] = Source(f"The frame of {name!r}", frame=frames[name])
        elif model.path:
            sources[name] = Source(f"models.{name}.path", model.path)
        elif model.is_long:
            raise InputError(f'models.{name}.layout = "long" needs a path: its rows are not the trial\'s rows.')
    return sources


def read_rows(
    warehouse: Warehouse,
    study: Study,
    source: Source,
    dates: Dates = ALL_DATES,
    frames: Mapping[str, Any] | None = None,
    once: bool = False,
    events: Source | None = None,
) -> Rows:
    """Read, join and validate, or raise one InputError with every fault."""
    others = own_sources(study, frames or {})
    names = [path for each in (source, events, *others.values()) if each for path in each.paths[:3] or [each.name]]
    with reading_errors(", ".join(names)):
        joined = join_predictions(warehouse, study, source, trial_fields(study), others, dates, once, events)
        return _validated(study, joined, dates)


def _validated(study: Study, joined: Joined, dates: Dates) -> Rows:
    main, warehouse = joined.main, joined.main.warehouse
    faults = list(joined.faults)
    if not warehouse.rows(f"select 1 from {main.view} limit 1"):
        refuse(faults)
        raise NoRowsError(f"{main.name} has no rows{f' for {dates}' if dates else ''}.")
    arms, unused = None, set()
    if study.kind == "uplift" and "arm" not in main.absent:
        counts = count_spellings(warehouse, main.view, study.data.arm, main.name)
        arms = find_arms(study, counts)
        faults += arm_faults(study, main, counts, arms, all_dates=not dates)
        columns = warehouse.column_names("trial_rows")
        unused = {name for name in columns if name.startswith("prediction:")}
        if arms.labels and arm_key(arms.labels[0]) == arm_key(study.data.control or ""):
            for name in study.models:
                table = joined.own_files.get(name, main)
                faults += prediction_faults(study, name, arms, columns, table)
                if not dates or study.cost.rates or study.data.shares:  # else these dates may just lack the arm
                    faults += rule_faults(study, name, [*arms.labels, *arms.absent], table)
        for name in study.models:
            unused -= {column for names in prediction_columns(study, name, arms).values() for column in names}
    faults += find_faults(study, main, _key(main, "unit", "day"), unused)
    for table in joined.own_files.values():
        faults += find_faults(study, table, _key(table, "unit", "day", "arm"), unused)
    refuse(faults or (repeated_rows(study, main) if study.events.outcomes else []))
    unmatched = {}
    for name, table in joined.own_files.items():
        key = ", ".join(_key(table, "unit", "day"))
        ((unmatched[name],),) = warehouse.rows(
            f"select count(*) from {joined.by_unit[name]} anti join {main.view} using ({key})"
        )
    database = [study.locate(study.data.database)] if study.data.database else []
    return Rows(warehouse, dates, arms, unmatched, joined.files + database, joined.event_reach)


def held_rows(warehouse: Warehouse, study: Study, select: str, dates: Dates, unmatched: dict[str, int]) -> Rows:
    """Rows that were validated when they were stored."""
    warehouse.define("trial_rows", select)
    counts = study.kind == "uplift" and count_spellings(warehouse, "trial_rows", study.data.arm, "The store")
    return Rows(warehouse, dates, find_arms(study, counts) if counts else None, unmatched)
