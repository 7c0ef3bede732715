"""The cluster bootstrap: clients, days or weeks drawn with replacement, as one matrix product with their sums.

Intervals are percentiles, by default "expanded" for few draws: taken at Φ(−√(m/(m − 1)) · t) in place of α/2.
"""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from uplift_assets.stats.groups import Groups
from uplift_assets.stats.looks import tail_of_one_look
from uplift_assets.stats.paths import divide
from uplift_assets.stats.product import weighted

FEWEST_FOR_INTERVAL = 6
FEWEST_FOR_VERDICT = 10


class Bootstrap(NamedTuple):
    replicates: int
    confidence: float
    is_expanded: bool
    seed: int


class Sample(NamedTuple):
    """What there is to draw."""

    groups: Groups
    group_sizes: np.ndarray  # groups × arms
    days: list[date]
    day_sizes: np.ndarray

    @property
    def week_of_day(self) -> np.ndarray:
        """Weeks start on Monday."""
        return np.unique([(day.toordinal() - 1) // 7 for day in self.days], return_inverse=True)[1]


class Bounds(NamedTuple):
    low: np.ndarray
    high: np.ndarray


def effective_count(sizes: np.ndarray) -> float:
    """Kish's (Σn)² / Σn²: how many equal draws these are worth. With a column for each arm, in the thinnest arm."""
    shares = sizes / sizes.sum(axis=0)
    return float(1 / (shares**2).sum(axis=0).max())


def t_quantile(tail: float, effective: float) -> float:
    return float(-stdtrit(max(effective - 1, 1), tail))


@dataclass(frozen=True)
class Way:
    """One way of drawing, and where its replicates lie along the last axis."""

    name: str  # client, day or week
    available: int  # how many of those there are
    effective: float
    columns: slice
    tail: float  # the share of replicates beyond each end of an interval

    @property
    def replicates(self) -> int:
        return int(self.columns.stop - self.columns.start)

    def bounds(self, values: np.ndarray) -> Bounds:
        """Null where over a tenth of the replicates have no value."""
        if not self.replicates:
            return Bounds(np.full(values.shape[:-1], np.nan), np.full(values.shape[:-1], np.nan))
        ordered = np.sort(values[..., self.columns], axis=-1)
        valid = np.full(ordered.shape[:-1], self.replicates)
        if np.isnan(ordered[..., -1]).any():
            valid -= np.isnan(ordered).sum(axis=-1)

        def quantile(share: float) -> np.ndarray:
            # The i-th of n sorted draws lies on average at i / (n + 1).
            place = np.clip(share * (valid + 1) - 1, 0, np.maximum(valid - 1, 0))
            below = np.take_along_axis(ordered, np.floor(place).astype(int)[..., None], -1)[..., 0]
            above = np.take_along_axis(ordered, np.ceil(place).astype(int)[..., None], -1)[..., 0]
            return np.where(valid >= 0.9 * self.replicates, below + (above - below) * (place % 1), np.nan)

        return Bounds(quantile(self.tail), quantile(1 - self.tail))

    def band(self, values: np.ndarray) -> Bounds:
        """For points × replicates: bounds that hold at all points together, each as many standard errors wide."""
        estimate, error = values[:, 0], self.std_error(values)
        if not self.replicates or not len(values):
            return Bounds(np.full(len(values), np.nan), np.full(len(values), np.nan))
        departures = divide(np.abs(values[:, self.columns] - estimate[:, None]), error[:, None], otherwise=0)
        reach = (
            np.quantile(np.nan_to_num(departures).max(axis=0), 1 - 2 * tail_of_one_look(self.tail), method="weibull")
            * error
        )
        return Bounds(estimate - reach, estimate + reach)

    def std_error(self, values: np.ndarray) -> np.ndarray:
        draws = values[..., self.columns]
        valid = ~np.isnan(draws)
        count = valid.sum(axis=-1)
        with np.errstate(all="ignore"):
            mean = np.where(valid, draws, 0).sum(axis=-1, keepdims=True) / count[..., None]
            return np.sqrt((np.where(valid, draws - mean, 0) ** 2).sum(axis=-1) / np.where(count > 1, count - 1, 0))


def ways_to_draw(bootstrap: Bootstrap, sample: Sample) -> list[Way]:
    """By client first; then, with dates, by day and by week."""
    options = [("client", sample.groups.clients, sample.groups.as_drawn(sample.group_sizes))]
    if sample.days:
        week_sizes = np.bincount(sample.week_of_day, sample.day_sizes)
        options += [("day", len(sample.days), sample.day_sizes), ("week", len(week_sizes), week_sizes)]
    ways, start = [], 1
    for name, available, sizes in options:
        tail, effective = (1 - bootstrap.confidence) / 2, effective_count(sizes)
        if bootstrap.is_expanded:
            tail = float(ndtr(-np.sqrt(effective / max(effective - 1, 1)) * t_quantile(tail, effective)))
        stop = start + (bootstrap.replicates if available >= FEWEST_FOR_INTERVAL else 0)
        ways.append(Way(name, available, effective, slice(start, stop), tail))
        start = stop
    return ways


def _draw_counts(size: int, replicates: int, seed: list[int]) -> np.ndarray:
    """Things × replicates: how often each was drawn."""
    random, counts = np.random.default_rng(seed), np.empty((replicates, size))
    for start in range(0, replicates, 100):
        chunk = counts[start : start + 100]
        picks = random.integers(size, size=chunk.shape) + size * np.arange(len(chunk))[:, None]
        chunk[:] = np.bincount(picks.ravel(), minlength=chunk.size).reshape(chunk.shape)
    return counts.T


class Resampler:
    """Turns sums by group into replicates. Every model gets the same draws, so differences are paired.

    The last axis holds the estimate and the client draws. `every_way` adds the draws of days and of weeks, each
    followed client left out (`without`), and each day alone (`each_day`).
    """

    def __init__(self, bootstrap: Bootstrap, sample: Sample) -> None:
        self.sample, self.ways = sample, ways_to_draw(bootstrap, sample)
        self.clients, *over_time = self.ways
        groups = sample.groups
        drawn = _draw_counts(groups.drawn, self.clients.replicates, [bootstrap.seed, 0])
        self._group_counts = np.hstack([np.ones((groups.drawn, 1)), drawn]).take(groups.drawn_with, axis=0)
        self._day_counts = np.empty((len(sample.days), 0))
        if over_time:
            days, weeks = (
                _draw_counts(way.available, way.replicates, [bootstrap.seed, number])
                for number, way in enumerate(over_time, 1)
            )
            self._day_counts = np.hstack([days, weeks[sample.week_of_day]])
        end = self.ways[-1].columns.stop
        self.without = slice(end, end + len(groups.followed))
        self.each_day = slice(self.without.stop, self.without.stop + len(sample.days))

    @property
    def client_columns(self) -> slice:
        """The estimate and the client draws."""
        return slice(0, self.clients.columns.stop)

    def by_client(self, by_group: np.ndarray) -> np.ndarray:
        if len(self.sample.groups) == 1:
            by_group = by_group.sum(axis=0, keepdims=True)
        return weighted(by_group, self._group_counts)

    def every_way(self, by_group: np.ndarray, by_day: np.ndarray) -> np.ndarray:
        drawn = self.by_client(by_group)
        by_day = by_day[: len(self.sample.days)]
        without = drawn[..., :1] - np.moveaxis(by_group[self.sample.groups.followed_groups], 0, -1)
        return np.concatenate([drawn, weighted(by_day, self._day_counts), without, np.moveaxis(by_day, 0, -1)], axis=-1)


def jackknife(by_group: np.ndarray) -> np.ndarray:
    """The total, then the total without each group, along the last axis."""
    total = by_group.sum(axis=0, keepdims=True)
    return np.moveaxis(np.concatenate([total, total - by_group]), 0, -1)


def jackknife_error(values: np.ndarray) -> float:
    """Of a statistic that was worked out on `jackknife`'s columns."""
    return float(np.std(values[1:]) * np.sqrt(len(values) - 2))


class Ratio(NamedTuple):
    estimate: np.ndarray
    influence: np.ndarray  # of each group. Its squares add up to the variance that resampling tends to

    @classmethod
    def of(cls, top: np.ndarray, bottom: np.ndarray) -> "Ratio":
        """Σtop / Σbottom over groups, which are the first axis."""
        total = bottom.sum(axis=0)
        with np.errstate(all="ignore"):
            estimate = top.sum(axis=0) / total
            return cls(estimate, (top - estimate * bottom) / total)

    @property
    def variance(self) -> np.ndarray:
        return np.asarray((self.influence**2).sum(axis=0))
