"""What is read off a path at one place: a budget, a subsidy rate, the best budget, or what a rule spends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from uplift_assets.stats.paths import difference, divide, zeroed
from uplift_assets.study.settings import AS_IT_STANDS, BEST, Limit
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.metrics.definition import Subject, Value, metric, over_total
from uplift_assets.uplift.paths import Path, Position
from uplift_assets.uplift.readings import Reader, Reading
from uplift_assets.uplift.trial import Trial, estimate_only


@dataclass(frozen=True, kw_only=True)
class CostAtLimit(Subject):
    reading: Reading


@metric(CostAtLimit, better=None, is_per_unit=True)
def spent(limit: CostAtLimit) -> np.ndarray:
    return limit.reading.deployed.cost


@metric(CostAtLimit, better=None, is_per_unit=True)
def promised_cost(limit: CostAtLimit) -> np.ndarray | None:
    promised = limit.reading.path.promised
    return limit.reading.place.read(promised.cost) if promised else None


@dataclass(frozen=True, kw_only=True)
class GainAtLimit(Subject):
    outcome: str
    design: Design
    reading: Reading
    flat: Position | None  # at the same limit, where that is a like spend

    @property
    def is_objective(self) -> bool:
        return self.outcome == self.design.study.objective


@metric(GainAtLimit, better="higher", is_per_unit=True)
def gain(limit: GainAtLimit) -> np.ndarray:
    return zeroed(limit.reading.within_limit.gain(limit.outcome), limit.design.tolerance(limit.outcome))


@metric(GainAtLimit, better="higher", is_per_unit=True)
def net_gain(limit: GainAtLimit) -> np.ndarray | None:
    return limit.reading.within_limit.net_gain if limit.is_objective and limit.design.study.decision.value else None


@metric(GainAtLimit, better="higher")
def roi(limit: GainAtLimit) -> Value | None:
    if limit.outcome in limit.design.study.data.ratios:
        return None
    cost = limit.reading.within_limit.cost
    return Value(divide(gain(limit), cost, limit.design.cost_tolerance), "nothing is spent", cost)


@metric(GainAtLimit, better="higher", is_per_unit=True)
def lift(limit: GainAtLimit) -> np.ndarray | None:
    return difference(gain(limit), limit.flat.gain(limit.outcome)) if limit.flat else None


@metric(GainAtLimit, better="higher")
def relative_lift(limit: GainAtLimit) -> Value | None:
    if limit.flat is None:
        return None
    tolerance = limit.design.tolerance(limit.outcome)
    return over_total(lift(limit), limit.flat.gain(limit.outcome), tolerance, "flat gains nothing here")


@metric(GainAtLimit, better=None, is_per_unit=True)
def promised_gain(limit: GainAtLimit) -> np.ndarray | None:
    promised = limit.reading.path.promised
    return limit.reading.place.read(promised.value) if promised and limit.is_objective else None


@dataclass(frozen=True, kw_only=True)
class ArmOfPolicy(Subject):
    share: float


@metric(ArmOfPolicy, better=None, is_compared=False, is_averaged=False)
def policy_share(arm: ArmOfPolicy) -> np.ndarray:
    return np.array([arm.share])


@dataclass(frozen=True, kw_only=True)
class PolicyInSegment(Subject):
    """Of an outcome, or of cost where that is None."""

    position: Position


@metric(PolicyInSegment, better=None, is_per_unit=True)
def policy_spent(policy: PolicyInSegment) -> np.ndarray | None:
    return None if policy.outcome else policy.position.cost


@metric(PolicyInSegment, better="higher", is_per_unit=True)
def policy_gain(policy: PolicyInSegment) -> np.ndarray | None:
    return policy.position.gain(policy.outcome) if policy.outcome else None


@metric(PolicyInSegment, better="higher", is_per_unit=True)
def policy_net_gain(policy: PolicyInSegment) -> np.ndarray | None:
    study = policy.position.study
    return policy.position.net_gain if policy.outcome == study.objective and study.decision.value else None


def _labels(reading: Reading, limit: Limit) -> dict[str, Any]:
    return {"model": reading.path.model, "axis": limit.axis, "at": limit.at, "if_null": reading.if_null}


def _overall_policy(reader: Reader, own: Reading, limit: Limit) -> Iterator[Subject]:
    """There is one policy, that of all rows, and this is what it does with these."""
    study, overall, reading = reader.study, reader.trial.totals.overall, own
    if overall:
        whole = Reader(Trial(study, overall), estimate_only)
        reading = reader.under_overall_policy(whole.read(whole.path(own.path.model, limit), limit), limit)
        for outcome in [None, *study.reported]:
            yield PolicyInSegment(**_labels(reading, limit), outcome=outcome, position=reading.deployed)
    for arm, share in zip(reader.design.arms, reading.arm_shares, strict=True):
        yield ArmOfPolicy(**_labels(reading, limit), arm=arm, share=share)


def read_limit(reader: Reader, path: Path, limit: Limit) -> Iterator[Subject]:
    reading, flat = reader.read(path, limit), None
    if path.model != "flat" and limit not in (BEST, AS_IT_STANDS):
        flat = reader.flat.at(reader.place(reader.flat, limit))
    yield CostAtLimit(**_labels(reading, limit), reading=reading)
    for outcome in reader.study.reported:
        yield GainAtLimit(**_labels(reading, limit), outcome=outcome, design=reader.design, reading=reading, flat=flat)
    yield from _overall_policy(reader, reading, limit)


def read_limits(reader: Reader, by_roi: Path) -> Iterator[Subject]:
    study, model = reader.study, by_roi.model
    for limit in [*study.readings, AS_IT_STANDS] if study.is_rule(model) else study.readings:
        path = by_roi if reader.order(model, limit) == parts.BY_ROI else reader.path(model, limit)
        yield from read_limit(reader, path, limit)
