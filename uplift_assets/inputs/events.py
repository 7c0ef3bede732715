"""A table of what units did, summed into the outcomes of the table of who got what."""

from datetime import date
from typing import NamedTuple

from uplift_assets.errors import Fault, InputError
from uplift_assets.inputs.contract import find_faults
from uplift_assets.inputs.fields import Field, key_fields
from uplift_assets.inputs.tables import Source, Table, read_table
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted


class Summed(NamedTuple):
    view: str  # the trial's rows with their outcomes
    faults: list[str]
    files: list[str]
    event_dates: Dates


def _join_id(study: Study) -> str:
    return study.events.on or ("client" if study.data.client else "unit")


def events_source(study: Study, frame: object = None) -> Source | None:
    if not study.events.outcomes:
        if frame is not None:
            raise InputError("`events` needs [events] in the study, with sum or count.")
        return None
    if frame is None and not study.events.path:
        raise InputError("[events] has no data. Set events.path, or pass a frame as `events`.")
    return Source("events.path", study.events.path) if frame is None else Source("The events' frame", frame=frame)


def read_events(warehouse: Warehouse, study: Study, source: Source) -> Table:
    events, key = study.events, key_fields(study)[_join_id(study)]
    fields = [
        key,
        *(Field(f"outcome:{name}", column, "number", f"events.sum.{name}") for name, column in events.sum.items()),
    ]
    if events.date:
        fields.append(Field("day", events.date, "date", "events.date"))
    # A date that is skipped as a day of assignment still has other days' events.
    own = study.data.model_copy(update={"skip_dates": [], "date": events.date})
    return read_table(warehouse, study.model_copy(update={"data": own}), source, fields)


def dates_of(table: Table) -> Dates:
    ends: tuple[date | None, ...] = (None, None)
    if "day" in table.fields:
        (ends,) = table.warehouse.rows(f"select min(day), max(day) from {table.view}")
    return Dates(*ends)


def sum_events(study: Study, trial: Table, source: Source, dates: Dates) -> Summed:
    warehouse, settings, key = trial.warehouse, study.events, _join_id(study)
    events = read_events(warehouse, study, source)
    faults = [*events.faults, *find_faults(study, events, key=[])]
    if not faults and not trial.faults:
        faults = _join_faults(study, trial, events, dates)
    sums = {name: f"fsum(events.{quoted(f'outcome:{name}')})" for name in settings.sum}
    if settings.count:
        sums[settings.count] = "count(*)::double"
    window = "true"
    if settings.date:
        window = "events.day >= assigned.day"
        if settings.within_days is not None:
            window += f" and events.day <= assigned.day + {settings.within_days}"
    has_day = "day" in trial.fields
    select = filled(
        "inputs/event_outcomes",
        trial=trial.view,
        events=events.view,
        id=key,
        assigned_day="assigned.day" if has_day else "null",
        trial_day="trial.day" if has_day else "null",
        sums=", ".join(f"{total} as {quoted(f'outcome:{name}')}" for name, total in sums.items()),
        is_in_window=window,
    )
    view = warehouse.new_name("with_events")
    warehouse.define(view, select)
    return Summed(view, faults, events.files, dates_of(events))


def _join_faults(study: Study, trial: Table, events: Table, dates: Dates) -> list[str]:
    warehouse, key = trial.warehouse, _join_id(study)
    column, day = trial.fields[key].source, "day" if "day" in trial.fields else "null::date"
    within = f"{literal(study.events.within_days)}::integer"
    for (example,) in warehouse.rows(
        filled("inputs/shared_events", trial=trial.view, id=key, day=day, within_days=within)
    ):
        problem = f"{trial.name}: one {column!r} stands in several rows, so its events would count for each"
        cure = (
            'Keep only its first row; or set events.on = "unit" if each event names its own row; or set events.date '
            "and an events.within_days that is shorter than the gap between its rows."
        )
        return [Fault(f"{problem}, such as {example!r}. {cure}", f"{problem}. {cure}")]
    matches = warehouse.rows(f"select 1 from {events.view} semi join {trial.view} using ({key}) limit 1")
    if not matches and not dates and warehouse.rows(f"select 1 from {trial.view} limit 1"):
        return [f"{events.name}: no event has a {column!r} of the trial. Write the ids the same way in both tables."]
    return []
