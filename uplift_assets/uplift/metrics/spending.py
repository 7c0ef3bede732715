"""What is read off the paths of cost and gain: areas against the flat curve, and values at a budget.

RAS-AUCC is from 周之烁, "RAS-AUCC：智能营销Uplift模型多Treatment评估指标改进".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from uplift_assets.results.findings import Curve
from uplift_assets.stats.paths import Place, clipped_weights, difference, divide, dot, first_exceeding, running
from uplift_assets.stats.resampling import Bounds
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.metrics.definition import Subject, Value, metric, over_total
from uplift_assets.uplift.metrics.like_for_like import read_like_for_like
from uplift_assets.uplift.metrics.resampled import Finds, Resampled
from uplift_assets.uplift.paths import Path, best_mix_path, budget_range, flat_path, model_path

_GRID_POINTS = 41
_NO_COST = "no arm costs more than another, so there is no range of budgets"
_EXCEEDED = "the cheapest arm alone already exceeds this limit"


def _zeroed(values: np.ndarray, tolerance: float) -> np.ndarray:
    return np.where(np.abs(values) <= tolerance, 0.0, values)


@dataclass(frozen=True, kw_only=True)
class AllBudgets(Subject):
    """Mean gains over the budgets from the cheapest arm's cost to the dearest's, against the cheapest arm."""

    mean: np.ndarray
    flat_mean: np.ndarray
    dearest_effect: np.ndarray
    tolerance: float


@metric(AllBudgets, better="higher")
def ras_gain(path: AllBudgets) -> np.ndarray:
    return _zeroed(difference(path.mean, path.flat_mean), path.tolerance)


@metric(AllBudgets, better="higher")
def ras_aucc(path: AllBudgets) -> Value | None:
    return None if path.model == "flat" else over_total(ras_gain(path), path.dearest_effect, path.tolerance)


@metric(AllBudgets, better="higher")
def ras_aucc_line(path: AllBudgets) -> Value | None:
    over_line = 2 * path.mean - path.dearest_effect
    return None if path.model == "flat" else over_total(over_line, path.dearest_effect, path.tolerance)


@dataclass(frozen=True, kw_only=True)
class CostAtLimit(Subject):
    path: Path
    place: Place


@metric(CostAtLimit, better=None)
def spent(limit: CostAtLimit) -> np.ndarray:
    return limit.place.read(limit.path.cost)


@metric(CostAtLimit, better=None)
def promised_cost(limit: CostAtLimit) -> np.ndarray | None:
    return limit.place.read(limit.path.promised.cost) if limit.path.promised else None


@dataclass(frozen=True, kw_only=True)
class GainAtLimit(Subject):
    gain: np.ndarray
    flat_gain: np.ndarray
    promised: np.ndarray | None
    spent: np.ndarray
    tolerance: float
    cost_tolerance: float


@metric(GainAtLimit, better="higher")
def gain(limit: GainAtLimit) -> np.ndarray:
    return limit.gain


@metric(GainAtLimit, better="higher")
def roi(limit: GainAtLimit) -> Value:
    return Value(divide(limit.gain, limit.spent, limit.cost_tolerance), "nothing is spent", limit.spent)


@metric(GainAtLimit, better="higher")
def lift(limit: GainAtLimit) -> np.ndarray | None:
    return None if limit.model == "flat" else difference(limit.gain, limit.flat_gain)


@metric(GainAtLimit, better="higher")
def relative_lift(limit: GainAtLimit) -> Value | None:
    if limit.model == "flat":
        return None
    return over_total(lift(limit), limit.flat_gain, limit.tolerance, "flat gains nothing here")


@metric(GainAtLimit, better=None)
def promised_gain(limit: GainAtLimit) -> np.ndarray | None:
    return limit.promised


def _all_budgets(trial: Resampled, path: Path, flat: Path) -> Iterator[Subject]:
    end = budget_range(trial.design, flat)
    own_weights, flat_weights = (clipped_weights(each.cost - flat.cost[0], end) for each in (path, flat))
    for outcome in trial.study.data.outcomes:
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


def _at_limits(trial: Resampled, path: Path, flat: Path) -> Iterator[Subject]:
    study, design = trial.study, trial.design
    for limit in study.spending_limits:
        place, flat_place = path.place(limit), flat.place(limit)
        why = _EXCEEDED if np.isnan(place.fraction[0]) else None
        yield CostAtLimit(model=path.model, axis=limit.axis, at=limit.at, if_null=why, path=path, place=place)
        for outcome in study.data.outcomes:
            yield GainAtLimit(
                model=path.model,
                outcome=outcome,
                axis=limit.axis,
                at=limit.at,
                if_null=why,
                gain=_zeroed(place.read(path.gain(outcome)), design.tolerance(outcome)),
                flat_gain=flat_place.read(flat.gain(outcome)),
                promised=place.read(path.promised.value) if path.promised and outcome == study.objective else None,
                spent=place.read(path.cost),
                tolerance=design.tolerance(outcome),
                cost_tolerance=design.cost_tolerance,
            )


def _curves(trial: Resampled, path: Path) -> Iterator[Curve]:
    study = trial.study
    rate = divide(path.total_cost[:, 0], path.total_revenue[:, 0]) if study.revenue else None
    for outcome in study.data.outcomes:
        labels = {"outcome": outcome, "threshold": path.thresholds, "subsidy_rate": rate}
        curve = trial.curve(path.model, "ras", path.cost, path.gain(outcome), **labels)
        yield curve
        if path.model == "flat":
            yield from _arm_points(trial, path, curve)
    if path.promised:
        value, cost = (line[:, 0].copy() for line in path.promised)
        yield Curve(path.model, "promised", cost, value, outcome=study.objective, threshold=path.thresholds)
    if path.model in study.models:
        yield from _arm_mix(trial, path)


def _arm_points(trial: Resampled, flat: Path, curve: Curve) -> Iterator[Curve]:
    assert flat.arms and curve.band
    for arm, point in {arm: point for point, arm in enumerate(flat.arms) if arm}.items():
        one = [point]
        rate = None if curve.subsidy_rate is None else curve.subsidy_rate[one]
        band, label = Bounds(curve.band.low[one], curve.band.high[one]), trial.design.arms[arm]
        yield replace(curve, curve="arms", arm=label, x=curve.x[one], y=curve.y[one], band=band, subsidy_rate=rate)


def _arm_mix(trial: Resampled, path: Path) -> Iterator[Curve]:
    (moved,) = trial.trial.totals.sums[Key(parts.ARM_MIX, path.model)].by_group
    shares = running(moved) / trial.levels.weight[0]
    shares[:, trial.design.prices.cheapest] += 1  # where everybody starts
    for arm, share in zip(trial.design.arms, np.clip(shares.T, 0, 1), strict=True):
        yield Curve(path.model, "arm_mix", path.cost[:, 0].copy(), share, arm=arm, threshold=path.thresholds)


def _gains_on_grid(trial: Resampled, path: Path, grid: np.ndarray) -> np.ndarray:
    """The objective's gain at common budgets, so that models can be subtracted."""
    cost = np.ascontiguousarray(path.cost[: path.usable, trial.resampler.client_columns])
    gains = path.gain(trial.study.objective)
    return np.array([first_exceeding(cost, budget).read(gains) for budget in grid]).reshape(len(grid), cost.shape[1])


def _paths(trial: Resampled, flat: Path) -> Iterator[Path]:
    yield flat
    yield best_mix_path(trial.design, trial.levels)
    for model in trial.study.models:
        yield model_path(trial.trial, model, trial.levels, trial.every_way)


def read_spending(trial: Resampled) -> Iterator[Finds]:
    if not trial.trial.ranked_models:
        return
    study, flat, gains = trial.study, flat_path(trial.design, trial.levels), {}
    least, most = flat.cost[[0, -1], 0]
    grid, objective_paths = np.linspace(least, most, _GRID_POINTS if most > least else 0), {}
    kept = {study.objective, study.summed_revenue or study.objective}
    for path in _paths(trial, flat):
        yield from _all_budgets(trial, path, flat)
        yield from _at_limits(trial, path, flat)
        yield from _curves(trial, path)
        gains[path.model] = _gains_on_grid(trial, path, grid)
        objective_paths[path.model] = replace(path, effects={name: path.effects[name] for name in kept}, promised=None)
    yield from read_like_for_like(trial.design, objective_paths)
    for model in study.models:
        for rival in study.rivals(model):
            change = difference(gains[model], gains[rival])
            yield trial.curve(model, "difference", grid, change, outcome=study.objective, baseline=rival)
