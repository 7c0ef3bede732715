"""What is read off the paths of cost and gain: their curves, and their areas against the flat curve.

RAS-AUCC is from 周之烁, "RAS-AUCC：智能营销Uplift模型多Treatment评估指标改进".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from uplift_assets.results.findings import Curve
from uplift_assets.stats.paths import clipped_weights, difference, divide, dot, zeroed
from uplift_assets.stats.resampling import Bounds
from uplift_assets.uplift import parts
from uplift_assets.uplift.metrics.by_limit import ByLimit
from uplift_assets.uplift.metrics.definition import Subject, Value, metric, over_total
from uplift_assets.uplift.metrics.like_for_like import read_like_for_like
from uplift_assets.uplift.metrics.limits import read_limits
from uplift_assets.uplift.metrics.resampled import Finds, Resampled
from uplift_assets.uplift.paths import Path, budget_range, every_arm

_NO_COST = "no arm costs more than another, so there is no range of budgets"


@dataclass(frozen=True, kw_only=True)
class AllBudgets(Subject):
    """Mean gains over the budgets from the cheapest arm's cost to the dearest's, against the cheapest arm."""

    mean: np.ndarray
    flat_mean: np.ndarray
    dearest_effect: np.ndarray
    tolerance: float


@metric(AllBudgets, better="higher", is_per_unit=True)
def ras_gain(path: AllBudgets) -> np.ndarray:
    return zeroed(difference(path.mean, path.flat_mean), path.tolerance)


@metric(AllBudgets, better="higher")
def ras_aucc(path: AllBudgets) -> Value | None:
    return None if path.model == "flat" else over_total(ras_gain(path), path.dearest_effect, path.tolerance)


@metric(AllBudgets, better="higher")
def ras_aucc_line(path: AllBudgets) -> Value | None:
    over_line = 2 * path.mean - path.dearest_effect
    return None if path.model == "flat" else over_total(over_line, path.dearest_effect, path.tolerance)


def all_budgets(trial: Resampled, path: Path, flat: Path) -> Iterator[Subject]:
    end = budget_range(trial.design, flat)
    own_weights, flat_weights = (clipped_weights(each.cost - flat.cost[0], end) for each in (path, flat))
    for outcome in trial.study.reported:
        start = flat.gain(outcome)[0]
        yield AllBudgets(
            model=path.model,
            outcome=outcome,
            if_null=_NO_COST if np.isnan(end[0]) else None,
            mean=dot(own_weights, path.gain(outcome)) / end - start,
            flat_mean=dot(flat_weights, flat.gain(outcome)) / end - start,
            dearest_effect=flat.gain(outcome)[-1] - start,
            tolerance=trial.design.tolerance(outcome),
        )


def _ras_curves(trial: Resampled, path: Path, name: str) -> Iterator[Curve]:
    rate = divide(path.total_cost[:, 0], path.total_revenue[:, 0]) if trial.study.revenue else None
    for outcome in trial.study.data.outcomes:
        labels = {"outcome": outcome, "threshold": path.thresholds, "subsidy_rate": rate}
        yield trial.curve(path.model, name, path.cost, path.gain(outcome), **labels)


def _curves(trial: Resampled, path: Path) -> Iterator[Curve]:
    study, model, cost = trial.study, path.model, path.cost[:, 0].copy()
    yield from _ras_curves(trial, path, "ras")
    if study.rate_in_order(model, study.verdict_limit):
        yield from _ras_curves(trial, trial.reader.path(model, study.verdict_limit), "ras_at_rate")
    if study.decision.value:
        yield trial.curve(
            model, "net_gain", path.cost, path.net_gain, outcome=study.objective, threshold=path.thresholds
        )
    if path.promised:
        value, promised_cost = (line[:, 0].copy() for line in path.promised)
        yield Curve(model, "promised", promised_cost, value, outcome=study.objective, threshold=path.thresholds)
    if model in study.models:
        for arm, share in zip(trial.design.arms, path.shares.T, strict=True):
            yield Curve(model, "arm_mix", cost, share, arm=arm, threshold=path.thresholds)


def _arm_points(trial: Resampled) -> Iterator[Curve]:
    every = every_arm(trial.design, trial.levels)
    for curve in _ras_curves(trial, every, "arms"):
        assert every.arms and curve.band
        for point, arm in enumerate(every.arms):
            one, label = [point], trial.design.arms[arm]
            rate = None if curve.subsidy_rate is None else curve.subsidy_rate[one]
            band = Bounds(curve.band.low[one], curve.band.high[one])
            if arm:
                yield replace(curve, arm=label, x=curve.x[one], y=curve.y[one], band=band, subsidy_rate=rate)


def read_spending(trial: Resampled) -> Iterator[Finds]:
    study, reader = trial.study, trial.reader
    if parts.RAS not in study.estimate.curves:
        return
    on_grid = ByLimit(trial)
    yield from _arm_points(trial)
    for model in [*study.without_a_model, *study.models]:
        path = reader.path(model)
        if not study.is_rule(model):
            yield from all_budgets(trial, path, reader.flat)
        yield from read_limits(reader, path)
        yield from _curves(trial, path)
        yield from on_grid.curves(path)
    yield from read_like_for_like(reader)
    yield from on_grid.differences()
