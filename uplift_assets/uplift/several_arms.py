"""Rankings of steps between arms: the RAS curve, and MT-AUCC."""

from threading import Lock

import numpy as np

from uplift_assets.results.findings import Curve, Measure, Statistic
from uplift_assets.stats.hull import Steps, hull_steps
from uplift_assets.stats.keys import roi
from uplift_assets.stats.paths import area, divide, running
from uplift_assets.stats.sums import add_balance, add_steps
from uplift_assets.study import Study
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.policy import PolicyCurve
from uplift_assets.uplift.ranking import Output, Ranking, Reading
from uplift_assets.uplift.scores import Scored
from uplift_assets.uplift.spending import ZERO_TOTAL, Path, budget_grid, gains_on_grid, no_model_paths, read_path

BANDS = 20  # stretches of the ranking in which the arms' shares are compared


class HullRanking(Ranking):
    """Every row's hull steps by predicted ROI: the order in which a budget optimiser would spend."""

    def __init__(self, design: Design, model: str, folds: int, slots: int) -> None:
        super().__init__(design, model, folds)
        self.splits_at_zero = not self.is_score
        self._is_matched = self.study.estimate.estimator == "matched"
        self.balance = np.zeros((slots, 2, BANDS, len(design.arms) + 1))
        self._balance_lock = Lock()

    def keys(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        steps = hull_steps(*batch.points(self.model))
        return steps.key, steps.row

    def width(self) -> int:
        lines = len(self.study.measures) + 1
        return (2 * lines + 4 if self._is_matched else lines) + 2

    def allocate(self, slots: int, days: int) -> None:
        widths = [self.width() - 2] + [2] * (not self.is_score)  # measured, promised
        self._by_slot, self._by_day = ([np.zeros((n, len(self.cuts), w)) for w in widths] for n in (slots, days))
        self._mix = np.zeros((len(self.cuts), len(self.design.arms)))
        weights = self.cuts.weights
        middle = (np.cumsum(weights) - weights / 2) / (weights.sum() or 1)
        self._band_of_bin = np.minimum(middle * BANDS + 1e-6, BANDS - 1).astype(np.uint8)

    def add(self, scored: Scored, slot: np.ndarray) -> None:
        batch, points = scored.batch, scored.batch.points(self.model)
        key, *moves = hull_steps(*points)
        bins = self.bins(batch, key, moves[0])
        tables = [scored.matched if self._is_matched else scored.table, points]
        with self.lock:
            for sums, cell in ((self._by_slot, slot), (self._by_day, scored.day)):
                for part, table in zip(sums, tables, strict=False):
                    if len(part):
                        add_steps(part, cell, bins, *moves, table, batch.weight)
        with self._balance_lock:
            bands = self._band_of_bin
            add_balance(
                self.balance, self._mix, scored.slot, bands, bins, *moves, batch.arm, batch.weight, scored.reach
            )

    def _path(self, reading: Reading) -> Path:
        measured, *promised = (
            np.moveaxis(running(divide(reading.resampler.every_way(by_slot, by_day), reading.levels.weight)), 1, 0)
            for by_slot, by_day in zip(self._by_slot, self._by_day, strict=True)
        )
        self._by_slot = self._by_day = []
        usable = 1 + (len(self.cuts) if self.is_score else self.cuts.positive)
        return Path(self.model, self._matched(measured) if self._is_matched else measured, usable, *promised)

    def _matched(self, sums: np.ndarray) -> np.ndarray:
        same, control = np.split(sums[:-2], 2)
        means = divide(same[:-1], same[-1], 1e-12) - divide(control[:-1], control[-1], 1e-12)
        measured = np.nan_to_num(sums[-2] * means)  # 0 while either group is empty
        if self.design.basis is None:
            measured[-1] = sums[-1]
        return measured

    def read(self, reading: Reading) -> Output:
        path, (flat, *_) = self._path(reading), no_model_paths(reading)
        output = read_path(reading, path, flat, self.thresholds)
        self.grid_gains = gains_on_grid(reading, path, budget_grid(flat))
        self.policy_curve = PolicyCurve.of(reading, path, self.cuts.thresholds)
        shares = running(self._mix) / reading.levels.weight[0]
        shares[:, 0] += 1
        output.curves += [
            Curve(self.model, "arm_mix", self.policy_curve.path.cost[:, 0], share, arm=arm, threshold=self.thresholds)
            for arm, share in zip(self.design.arms.labels, np.clip(shares.T, 0, 1), strict=True)
        ]
        return output


def ranked_totals(study: Study, hulls: dict[str, HullRanking]) -> dict[str, np.ndarray]:
    """What each stretch of each ROI ranking adds, per unit of the population."""
    names = ["threshold", *(f"gain:{name}" for name in study.measures), "cost"]
    parts = [np.vstack([h.cuts.thresholds, np.diff(h.policy_curve.path.measured[:, :, 0])]) for h in hulls.values()]
    models = np.array([model for model, hull in hulls.items() for _ in range(len(hull.cuts))], str)
    return {"model": models, **dict(zip(names, np.hstack([np.empty((len(names), 0)), *parts]), strict=True))}


class NeighbourRanking(Ranking):
    """Steps between arms that are neighbours in cost, with no hull."""

    @staticmethod
    def applies(design: Design) -> bool:
        return len(set(design.nominal_costs)) == len(design.arms) >= 3

    def __init__(self, design: Design, model: str, folds: int) -> None:
        super().__init__(design, model, folds)
        self._order = np.argsort(design.nominal_costs).astype(np.uint8)

    def _steps(self, batch: Batch) -> Steps:
        value, cost = np.diff(batch.points(self.model).take(self._order, axis=1), axis=1)
        row = np.tile(np.arange(batch.size, dtype=np.uint32), len(value))
        source, target = self._order[:-1].repeat(batch.size), self._order[1:].repeat(batch.size)
        return Steps(roi(value.ravel(), cost.ravel()), row, source, target)

    def keys(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self._steps(batch)[:2]

    def width(self) -> int:
        return 2

    def allocate(self, slots: int, days: int) -> None:
        self._sums = np.zeros((slots, len(self.cuts), 2))

    def add(self, scored: Scored, slot: np.ndarray) -> None:
        key, *moves = self._steps(scored.batch)
        bins, table = self.bins(scored.batch, key, moves[0]), scored.table.take([0, -1], axis=0)
        with self.lock:
            add_steps(self._sums, slot, bins, *moves, table, scored.batch.weight)

    def read(self, reading: Reading) -> Output:
        sums = running(divide(reading.resampler.by_client(self._sums), reading.levels.weight[reading.drawn]))
        del self._sums
        x, y, outcome = sums[:, 1], self.study.sign * sums[:, 0], self.study.objective
        score = 0.5 + area_over_line(self.design, x, y) / 2
        return Output(
            [Statistic(self.model, Measure("mt_aucc", outcome), score, ZERO_TOTAL, y[-1].copy())],
            [reading.curve(self.model, "mt_aucc", x, y, outcome=outcome, threshold=self.thresholds)],
        )


def area_over_line(design: Design, cost: np.ndarray, gain: np.ndarray, units: float = 1) -> np.ndarray:
    """The area between a curve and its chord, over the chord's own. `units` is how many rows the totals are of."""
    is_zero = (np.abs(cost[-1]) <= units * design.cost_tolerance) | (np.abs(gain[-1]) <= units * design.tolerances[0])
    line = np.where(is_zero, np.nan, cost[-1] * gain[-1] / 2)
    return (area(cost, gain) - line) / np.abs(line)
