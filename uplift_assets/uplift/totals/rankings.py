"""What each curve ranks, and what it sums between its cuts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from threading import Lock
from typing import NamedTuple

import numpy as np

from uplift_assets.stats.cuts import Cuts
from uplift_assets.stats.hull import Steps, hull_steps
from uplift_assets.stats.keys import roi, round_keys
from uplift_assets.stats.sums import add_balance, add_by_own_arm, add_moves, add_pair, add_rows, add_steps
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Scored, matched_quantities

BANDS = 20  # stretches of the ranking in which the arms' shares are compared


class Keys(NamedTuple):
    values: np.ndarray  # one for each thing that is ranked
    rows: np.ndarray | slice  # the row that each belongs to


class Shape(NamedTuple):
    groups: int
    ranked_groups: int  # 1 without replicates, which leaves room for a cut at every key
    days: int
    is_audited: bool  # checks and plans are for all rows only
    is_bare: bool = False  # only what is measured along the curve: no promises, and nothing for a check


class Places(NamedTuple):
    """Where each row of a batch is summed."""

    ranked_group: np.ndarray
    day: np.ndarray


class Tally(NamedTuple):
    """A ranking's sums while they grow."""

    cuts: Cuts
    sums: dict[str, Sums]  # by part
    lock: Lock

    def cut_of(self, batch: Batch, keys: Keys) -> np.ndarray:
        return self.cuts.bins(keys.values, None if batch.fold is None else batch.fold[keys.rows])


def _by_cut(quantities: list[str], groups: int, cuts: Cuts, days: int = 0) -> Sums:
    zeros = Sums.zeros(quantities, groups, len(cuts), days)
    return Sums(quantities, zeros.by_group, zeros.by_day, cuts.thresholds, cuts.positive)


class Ranking(ABC):
    def __init__(self, design: Design, model: str, arm: int = 0) -> None:
        self.design, self.study, self.model, self.arm = design, design.study, model, arm
        self.promises = self.study.models[model].promises

    @property
    def splits_at_zero(self) -> bool:
        return False

    def key(self, part: str) -> Key:
        return Key(part, self.model, self.design.arms[self.arm] if self.arm else None)

    @abstractmethod
    def keys(self, batch: Batch) -> Keys: ...

    @abstractmethod
    def zeros(self, cuts: Cuts, shape: Shape) -> dict[str, Sums]:
        """By part."""

    @abstractmethod
    def add(self, tally: Tally, scored: Scored, places: Places) -> None: ...


class HullRanking(Ranking):
    """Every row's hull steps by predicted ROI: the order in which a budget optimiser would spend."""

    def __init__(self, design: Design, model: str, order: parts.Order = parts.BY_ROI) -> None:
        super().__init__(design, model)
        self.order = order

    @property
    def splits_at_zero(self) -> bool:
        return self.promises

    def key(self, part: str) -> Key:
        return Key(self.order.name(part), self.model)

    def _steps(self, batch: Batch) -> Steps:
        return hull_steps(*batch.points(self.model, self.order.rate), self.design.prices.cheapest)

    def keys(self, batch: Batch) -> Keys:
        steps = self._steps(batch)
        return Keys(steps.key, steps.row)

    def zeros(self, cuts: Cuts, shape: Shape) -> dict[str, Sums]:
        arms, measured = self.design.arms, [*map(parts.score, self.study.summed), "cost"]
        if self.study.estimate.estimator == "matched":
            measured = matched_quantities(measured)
        sums = {
            parts.RAS: _by_cut(measured, shape.ranked_groups, cuts, shape.days),
            parts.ARM_MIX: Sums.zeros([parts.of_arm("into", arm) for arm in arms], 1, len(cuts)),
        }
        if shape.is_bare:
            return sums
        if self.order == parts.BY_ROI:
            balance = [name for step in parts.STEPS for name in [*(parts.of_arm(step, arm) for arm in arms), step]]
            sums[parts.BALANCE] = Sums.zeros(balance, shape.groups, BANDS)
        if self.promises and not self.order.is_overall:
            sums[parts.PROMISED] = Sums.zeros(["value", "cost"], shape.ranked_groups, len(cuts), shape.days)
        if shape.is_audited and shape.ranked_groups > 1:
            sums[parts.NOISE] = Sums.zeros([parts.of_arm("noise", arm) for arm in arms], shape.groups, len(cuts))
        return sums

    def add(self, tally: Tally, scored: Scored, places: Places) -> None:
        batch = scored.batch
        key, *moves = steps = self._steps(batch)
        cut = tally.cut_of(batch, Keys(key, steps.row))
        tables = {parts.RAS: scored.matched if self.study.estimate.estimator == "matched" else scored.scores_and_cost}
        if parts.PROMISED in tally.sums:
            tables[parts.PROMISED] = np.stack(batch.points(self.model))
        with tally.lock:
            for part, table in tables.items():
                sums = tally.sums[part]
                add_steps(sums.by_group, places.ranked_group, cut, *moves, table, batch.weight)
                if len(sums.by_day):
                    add_steps(sums.by_day, places.day, cut, *moves, table, batch.weight)
            add_moves(tally.sums[parts.ARM_MIX].by_group[0], cut, *moves, batch.weight)
            if noise := tally.sums.get(parts.NOISE):
                add_by_own_arm(noise.by_group, batch.group, cut, *moves, batch.arm, scored.noise)
            if parts.BALANCE in tally.sums:
                self._add_balance(tally, scored, cut, moves)

    def _add_balance(self, tally: Tally, scored: Scored, cut: np.ndarray, moves: list[np.ndarray]) -> None:
        batch, weights, start = scored.batch, tally.cuts.weights, self.design.prices.cheapest
        middle = (np.cumsum(weights) - weights / 2) / (weights.sum() or 1)
        band_of_cut = np.minimum(middle * BANDS + 1e-6, BANDS - 1).astype(np.uint8)
        balance = tally.sums[parts.BALANCE].by_group.reshape(-1, BANDS, len(parts.STEPS), len(self.design.arms) + 1)
        add_balance(balance, batch.group, band_of_cut, cut, *moves, batch.arm, batch.weight, scored.ipw_weight, start)


class NeighbourRanking(Ranking):
    """Steps between arms that are neighbours in cost, with no hull."""

    def _steps(self, batch: Batch) -> Steps:
        order = np.argsort(self.design.nominal_costs).astype(np.uint8)
        value, cost = (np.diff(line.take(order, axis=0), axis=0) for line in batch.points(self.model))
        row = np.tile(np.arange(batch.size, dtype=np.uint32), len(value))
        return Steps(roi(value.ravel(), cost.ravel()), row, order[:-1].repeat(batch.size), order[1:].repeat(batch.size))

    def keys(self, batch: Batch) -> Keys:
        steps = self._steps(batch)
        return Keys(steps.key, steps.row)

    def zeros(self, cuts: Cuts, shape: Shape) -> dict[str, Sums]:
        return {parts.NEIGHBOURS: _by_cut(["objective", "cost"], shape.ranked_groups, cuts)}

    def add(self, tally: Tally, scored: Scored, places: Places) -> None:
        key, *moves = steps = self._steps(scored.batch)
        cut, table = tally.cut_of(scored.batch, Keys(key, steps.row)), np.stack([scored.objective, scored.cost])
        with tally.lock:
            add_steps(
                tally.sums[parts.NEIGHBOURS].by_group, places.ranked_group, cut, *moves, table, scored.batch.weight
            )


def _both_sides(*names: str) -> list[str]:
    return [f"{side}_{name}" for side in parts.SIDES for name in names]


def _rows_of_pair(batch: Batch, arm: int) -> np.ndarray:
    return np.flatnonzero((batch.arm == 0) | (batch.arm == arm))


def _add_pair(sums: Sums, scored: Scored, places: Places, cut: np.ndarray, rows: np.ndarray) -> None:
    by_side = sums.by_group.reshape(*sums.by_group.shape[:2], len(parts.SIDES), -1)
    add_pair(by_side, places.ranked_group, cut, rows.view(np.uint64), scored.batch.arm, scored.observed)


class UpliftRanking(Ranking):
    """Rows by one arm's predicted uplift."""

    def keys(self, batch: Batch) -> Keys:
        value = batch.points(self.model).value
        return Keys(round_keys(value[self.arm] - value[0]), slice(None))

    def zeros(self, cuts: Cuts, shape: Shape) -> dict[str, Sums]:
        quantities = {parts.QINI: _both_sides("rows", "objective"), parts.TOC: ["weight", "effect"]}
        wanted = [part for part in quantities if part in self.study.estimate.curves]
        return {part: _by_cut(quantities[part], shape.ranked_groups, cuts) for part in wanted}

    def add(self, tally: Tally, scored: Scored, places: Places) -> None:
        batch = scored.batch
        cut = tally.cut_of(batch, self.keys(batch))
        if qini := tally.sums.get(parts.QINI):
            rows = _rows_of_pair(batch, self.arm)
            with tally.lock:
                _add_pair(qini, scored, places, cut.take(rows), rows)
        if toc := tally.sums.get(parts.TOC):
            values = np.stack([np.ones(batch.size), scored.objective[self.arm] - scored.objective[0]])
            cell = places.ranked_group * np.uint32(len(tally.cuts)) + cut
            with tally.lock:
                add_rows(toc.by_group.reshape(-1, len(values)), cell, values, batch.weight)


class RoiRanking(Ranking):
    """The rows of one arm and control, by that arm's predicted ROI."""

    def keys(self, batch: Batch) -> Keys:
        rows = _rows_of_pair(batch, self.arm)
        value, cost = (line[self.arm].take(rows) - line[0].take(rows) for line in batch.points(self.model))
        return Keys(roi(value, cost), rows)

    def zeros(self, cuts: Cuts, shape: Shape) -> dict[str, Sums]:
        return {parts.AUCC: _by_cut(_both_sides("rows", "objective", "cost"), shape.ranked_groups, cuts)}

    def add(self, tally: Tally, scored: Scored, places: Places) -> None:
        keys = self.keys(scored.batch)
        cut = tally.cut_of(scored.batch, keys)
        with tally.lock:
            _add_pair(tally.sums[parts.AUCC], scored, places, cut, np.asarray(keys.rows))


def rankings_for(design: Design) -> Iterator[Ranking]:
    study, curves = design.study, set(design.study.estimate.curves)
    for model in study.models:
        if parts.RAS in curves:
            rates = {0.0, *(study.rate_in_order(model, limit) for limit in study.spending_limits)}
            yield from (HullRanking(design, model, parts.Order(rate)) for rate in sorted(rates))
        if study.is_rule(model):
            continue
        if parts.NEIGHBOURS in curves and len(set(design.nominal_costs)) == len(design.arms) >= 3:
            yield NeighbourRanking(design, model)
        for arm in range(1, len(design.arms)):
            if curves & {parts.QINI, parts.TOC}:
                yield UpliftRanking(design, model, arm)
            if parts.AUCC in curves:
                yield RoiRanking(design, model, arm)
