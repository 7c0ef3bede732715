"""Gain against cost in order of predicted ROI, with no hull: AUCC for one arm, and MT-AUCC for all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import area, divide, running
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift.metrics.definition import ZERO_TOTAL, Subject, Value, metric
from uplift_assets.uplift.metrics.one_arm import mean_difference, running_pair
from uplift_assets.uplift.metrics.resampled import Finds, Resampled


@dataclass(frozen=True, kw_only=True)
class CostCurve(Subject):
    """For one arm, or for all where `arm` is None."""

    cost: np.ndarray
    gain: np.ndarray
    cost_tolerance: float
    tolerance: float

    def area_over_chord(self) -> np.ndarray:
        """The area between the curve and its chord, over the chord's own."""
        is_zero = (np.abs(self.cost[-1]) <= self.cost_tolerance) | (np.abs(self.gain[-1]) <= self.tolerance)
        chord = np.where(is_zero, np.nan, self.cost[-1] * self.gain[-1] / 2)
        return np.asarray((area(self.cost, self.gain) - chord) / np.abs(chord))


@metric(CostCurve, better="higher")
def aucc(curve: CostCurve) -> Value | None:
    why = "the total effect or the extra cost is zero, so a ratio to it is undefined"
    return Value(1 + curve.area_over_chord(), why, curve.gain[-1].copy()) if curve.arm else None


@metric(CostCurve, better="higher")
def mt_aucc(curve: CostCurve) -> Value | None:
    return None if curve.arm else Value(0.5 + curve.area_over_chord() / 2, ZERO_TOTAL, curve.gain[-1].copy())


def _finds(trial: Resampled, key: Key, sums: Sums, cost: np.ndarray, gain: np.ndarray, units: float) -> Iterator[Finds]:
    """`units` is how many rows the totals are of."""
    assert key.model and sums.thresholds is not None
    outcome, thresholds = trial.study.objective, np.append(np.nan, sums.thresholds)
    yield CostCurve(
        model=key.model,
        outcome=outcome,
        arm=key.arm,
        cost=cost,
        gain=gain,
        cost_tolerance=units * trial.design.cost_tolerance,
        tolerance=units * trial.design.tolerance(outcome),
    )
    yield trial.curve(key.model, key.part, cost, gain, outcome=outcome, arm=key.arm, threshold=thresholds)


def read_aucc(trial: Resampled, key: Key, sums: Sums) -> Iterator[Finds]:
    assert key.arm
    pair = running_pair(trial, sums, key.arm)
    cost, gain = (mean_difference(pair, name) * pair["treated_rows"] for name in ("cost", "objective"))
    return _finds(trial, key, sums, cost, gain, units=pair["treated_rows"][-1, 0])


def read_neighbours(trial: Resampled, key: Key, sums: Sums) -> Iterator[Finds]:
    drawn = sums.named(running(divide(trial.by_client(sums), trial.levels.weight[trial.resampler.client_columns])))
    return _finds(trial, key, sums, drawn["cost"], trial.study.sign * drawn["objective"], units=1)
