"""Sums for what everybody would give under each arm, as measured and as predicted."""

from threading import Lock

import numpy as np

from uplift_assets.stats.sums import add_by_arm, add_rows
from uplift_assets.totals.sums import SIZES, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Scored
from uplift_assets.uplift.totals.rankings import Shape


class LevelTally:
    def __init__(self, design: Design, shape: Shape) -> None:
        study = design.study
        self._study, self._lock = study, Lock()
        self._models = [name for name, model in study.models.items() if model.promises and not shape.is_bare]
        self._least_propensity = study.checks.overlap * design.by_arm("weight") / design.by_arm("weight").sum()
        quantities = ["weight", "ipw_weight", "starved_weight", "noise", *map(parts.score, study.summed)]
        quantities += [parts.promised(what, model) for model in self._models for what in ("value", "cost")]
        self._levels, self._day_of_cell = (
            Sums.zeros(quantities, shape.groups, len(design.arms), shape.days),
            design.index_of_cell("date"),
        )
        weight = slice(0, 1)  # a view, so it grows with the levels
        sizes = Sums(quantities[weight], self._levels.by_group[..., weight], self._levels.by_day[..., weight])
        self.sums = {parts.LEVELS: self._levels, SIZES: sizes}

    def _in_own_arm(self, scored: Scored) -> dict[str, np.ndarray]:
        """What a row adds to the arm that it got."""
        values = {"weight": scored.batch.weight, "ipw_weight": scored.ipw_weight, "noise": scored.noise}
        if self._study.data.propensity:
            is_starved = scored.propensity < self._least_propensity.take(scored.batch.arm)
            values["starved_weight"] = np.where(is_starved, scored.ipw_weight, 0)
        return values

    def _in_every_arm(self, scored: Scored) -> dict[str, np.ndarray]:
        """What it adds to each arm, as arms × rows, before its weight."""
        values = dict(zip(map(parts.score, self._study.summed), scored.scores, strict=True))
        for model in self._models:
            values |= {parts.promised(what, model): v for what, v in scored.batch.points(model)._asdict().items()}
        if scored.fitted_propensities is not None:
            values["starved_weight"] = (scored.fitted_propensities < self._least_propensity[:, None]).astype(float)
        return values

    def add(self, scored: Scored) -> None:
        day = self._day_of_cell.take(scored.batch.cell)
        batch, own, every = scored.batch, self._in_own_arm(scored), self._in_every_arm(scored)
        for total, place in ((self._levels.by_group, batch.group), (self._levels.by_day, day)):
            if not len(total):
                continue
            added = np.zeros((len(self._levels.quantities), *total.shape[:2]))
            by_name = dict(zip(self._levels.quantities, added, strict=True))
            for name, values in own.items():
                add_by_arm(by_name[name], place, batch.arm, values)
            for name, values in every.items():
                add_rows(by_name[name], place, values, batch.weight)
            with self._lock:
                total += np.moveaxis(added, 0, -1)
