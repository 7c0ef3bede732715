"""What evaluating one segment finds, before it is laid out as tables."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.stats.resampling import Resampler, Slots
from uplift_assets.study import Study

Status = Literal["pass", "warn", "fail", "not_assessable"]


class Measure(NamedTuple):
    metric: str
    outcome: str | None = None
    arm: str | None = None
    axis: str | None = None
    at: float | None = None

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        for name, value in self._asdict().items():
            table = table[table[name].isna() if value is None else table[name] == value]
        return table


@dataclass(frozen=True)
class Statistic:
    model: str
    measure: Measure
    values: np.ndarray  # the estimate, then its replicates
    if_null: str | None = None  # why the estimate may be null
    divisor: np.ndarray | None = None  # the total that a ratio rests on


@dataclass(frozen=True)
class Curve:
    model: str
    curve: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    outcome: str | None = None
    arm: str | None = None
    baseline: str | None = None
    threshold: np.ndarray | None = None
    subsidy_rate: np.ndarray | None = None


class Check(NamedTuple):
    check: str
    status: Status
    detail: str
    value: float | None = None
    limit: float | None = None
    model: str | None = None


@dataclass
class Findings:
    rows: int
    coverage: float
    resampler: Resampler
    slots: Slots
    slot_rows: np.ndarray  # the size of each slot
    statistics: list[Statistic] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    too_thin: str | None = None  # why no verdict but `undecided` is safe
    totals: dict[str, dict[str, Any]] = field(default_factory=dict)  # the aggregates, by table and column
    policies: dict[str, Any] = field(default_factory=dict)


class NothingToEvaluate(Exception):
    """No rows are left on which the models can be compared. The message says why."""


def verdict_measure(study: Study) -> Measure:
    if study.kind == "forecast":
        return Measure(study.decision.metric, study.objective)
    for axis, at in study.spending_limits:
        return Measure("gain", study.objective, None, axis, at)
    return Measure("ras_gain", study.objective)


def verdict_comparisons(study: Study, comparisons: pd.DataFrame) -> pd.DataFrame:
    """The verdict's differences from the baseline, in every segment and way of resampling."""
    return verdict_measure(study).rows_of(comparisons[comparisons["baseline"] == study.baseline])


def rivals(study: Study, model: str) -> list[str]:
    """What a model is compared with, the baseline first."""
    no_model = ["flat", "best_mix"] if study.kind == "uplift" else []
    return [name for name in dict.fromkeys([study.baseline, *no_model]) if name != model]


def improvement_sign(metric: str) -> float:
    return -1.0 if metric in ("mae", "mae_per_client", "rmse", "ate_error") else 1.0
