"""The paired differences that a verdict is about, with intervals that allow for every chance of a false win."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uplift_assets.results import words
from uplift_assets.results.findings import bootstrap_of, decisive_measure
from uplift_assets.results.tables import Row, records
from uplift_assets.stats.looks import tail_per_look
from uplift_assets.stats.resampling import Sample, Way, t_quantile, ways_to_draw
from uplift_assets.study import Study
from uplift_assets.totals.sums import ALL

POWER = 0.8


class Looks(NamedTuple):
    """A verdict that is looked at on so many days running, each time on a trailing window."""

    window: int = 1
    days: int = 1


ONE_LOOK = Looks()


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

    def __str__(self) -> str:
        return words.with_interval(*self, signed=True)


class Differences:
    def __init__(self, study: Study, sample: Sample, comparisons: pd.DataFrame, looks: Looks) -> None:
        self.study, self.looks, self.ways = study, looks, ways_to_draw(bootstrap_of(study), sample)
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

    @property
    def tail(self) -> float:
        """The chance of a false `better` that one challenger may have at one look."""
        challengers = max(len(self.study.challengers), 1)
        return tail_per_look((1 - self.study.estimate.confidence) / 2 / challengers, *self.looks)

    @property
    def critical_value(self) -> float:
        """How many standard errors a verdict's bound lies from its estimate."""
        return t_quantile(self.tail, self.ways[0].effective)

    def range(self, question: Question, way: Way | None = None) -> Range:
        """The interval, stretched for several challengers and looks: its far quantiles would be too noisy to read."""
        way = way or self.ways[0]
        estimate, low, high = Range.of(self._rows.get((question, way.name), {}))
        usual = (1 - self.study.estimate.confidence) / 2
        extra = t_quantile(self.tail, way.effective) / t_quantile(usual, way.effective) - 1
        return Range(estimate, low - extra * max(estimate - low, 0), high + extra * max(high - estimate, 0))

    def data_needed(self, found: Range, target: float) -> float:
        """For a chance of POWER to clear the target, if the estimate is the truth. Margins shrink with the root."""
        if found.estimate == target:
            return np.inf
        margin = found.estimate - found.low if found.estimate > target else found.high - found.estimate
        return float(((1 + ndtri(POWER) / self.critical_value) * margin / (found.estimate - target)) ** 2)
