"""What a run of dates needs to know of the trial's other dates."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from uplift_assets.errors import InputError, NoRowsError, refuse
from uplift_assets.inputs.events import reach_of, read_events
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import key_fields
from uplift_assets.inputs.rows import join_predictions
from uplift_assets.inputs.tables import Source, read_table
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import Warehouse


def last_event_date(warehouse: Warehouse, study: Study, events: Source | None) -> date | None:
    if not (events and study.events.date):
        return None
    with reading_errors(events.name):
        return reach_of(read_events(warehouse, study, events)).last


def last_past_date(days: Iterable[date | None]) -> date | None:
    """A mistyped year must not make every date look mature."""
    tomorrow = date.today() + timedelta(1)  # it may be that already, where the trial runs
    return max((day for day in days if day and day <= tomorrow), default=None)


def delivered_dates(warehouse: Warehouse, study: Study, source: Source, since: date | None = None) -> list[date]:
    """Skipped ones too."""
    every_date = study.model_copy(update={"data": study.data.model_copy(update={"skip_dates": []})})
    with reading_errors(source.name):
        table = read_table(warehouse, every_date, source, [key_fields(study)["day"]], Dates(since))
        refuse(table.faults)
        return sorted(day for (day,) in warehouse.rows(f"select distinct day from {table.view} where day is not null"))


def mature_dates(warehouse: Warehouse, study: Study, source: Source, events: Source | None, asked: Dates) -> Dates:
    """Without the dates whose outcomes were still coming in when the input was made.

    That was the date of its last event, or else of its last row.
    """
    if not study.days_to_mature:
        return asked
    latest = last_event_date(warehouse, study, events)
    if latest is None:
        latest = last_past_date(delivered_dates(warehouse, study, source, asked.first))
    if latest is None:
        raise NoRowsError(f"{source.name} has no rows with a past date, so none has matured.")
    last = min(latest - timedelta(study.days_to_mature), asked.last or date.max)
    if asked.first and last < asked.first:
        raise InputError(
            f"No date from {asked.first} on has had its {study.days_to_mature} days to mature by {latest}."
        )
    return Dates(asked.first, last)


def earlier_predictions(
    warehouse: Warehouse, study: Study, source: Source, own_files: Mapping[str, Source], asked: Dates
) -> str | None:
    """A table of the predictions that were made before these dates, where clients keep their first."""
    start = study.predicted_since
    if study.decision.assign != "client" or not asked.first or (start and start >= asked.first):
        return None
    fields = [field for name, field in key_fields(study).items() if name in ("unit", "client", "day", "weight")]
    try:
        with reading_errors(source.name):
            join_predictions(warehouse, study, source, fields, own_files, Dates(start, asked.first - timedelta(1)))
            warehouse.define("earlier_rows", "from trial_rows where day is not null and client is not null", keep=True)
    except NoRowsError:
        return None
    warehouse.drop("trial_rows")
    return "earlier_rows"
