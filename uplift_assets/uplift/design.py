"""What the per-arm totals say before any row is ranked: which rows are used, and each one's propensity."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from uplift_assets.errors import counted, listing
from uplift_assets.study import Study
from uplift_assets.study.labels import arm_key
from uplift_assets.study.models import Prices
from uplift_assets.uplift.cures import cure_for_missing_arms

_ROWS_FOR_A_MEAN = 50
_RECENT_DAYS = 56


class Cells(NamedTuple):
    """A cell is a date and a stratum: the rows among which arms were drawn."""

    date: np.ndarray
    stratum: np.ndarray
    of_line: np.ndarray  # the cell of each line of the arm totals


@dataclass(frozen=True)
class Design:
    study: Study
    arms: list[str]  # control first
    absent_arms: list[str]
    arm_totals: pa.Table  # a line for each cell, arm, and whether predictions are complete
    cheapest_arm: int | None = None  # where it is not to be found from these rows

    def __getitem__(self, column: str) -> np.ndarray:
        return np.asarray(self.arm_totals[column].to_numpy())

    def per_arm(self, by_label: dict[str, float], default: float = 0.0) -> np.ndarray:
        """A setting that names arms in any spelling."""
        by_key = {arm_key(label): value for label, value in by_label.items()}
        return np.array([by_key.get(arm_key(label), default) for label in self.arms])

    @cached_property
    def arm_of_line(self) -> np.ndarray:
        labels, label_of_line = np.unique(self["arm"], return_inverse=True)
        keys = [arm_key(label) for label in self.arms]
        return np.array([keys.index(arm_key(label)) for label in labels], np.intp)[label_of_line]

    @cached_property
    def cells(self) -> Cells:
        dates, strata = self["date"], self["stratum"]
        date_of_line = np.unique(dates, return_inverse=True)[1]
        stratum_of_line = np.unique(strata, return_inverse=True)[1]
        pairs = date_of_line * len(strata) + stratum_of_line
        _, first_line, of_line = np.unique(pairs, return_index=True, return_inverse=True)
        return Cells(dates[first_line], strata[first_line], of_line)

    @property
    def cell_count(self) -> int:
        return len(self.cells.date)

    def by_cell(self, column: str, *, complete_only: bool = True) -> np.ndarray:
        """Cells × arms, by default of the rows with every prediction."""
        sums, lines = np.zeros((self.cell_count, len(self.arms))), self["complete"] if complete_only else slice(None)
        np.add.at(sums, (self.cells.of_line[lines], self.arm_of_line[lines]), self[column][lines])
        return sums

    @cached_property
    def cell_weights(self) -> np.ndarray:
        """Cells × arms: the weights from which shares are counted. Where whole dates were drawn, those of all dates."""
        weights = self.by_cell("weight")
        if self.study.data.randomised_by != "date":
            return weights
        strata, stratum_of_cell = np.unique(self.cells.stratum, return_inverse=True)
        pooled = np.zeros((len(strata), len(self.arms)))
        np.add.at(pooled, stratum_of_cell, weights)
        return pooled[stratum_of_cell]

    @property
    def is_never_zero(self) -> bool:
        """As the objective is in a table of orders, which lacks those who bought nothing."""
        return bool(self.ranges[self.study.objective][0] > 0)

    def cure_for_missing_arms(self, *, complete_only: bool = True) -> str | None:
        rows = self.by_cell("row_count", complete_only=complete_only)
        return cure_for_missing_arms(self.study, self.arms, self.cells.date, self.cells.stratum, rows)

    @cached_property
    def is_left_out(self) -> np.ndarray:
        """By cell: its shares would have to be counted, but it lacks an arm."""
        data = self.study.data
        if data.propensity or data.shares or data.design == "observational":
            return np.zeros(self.cell_count, bool)
        return np.asarray((self.cell_weights == 0).any(axis=1) & self.cell_weights.any(axis=1))

    @cached_property
    def is_used(self) -> np.ndarray:
        """By line."""
        return np.asarray(self["complete"] & ~self.is_left_out[self.cells.of_line])

    def by_arm(self, column: str, *, used_only: bool = True) -> np.ndarray:
        lines = self.is_used if used_only else slice(None)
        return np.bincount(self.arm_of_line[lines], self[column][lines], len(self.arms))

    def by_slice(self, column: str, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct labels of the lines, and labels × arms of a column's sums, over all rows."""
        names, place = np.unique(labels, return_inverse=True)
        sums = np.zeros((len(names), len(self.arms)))
        np.add.at(sums, (place, self.arm_of_line), self[column])
        return names, sums

    @cached_property
    def rows(self) -> int:
        return int(self["row_count"][self.is_used].sum())

    def gaps(self) -> Iterator[str]:
        """Which rows are not used, and the cure."""
        study = self.study
        for model in study.models:
            if missed := int(self["row_count"].sum() - self[f"predicted_by:{model}"].sum()):
                instead = self.cure_for_missing_arms(complete_only=False)
                cure = f"score them, or remove the model{f'; and {instead}' if instead else ''}"
                yield f"{model} lacks a prediction for {counted(missed, 'row')}: {cure}"
        if self.is_left_out.any():
            lacking = np.array(self.arms)[(self.cell_weights[self.is_left_out] == 0).any(axis=0)]
            cells = zip(self.cells.date[self.is_left_out], self.cells.stratum[self.is_left_out], strict=True)
            names = [f"{day if study.data.date else ''} {stratum}".strip() or "the trial" for day, stratum in cells]
            by_chance = "it is too small to hold every arm: declare data.shares, or use coarser strata"
            cure = self.cure_for_missing_arms() or by_chance
            yield f"shares cannot be counted for {listing(names, 5)}, with no rows of {listing(lacking)}; {cure}"
        if self.absent_arms:
            yield f"no row has the arm {listing(self.absent_arms)}: deliver its rows, or take it out of the study"

    @cached_property
    def propensities(self) -> np.ndarray:
        """Cells × arms: the declared shares, or else the counted ones."""
        weights, data = self.cell_weights, self.study.data
        if data.shares:
            days, day_of_cell = np.unique(self.cells.date, return_inverse=True)
            weights = np.array([self.per_arm(data.shares_on(day)) for day in days.tolist()])[day_of_cell]
        return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny))

    @cached_property
    def days(self) -> list[date]:
        return np.unique(self["date"][self.is_used]).tolist() if self.study.data.date else []

    @cached_property
    def recent_days(self) -> list[date]:
        """Those whose outcomes might still be coming in."""
        return [day for day in self.days if (self.days[-1] - day).days < _RECENT_DAYS]

    def index_of_cell(self, column: str) -> np.ndarray:
        """Each cell's place among the dates, or the strata, that are in use."""
        index = np.zeros(self.cell_count, np.uint32)
        index[self.cells.of_line[self.is_used]] = np.unique(self[column][self.is_used], return_inverse=True)[1]
        return index

    def cell_means(self, column: str) -> np.ndarray | None:
        """Measures × cells: the mean on each cell's date, or in its stratum. None if there is only one.

        One that is small or lacks an arm gets the overall mean: its own would give away a row's arm and outcome.
        """
        index, used = self.index_of_cell(column), self.is_used
        if not index.any():
            return None
        place = index[self.cells.of_line[used]]
        weight = np.bincount(place, self["weight"][used])
        sums = np.array([np.bincount(place, self[f"sum:{name}"][used]) for name in self.study.summed])
        rows = np.zeros((len(weight), len(self.arms)))
        np.add.at(rows, (place, self.arm_of_line[used]), self["row_count"][used])
        is_safe = rows.all(axis=1) & (rows.sum(axis=1) >= _ROWS_FOR_A_MEAN)
        return np.where(is_safe, sums / weight, sums.sum(axis=1, keepdims=True) / weight.sum())[:, index]

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        used = self.is_used
        return {
            name: (self[f"least:{name}"][used].min(), self[f"most:{name}"][used].max()) for name in self.study.summed
        }

    def offset(self, measure: str) -> float:
        """Taken off a measure where that changes no effect, so that a large constant costs no precision."""
        return float(np.clip(0, *self.ranges[measure]))

    def score_offset(self, measure: str) -> float:
        """Without μ, an offset would change the estimate."""
        return self.offset(measure) if self.study.estimate.estimator == "adjusted" else 0.0

    def tolerance(self, measure: str) -> float:
        """The effect per unit that is zero to rounding."""
        if measure in self.study.data.ratios:
            return 0.0
        return 1e-12 * max(abs(end - self.score_offset(measure)) for end in self.ranges[measure])

    @cached_property
    def rates(self) -> np.ndarray:
        """Each arm's cost is its rate, times the cost basis if there is one."""
        cost = self.study.cost
        if cost.rates:
            return self.per_arm(cost.rates)
        if cost.column:
            return np.ones(len(self.arms))
        return self._is_treated * (cost.fixed is None)

    @property
    def _is_treated(self) -> np.ndarray:
        return (np.arange(len(self.arms)) > 0).astype(float)

    @cached_property
    def fixed_costs(self) -> np.ndarray:
        """What each arm costs on top of that, whatever the outcome."""
        fixed = self.study.cost.fixed
        return self.per_arm(fixed) if isinstance(fixed, dict) else (fixed or 0.0) * self._is_treated

    @cached_property
    def cost_tolerance(self) -> float:
        basis = self.study.summed_basis
        most = self.rates.max() * (max(map(abs, self.ranges[basis])) if basis else 1)
        return float(1e-12 * (most + self.fixed_costs.max()))

    @cached_property
    def prices(self) -> Prices:
        """Control is the cheapest arm unless another costs less."""
        cheapest = int(self.nominal_costs.argmin()) if self.cheapest_arm is None else self.cheapest_arm
        return Prices(self.rates, self.fixed_costs, cheapest)

    @property
    def nominal_costs(self) -> np.ndarray:
        """What puts arms in order of cost: their rates, or the means of a logged cost."""
        cost, basis, weight = self.study.cost, self.study.summed_basis, self.by_arm("weight")
        if cost.column:
            return np.asarray(self.by_arm(f"sum:{basis}") / weight + self.fixed_costs)
        usual = self.by_arm(f"sum:{basis}").sum() / weight.sum() if basis and self.fixed_costs.any() else 1
        return np.asarray(self.rates * usual + self.fixed_costs)
