"""How much of a difference's variance each arm's rows bring, and the shares that make it least.

Arm k adds V(k) / p(k), so the best shares go as the root of V: Neyman's allocation.
"""

from dataclasses import dataclass

import numpy as np

from uplift_assets.results.findings import widening
from uplift_assets.stats.paths import clipped_weights, divide, running
from uplift_assets.study.settings import BEST
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.paths import Path, budget_range
from uplift_assets.uplift.readings import Reader
from uplift_assets.uplift.trial import Trial, estimate_only

_LEAST_SHARE = 0.25  # of an equal one, so that every arm's effect and every check can still be measured


@dataclass(frozen=True)
class ArmNoise:
    variances: np.ndarray  # by arm, at this trial's shares
    shares: np.ndarray
    roughness: float  # the standard error of the variance, over the variance: large where a few values make it

    def best_shares(self) -> np.ndarray:
        spread, least = np.sqrt(self.variances * self.shares), _LEAST_SHARE / len(self.shares)
        if not spread.any():
            return self.shares
        best = spread / spread.sum()
        for _ in self.shares:
            is_small = best <= least
            best = np.where(is_small, least, spread * (1 - least * is_small.sum()) / spread[~is_small].sum())
        return best

    def variance_ratio(self, now: np.ndarray, other: np.ndarray, std_error: float) -> float:
        """What the arms' rows do not explain of the standard error stays as it is."""
        whole = max(std_error**2, self.variances.sum())
        return float(1 + (self.variances * (now / other - 1)).sum() / whole)


def _noise(trial: Trial, by_group: np.ndarray) -> ArmNoise:
    """From groups × arms of summed noise."""
    weight = trial.by_group("weight")
    sizes = weight.sum(axis=1, keepdims=True) / weight.sum()
    squares = ((by_group - sizes * by_group.sum(axis=0)) / weight.sum()) ** 2
    roughness = np.sqrt(len(squares)) * squares.sum(axis=1).std() / (squares.sum() or 1)
    return ArmNoise(squares.sum(axis=0), weight.sum(axis=0) / weight.sum(), float(roughness))


def noise_of_effects(trial: Trial) -> ArmNoise:
    """Of the mean over arms of the effects' variances. Control is in each of them."""
    treated = len(trial.design.arms) - 1
    return _noise(trial, trial.by_group("noise") * np.sqrt([1, *[1 / treated] * treated]))


def noise_of_difference(trial: Trial, model: str, rival: str) -> ArmNoise:
    study, reader = trial.study, Reader(trial, estimate_only)
    rule = next(filter(study.is_rule, (model, rival)), None)
    own, other = (_at_the_verdict(reader, reader.path(name, study.verdict_limit), rule) for name in (model, rival))
    value = study.decision.value if study.verdict_limit == BEST and study.decision.value else 1
    return _noise(trial, (own - other) * value * widening(study, model, rival))


def _at_the_verdict(reader: Reader, path: Path, rule: str | None) -> np.ndarray:
    """Groups × arms."""
    trial, limit = reader.trial, reader.study.verdict_limit
    if path.arms:
        at_points = path.shares[:, None] * trial.by_group("noise")
    else:
        steps = trial.totals.sums[Key(reader.order(path.model, limit).name(parts.NOISE), path.model)].by_group
        at_points = path.shares[0] * trial.by_group("noise") + running(trial.groups.as_drawn(steps).swapaxes(0, 1))
    if limit or rule:
        place = reader.place(path, limit) if limit else path.place_of_spend(reader.path(rule or "").cost[-1])
        weights = place.held(len(path.cost)).read(np.eye(len(path.cost)))
    else:
        width = budget_range(reader.design, reader.flat)
        weights = (clipped_weights(path.cost - reader.flat.cost[0], width) / width)[:, 0]
    return np.asarray(np.tensordot(weights, at_points, 1) * _left_by_the_cost(reader, path, weights))


def _left_by_the_cost(reader: Reader, path: Path, weights: np.ndarray) -> np.ndarray:
    """By arm. Under a discount, a lucky row also uses up more of the budget, which takes back part of its luck."""
    study, rates, limit = reader.study, reader.design.rates, reader.study.verdict_limit
    if study.cost.per != study.objective:
        return np.ones_like(rates)
    if limit == BEST and study.decision.value:
        return np.asarray(1 - study.sign * rates / study.decision.value)
    allowed = limit.at if limit and limit.at and limit.axis == "subsidy_rate" else 0.0
    gain, reach = path.effects[study.objective][:, 0], max(len(weights) // 10, 1)
    used, read_at = path.cost[:, 0] - allowed * gain, np.flatnonzero(weights)
    before, after = max(read_at[0] - reach, 0), min(read_at[-1] + reach, len(gain) - 1)
    slope = divide(gain[after] - gain[before], used[after] - used[before], otherwise=0)
    return np.asarray(1 - slope * (rates - allowed))
