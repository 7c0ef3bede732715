"""The paired differences that a verdict is about, with intervals that allow for every chance of a false win."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uplift_assets.results import words
from uplift_assets.results.findings import bootstrap_of, decisive_measure
from uplift_assets.results.tables import Row, records
from uplift_assets.stats.looks import tail_of_a_daily_look, tail_of_one_look
from uplift_assets.stats.resampling import Way, t_quantile, ways_to_draw
from uplift_assets.study import Study
from uplift_assets.totals.sums import ALL, SegmentTotals

POWER = 0.8


class Evidence(NamedTuple):
    """What a difference rests on."""

    since: date | None
    days: int
    rows: int
    is_pooled: bool = False  # over more than the result's own dates


class Question(NamedTuple):
    model: str
    rival: str
    metric: str
    outcome: str | None

    def about(self, side_outcome: str) -> "Question":
        """At the same place. A side outcome has no net gain."""
        return self._replace(metric="gain" if self.metric == "net_gain" else self.metric, outcome=side_outcome)


class Range(NamedTuple):
    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, row: Row) -> "Range":
        return cls(*(np.nan if row.get(name) is None else row[name] for name in cls._fields))

    def widened(self, factor: float) -> "Range":
        if factor == 1:
            return self
        return Range(self.estimate, *(self.estimate + factor * (end - self.estimate) for end in (self.low, self.high)))

    def __str__(self) -> str:
        return words.with_interval(*self, signed=True)


class Differences:
    def __init__(self, study: Study, totals: SegmentTotals, comparisons: pd.DataFrame, *, is_daily: bool = False):
        """`is_daily` where the verdict is looked at every day."""
        self.study, self.is_daily, self.ways = study, is_daily, ways_to_draw(bootstrap_of(study), totals.sample)
        self._evidence = Evidence(min(totals.scope.days, default=None), len(totals.scope.days), totals.rows_used)
        measure = study.verdict_measure
        self._rows = {
            (Question(row["model"], row["baseline"], row["metric"], row["outcome"]), row["resample"]): row
            for row in records(comparisons[(comparisons["segment"] == ALL) & comparisons["arm"].isna()])
            if (row["axis"], row["at"]) == (measure.axis, measure.at)
        }

    def question(self, model: str, rival: str) -> Question:
        measure = self.study.verdict_measure
        compared = {measure._replace(metric=q.metric) for q, _ in self._rows if (q.model, q.rival) == (model, rival)}
        return Question(model, rival, decisive_measure(self.study, model, rival, compared).metric, measure.outcome)

    def row(self, question: Question) -> Row | None:
        return self._rows.get((question, "client"))

    def evidence(self, question: Question) -> Evidence:
        return self._evidence

    def remarks(self, question: Question) -> list[str]:
        """Clauses on what the difference rests on."""
        return []

    def changed_to(self, question: Question) -> Range | None:
        """The latest window's own difference, where it disagrees with that of the earlier days."""
        return None

    def day_of_look(self, question: Question) -> int:
        return self.study.schedule.looks

    def way_of(self, question: Question) -> Way:
        """How the verdict's own interval was drawn."""
        return self.ways[0]

    def usual_range(self, question: Question, way: Way) -> Range:
        return Range.of(self._rows.get((question, way.name), {}))

    @property
    def challengers(self) -> int:
        return max(sum(name != self.study.baseline for name in self.study.all_models), 1)

    def _tail(self, question: Question) -> float:
        """The chance of a false `better` that one challenger may have at this look."""
        tail = (1 - self.study.estimate.confidence) / 2 / self.challengers
        if self.is_daily:
            return tail_of_a_daily_look(tail, self.day_of_look(question), self.study.schedule.looks)
        return tail_of_one_look(tail)

    def critical_value(self, question: Question, way: Way | None = None) -> float:
        """How many standard errors a verdict's bound lies from its estimate."""
        return t_quantile(self._tail(question), (way or self.way_of(question)).effective)

    def range(self, question: Question, way: Way | None = None) -> Range:
        """The interval, stretched for several challengers and looks: its far quantiles would be too noisy to read."""
        way = way or self.way_of(question)
        estimate, low, high = self.usual_range(question, way)
        extra = (
            self.critical_value(question, way) / t_quantile((1 - self.study.estimate.confidence) / 2, way.effective) - 1
        )
        return Range(estimate, low - extra * max(estimate - low, 0), high + extra * max(high - estimate, 0))

    def data_needed(self, question: Question, target: float) -> float:
        """For a chance of POWER to clear the target, if the estimate is the truth. Margins shrink with the root."""
        found = self.range(question)
        if found.estimate == target:
            return np.inf
        margin = found.estimate - found.low if found.estimate > target else found.high - found.estimate
        return float(((1 + ndtri(POWER) / self.critical_value(question)) * margin / (found.estimate - target)) ** 2)
