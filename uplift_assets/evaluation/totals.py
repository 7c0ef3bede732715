"""A study's totals, kept so that other budgets can be tried without reading a row."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.errors import InputError
from uplift_assets.evaluation.given_predictions import Given, load_with
from uplift_assets.evaluation.sources import Input
from uplift_assets.files.atomic import AnyPath, replacing
from uplift_assets.study import Study, StudyLike
from uplift_assets.study.dates import Dates
from uplift_assets.study.lifetimes import as_of, changes
from uplift_assets.study.stages import Stage, changed_settings, settings_up_to
from uplift_assets.totals.parquet import read_totals, write_totals
from uplift_assets.totals.sums import Scope, Segment, SegmentTotals

_ABOUT_KEY = "uplift_assets_settings"
_FORMAT = 1


def totals_metadata(study: Study) -> dict[str, str]:
    return {_ABOUT_KEY: json.dumps({"format": _FORMAT, "settings": _settings(study)})}


def _settings(study: Study) -> dict[str, Any]:
    days = {"data.skip_dates": sorted(map(str, study.data.skip_dates)), "data.matures_after": study.days_to_mature}
    return settings_up_to(study, Stage.TOTALS) | days


@dataclass(frozen=True, repr=False, eq=False)
class Totals:
    """Sums by resampling group and cut. Pass them to `evaluate` as `data`."""

    segments: list[Segment]
    metadata: dict[str, str]
    inputs: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        study: StudyLike,
        data: Any = None,
        *,
        predictions: Mapping[str, Any] | None = None,
        events: Any = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> "Totals":
        """Takes what `evaluate` takes."""
        study, own = load_with(study, Given(data, predictions, events))
        given = Input(study, own, Dates.between(start, end))
        return cls(list(given.totals()), totals_metadata(as_of(study, given.period)), given.protected)

    @property
    def _scopes(self) -> list[Scope]:
        return [each.scope for each in self.segments if isinstance(each, SegmentTotals)]

    def save(self, path: AnyPath) -> None:
        with replacing(path, self.inputs) as draft:
            write_totals(draft, self.segments, self.metadata, stretches=1 + self._scopes[-1].stretch)

    @classmethod
    def load(cls, path: AnyPath) -> "Totals":
        """A file from `save`, or one of the store's `ranked_totals`."""
        try:
            content = pa.py_buffer(Path(path).read_bytes())
            about = pq.read_metadata(pa.BufferReader(content)).metadata[_ABOUT_KEY.encode()].decode()
            if json.loads(about)["format"] > _FORMAT:
                raise InputError(f"{path} was saved by a newer uplift_assets. Upgrade.")
            return cls(read_totals(content), {_ABOUT_KEY: about}, [str(Path(path).absolute())])
        except (OSError, KeyError, TypeError, pa.ArrowException) as error:
            why = getattr(error, "strerror", None) or "it is damaged, or another kind of file"
            raise InputError(f"{path} holds no totals: {why}. `uplift-assets totals` makes them.") from None

    def refuse_other_settings(self, study: Study) -> None:
        period = self._scopes[0].period
        changed = changed_settings(json.loads(self.metadata[_ABOUT_KEY])["settings"], _settings(as_of(study, period)))
        if changes(study) and not period.each:
            changed.append("since, until or promoted")
        if changed:
            raise InputError(
                f"These totals were summed with another {', '.join(changed)}. Make them again from the rows, or "
                "change that back."
            )
