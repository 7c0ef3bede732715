"""Each arm's average effect and cost, and how far a model's promises are from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from uplift_assets.stats.paths import divide, zeroed
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.metrics.definition import Subject, Value, metric
from uplift_assets.uplift.metrics.resampled import Resampled
from uplift_assets.uplift.paths import Position
from uplift_assets.uplift.promises import promises_by_arm


@dataclass(frozen=True, kw_only=True)
class ArmEffect(Subject):
    """Of giving everybody one arm: on an outcome, or on cost where that is None."""

    design: Design
    position: Position


@metric(ArmEffect, better="higher", is_per_unit=True)
def ate(arm: ArmEffect) -> np.ndarray | None:
    return zeroed(arm.position.gain(arm.outcome), arm.design.tolerance(arm.outcome)) if arm.outcome else None


@metric(ArmEffect, better=None, is_per_unit=True)
def arm_cost(arm: ArmEffect) -> np.ndarray | None:
    return None if arm.outcome else arm.position.cost


@metric(ArmEffect, better="higher")
def arm_roi(arm: ArmEffect) -> Value | None:
    if arm.outcome not in arm.design.study.data.outcomes:
        return None
    cost = arm.position.cost
    return Value(divide(ate(arm), cost, arm.design.cost_tolerance), "the arm costs no more than control", cost)


@metric(ArmEffect, better="higher", is_per_unit=True)
def arm_net_gain(arm: ArmEffect) -> np.ndarray | None:
    study = arm.design.study
    return arm.position.net_gain if arm.outcome == study.objective and study.decision.value else None


@dataclass(frozen=True, kw_only=True)
class ControlLevel(Subject):
    mean: np.ndarray


@metric(ControlLevel, better=None, is_per_unit=True)
def control_mean(control: ControlLevel) -> np.ndarray:
    return control.mean


@dataclass(frozen=True, kw_only=True)
class ArmPromise(Subject):
    promised: np.ndarray
    measured: np.ndarray


@metric(ArmPromise, better="lower")
def ate_error(arm: ArmPromise) -> np.ndarray:
    return np.asarray(np.abs(arm.promised - arm.measured))


def read_effects(trial: Resampled) -> Iterator[Subject]:
    study, design, drawn = trial.study, trial.design, trial.resampler.client_columns
    arms = Position(study, trial.levels, trial.levels.effects, trial.levels.extra_cost)
    for outcome in [*study.reported, None]:
        for at, arm in enumerate(design.arms[1:], 1):
            yield ArmEffect(model="flat", outcome=outcome, arm=arm, design=design, position=arms.mapped(itemgetter(at)))
    for outcome in study.data.outcomes:
        yield ControlLevel(model="flat", outcome=outcome, mean=trial.levels.control[outcome][drawn])
    for model in trial.levels.promised:
        for each in promises_by_arm(design, trial.levels, model):
            promised, measured = each.promised[drawn], each.measured[drawn]
            yield ArmPromise(model=model, outcome=each.outcome, arm=each.where, promised=promised, measured=measured)
