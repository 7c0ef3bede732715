"""Rankings of rows for one arm against control: Qini, uplift, TOC and cost curves."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uplift_assets.results.findings import Measure, Statistic
from uplift_assets.stats.keys import roi, round_keys
from uplift_assets.stats.paths import area, divide, first_exceeding, head_weighted_area, running, running_mean_area
from uplift_assets.stats.sums import add_pair, add_rows
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.ranking import Output, Ranking, Reading
from uplift_assets.uplift.scores import Scored
from uplift_assets.uplift.several_arms import area_over_line
from uplift_assets.uplift.spending import ZERO_TOTAL

_TOPS = (0.1, 0.2, 0.3)
_DECILES = np.linspace(0, 1, 11)


class Pair(NamedTuple):
    """Running sums of an arm and control. Each is (count, objective, perhaps cost) × points × replicates."""

    treated: np.ndarray
    control: np.ndarray

    def uplift(self, line: int) -> np.ndarray:
        """The difference in means; 0 while either group is empty."""
        with np.errstate(all="ignore"):
            change = self.treated[line] / self.treated[0] - self.control[line] / self.control[0]
        change[~np.isfinite(change)] = 0
        return change


class OneArmRanking(Ranking):
    def __init__(self, design: Design, model: str, folds: int, arm: int) -> None:
        super().__init__(design, model, folds)
        self.arm, self.label = arm, design.arms.labels[arm]

    def pair_rows(self, batch: Batch) -> np.ndarray:
        return np.flatnonzero((batch.arm == 0) | (batch.arm == self.arm)).view(np.uint64)

    def pair(self, reading: Reading, sums: np.ndarray) -> Pair:
        """Rows count with w/p, rescaled so that each arm keeps its total w."""
        sides, levels = [0, self.arm], reading.levels
        sums *= (levels.own_weight[sides, 0] / levels.reach[sides, 0])[:, None]
        control, treated = running(reading.resampler.by_client(sums)).transpose(1, 2, 0, 3)
        return Pair(treated, control)

    def statistic(self, metric: str, values: np.ndarray, divisor: np.ndarray | None = None) -> Statistic:
        return Statistic(self.model, Measure(metric, self.study.objective, self.label), values, ZERO_TOTAL, divisor)

    @property
    def labels(self) -> dict[str, object]:
        return {"outcome": self.study.objective, "arm": self.label, "threshold": self.thresholds}


class UpliftRanking(OneArmRanking):
    """Rows by predicted uplift."""

    def __init__(self, design: Design, model: str, folds: int, arm: int) -> None:
        super().__init__(design, model, folds, arm)
        self._has_qini, self._has_toc = (name in self.study.estimate.curves for name in ("qini", "toc"))

    def keys(self, batch: Batch) -> tuple[np.ndarray, slice]:
        value = batch.points(self.model)[0]
        return round_keys(value[self.arm] - value[0]), slice(None)

    def width(self) -> int:
        return 4 * self._has_qini + 2 * self._has_toc

    def allocate(self, slots: int, days: int) -> None:
        self._pair = np.zeros((slots * self._has_qini, len(self.cuts), 2, 2))
        self._toc = np.zeros((slots * self._has_toc, len(self.cuts), 2))

    def add(self, scored: Scored, slot: np.ndarray) -> None:
        batch = scored.batch
        bins = self.bins(batch, *self.keys(batch))
        if self._has_qini:
            rows = self.pair_rows(batch)
            arguments = (slot, bins.take(rows.view(np.intp)), rows, batch.arm, scored.observed)
            with self.lock:
                add_pair(self._pair, *arguments)
        if self._has_toc:
            values = np.stack([np.ones(batch.size), scored.table[0, self.arm] - scored.table[0, 0]])
            cell = slot * np.uint32(len(self.cuts)) + bins
            with self.lock:
                add_rows(self._toc.reshape(-1, 2), cell, values, batch.weight)

    def read(self, reading: Reading) -> Output:
        output = Output()
        if self._has_qini:
            self._read_qini(reading, self.pair(reading, self._pair), output)
        if self._has_toc:
            self._read_toc(reading, output)
        del self._pair, self._toc
        return output

    def _read_qini(self, reading: Reading, pair: Pair, output: Output) -> None:
        rows, uplift = pair.treated[0] + pair.control[0], pair.uplift(1)
        share, qini, gain = divide(rows, rows[-1]), uplift * pair.treated[0], uplift * rows
        zero = self.design.tolerances[0] * rows[-1, 0]
        for name, curve in (("qini", qini), ("auuc", gain)):
            total = curve[-1].copy()
            over_random = area(share, curve) - total / 2
            output.statistics.append(self.statistic(f"{name}_area", over_random))
            output.statistics.append(self.statistic(name, divide(over_random, np.abs(total), zero), total))
        total = qini[-1].copy()
        head = divide(head_weighted_area(share, qini) - total / 6, np.abs(total), zero)
        head[np.abs(head) < 1e-13] = 0  # the root would magnify rounding
        output.statistics.append(self.statistic("qini_total", total))
        output.statistics.append(self.statistic("dini", np.sign(head) * np.abs(head) ** (2 / 3), total))
        places = {depth: first_exceeding(share, depth) for depth in _DECILES.round(1)}
        for top in _TOPS:
            measure = Measure("uplift_at", self.study.objective, self.label, "top", top)
            output.statistics.append(Statistic(self.model, measure, divide(places[top].read(gain), top * rows[-1])))
        tenths = (np.diff([[place.read(line) for place in places.values()] for line in side], axis=1) for side in pair)
        by_decile = Pair(*tenths).uplift(1)
        output.curves += [
            reading.curve(self.model, "qini", share, qini, **self.labels),
            reading.curve(self.model, "uplift", share, gain, **self.labels),
            reading.curve(self.model, "decile", _DECILES[1:], by_decile, outcome=self.study.objective, arm=self.label),
        ]

    def _read_toc(self, reading: Reading, output: Output) -> None:
        sums = running(reading.resampler.by_client(self._toc))
        share, gain = divide(sums[:, 0], sums[-1, 0]), divide(self.study.sign * sums[:, 1], sums[-1, 0])
        output.statistics.append(self.statistic("autoc", running_mean_area(share, gain) - gain[-1]))
        labels = self.labels | {"threshold": self.cuts.thresholds}
        toc = divide(gain[1:], share[1:]) - gain[-1]
        output.curves.append(reading.curve(self.model, "toc", share[1:], toc, **labels))


class RoiRanking(OneArmRanking):
    """Rows by predicted ROI."""

    def keys(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        rows, points = self.pair_rows(batch).view(np.intp), batch.points(self.model)
        return roi(*(line[self.arm].take(rows) - line[0].take(rows) for line in points)), rows

    def width(self) -> int:
        return 6

    def allocate(self, slots: int, days: int) -> None:
        self._pair = np.zeros((slots, len(self.cuts), 2, 3))

    def add(self, scored: Scored, slot: np.ndarray) -> None:
        keys, rows = self.keys(scored.batch)
        arguments = (slot, self.bins(scored.batch, keys, rows), rows.view(np.uint64), scored.batch.arm, scored.observed)
        with self.lock:
            add_pair(self._pair, *arguments)

    def read(self, reading: Reading) -> Output:
        pair = self.pair(reading, self._pair)
        del self._pair
        gain, cost = (pair.uplift(line) * pair.treated[0] for line in (1, 2))
        score = 1 + area_over_line(self.design, cost, gain, pair.treated[0, -1, 0])
        why = "the total effect or the extra cost is zero, so a ratio to it is undefined"
        return Output(
            [Statistic(self.model, Measure("aucc", self.study.objective, self.label), score, why, gain[-1].copy())],
            [reading.curve(self.model, "aucc", cost, gain, **self.labels)],
        )


def means_over_arms(design: Design, statistics: list[Statistic]) -> Iterator[Statistic]:
    """Weighted by `arm_mix`, if the study gives one."""
    mix = design.study.decision.arm_mix
    weights = dict(zip(design.arms.labels, design.arms.values(mix, default=0 if mix else 1), strict=True))
    by_measure: dict[tuple[str, Measure], list[Statistic]] = defaultdict(list)
    for statistic in statistics:
        if statistic.measure.arm is not None and statistic.model != "flat" and weights[statistic.measure.arm]:
            by_measure[statistic.model, statistic.measure._replace(arm=None)].append(statistic)
    for (model, measure), parts in by_measure.items():
        mean = np.average(
            [part.values for part in parts], axis=0, weights=[weights[p.measure.arm or ""] for p in parts]
        )
        divisors = [part.divisor for part in parts if part.divisor is not None]
        shakiest = max(divisors, key=lambda d: np.count_nonzero(np.sign(d) != np.sign(d[0])), default=None)
        yield Statistic(model, measure, mean, parts[0].if_null, shakiest)
