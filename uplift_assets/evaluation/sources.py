"""The validated rows of what a caller passes as `data`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from uplift_assets.errors import InputError, NoRowsError
from uplift_assets.inputs.events import events_source, refuse_missing_events
from uplift_assets.inputs.history import earlier_predictions, mature_dates
from uplift_assets.inputs.rows import Rows, own_sources, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import open_warehouse
from uplift_assets.warehouse.resources import Allowance


class Given(NamedTuple):
    """What takes the place of the study's own files."""

    data: Any
    predictions: Mapping[str, Any] | None
    events: Any


@contextmanager
def validated_rows(study: Study, given: Given, asked: Dates) -> Iterator[Rows]:
    if given.data is None:
        source = Source("data.path", study.data.path)
    elif isinstance(given.data, str | os.PathLike):
        path = os.fspath(given.data)
        source = Source("`data`", [path if "://" in path else os.path.abspath(path)])
    else:
        source = Source("The frame", frame=given.data)
    if asked and not study.data.date:
        raise InputError("Choosing dates needs data.date, the column that holds the date.")
    events = events_source(study, given.events)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        dates = mature_dates(warehouse, study, source, events, asked)
        earlier = earlier_predictions(warehouse, study, source, own_sources(study, given.predictions or {}), dates)
        try:
            rows = read_rows(warehouse, study, source, dates, given.predictions, events=events)
        except NoRowsError:
            if dates == asked:
                raise
            raise NoRowsError(
                f"{source.name}: no row has had its {study.days_to_mature} days to mature, as only those up to "
                f"{dates.last} have. Wait, or deliver the later outcomes."
            ) from None
        refuse_missing_events(warehouse, study, rows.event_reach)
        yield replace(rows, earlier=earlier)


def protected_files(study: Study, read: list[str]) -> list[str]:
    """What no output may replace: the study, its store, the files that it names, and those that were read."""
    named = [study.locate(path) for path in study.locations]
    named = [*(path.rstrip("/") for path in named), f"{study.locate(study.schedule.store)}/{study.name}/"]
    return [path for path in [*read, *named, str(study.file or "")] if path and "://" not in path]
