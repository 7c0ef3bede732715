"""Each arm's share along the ranking, over its usual share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import divide
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift.balance import Balance
from uplift_assets.uplift.metrics.definition import Subject, metric
from uplift_assets.uplift.metrics.resampled import Finds, Resampled


@dataclass(frozen=True, kw_only=True)
class ArmShares(Subject):
    balance: Balance
    ratios: np.ndarray  # stretches × replicates


@metric(ArmShares, better=None, is_compared=False, is_averaged=False)
def group_ratio_slope(shares: ArmShares) -> np.ndarray:
    return np.asarray(shares.balance.slope_weights @ shares.ratios)


def read_balance(trial: Resampled, key: Key, sums: Sums) -> Iterator[Finds]:
    assert key.model
    balance = Balance.of(trial.design, sums)
    if balance.is_one_tie:
        return
    by_arm, everybody = trial.resampler.by_client(balance.ipw_weight), trial.resampler.by_client(balance.weight)
    for arm, own in zip(trial.design.arms, np.moveaxis(by_arm, 1, 0), strict=True):
        ratios = divide(divide(own, everybody), divide(own.sum(axis=0), everybody.sum(axis=0)))
        yield ArmShares(model=key.model, arm=arm, balance=balance, ratios=ratios)
        yield trial.curve(key.model, "group_ratio", balance.position, ratios, arm=arm)
