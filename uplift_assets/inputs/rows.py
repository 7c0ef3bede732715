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
    prediction_columns,
    prediction_faults,
)
from uplift_assets.inputs.contract import find_faults
from uplift_assets.inputs.fields import Field, key_fields, prediction_fields, trial_fields
from uplift_assets.inputs.tables import Source, Table, read_parts, read_table, reading_errors
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.study.labels import arm_key, tidy_label
from uplift_assets.warehouse.database import Warehouse, literal, quoted


@dataclass(frozen=True)
class Rows:
    """What is known of the validated rows that the warehouse holds as `trial_rows`."""

    warehouse: Warehouse
    dates: Dates
    arms: Arms | None  # None for forecasts
    unmatched: dict[str, int] = field(default_factory=dict)  # by model: ids in its own file that the trial lacks
    files: list[str] = field(default_factory=list)  # that were read


@dataclass
class Joined:
    main: Table
    own_files: dict[str, Table]
    by_unit: dict[str, str]  # by model: its own file with one row for each unit


def join_predictions(
    warehouse: Warehouse,
    study: Study,
    source: Source,
    fields: list[Field],
    own_sources: Mapping[str, Source],
    dates: Dates = ALL_DATES,
    once: bool = False,
) -> Joined:
    """Define `trial_rows`, not yet validated. Models without a source of their own stand in the main table."""
    inline = [field for name in study.models if name not in own_sources for field in prediction_fields(study, name)]
    joined = Joined(read_table(warehouse, study, source, fields + inline, dates, once=once), {}, {})
    main, keys = joined.main, key_fields(study)
    columns, joins = ["trial.*"], []
    for name, own in own_sources.items():
        wanted = [keys["unit"], *prediction_fields(study, name)]
        wanted += [replace(keys["day"], optional=True)] if "day" in main.fields else []
        wanted += [keys["arm"]] if study.models[name].is_long else []
        # A fault in another day's predictions is no reason to refuse these days.
        in_trial = f"(unit is null or unit::varchar in (select unit from {main.view}))" if dates else None
        table = joined.own_files[name] = read_table(warehouse, study, own, wanted, dates, in_trial)
        view = joined.by_unit[name] = widen(warehouse, study, table) if "arm" in table.fields else table.view
        key = ", ".join(_key(table, "unit", "day"))
        columns.append(f"{view}.* exclude ({key})")
        joins.append(f"left join {view} using ({key})")
    if study.data.known_clients:
        known = _known_clients(warehouse, study, keys["client"])
        columns.append(f"trial.client not in (select client from {known} where client is not null) as new_client")
    select = f"select {', '.join(columns)} from {main.view} as trial {' '.join(joins)}"
    warehouse.define("trial_rows", select, keep=len(columns) > 1)
    return joined


def _key(table: Table, *names: str) -> list[str]:
    return [name for name in names if name in table.fields] if "unit" in table.fields else []


def widen(warehouse: Warehouse, study: Study, table: Table) -> str:
    """One row for each unit and arm becomes one column for each arm."""
    spellings: dict[str, list[str]] = {}
    for spelling in sorted(count_spellings(warehouse, table.view, study.data.arm, table.name)):
        spellings.setdefault(arm_key(spelling), []).append(spelling)
    key = _key(table, "unit", "day")
    columns = [f"min({name}) as {name}" for name in ("client", "weight") if name in table.fields]
    columns += [
        f"max(if(arm in {literal(written)}, {quoted(name)}, null)) as {quoted(name + arm)}"
        for name, field in table.fields.items()
        if field.role == "prediction"
        for arm, written in spellings.items()
    ]
    view = warehouse.new_name("wide")
    warehouse.define(view, f"select {', '.join(key + columns)} from {table.view} group by {', '.join(key)}")
    return view


def _known_clients(warehouse: Warehouse, study: Study, client: Field) -> str:
    """The client column of a table, or the only column of a list, whose first line may be a name or an id."""
    source = Source("data.known_clients", [study.data.known_clients or ""])
    header = next(read_parts(warehouse, study, source, [client], ALL_DATES)).header
    table = read_table(warehouse, study, source, [replace(client, source=header[0]) if len(header) == 1 else client])
    refuse(table.faults)
    first_line = f" union all select {literal(tidy_label(header[0]))}" * (len(header) == 1)
    return f"(select client from {table.view}{first_line})"


def own_sources(study: Study, frames: Mapping[str, Any]) -> dict[str, Source]:
    for name in frames:
        if name not in study.models:
            raise InputError(f"`predictions` has a frame for {name!r}, not a model. {suggestion(name, study.models)}")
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
) -> Rows:
    """Read, join and validate, or raise one InputError with every fault."""
    if dates and not study.data.date:
        raise InputError("Choosing dates needs data.date, the column that holds the date.")
    others = own_sources(study, frames or {})
    with reading_errors(
        ", ".join(path for each in (source, *others.values()) for path in each.paths[:3] or [each.name])
    ):
        return _validated(
            study, join_predictions(warehouse, study, source, trial_fields(study), others, dates, once), dates
        )


def _validated(study: Study, joined: Joined, dates: Dates) -> Rows:
    main, warehouse = joined.main, joined.main.warehouse
    faults = [fault for table in (main, *joined.own_files.values()) for fault in table.faults]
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
                faults += prediction_faults(study, name, arms, columns, joined.own_files.get(name, main))
        for name in study.models:
            unused -= {column for names in prediction_columns(study, name, arms).values() for column in names}
    faults += find_faults(study, main, _key(main, "unit", "day"), unused)
    for table in joined.own_files.values():
        faults += find_faults(study, table, _key(table, "unit", "day", "arm"), unused)
    refuse(faults)
    unmatched = {}
    for name, table in joined.own_files.items():
        key = ", ".join(_key(table, "unit", "day"))
        ((unmatched[name],),) = warehouse.rows(
            f"select count(*) from {joined.by_unit[name]} anti join {main.view} using ({key})"
        )
    files = [name for table in (main, *joined.own_files.values()) for part in table.parts for name in part.part.names]
    return Rows(warehouse, dates, arms, unmatched, files)


def held_rows(warehouse: Warehouse, study: Study, select: str, dates: Dates, unmatched: dict[str, int]) -> Rows:
    """Rows that were validated when they were stored."""
    warehouse.define("trial_rows", select)
    counts = study.kind == "uplift" and count_spellings(warehouse, "trial_rows", study.data.arm, "The store")
    return Rows(warehouse, dates, find_arms(study, counts) if counts else None, unmatched)
