"""What everybody would give under each arm, as measured and as predicted."""

from dataclasses import dataclass
from threading import Lock

import numpy as np

from uplift_assets.stats.paths import divide
from uplift_assets.stats.sums import add_by_arm, add_rows
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.scores import Scored


@dataclass(frozen=True)
class Levels:
    """Means for each replicate, which is the last axis."""

    weight: np.ndarray
    outcomes: np.ndarray  # measures × arms, less the offsets
    offsets: np.ndarray
    cost: np.ndarray  # by arm
    promised: dict[str, np.ndarray]  # by model: (value, cost) × arms
    own_weight: np.ndarray  # by arm: Σw of its rows
    reach: np.ndarray  # by arm: Σw/p of its rows

    @property
    def effects(self) -> np.ndarray:
        """(Each measure, then cost) × arms, against control."""
        levels = np.concatenate([self.outcomes, self.cost[None]])
        return levels - levels[:, :1]

    def control(self, measure: int) -> np.ndarray:
        return self.outcomes[measure, 0] + self.offsets[measure]


class LevelSums:
    """Sums by slot and by day. Each is lines × arms: w, w/p, starved w, each measure's Γ, each model's points."""

    OWN, REACH, STARVED, FIRST_MEASURE = range(4)

    def __init__(self, design: Design, offsets: np.ndarray, slots: int, days: int) -> None:
        study = design.study
        self._design, self._offsets, self._lock = design, offsets, Lock()
        self._models = [name for name, model in study.models.items() if model.promises]
        lines = self.FIRST_MEASURE + len(offsets) + 2 * len(self._models)
        self.by_slot, self.by_day = (np.zeros((count, lines, len(design.arms))) for count in (slots, days))
        self._floors = study.checks.overlap * design.by_arm("weight") / design.by_arm("weight").sum()

    def add(self, scored: Scored) -> None:
        batch = scored.batch
        own_arm = [batch.weight, scored.reach]
        if self._design.study.data.propensity:
            own_arm.append(scored.reach * (scored.chance < self._floors.take(batch.arm)))
        every_arm = {self.FIRST_MEASURE: scored.table[:-1]}
        for at, model in enumerate(self._models):
            every_arm[self.FIRST_MEASURE + len(self._offsets) + 2 * at] = batch.points(model)
        if scored.all_chances is not None:
            every_arm[self.STARVED] = (scored.all_chances < self._floors[:, None])[None].astype(float)
        for total, cell in ((self.by_slot, scored.slot), (self.by_day, scored.day)):
            if not len(total):
                continue
            parts: dict[int, np.ndarray] = {}
            for line, values in enumerate(own_arm):
                add_by_arm(parts.setdefault(line, np.zeros_like(total[:, 0])), cell, batch.arm, values)
            for line, values in every_arm.items():
                flat = values.reshape(-1, batch.size)
                add_rows(parts.setdefault(line, np.zeros((len(total), len(flat)))), cell, flat, batch.weight)
            with self._lock:
                for line, part in parts.items():
                    lines = part.reshape(len(total), -1, total.shape[2])
                    total[:, line : line + lines.shape[1]] += lines

    def levels(self, sums: np.ndarray) -> Levels:
        """From lines × arms × replicates."""
        design, first_model = self._design, self.FIRST_MEASURE + len(self._offsets)
        weight = sums[self.OWN].sum(axis=0)
        is_matched = design.study.estimate.estimator == "matched"
        outcomes = divide(sums[self.FIRST_MEASURE : first_model], sums[self.REACH] if is_matched else weight)
        basis = np.ones_like(weight) if design.basis is None else outcomes[design.basis] + self._offsets[design.basis]
        promised = {model: divide(sums[first_model + 2 * at :][:2], weight) for at, model in enumerate(self._models)}
        cost = design.rates[:, None] * basis
        return Levels(weight, outcomes, self._offsets, cost, promised, sums[self.OWN], sums[self.REACH])
