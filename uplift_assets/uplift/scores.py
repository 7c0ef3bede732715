"""What each row says about each arm: Γ = μ + 1[arm] · (y − μ) / p."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from uplift_assets.stats.compiled import kernel
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design


class Nuisance(Protocol):
    """Learns μ and p on a first pass over the rows."""

    offsets: np.ndarray  # μ predicts each measure less this

    def learn(self, batch: Batch) -> None: ...

    def fit(self) -> None: ...

    def predict(self, batch: Batch, into: np.ndarray) -> np.ndarray | None:
        """Write μ (measures × arms × rows). Return p for every arm (arms × rows) if it is fitted."""


@kernel
def _correct(scores: np.ndarray, outcomes: np.ndarray, offsets: np.ndarray, arm: np.ndarray, p: np.ndarray) -> None:
    for measure in range(len(outcomes)):
        for i in range(len(arm)):
            mu = scores[measure, arm[i], i]
            scores[measure, arm[i], i] = mu + (outcomes[measure, i] - offsets[measure] - mu) / p[i]


@dataclass
class Scored:
    """A batch with its scores. `table` is (each measure, then cost) × arms × rows."""

    design: Design
    batch: Batch
    table: np.ndarray
    chance: np.ndarray
    all_chances: np.ndarray | None
    slot: np.ndarray
    day: np.ndarray

    @classmethod
    def of(cls, batch: Batch, design: Design, nuisance: Nuisance, day_of_cell: np.ndarray) -> "Scored":
        table = np.empty((len(batch.outcomes) + 1, len(design.arms), batch.size))
        fitted = nuisance.predict(batch, table[:-1])
        chance = batch.chance() if fitted is None else fitted[batch.arm, np.arange(batch.size)]
        _correct(table, batch.outcomes, nuisance.offsets, batch.arm, chance)
        basis = 1 if design.basis is None else table[design.basis] + nuisance.offsets[design.basis]
        np.multiply(design.rates[:, None], basis, out=table[-1])
        return cls(design, batch, table, chance, fitted, batch.slot, day_of_cell.take(batch.cell))

    def __post_init__(self) -> None:
        self.reach = self.batch.weight / self.chance  # how much of the population a row speaks for
        self._made: dict[str, np.ndarray] = {}

    @property
    def observed(self) -> np.ndarray:
        """(1, objective, cost) as logged, each times w/p."""
        if "observed" not in self._made:
            design, batch = self.design, self.batch
            basis = 1 if design.basis is None else batch.outcomes[design.basis]
            objective = design.study.sign * (batch.outcomes[0] - design.offsets[0])
            costs = design.rates.take(batch.arm) * basis
            self._made["observed"] = np.stack([self.reach, self.reach * objective, self.reach * costs])
        return self._made["observed"]

    @property
    def matched(self) -> np.ndarray:
        """What the `matched` estimator sums, as if a row were given each arm; all 0 for control.

        The lines of `table` and a count, for rows that got that arm; the same for rows that got control; then 1, and
        the extra cost where it is fixed.
        """
        if "matched" not in self._made:
            got = (self.batch.arm == np.arange(len(self.design.arms))[:, None]) / self.chance
            same = np.concatenate([self.table, got[None]])
            known = np.stack([np.ones_like(got), self.table[-1] - self.table[-1, :1]])
            self._made["matched"] = np.concatenate([same, np.broadcast_to(same[:, :1], same.shape), known])
            self._made["matched"][:, 0] = 0
        return self._made["matched"]
