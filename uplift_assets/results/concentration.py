"""Whether a difference rests on a few clients."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.results.estimates import Row
from uplift_assets.results.findings import Findings, Measure, Statistic
from uplift_assets.results.words import digits, percent

_TOPS = (1, 5, 10)
_LISTED = 10


@dataclass(frozen=True)
class Concentration:
    change: Statistic  # model minus baseline
    baseline: str
    names: list[str]
    sizes: np.ndarray
    without: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, findings: Findings, baseline: str, change: Statistic) -> "Concentration":
        """A client's part is the total minus the total without it. For a mean, that is just its own sum."""
        slots, estimate = findings.resampler.slots, change.values[0]
        sizes = findings.slot_rows[slots.first_named :][: len(slots.names)]
        without = change.values[findings.resampler.without]
        per_client = change.measure.metric == "mae_per_client"
        remaining = 1 - (1 / slots.clients if per_client else sizes / findings.slot_rows.sum())
        shares = 1 - remaining * without / estimate if estimate else np.full(len(sizes), np.nan)
        return cls(change, baseline, slots.names, sizes, without, shares)

    def _ranked(self, stake: np.ndarray) -> np.ndarray:
        scale = np.abs(np.nan_to_num(stake)).max() or 1
        return np.argsort(-np.round(stake / scale, 9), kind="stable")  # rounding noise must not break ties

    def statistics(self) -> list[Statistic]:
        outcome, why = self.change.measure.outcome, "there is no net difference to share out"
        return [
            Statistic(
                self.change.model,
                Measure("top_clients_share", outcome, None, axis, top),
                self.shares[self._ranked(stake)[:top]].sum(keepdims=True),
                why,
            )
            for axis, stake in (("largest_clients", self.sizes), ("largest_contributors", self.shares))
            for top in _TOPS
            if top <= len(self.names)
        ]

    def rows(self) -> list[Row]:
        moved = self._ranked(np.abs(self.without - self.change.values[0]))
        listed = set(moved[:_LISTED]) | set(self._ranked(self.sizes)[:_LISTED])
        shared = {"model": self.change.model, "baseline": self.baseline, "metric": self.change.measure.metric}
        return [
            {
                **shared,
                "client": self.names[i],
                "size": self.sizes[i],
                "share": self.shares[i],
                "without": self.without[i],
            }
            for i in moved
            if i in listed
        ]

    def warning(self) -> str | None:
        """Names the client that holds over half of the difference, if one does."""
        top = self._ranked(self.shares)[0]
        if not self.shares[top] > 0.5:
            return None
        return (
            f"client {self.names[top]} alone accounts for {percent(self.shares[top])} of the difference, "
            f"which is {digits(self.without[top], signed=True)} without it"
        )
