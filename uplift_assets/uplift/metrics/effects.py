"""Each arm's average effect, and how far a model's promises are from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.uplift.metrics.definition import Subject, metric
from uplift_assets.uplift.metrics.resampled import Resampled
from uplift_assets.uplift.promises import promises_by_arm


@dataclass(frozen=True, kw_only=True)
class ArmEffect(Subject):
    effect: np.ndarray
    tolerance: float


@metric(ArmEffect, better="higher")
def ate(arm: ArmEffect) -> np.ndarray:
    return np.where(np.abs(arm.effect) <= arm.tolerance, 0.0, arm.effect)


@dataclass(frozen=True, kw_only=True)
class ArmPromise(Subject):
    promised: np.ndarray
    measured: np.ndarray


@metric(ArmPromise, better="lower")
def ate_error(arm: ArmPromise) -> np.ndarray:
    return np.asarray(np.abs(arm.promised - arm.measured))


def read_effects(trial: Resampled) -> Iterator[Subject]:
    study, design, drawn = trial.study, trial.design, trial.resampler.client_columns
    for outcome in study.data.outcomes:
        effects = trial.levels.effects[outcome] * (study.sign if outcome == study.objective else 1)
        for arm, effect in zip(design.arms[1:], effects[1:], strict=True):
            yield ArmEffect(model="flat", outcome=outcome, arm=arm, effect=effect, tolerance=design.tolerance(outcome))
    for model in trial.levels.promised:
        for each in promises_by_arm(design, trial.levels, model):
            promised, measured = each.promised[drawn], each.measured[drawn]
            yield ArmPromise(model=model, outcome=each.outcome, arm=each.where, promised=promised, measured=measured)
