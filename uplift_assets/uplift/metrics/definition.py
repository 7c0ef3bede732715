"""How a metric is defined: one function of one curve, or of one place on it.

    @metric(QiniCurve, better="higher")
    def qini_total(curve: QiniCurve) -> np.ndarray:
        return curve.qini[-1]

Arrays have replicates along their last axis, so the same function gives the estimate and its interval.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from uplift_assets.results.findings import Metric, Statistic
from uplift_assets.stats.paths import divide
from uplift_assets.study.settings import Measure

ZERO_TOTAL = "the total effect is zero, so a ratio to it is undefined"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What metrics are read from. These fields label their rows in the tables."""

    model: str
    outcome: str | None = None
    arm: str | None = None
    axis: str | None = None
    at: float | None = None
    baseline: str | None = None  # set where its metrics are differences from that
    if_null: str | None = None  # why all of its metrics may be null


class Value(NamedTuple):
    """What a metric returns where an array does not say enough."""

    values: np.ndarray
    if_null: str | None = None
    divisor: np.ndarray | None = None  # where its interval covers zero, the ratio is called unstable


def over_total(values: np.ndarray, total: np.ndarray, tolerance: float, if_null: str = ZERO_TOTAL) -> Value:
    """By the absolute total, so that a negative effect does not flip the ratio."""
    return Value(divide(values, np.abs(total), tolerance), if_null, total.copy())


Compute = Callable[[Any], np.ndarray | Value | None]  # None where the metric does not apply
METRICS: dict[str, Metric] = {}
_BY_SUBJECT: dict[type, list[Compute]] = defaultdict(list)


def metric(of: type[Subject], better: Literal["higher", "lower"] | None, **traits: bool) -> Callable[..., Any]:
    """`traits` are the other fields of `Metric`."""

    def define(compute: Compute) -> Compute:
        METRICS[compute.__name__] = Metric(better, **traits)
        _BY_SUBJECT[of].append(compute)
        return compute

    return define


def statistics_of(subject: Subject, only: str | None = None) -> Iterator[Statistic]:
    for compute in _BY_SUBJECT[type(subject)]:
        found = compute(subject) if only in (None, compute.__name__) else None
        if found is not None:
            values, if_null, divisor = found if isinstance(found, Value) else Value(found)
            measure = Measure(compute.__name__, subject.outcome, subject.arm, subject.axis, subject.at)
            # A copy, so that a view does not keep a whole curve's replicates alive.
            yield Statistic(
                subject.model, measure, values.copy(), subject.if_null or if_null, divisor, subject.baseline
            )
