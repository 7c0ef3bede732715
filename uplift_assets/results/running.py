"""The running verdict's differences: the latest window together with the earlier ones that it does not overlap."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.errors import counted, listing
from uplift_assets.results.differences import Differences, Evidence, Question, Range
from uplift_assets.results.findings import LIKE_FOR_LIKE, bootstrap_of, widening
from uplift_assets.results.replicates import read_at
from uplift_assets.stats.paths import difference, zeroed
from uplift_assets.stats.resampling import Way, t_quantile, ways_to_draw
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.totals.sums import SIZES, SegmentTotals

_DISAGREES_BY_CHANCE = 0.01
_MOST_NULL = 0.1  # of a window's replicates


class Record(NamedTuple):
    """Tables of `replicates`."""

    latest: pa.Table
    earlier: list[pa.Table]
    lacking: list[Dates] = []  # earlier windows that have rows, but no such table under today's settings
    gone: list[Dates] = []  # the same, where the rows have since been deleted


class _Window(NamedTuple):
    """One question's answer in one window."""

    dates: Dates
    days: int
    rows: int
    weight: float
    failed: list[str]
    values: np.ndarray  # the estimate, then its replicates

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.values[0]) and np.isnan(self.values).mean() <= _MOST_NULL)


class _Stored:
    """One window's table."""

    def __init__(self, table: pa.Table, study: Study) -> None:
        self._metric = study.verdict_measure.metric
        self._stretches: dict[Dates, dict[tuple[str, str | None, str, str], _Window]] = {}
        for row, departures in zip(table.drop_columns("departures").to_pylist(), table["departures"], strict=True):
            if row["read_at"] == read_at(study):
                dates = Dates(row["first_date"], row["last_date"])
                values = row["estimate"] + np.append(0.0, departures.values.to_numpy())
                window = _Window(dates, row["days"], row["rows"], row["weight"], row["failed"], values)
                labels = (row["model"], row["baseline"], row["metric"], row["outcome"])
                self._stretches.setdefault(dates, {})[labels] = window

    def _answers(self, question: Question) -> Iterator[_Window]:
        model, rival, metric, outcome = question
        if metric == LIKE_FOR_LIKE:  # it is stored only where it differs from the usual one
            metric = self._metric
        for found in self._stretches.values():
            own, other = (found.get((name, None, metric, str(outcome))) for name in (model, rival))
            if paired := found.get((model, rival, question.metric, str(outcome))):
                yield paired
            elif own and other:
                yield own._replace(values=_difference(own.values, other.values))

    def answer(self, question: Question) -> _Window | None:
        """On all the days that the two share."""
        return max(self._answers(question), key=lambda window: window.days, default=None)


def _difference(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Zero where two ways to the same policy differ only by the rounding of what is stored."""
    return zeroed(difference(own, other), 1e-6 * float(np.nan_to_num(np.abs(own - own[0])).max()))


def _mean(windows: list[_Window]) -> np.ndarray:
    filled = [np.where(np.isnan(each.values), each.values[0], each.values) for each in windows]
    return np.asarray(np.average(filled, axis=0, weights=[each.weight for each in windows]))


class RunningDifferences(Differences):
    """Where the latest window has no interval, there is none."""

    def __init__(self, study: Study, totals: SegmentTotals, comparisons: pd.DataFrame, record: Record) -> None:
        super().__init__(study, totals, comparisons, is_daily=True)
        self._record, self._stored = record, [_Stored(each, study) for each in [record.latest, *record.earlier]]
        self._by_hash = ways_to_draw(bootstrap_of(study), totals.by_hash(SIZES.__eq__).sample)[0]
        self._windows = cache(self._find_windows)

    def _find_windows(self, question: Question) -> list[_Window]:
        """The latest first. Empty if it is the only one, or has no answer."""
        latest, *earlier = (each.answer(question) for each in self._stored)
        if not (latest and latest.is_defined and np.isfinite(Range.of(self.row(question) or {}).low)):
            return []
        found = [each for each in earlier if each and each.is_defined]
        return [latest._replace(failed=[]), *found] if found else []

    def _sound(self, question: Question) -> list[_Window]:
        sound = [each for each in self._windows(question) if not each.failed]
        return sound if sound[1:] else []

    def evidence(self, question: Question) -> Evidence:
        if not (windows := self._sound(question)):
            return super().evidence(question)
        since = min(each.dates.first for each in windows if each.dates.first)
        return Evidence(since, sum(each.days for each in windows), sum(each.rows for each in windows), is_pooled=True)

    def day_of_look(self, question: Question) -> int:
        return self.evidence(question).days

    def way_of(self, question: Question) -> Way:
        return self._by_hash if self._sound(question) else self.ways[0]

    def _interval(self, question: Question, values: np.ndarray) -> Range:
        ends = self._by_hash.bounds(values)
        found = Range(float(values[0]), float(ends.low), float(ends.high))
        return found.widened(widening(self.study, question.model, question.rival))

    def usual_range(self, question: Question, way: Way) -> Range:
        if way is self._by_hash:
            return self._interval(question, _mean(self._sound(question)))
        return super().usual_range(question, way)

    def remarks(self, question: Question) -> list[str]:
        clauses, windows = [], self._sound(question)
        if now := self.changed_to(question):
            then, days = self._interval(question, _mean(windows[1:])), counted(windows[0].days, "day")
            clauses.append(f"the latest window disagrees with the long run: {now} in its {days}, and {then} before")
        failed = [each for each in self._windows(question) if each.failed]
        checks = listing(dict.fromkeys(check for each in failed for check in each.failed))
        left_out = {
            f"where {checks} failed": [each.dates for each in failed],
            "which `uplift-assets backfill` has yet to make": self._record.lacking,
            "whose rows went under schedule.keep_rows before the study changed": self._record.gone,
        }
        return clauses + [f"it leaves out {_runs(dates)}, {why}" for why, dates in left_out.items() if dates]

    def changed_to(self, question: Question) -> Range | None:
        if not (windows := self._sound(question)):
            return None
        latest, before = _mean(windows[:1]), _mean(windows[1:])
        error = self._by_hash.std_error(latest - before) * widening(self.study, question.model, question.rival)
        disagrees = (
            abs(latest[0] - before[0]) > t_quantile(_DISAGREES_BY_CHANCE / 2, self._by_hash.effective) * error > 0
        )
        return self._interval(question, latest) if disagrees else None


def _runs(windows: list[Dates]) -> str:
    """The latest first. Those that touch are said as one."""
    runs = windows[:1]
    for dates in windows[1:]:
        if dates.last and dates.last + timedelta(1) == runs[-1].first:
            runs[-1] = Dates(dates.first, runs[-1].last)
        else:
            runs.append(dates)
    latest = " and ".join(map(str, reversed(runs[:2])))
    return f"{latest} and {counted(len(runs) - 2, 'earlier run')} of days" if runs[2:] else latest
