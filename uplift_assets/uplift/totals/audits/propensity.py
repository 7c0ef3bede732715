"""How well two arms balance under each reading of the propensity column."""

from threading import Lock

import numpy as np

from uplift_assets.stats.ranks import Ranks
from uplift_assets.stats.sums import add_rows
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Scored
from uplift_assets.uplift.totals.audits.sample import mean_uplift, uplift_of

_TERMS = ["balance", "balance_by_chance", "balance_by_chance_and_rank"]


class PropensityAudit:
    def __init__(self, design: Design, model: str | None, sample: np.ndarray, groups: int) -> None:
        self._model, self._ranks, self._lock = model, Ranks.of(mean_uplift(sample)), Lock()
        self._offset = design.offset(design.study.objective)
        self.sums = {
            Key(parts.AS_GIVEN): Sums.zeros(_TERMS, groups, 1),
            Key(parts.AS_CHANCE_OF_TREATMENT): Sums.zeros(_TERMS, groups, 1),
            Key(parts.PROPENSITY_LINK): Sums.zeros(["weight", "propensity", "outcome", "product"], groups, 2),
        }

    def add(self, scored: Scored) -> None:
        batch, given = scored.batch, scored.propensity
        is_treated, rank = batch.arm == 1, self._ranks(uplift_of(batch, self._model)) - 0.5
        outcome = batch.measures[0] - self._offset

        def balance(of_treatment: np.ndarray) -> np.ndarray:
            """Under the right reading, ±1/p balances the arms on anything that was known before the draw."""
            chance = np.clip(of_treatment, 1e-6, 1 - 1e-6)
            signed, lean = np.where(is_treated, 1 / chance, -1 / (1 - chance)), chance - 0.5
            return np.stack([signed, signed * lean, signed * lean * rank])

        added = {
            parts.AS_GIVEN: (batch.group, balance(np.where(is_treated, given, 1 - given))),
            parts.AS_CHANCE_OF_TREATMENT: (batch.group, balance(given)),
            parts.PROPENSITY_LINK: (
                2 * batch.group + batch.arm,
                np.stack([np.ones(batch.size), given, outcome, given * outcome]),
            ),
        }
        with self._lock:
            for part, (place, values) in added.items():
                add_rows(self.sums[Key(part)].by_group.reshape(-1, len(values)), place, values, batch.weight)
