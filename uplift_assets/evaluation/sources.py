"""The validated rows of what a caller passes as `data`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from uplift_assets.errors import InputError, NoRowsError
from uplift_assets.evaluation.given_predictions import Given
from uplift_assets.evaluation.methods import method_of
from uplift_assets.inputs.events import events_source, refuse_missing_events
from uplift_assets.inputs.history import delivered_dates, earlier_predictions, last_past_date, mature_dates
from uplift_assets.inputs.rows import Rows, own_sources, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.results.stretches import sum_stretches
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.study.lifetimes import Stretch, changes
from uplift_assets.totals.sums import Segment
from uplift_assets.warehouse.database import warehouse_for


class Input:
    """A study's rows, read stretch by stretch."""

    def __init__(self, study: Study, given: Given, asked: Dates) -> None:
        if asked and not study.data.date:
            raise InputError("Choosing dates needs data.date, the column that holds the date.")
        self._study, self._frames, self._asked = study, given.predictions or {}, asked
        self._source, self._events = _source(study, given.data), events_source(study, given.events)
        own_sources(study, self._frames)  # refuses frames that fit no model
        self.protected = protected_files(study, [])  # it grows as files are read
        self.period = self._period()

    def _period(self) -> Dates:
        """The mature ones of the dates asked for. Where models or arms come and go, both ends must be known."""
        study, dates = self._study, self._asked
        if not (study.days_to_mature or changes(study)):
            return dates
        with warehouse_for(study) as warehouse:
            dates = mature_dates(warehouse, study, self._source, self._events, dates)
            if dates.each or not changes(study):
                return dates
            days = [day for day in delivered_dates(warehouse, study, self._source, dates.first) if day in dates]
        if not days:
            raise NoRowsError(f"{self._source.name} has no rows for {dates}.")
        return Dates(dates.first or days[0], dates.last or last_past_date(days) or days[-1])

    @contextmanager
    def _rows(self, stretch: Stretch) -> Iterator[tuple[Rows, None]]:
        study, dates, source = stretch.study, stretch.dates, self._source
        frames = {name: frame for name, frame in self._frames.items() if name in study.models}
        with warehouse_for(study) as warehouse:
            earlier = earlier_predictions(warehouse, study, source, own_sources(study, frames), dates)
            try:
                rows = read_rows(warehouse, study, source, dates, frames, events=self._events)
            except NoRowsError:
                if dates.last == self._asked.last or not study.days_to_mature:
                    raise
                raise NoRowsError(
                    f"{source.name}: no row has had its {study.days_to_mature} days to mature, as only those up to "
                    f"{dates.last} have. Wait, or deliver the later outcomes."
                ) from None
            refuse_missing_events(warehouse, study, rows.event_reach)
            self.protected += protected_files(study, rows.files)
            yield replace(rows, earlier=earlier), None

    def totals(self) -> Iterator[Segment]:
        return sum_stretches(method_of(self._study), self._study, self.period, self._rows)


def _source(study: Study, data: Any) -> Source:
    if data is None:
        return Source("data.path", study.data.path)
    if isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        return Source("`data`", [path if "://" in path else os.path.abspath(path)])
    return Source("The frame", frame=data)


def protected_files(study: Study, read: list[str]) -> list[str]:
    """What no output may replace: the study, its store, the files that it names, and those that were read."""
    named = [study.locate(path) for path in study.locations]
    named = [*(path.rstrip("/") for path in named), f"{study.locate(study.schedule.store)}/{study.name}/"]
    return [path for path in [*read, *named, str(study.file or "")] if path and "://" not in path]
