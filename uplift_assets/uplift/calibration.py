"""Average effects, and how far a model's promises are from them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uplift_assets.results import words
from uplift_assets.results.findings import Check, Measure, Statistic
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, effective_count, t_quantile
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.levels import Levels, LevelSums
from uplift_assets.uplift.ranking import Reading


class Promise(NamedTuple):
    what: str
    promised: float
    measured: float
    std_error: float  # of the gap


def _per_arm(design: Design, levels: Levels, model: str) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """(outcome, arm, promised, measured) for the objective, and for cost where it is predicted."""
    study, effects = design.study, levels.effects
    promised = levels.promised[model] - levels.promised[model][:, :1]
    for at, arm in enumerate(design.arms.labels[1:], 1):
        yield study.objective, arm, promised[0, at], study.sign * effects[0, at]
        if study.cost.basis:
            yield "cost" if study.objective != "cost" else "cost of arm", arm, promised[1, at], effects[-1, at]


def effect_statistics(reading: Reading) -> Iterator[Statistic]:
    design, study, effects = reading.design, reading.design.study, reading.levels.effects
    for measure, outcome in enumerate(study.data.outcomes):
        for at, arm in enumerate(design.arms.labels[1:], 1):
            effect = effects[measure, at] * (study.sign if measure == 0 else 1)
            effect[np.abs(effect) <= design.tolerances[measure]] = 0
            yield Statistic("flat", Measure("ate", outcome, arm), effect)
    for model in reading.levels.promised:
        for outcome, arm, promised, measured in _per_arm(design, reading.levels, model):
            yield Statistic(model, Measure("ate_error", outcome, arm), np.abs(promised - measured)[reading.drawn])


def _at_limits(reading: Reading, model: str, statistics: list[Statistic]) -> Iterator[Promise]:
    study = reading.design.study
    known = {s.measure: s.values for s in statistics if s.model == model}
    for axis, at in study.spending_limits:
        for promise, result, outcome in (("promised_gain", "gain", study.objective), ("promised_cost", "spent", None)):
            promised, measured = (known.get(Measure(name, outcome, None, axis, at)) for name in (promise, result))
            if promised is not None and measured is not None:
                error = float(reading.resampler.by_clients.spread(promised - measured))
                yield Promise(f"{outcome or 'cost'} at {words.place(axis, at)}", promised[0], measured[0], error)


def ate_error_check(
    reading: Reading, model: str, sums: LevelSums, by_group: np.ndarray, statistics: list[Statistic]
) -> Check:
    design, study, limit = reading.design, reading.design.study, reading.design.study.checks.ate_error
    if model not in reading.levels.promised:
        return Check("ate_error", "not_assessable", "A bare score promises nothing.", None, limit, model)
    groups, total = len(by_group), by_group.sum(axis=0, keepdims=True)
    if groups < FEWEST_FOR_VERDICT:
        return Check("ate_error", "not_assessable", "There are too few clients.", None, limit, model)
    # Leaving out each group in turn gives the resampled spread even when intervals are off.
    jackknife = sums.levels(np.moveaxis(np.concatenate([total, total - by_group]), 0, -1))
    promises = [
        Promise(f"{outcome} under {arm!r}", said[0], got[0], float(np.std((said - got)[1:]) * np.sqrt(groups - 1)))
        for outcome, arm, said, got in _per_arm(design, jackknife, model)
    ]
    promises += [promise for promise in _at_limits(reading, model, statistics) if np.isfinite(promise.std_error)]
    effective = effective_count(by_group[:, LevelSums.OWN].sum(axis=1))
    bound = t_quantile(study.checks.significance / (2 * len(promises) * len(study.models)), effective)
    said, got, error = np.array([promise[1:] for promise in promises]).T
    gap, tiny = np.abs(said - got), np.finfo(float).tiny
    with np.errstate(over="ignore"):
        relative, surprise = gap / np.maximum(np.abs(got), tiny), np.nan_to_num(gap / np.maximum(bound * error, tiny))
    trips = (surprise > 1) & (relative > limit) & (gap > design.tolerances[0])
    at = int(np.where(trips, relative, -1).argmax() if trips.any() else surprise.argmax())
    seen = f"{words.digits(said[at])} {promises[at].what} and the trial measured {words.digits(got[at])}"
    value = float(relative[at]) if got[at] else None
    if not trips.any():
        detail = f"Promises hold, within chance or the limit. At worst, {model} promised {seen}."
        return Check("ate_error", "pass", detail, value, limit, model)
    detail = (
        f"{model} promised {seen}. That leaves the verdict and the policy alone, which rest on measured values, but "
        "do not plan with the model's own numbers until it is recalibrated."
    )
    return Check("ate_error", "warn", detail, value, limit, model)
