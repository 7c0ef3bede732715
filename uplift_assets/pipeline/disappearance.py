"""Telling input that has disappeared from input that was corrected."""

from dataclasses import dataclass
from datetime import date

from uplift_assets.errors import InputError, listing
from uplift_assets.inputs.events import Reach, join_id
from uplift_assets.inputs.fields import prediction_fields
from uplift_assets.inputs.files import list_files
from uplift_assets.pipeline.arrivals import file_name, side_files
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.spans import Day, day_name
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import Warehouse, quoted

_FEW_EVENTS = 0.05  # of a day's may go when their files are written again under new names: that is a correction


def side_names(study: Study) -> list[str]:
    return [file_name(study, file.url) for file in side_files(study)]


def event_sources(study: Study) -> dict[str, str]:
    """What each stored outcome was summed from."""
    events = study.events
    within = "" if events.within_days is None else f" within {events.within_days} days"
    return {f"outcome:{name}": f"{events.sum.get(name, 'the count')} of the events{within}" for name in events.outcomes}


@dataclass(frozen=True)
class Change:
    """From a day's `stored_rows` to its `new_rows`, two views of the warehouse."""

    study: Study
    warehouse: Warehouse
    day: Day
    old: Provenance
    files: list[str]  # that hold the new rows
    event_reach: Reach

    def what_is_gone(self) -> str | None:
        """None for a correction. A loss that comes with other changes is refused."""
        new_columns, old_columns = (self.warehouse.column_names(view) for view in ("new_rows", "stored_rows"))
        shared, has_changed = [name for name in new_columns if name in old_columns], False
        if model := self._model_that_lost_predictions(shared):
            gone = f"all of {model}'s predictions for this day"
            shared = [name for name in shared if not name.startswith(("prediction:", "assignment:"))]
        elif "event_count" in shared and self._lost_events():
            gone, has_changed = "all of this day's events", self._other_events_changed()
            shared = [name for name in shared if name not in ("event_count", *event_sources(self.study))]
        elif not (gone := self._files_gone(shared)):
            return None
        columns = ", ".join(map(quoted, shared))
        other_rows = f"(select {columns} from new_rows except all select {columns} from stored_rows)"
        if has_changed or self.warehouse.count(other_rows):
            raise InputError(
                f"{day_name(self.day)}: the input no longer holds {gone}, and other rows of the day are new or "
                "changed. To correct the day, deliver all of it. To use only what is there now, first delete the "
                "stored day with `uplift-assets erase`."
            )
        return f"The input no longer holds {gone}"

    @property
    def _a_side_file_is_gone(self) -> bool:
        return not set(side_names(self.study)).issuperset(self.old.about.get("sides", []))

    @property
    def _sums_events_as_before(self) -> bool:
        return event_sources(self.study).items() <= self.old.about["columns"].items()

    @property
    def _pairs(self) -> str:
        return f"stored_rows as old join new_rows as new using ({join_id(self.study)})"

    def _lost_events(self) -> bool:
        """Rows have fewer events because a file of them, or some of their dates, went."""
        now, was = self.event_reach, Dates.between(*self.old.about["event_dates"])
        starts_later = bool(now.first and was.first and now.first > max(was.first, self.day or date.min))
        if not self._sums_events_as_before:  # then the counts cannot be compared
            return starts_later
        ((lost, had, has),) = self.warehouse.rows(
            "select sum(greatest(old.event_count - new.event_count, 0)), sum(old.event_count), sum(new.event_count) "
            f"from {self._pairs}"
        )
        if not lost:
            return False
        if self._a_side_file_is_gone:
            has_new_files = not set(self.old.about["sides"]).issuperset(side_names(self.study))
            return not (has_new_files and lost < had * _FEW_EVENTS)
        ends_sooner = bool(now.last and was.last and now.last < was.last)
        return starts_later or ends_sooner or not has

    def _other_events_changed(self) -> bool:
        """In rows that lost none."""
        if not self._sums_events_as_before:
            return False
        differs = " or ".join(
            f"round(old.{name} - new.{name}, 6) <> 0" for name in map(quoted, event_sources(self.study))
        )
        return bool(self.warehouse.count(f"{self._pairs} where new.event_count >= old.event_count and ({differs})"))

    def _model_that_lost_predictions(self, columns: list[str]) -> str | None:
        count = self.warehouse.count
        new_rows, old_rows = count("new_rows"), count("stored_rows")
        for model in (name for name, settings in self.study.models.items() if settings.path):
            prefixes = tuple(field.name for field in prediction_fields(self.study, model))
            for column in (name for name in columns if name.startswith(prefixes)):
                now, before = (count(view, quoted(column)) for view in ("new_rows", "stored_rows"))
                if now < before and new_rows - now > old_rows - before and (not now or self._a_side_file_is_gone):
                    return model
        return None

    def _files_gone(self, columns: list[str]) -> str:
        """Files whose rows have not come back under other names, as they do when a job writes a day again."""
        study, count, recorded = self.study, self.warehouse.count, self.old.about.get("files")
        lacking = count("stored_rows") - count("new_rows")
        if "unit" in columns:
            lacking = count("(from stored_rows anti join new_rows using (unit))")
        if recorded is None:  # format 1 does not say where its rows came from
            return "some of this day's stored rows" if lacking > 0 else ""
        listed = {file_name(study, file.url) for file in list_files(study, study.data.path)}
        gone = [name for name in recorded if name not in listed]
        has_new_files = not set(recorded).issuperset(self.files)
        about_as_many = count("stored_rows") * len(gone) / max(len(recorded), 1)
        return listing(gone) if gone and lacking > (about_as_many / 2 if has_new_files else 0) else ""
