"""The objective on the latest dates, for control and the treated, in each third of a model's ranking."""

from threading import Lock

import numpy as np

from uplift_assets.stats.ranks import Ranks
from uplift_assets.stats.sums import add_rows
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Scored
from uplift_assets.uplift.totals.audits.sample import mean_uplift, uplift_of


class MaturityAudit:
    def __init__(self, design: Design, model: str | None, sample: np.ndarray, groups: int) -> None:
        self._model, self._ranks, self._lock = model, Ranks.of(mean_uplift(sample)), Lock()
        self._shares = design.by_arm("weight") / design.by_arm("weight").sum()
        # Where most outcomes are 0, whether there was one says more than its amount.
        self._counts_events = design.by_arm("not_zero").sum() < design.rows / 2
        recent = np.array(design.recent_days, "datetime64[D]")
        self._is_recent, self._day_of_cell = (
            np.isin(design.cells.date, recent),
            np.searchsorted(recent, design.cells.date),
        )
        quantities = [
            parts.recent(third, side, what)
            for third in parts.THIRDS
            for side in parts.SIDES
            for what in ("outcome", "weight")
        ]
        self._sums = Sums.zeros(quantities, groups, len(recent))
        self.sums = {Key(parts.RECENT, model): self._sums}

    def add(self, scored: Scored) -> None:
        batch, days = scored.batch, self._sums.by_group.shape[1]
        third = (len(parts.THIRDS) * self._ranks(uplift_of(batch, self._model))).astype(np.intp)
        day = np.minimum(self._day_of_cell, days - 1).take(batch.cell)
        place = ((batch.group * days + day) * len(parts.THIRDS) + third) * len(parts.SIDES) + (batch.arm > 0)
        outcome = batch.measures[0] != 0 if self._counts_events else batch.measures[0]
        # Arms keep their overall shares on every date, so that a ramp cannot move the level.
        weight = np.where(self._is_recent.take(batch.cell), scored.ipw_weight * self._shares.take(batch.arm), 0)
        values = np.stack([outcome, np.ones(batch.size)])
        with self._lock:
            add_rows(self._sums.by_group.reshape(-1, len(values)), place.astype(np.uint32), values, weight)
