"""Whether a difference rests on a few clients."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.results.findings import Metric, Statistic
from uplift_assets.results.tables import Row
from uplift_assets.results.words import digits, percent
from uplift_assets.stats.resampling import Resampler
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure
from uplift_assets.totals.clients import client_column

TOPS = (1, 5, 10)
_LISTED = 10
_HANDFUL = 5
_FEW_CLIENTS = 30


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
            for top in TOPS
            if top <= len(self.ids)
        ]

    def rows(self) -> list[Row]:
        """The most influential first."""
        by_influence = _ranked(np.abs(self.without - self.change.values[0]))
        listed = {*by_influence[:_LISTED], *_ranked(self.sizes)[:_LISTED], *_ranked(self.shares)[:_LISTED]}
        shared = {"model": self.change.model, "baseline": self.change.baseline, "metric": self.change.measure.metric}
        return [
            shared
            | {"client": self.ids[at], "size": self.sizes[at], "share": self.shares[at], "without": self.without[at]}
            for at in by_influence
            if at in listed
        ]


def dominant_clients(
    study: Study, influence: list[Row], change: Row, total_size: float, *, is_decided: bool
) -> list[str]:
    """A clause on the one or few clients that make the result, if any do. It names them by rank, not by id.

    Any client can hold half of a difference that is lost in noise. So where nothing is decided, and clients are many,
    it takes a few that make half of the variance.
    """
    estimate, variance, clients = change["estimate"], (change["std_error"] or np.nan) ** 2, change["clients"]
    if not estimate:
        return []
    shares, without, sizes = (
        np.array([row[name] for row in influence], float) for name in ("share", "without", "size")
    )
    by_share, by_influence = _ranked(shares), np.arange(len(influence))
    handful = min(_LISTED, max(clients // 10, 1))
    if (is_decided or clients < _FEW_CLIENTS) and (count := _fewest_over_half(shares[by_share][:handful])):
        chosen, what = by_share[:count], f"{percent(shares[by_share[:count]].sum())} of the difference"
    elif count := _fewest_over_half((without - estimate)[: min(handful, _HANDFUL)] ** 2 / variance):
        chosen, what = by_influence[:count], "most of the uncertainty"
    else:
        return []
    noun = {"day": "date", None: "row"}.get(column := client_column(study), column)
    ranks = ", ".join(str(rank + 1) for rank in sorted(chosen))
    if count == 1:
        who = f"one {noun} (number {ranks} in the influence table) accounts"
        rest = f"without it the difference is {digits(without[chosen[0]], signed=True)}"
    else:
        who = f"{count} {noun}s (numbers {ranks} in the influence table) account"
        left = 1 - (count / clients if change["metric"] == "mae_per_client" else sizes[chosen].sum() / total_size)
        rest = (
            f"without them the difference is about {digits(estimate * (1 - shares[chosen].sum()) / left, signed=True)}"
        )
    can_cap = study.kind == "uplift" and study.objective not in study.data.cap and clients >= _FEW_CLIENTS
    return [f"{who} for {what}, and {rest}" + (" (data.cap limits such values)" if can_cap else "")]


def _fewest_over_half(shares: np.ndarray) -> int:
    """0 if all of them together are not."""
    is_over = np.cumsum(np.nan_to_num(shares)) > 0.5
    return int(is_over.argmax()) + 1 if is_over.any() else 0
