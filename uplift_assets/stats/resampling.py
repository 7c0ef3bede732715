"""Drawing clients, days or weeks with replacement, as one matrix product with their sums."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
from scipy.special import ndtr, stdtrit

from uplift_assets.stats.product import weighted
from uplift_assets.stats.sums import places_in
from uplift_assets.study.sections import Estimate

GROUPS = 1024
FEWEST_FOR_INTERVAL = 6
FEWEST_FOR_VERDICT = 10


@dataclass(frozen=True)
class Slots:
    """Where clients' sums are kept: one slot each for up to 1,024 clients, else 1,024 hashed groups.

    A named client has a slot of its own beside the groups, so that it can be left out, but is drawn with its group.
    """

    clients: int
    names: list[str] = field(default_factory=list)
    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # of the named, ascending

    @property
    def groups(self) -> int:
        return min(self.clients, GROUPS)

    @property
    def first_named(self) -> int:
        return 0 if self.clients <= GROUPS else GROUPS

    def __len__(self) -> int:
        return max(self.groups, self.first_named + len(self.names))

    def of(self, hashes: np.ndarray) -> np.ndarray:
        return places_in(self.hashes, hashes, self.first_named, GROUPS)

    @property
    def group_of_slot(self) -> np.ndarray:
        extra = self.hashes[: len(self) - self.groups] % np.uint64(GROUPS)
        return np.append(np.arange(self.groups), extra.astype(np.intp))

    def by_group(self, sums: np.ndarray) -> np.ndarray:
        grouped = sums[: self.groups].copy()
        np.add.at(grouped, self.group_of_slot[self.groups :], sums[self.groups :])
        return grouped


def effective_count(sizes: np.ndarray) -> float:
    """How many equal draws these unequal ones are worth. With a column for each arm, in the arm that has fewest."""
    shares = sizes / sizes.sum(axis=0)
    return float(1 / (shares**2).sum(axis=0).max())


def t_quantile(tail: float, effective: float) -> float:
    return float(-stdtrit(max(effective - 1, 1), tail))


@dataclass(frozen=True)
class Resampling:
    """One way of drawing, and where its replicates lie along the last axis."""

    name: str
    available: int  # how many things there are to draw
    effective: float
    columns: slice
    tail: float  # the share of replicates beyond each end of an interval

    @property
    def has_interval(self) -> bool:
        return self.columns.stop > self.columns.start

    def bounds(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Null where over a tenth of the replicates have no value."""
        if not self.has_interval:
            return np.full(values.shape[:-1], np.nan), np.full(values.shape[:-1], np.nan)
        ordered = np.sort(values[..., self.columns], axis=-1)
        valid = np.full(ordered.shape[:-1], ordered.shape[-1])
        if np.isnan(ordered[..., -1]).any():
            valid -= np.isnan(ordered).sum(axis=-1)
        ends = []
        for share in (self.tail, 1 - self.tail):
            # The i-th of n sorted draws lies on average at i / (n + 1).
            place = np.clip(share * (valid + 1) - 1, 0, np.maximum(valid - 1, 0))
            low, high = (np.take_along_axis(ordered, to(place).astype(int)[..., None], -1)[..., 0] for to in _ROUNDERS)
            ends.append(np.where(valid >= 0.9 * ordered.shape[-1], low + (high - low) * (place % 1), np.nan))
        return ends[0], ends[1]

    def spread(self, values: np.ndarray) -> np.ndarray:
        draws = values[..., self.columns]
        valid = ~np.isnan(draws)
        count = valid.sum(axis=-1)
        with np.errstate(all="ignore"):
            mean = np.where(valid, draws, 0).sum(axis=-1, keepdims=True) / count[..., None]
            return np.sqrt((np.where(valid, draws - mean, 0) ** 2).sum(axis=-1) / np.where(count > 1, count - 1, 0))


_ROUNDERS = (np.floor, np.ceil)


class Resampler:
    """Turns sums by slot into replicates. Every model gets the same draws, so differences are paired.

    The last axis holds the estimate and the client draws. `every_way` adds draws of days and of weeks, each named
    client left out, and each day alone.
    """

    def __init__(
        self, settings: Estimate, slots: Slots, slot_sizes: np.ndarray, days: list[date], day_sizes: np.ndarray
    ) -> None:
        self._settings, self._width = settings, 1
        self.slots, self.days = slots, days
        self.ways: list[Resampling] = []
        drawn = self._draw("client", slots.clients, slots.by_group(slot_sizes))
        self._client_counts = np.hstack([np.ones((slots.groups, 1)), drawn]).take(slots.group_of_slot, axis=0)
        self._day_counts = np.empty((len(days), 0))
        if days:
            _, week = np.unique([(day.toordinal() - 1) // 7 for day in days], return_inverse=True)  # from Monday
            by_day = self._draw("day", len(days), day_sizes)
            by_week = self._draw("week", int(week.max()) + 1, np.bincount(week, day_sizes))
            self._day_counts = np.hstack([by_day, by_week[week]])
        self.without = self._claim(len(slots.names))
        self.each_day = self._claim(len(days))

    @property
    def by_clients(self) -> Resampling:
        return self.ways[0]

    def _claim(self, count: int) -> slice:
        self._width += count
        return slice(self._width - count, self._width)

    def _draw(self, name: str, available: int, sizes: np.ndarray) -> np.ndarray:
        settings, size = self._settings, len(sizes)
        replicates = settings.replicates if available >= FEWEST_FOR_INTERVAL else 0
        tail, effective = (1 - settings.confidence) / 2, effective_count(sizes)
        if settings.interval == "expanded":
            tail = float(ndtr(-np.sqrt(effective / max(effective - 1, 1)) * t_quantile(tail, effective)))
        random = np.random.default_rng([settings.seed, len(self.ways)])
        self.ways.append(Resampling(name, available, effective, self._claim(replicates), tail))
        counts = np.empty((replicates, size))
        for start in range(0, replicates, 100):
            chunk = counts[start : start + 100]
            picks = random.integers(size, size=chunk.shape) + size * np.arange(len(chunk))[:, None]
            chunk[:] = np.bincount(picks.ravel(), minlength=chunk.size).reshape(chunk.shape)
        return counts.T

    def by_client(self, sums: np.ndarray) -> np.ndarray:
        return weighted(sums, self._client_counts)

    def every_way(self, sums: np.ndarray, day_sums: np.ndarray) -> np.ndarray:
        drawn = self.by_client(sums)
        named = sums[self.slots.first_named :][: len(self.slots.names)]
        parts = [drawn, weighted(day_sums, self._day_counts), drawn[..., :1] - np.moveaxis(named, 0, -1)]
        return np.concatenate([*parts, np.moveaxis(day_sums, 0, -1)], axis=-1)


def ratio_error(top: np.ndarray, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Σtop / Σbottom over groups (the first axis), and each group's pull on it.

    The squared pulls add up to the variance that resampling the groups tends to, with no draws.
    """
    total = bottom.sum(axis=0)
    with np.errstate(all="ignore"):
        ratio = top.sum(axis=0) / total
        return ratio, (top - ratio * bottom) / total
