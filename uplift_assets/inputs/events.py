"""A table of what units did, summed into the outcomes of the table of who got what."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from uplift_assets.errors import Fault, InputError, counted, listing
from uplift_assets.inputs.contract import find_faults, find_repeats
from uplift_assets.inputs.fields import Field, key_fields
from uplift_assets.inputs.tables import Source, Table, read_table
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates, days_between
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted

_NOT_OF_AN_ID = r"^0+|[,.'\pZ]"  # what a spreadsheet may add or drop


class Reach(NamedTuple):
    """The dates that the events cover."""

    first: date | None = None
    last: date | None = None
    starts_abruptly: bool = False  # as an export does, and outcomes that trickle in do not
    holes: tuple[date, ...] = ()  # dates in between with no event, on a weekday that usually has many


UNDATED = Reach()


class Summed(NamedTuple):
    view: str  # the trial's rows with their outcomes
    faults: list[str]
    files: list[str]
    reach: Reach


def join_id(study: Study) -> str:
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
    events, key = study.events, key_fields(study)[join_id(study)]
    fields = [
        key,
        *(Field(f"outcome:{name}", column, "number", f"events.sum.{name}") for name, column in events.sum.items()),
    ]
    if events.date:
        fields.append(Field("day", events.date, "date", "events.date"))
    if events.id:
        fields.append(Field("event", events.id, "id", "events.id"))
    # A date that is skipped as a day of assignment still has other days' events.
    own = study.data.model_copy(update={"skip_dates": [], "date": events.date})
    return read_table(warehouse, study.model_copy(update={"data": own}), source, fields)


def repeated_rows(study: Study, trial: Table) -> list[str]:
    """Rows of one id on one date, for each of which its events would count."""
    key = [name for name in (join_id(study), "day") if name in trial.fields]
    cure = 'Its events would count for each: keep one row, or set events.on = "unit" if each event names its own row.'
    return find_repeats(trial, key, "id", cure)


def reach_of(events: Table) -> Reach:
    if "day" not in events.fields:
        return UNDATED
    ((*extent, holes),) = events.warehouse.rows(filled("inputs/event_reach", events=events.view))
    return Reach(*extent)._replace(holes=tuple(holes or ()))


def refuse_missing_events(warehouse: Warehouse, study: Study, reach: Reach) -> None:
    """Rows whose dates the export lacks would count as having done nothing."""
    if not (reach.first and (reach.starts_abruptly or reach.holes)):
        return
    days, events = sorted(day for (day,) in warehouse.rows("select distinct day from trial_rows")), study.events
    or_else = "If nothing really happened then, list those dates in events.quiet_dates."
    before = days_between(days[0], reach.first - timedelta(1))
    if reach.starts_abruptly and set(before) - set(events.quiet_dates):
        later = f", or begin on {reach.first}: with --from, `start` or schedule.start"
        raise InputError(
            f"The events start on {reach.first}, so the rows of {days[0]} would lack theirs. Export them from that "
            f"date on{later if days[-1] >= reach.first else ''}. {or_else}"
        )
    within = math.inf if events.within_days is None else events.within_days
    counting = [hole for hole in reach.holes if any(0 <= (hole - day).days <= within for day in days)]
    if missing := [hole for hole in counting if hole not in events.quiet_dates]:
        raise InputError(
            f"The events have no row on {listing(missing)}, in events.date {events.date!r}, though such days usually "
            f"have many. Export those dates. {or_else}"
        )


def sum_events(study: Study, trial: Table, source: Source, dates: Dates) -> Summed:
    warehouse, settings, key = trial.warehouse, study.events, join_id(study)
    events = read_events(warehouse, study, source)
    faults = [*events.faults, *find_faults(study, events, key=[])]
    if settings.id and not faults:
        faults = find_repeats(events, ["event"], "event", "An event may stand once: remove the copies.")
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
    return Summed(view, faults, events.files, reach_of(events))


def _join_faults(study: Study, trial: Table, events: Table, dates: Dates) -> list[str]:
    warehouse, key = trial.warehouse, join_id(study)
    column, within = trial.fields[key].source, f"{literal(study.events.within_days)}::integer"
    overlaps = filled("inputs/shared_events", trial=trial.view, id=key, within_days=within)
    for example, day in warehouse.rows(overlaps) if "day" in trial.fields else []:
        (row,) = trial.examples(key, f"{key} = ? and day = ?", example, day)
        problem = f"{row.file}, column {column!r}: an id returns on {day} in row {row.row:,}"
        cure = (
            'Its events would count for each of its rows. Keep only its first row; or set events.on = "unit" if each '
            "event names its own row; or give events.date, and an events.within_days under the gap between its rows."
        )
        return [Fault(f"{problem}: {example!r}. {cure}", f"{problem}. {cure}")]
    ((respelt, as_written, example),) = warehouse.rows(
        filled("inputs/respelt_ids", trial=trial.view, events=events.view, id=key, ignored=literal(_NOT_OF_AN_ID))
    )
    cure = "Write the ids the same way in both tables."
    if respelt > as_written / 100:  # fewer may be other ids that only look alike
        problem = f"{events.name}, column {column!r}: the trial spells {counted(respelt, 'id')} another way"
        return [Fault(f"{problem}, such as {example!r}. {cure}", f"{problem}. {cure}")]
    is_one_day = dates.first and dates.first == dates.last  # on which nobody may have bought
    if not (as_written or is_one_day) and warehouse.rows(f"select 1 from {trial.view} limit 1"):
        if not warehouse.rows(f"select 1 from {events.view} limit 1"):
            return [f"{events.name} has no rows. Export the events again."]
        return [f"{events.name}: no event has a {column!r} of the trial. {cure}"]
    return []
