"""One arm against control: the Qini, uplift and targeting curves.

Qini and AUUC are as in causalml, and AUTOC as in grf's rank_average_treatment_effect; docs/metrics.md maps them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import area, divide, first_exceeding, head_weighted_area, running, running_mean_area
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.metrics.definition import Subject, Value, metric, over_total
from uplift_assets.uplift.metrics.resampled import Finds, Resampled

_TOPS = (0.1, 0.2, 0.3)
_DECILES = np.linspace(0, 1, 11)
Pair = dict[str, np.ndarray]  # running sums, such as `treated_rows` and `control_objective`


def running_pair(trial: Resampled, sums: Sums, arm: str) -> Pair:
    """Rows count with w/p, rescaled so that each arm keeps its total w."""
    pair, levels = sums.named(running(trial.by_client(sums))), trial.levels
    for side, at in zip(parts.SIDES, (0, trial.design.arms.index(arm)), strict=True):
        for name in pair:
            if name.startswith(side):
                pair[name] *= levels.arm_weight[at, 0] / levels.ipw_weight[at, 0]
    return pair


def mean_difference(pair: Pair, name: str) -> np.ndarray:
    """0 while either group is empty."""
    with np.errstate(all="ignore"):
        change = pair[f"treated_{name}"] / pair["treated_rows"] - pair[f"control_{name}"] / pair["control_rows"]
    change[~np.isfinite(change)] = 0
    return np.asarray(change)


@dataclass(frozen=True, kw_only=True)
class QiniCurve(Subject):
    share: np.ndarray  # of the rows, best first
    qini: np.ndarray  # the extra outcome among those of them that were treated
    uplift: np.ndarray  # the same if all of them had been
    rows: np.ndarray  # of the two arms
    tolerance: float


@metric(QiniCurve, better="higher")
def qini_area(curve: QiniCurve) -> np.ndarray:
    return np.asarray(area(curve.share, curve.qini) - curve.qini[-1] / 2)


@metric(QiniCurve, better="higher")
def qini(curve: QiniCurve) -> Value:
    return over_total(qini_area(curve), curve.qini[-1], curve.tolerance)


@metric(QiniCurve, better="higher")
def auuc_area(curve: QiniCurve) -> np.ndarray:
    return np.asarray(area(curve.share, curve.uplift) - curve.uplift[-1] / 2)


@metric(QiniCurve, better="higher")
def auuc(curve: QiniCurve) -> Value:
    return over_total(auuc_area(curve), curve.uplift[-1], curve.tolerance)


@metric(QiniCurve, better=None)
def qini_total(curve: QiniCurve) -> np.ndarray:
    return np.asarray(curve.qini[-1])


@metric(QiniCurve, better="higher")
def dini(curve: QiniCurve) -> Value:
    total = curve.qini[-1]
    head = over_total(head_weighted_area(curve.share, curve.qini) - total / 6, total, curve.tolerance)
    size = np.where(np.abs(head.values) < 1e-13, 0, np.abs(head.values))  # the root would magnify rounding
    return head._replace(values=np.sign(head.values) * size ** (2 / 3))


@dataclass(frozen=True, kw_only=True)
class TopShare(Subject):
    extra_outcome: np.ndarray
    rows: np.ndarray


@metric(TopShare, better="higher")
def uplift_at(top: TopShare) -> np.ndarray:
    return divide(top.extra_outcome, top.rows)


def top_share(curve: QiniCurve, top: float) -> TopShare:
    extra, rows = first_exceeding(curve.share, top).read(curve.uplift), top * curve.rows
    return TopShare(
        model=curve.model, outcome=curve.outcome, arm=curve.arm, axis="top", at=top, extra_outcome=extra, rows=rows
    )


def read_qini(trial: Resampled, key: Key, sums: Sums) -> Iterator[Finds]:
    assert key.model and key.arm and sums.thresholds is not None
    model, arm, outcome = key.model, key.arm, trial.study.objective
    pair = running_pair(trial, sums, arm)
    rows, change = pair["treated_rows"] + pair["control_rows"], mean_difference(pair, "objective")
    curve = QiniCurve(
        model=model,
        outcome=outcome,
        arm=arm,
        share=divide(rows, rows[-1]),
        qini=change * pair["treated_rows"],
        uplift=change * rows,
        rows=rows[-1],
        tolerance=trial.design.tolerance(outcome) * rows[-1, 0],
    )
    yield curve
    places = {depth: first_exceeding(curve.share, depth) for depth in _DECILES.round(1)}
    yield from (top_share(curve, top) for top in _TOPS)
    labels = {"outcome": outcome, "arm": arm, "threshold": np.append(np.nan, sums.thresholds)}
    yield trial.curve(model, "qini", curve.share, curve.qini, **labels)
    yield trial.curve(model, "uplift", curve.share, curve.uplift, **labels)
    tenths = {name: np.diff([place.read(line) for place in places.values()], axis=0) for name, line in pair.items()}
    yield trial.curve(model, "decile", _DECILES[1:], mean_difference(tenths, "objective"), outcome=outcome, arm=arm)


@dataclass(frozen=True, kw_only=True)
class TargetingCurve(Subject):
    share: np.ndarray
    gain: np.ndarray  # per unit of everybody, from treating that share


@metric(TargetingCurve, better="higher")
def autoc(curve: TargetingCurve) -> np.ndarray:
    return np.asarray(running_mean_area(curve.share, curve.gain) - curve.gain[-1])


def read_toc(trial: Resampled, key: Key, sums: Sums) -> Iterator[Finds]:
    assert key.model
    drawn, outcome = sums.named(running(trial.by_client(sums))), trial.study.objective
    everybody = drawn["weight"][-1]
    share, gain = divide(drawn["weight"], everybody), divide(trial.study.sign * drawn["effect"], everybody)
    yield TargetingCurve(model=key.model, outcome=outcome, arm=key.arm, share=share, gain=gain)
    over_average = divide(gain[1:], share[1:]) - gain[-1]
    yield trial.curve(
        key.model, "toc", share[1:], over_average, outcome=outcome, arm=key.arm, threshold=sums.thresholds
    )
