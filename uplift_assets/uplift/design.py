"""What the per-arm totals say before any row is ranked: which rows are used, and each one's chance of its arm."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.inputs.arms import Arms
from uplift_assets.study import Study, limits
from uplift_assets.warehouse.database import Warehouse

_ROWS_FOR_A_MEAN = 50


@dataclass(frozen=True)
class Design:
    """A cell is a date and a stratum. `totals` has a line for each cell, arm and whether predictions are complete."""

    study: Study
    arms: Arms
    totals: dict[str, np.ndarray]

    @classmethod
    def measure(cls, warehouse: Warehouse, study: Study, arms: Arms) -> "Design":
        most_rows = limits.CELLS * 2 * len(arms) + 1
        totals = warehouse.columns("arm_totals", most_rows=min(most_rows, 10 * limits.CELLS))
        totals["day"] = np.ma.filled(totals["day"], np.datetime64("NaT")).astype("datetime64[D]")
        design = cls(study, arms, totals)
        if len(design.cells) > limits.CELLS or len(totals["cell"]) == 10 * limits.CELLS:
            raise InputError(
                f"data.strata: dates × strata make more than the limit of {limits.CELLS:,} cells. Is a stratum an id? "
                "Use coarser strata, or give data.propensity."
            )
        return design

    def define_used_rows(self, warehouse: Warehouse) -> None:
        conditions = ["complete"] * (not self.totals["complete"].all())
        if self.lacks_an_arm.any():
            warehouse.connection.register("left_out", pa.table({"cell": self.cells[self.lacks_an_arm]}))
            conditions.append("cell not in (select cell from left_out)")
        warehouse.define("used_rows", f"from arm_rows where {' and '.join(conditions) or 'true'}")

    @cached_property
    def cells(self) -> np.ndarray:
        return np.unique(self.totals["cell"])

    @cached_property
    def cell_of_line(self) -> np.ndarray:
        return np.searchsorted(self.cells, self.totals["cell"])

    @cached_property
    def cell_weights(self) -> np.ndarray:
        """Cells × arms, of rows with every prediction."""
        weights, complete = np.zeros((len(self.cells), len(self.arms))), self.totals["complete"]
        weights[self.cell_of_line[complete], self.totals["arm_index"][complete]] = self.totals["weight"][complete]
        return weights

    @cached_property
    def lacks_an_arm(self) -> np.ndarray:
        """Cells whose shares cannot be counted."""
        data = self.study.data
        is_counted = not (data.propensity or data.shares or data.design == "observational")
        return (self.cell_weights == 0).any(axis=1) & self.cell_weights.any(axis=1) & is_counted

    @cached_property
    def used(self) -> np.ndarray:
        return self.totals["complete"] & ~self.lacks_an_arm[self.cell_of_line]

    def by_arm(self, column: str, lines: np.ndarray | None = None) -> np.ndarray:
        """By default over the rows used."""
        lines = self.used if lines is None else lines
        return np.bincount(self.totals["arm_index"][lines], self.totals[column][lines], len(self.arms))

    @cached_property
    def rows(self) -> int:
        return int(self.totals["row_count"][self.used].sum())

    @cached_property
    def chances(self) -> np.ndarray:
        """Cells × arms: the declared shares, or else the counted ones."""
        declared = np.array(self.arms.values(self.study.data.shares))
        weights = np.tile(declared, (len(self.cells), 1)) if declared.any() else self.cell_weights
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    @cached_property
    def days(self) -> list[date]:
        return np.unique(self.totals["day"][self.used]).tolist() if self.study.data.date else []

    def index_of_cell(self, column: str) -> np.ndarray:
        """Each cell's place among the dates or strata in use."""
        index = np.zeros(len(self.cells), np.uint32)
        index[self.cell_of_line[self.used]] = np.unique(self.totals[column][self.used], return_inverse=True)[1]
        return index

    def cell_means(self, column: str) -> np.ndarray | None:
        """Measures × cells: the mean on each cell's date, or in its stratum. None if there is only one.

        One that is small or lacks an arm gets the overall mean: its own would give away a row's arm and outcome.
        """
        index = self.index_of_cell(column)
        if not index.any():
            return None
        lines = index[self.cell_of_line[self.used]]
        sums = [np.bincount(lines, self.totals[name][self.used]) for name in ["weight", *self._measures("sum")]]
        rows = np.zeros((len(sums[0]), len(self.arms)))
        np.add.at(rows, (lines, self.totals["arm_index"][self.used]), self.totals["row_count"][self.used])
        is_safe = rows.all(axis=1) & (rows.sum(axis=1) >= _ROWS_FOR_A_MEAN)
        overall = np.sum(sums[1:], axis=1, keepdims=True) / sums[0].sum()
        return np.where(is_safe, np.array(sums[1:]) / sums[0], overall)[:, index]

    def _measures(self, statistic: str) -> list[str]:
        return [f"{statistic}_y_{at}" for at in range(len(self.study.measures))]

    @cached_property
    def ranges(self) -> np.ndarray:
        """(least, most) × measures."""
        least = [self.totals[name][self.used].min() for name in self._measures("least")]
        return np.array([least, [self.totals[name][self.used].max() for name in self._measures("most")]])

    @cached_property
    def offsets(self) -> np.ndarray:
        """Taken off each measure where that changes no effect, so that a large constant costs no precision."""
        return np.clip(0, *self.ranges)

    @cached_property
    def tolerances(self) -> np.ndarray:
        """For each measure, the effect per unit that is zero to rounding."""
        is_centred = self.study.estimate.estimator == "adjusted"
        return 1e-12 * np.abs(self.ranges - self.offsets * is_centred).max(axis=0)

    @cached_property
    def rates(self) -> np.ndarray:
        """Each arm's cost is its rate, times the cost basis if there is one."""
        cost = self.study.cost
        if cost.rates:
            return np.array(self.arms.values(cost.rates))
        return np.array([float(bool(cost.column))] + [1.0] * (len(self.arms) - 1))

    @property
    def basis(self) -> int | None:
        return self.study.measures.index(self.study.cost.basis) if self.study.cost.basis else None

    @property
    def cost_tolerance(self) -> float:
        return float(self.rates.max() * 1e-12 * (1 if self.basis is None else np.abs(self.ranges[:, self.basis]).max()))

    @property
    def nominal_costs(self) -> np.ndarray:
        """What puts arms in order of cost: their rates, or the means of a logged cost."""
        return self.by_arm(f"sum_y_{self.basis}") / self.by_arm("weight") if self.study.cost.column else self.rates

    def stored(self) -> dict[str, np.ndarray]:
        totals = self.totals
        return {
            "date": totals["day"],
            "stratum": totals["stratum"],
            "arm": np.array(self.arms.labels)[totals["arm_index"]],
            "used": self.used,
            "rows": totals["row_count"],
            "weight": totals["weight"],
            **{f"sum:{name}": totals[f"sum_y_{at}"] for at, name in enumerate(self.study.measures)},
        }
