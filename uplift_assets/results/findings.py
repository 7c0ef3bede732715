"""What evaluating one segment finds, before it is laid out as tables."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from uplift_assets.stats.resampling import Bootstrap, Bounds, Resampler
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure

LIKE_FOR_LIKE = "like_for_like"  # given only where one side is made to spend what the other may leave
WHOLE_BAND = "difference_band"  # the curve whose band holds at all budgets together


def by_limit(metric: str, axis: str) -> str:
    """The curve of a metric along budgets or subsidy rates."""
    return f"{metric}_by_{axis}"


class Metric(NamedTuple):
    """A metric's traits. Its values come from the kind of study that defines it."""

    better: Literal["higher", "lower"] | None  # None where neither is
    is_compared: bool = True  # with each rival's, as a paired difference
    is_per_client: bool = False  # a mean over clients, not rows
    is_per_unit: bool = False  # times the population, it gives a total
    is_averaged: bool = True  # over the arms too, where each has its own

    @property
    def sign(self) -> float:
        """Times a difference, it gives the improvement."""
        return {"higher": 1.0, "lower": -1.0, None: np.nan}[self.better]


@dataclass(frozen=True)
class Statistic:
    model: str
    measure: Measure
    values: np.ndarray  # the estimate, then its replicates
    if_null: str | None = None  # why the estimate may be null
    divisor: np.ndarray | None = None  # the total that a ratio rests on
    baseline: str | None = None  # set where the values are a difference from that


@dataclass(frozen=True)
class Curve:
    model: str
    curve: str
    x: np.ndarray
    y: np.ndarray
    band: Bounds | None = None
    outcome: str | None = None
    arm: str | None = None
    baseline: str | None = None
    threshold: np.ndarray | None = None
    subsidy_rate: np.ndarray | None = None


@dataclass(frozen=True)
class Findings:
    resampler: Resampler
    statistics: list[Statistic]
    curves: list[Curve]
    too_thin: str | None = None  # why no interval should be trusted


def bootstrap_of(study: Study) -> Bootstrap:
    estimate = study.estimate
    return Bootstrap(estimate.replicates, estimate.confidence, estimate.interval == "expanded", estimate.seed)


def widening(study: Study, *models: str | None) -> float:
    """Each fold trains the others' models, which resampling cannot see.

    A pair of rows then counts twice, once with each as the one scored, so the variance is at most doubled.
    """
    return 2**0.5 if any(map(study.is_out_of_fold, models)) else 1.0


def decisive_measure(study: Study, model: str, rival: str, compared: set[Measure]) -> Measure:
    """A model that says where to stop is judged as it would be run, if its rival may stop too. So is any rule."""
    alike = study.verdict_measure._replace(metric=LIKE_FOR_LIKE)
    is_forced = any(map(study.is_bare_score, (model, rival))) and study.verdict_measure in compared
    return alike if alike in compared and not is_forced else study.verdict_measure
