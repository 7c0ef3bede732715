"""Whether a difference rests on a few clients."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.results.findings import Metric, Statistic
from uplift_assets.results.tables import Row
from uplift_assets.stats.resampling import Resampler
from uplift_assets.study.settings import Measure

_TOPS = (1, 5, 10)
_LISTED = 10


def _ranked(values: np.ndarray) -> np.ndarray:
    scale = np.abs(np.nan_to_num(values)).max() or 1
    return np.argsort(-np.round(values / scale, 9), kind="stable")  # rounding noise must not break ties


@dataclass(frozen=True)
class Concentration:
    """Of the followed clients."""

    change: Statistic  # model minus baseline
    ids: list[str]
    sizes: np.ndarray
    without: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, resampler: Resampler, change: Statistic, metric: Metric) -> "Concentration":
        """A client's part is the total minus the total without it. For a mean, that is just its own sum."""
        groups, all_sizes = resampler.sample.groups, resampler.sample.group_sizes.sum(axis=1)
        sizes, estimate, without = all_sizes[groups.followed_groups], change.values[0], change.values[resampler.without]
        remaining = 1 - (1 / groups.clients if metric.is_per_client else sizes / all_sizes.sum())
        shares = 1 - remaining * without / estimate if estimate else np.full(len(sizes), np.nan)
        return cls(change, groups.followed, sizes, without, shares)

    def statistics(self) -> list[Statistic]:
        return [
            Statistic(
                self.change.model,
                Measure("top_clients_share", self.change.measure.outcome, axis=axis, at=top),
                self.shares[_ranked(order)[:top]].sum(keepdims=True),
                if_null="there is no net difference to share out",
            )
            for axis, order in (("largest_clients", self.sizes), ("largest_contributors", self.shares))
            for top in _TOPS
            if top <= len(self.ids)
        ]

    def rows(self) -> list[Row]:
        """The most influential first."""
        by_influence = _ranked(np.abs(self.without - self.change.values[0]))
        listed = {*by_influence[:_LISTED], *_ranked(self.sizes)[:_LISTED], _ranked(self.shares)[0]}
        shared = {"model": self.change.model, "baseline": self.change.baseline, "metric": self.change.measure.metric}
        return [
            shared
            | {"client": self.ids[at], "size": self.sizes[at], "share": self.shares[at], "without": self.without[at]}
            for at in by_influence
            if at in listed
        ]
