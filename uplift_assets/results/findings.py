"""What evaluating one segment finds, before it is laid out as tables."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from uplift_assets.stats.resampling import Bootstrap, Bounds, Resampler
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure


class Metric(NamedTuple):
    """A metric's traits. Its values come from the kind of study that defines it."""

    better: Literal["higher", "lower"] | None  # None where neither is
    is_compared: bool = True  # with each rival's, as a paired difference
    is_per_client: bool = False  # a mean over clients, not rows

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
