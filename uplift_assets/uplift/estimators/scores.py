"""Doubly robust (AIPW) scores: Γ = μ + 1[arm] · (y − μ) / p, as grf and maq evaluate a policy with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from uplift_assets.stats.compiled import kernel
from uplift_assets.uplift.batches import Batch

# Writes μ (measures × arms × rows) into the array, less each measure's `score_offset`.
# Returns p for every arm (arms × rows) if that is fitted too.
Predictor = Callable[[Batch, np.ndarray], np.ndarray | None]


class Learner(Protocol):
    """Learns μ, and perhaps p, on the first pass over the rows."""

    def learn(self, batch: Batch) -> None: ...

    def fit(self) -> Predictor: ...


class NoAdjustment:
    """μ = 0, for `ipw` and `matched`."""

    def learn(self, batch: Batch) -> None:
        """There is nothing to learn."""

    def fit(self) -> Predictor:
        return lambda batch, into: into.fill(0)


@kernel
def _correct(
    scores: np.ndarray, outcomes: np.ndarray, offsets: np.ndarray, arm: np.ndarray, p: np.ndarray
) -> np.ndarray:
    """Turns μ into Γ, and returns the first measure's (y − μ) / p."""
    noise = np.empty(len(arm))
    for measure in range(len(outcomes) - 1, -1, -1):
        for i in range(len(arm)):
            noise[i] = (outcomes[measure, i] - offsets[measure] - scores[measure, arm[i], i]) / p[i]
            scores[measure, arm[i], i] += noise[i]
    return noise


@dataclass(frozen=True)
class Scored:
    batch: Batch
    scores_and_cost: np.ndarray  # (each measure, then cost) × arms × rows
    propensity: np.ndarray  # of the arm that each row got
    fitted_propensities: np.ndarray | None  # arms × rows
    ipw_weight: np.ndarray  # w/p: how much of the population a row speaks for
    noise: np.ndarray  # w·(y − μ)/p of the objective: the part of its score that more rows of that arm would shrink

    @classmethod
    def of(cls, batch: Batch, predict: Predictor) -> "Scored":
        design, measures = batch.design, batch.design.study.summed
        table = np.empty((len(measures) + 1, len(design.arms), batch.size))
        scores, cost = table[:-1], table[-1]
        fitted = predict(batch, scores)
        propensity = batch.propensity() if fitted is None else fitted[batch.arm, np.arange(batch.size)]
        offsets = np.array([design.score_offset(measure) for measure in measures])
        noise = batch.weight * _correct(scores, batch.measures, offsets, batch.arm, propensity)
        cost[:] = design.rates[:, None]
        if basis := design.study.summed_basis:
            cost *= scores[measures.index(basis)] + design.score_offset(basis)
        if design.fixed_costs.any():
            cost += design.fixed_costs[:, None]
        return cls(batch, table, propensity, fitted, batch.weight / propensity, noise)

    @property
    def scores(self) -> np.ndarray:
        return self.scores_and_cost[:-1]

    @property
    def objective(self) -> np.ndarray:
        return np.asarray(self.scores_and_cost[0])

    @property
    def cost(self) -> np.ndarray:
        return np.asarray(self.scores_and_cost[-1])

    @cached_property
    def observed(self) -> np.ndarray:
        """(1, objective, cost) as logged, each times w/p."""
        batch, design, study = self.batch, self.batch.design, self.batch.design.study
        objective = study.sign * (batch.measures[0] - design.offset(study.objective))
        cost = design.rates.take(batch.arm)
        if study.summed_basis:
            cost *= batch.measures[study.summed.index(study.summed_basis)]
        cost += design.fixed_costs.take(batch.arm)
        return np.stack([self.ipw_weight, self.ipw_weight * objective, self.ipw_weight * cost])

    @cached_property
    def matched(self) -> np.ndarray:
        """What the `matched` estimator sums, as if a row were given each arm; all 0 for the cheapest.

        The scores, cost and 1/p of rows that got that arm; the same of rows that got the cheapest; 1; and the fixed
        part of the extra cost, which the first two leave out. `matched_quantities` names them.
        """
        start = self.batch.design.prices.cheapest
        got = (self.batch.arm == np.arange(len(self.batch.design.arms))[:, None]) / self.propensity
        design = self.batch.design
        fixed = np.broadcast_to(
            (design.fixed_costs + (0 if design.study.cost.basis else design.rates))[:, None], got.shape
        )
        treated = np.concatenate([self.scores, [self.cost - fixed, got]])
        known = np.stack([np.ones_like(got), fixed - fixed[start]])
        table = np.concatenate([treated, np.broadcast_to(treated[:, [start]], treated.shape), known])
        table[:, start] = 0
        return table


def matched_quantities(scores_and_cost: list[str]) -> list[str]:
    sides = [f"{side}_{name}" for side in ("treated", "control") for name in [*scores_and_cost, "rows"]]
    return [*sides, "weight", "fixed_cost"]
