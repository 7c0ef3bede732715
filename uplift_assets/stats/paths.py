"""Areas and readings of polylines. Every array is points × replicates."""

from typing import NamedTuple

import numpy as np


def running(increments: np.ndarray) -> np.ndarray:
    """Running sums along the first axis, from an origin of 0."""
    sums = np.empty((len(increments) + 1, *increments.shape[1:]))
    sums[0] = 0
    if increments[0].size < 512:
        np.cumsum(increments, axis=0, out=sums[1:])
    else:  # several times quicker than cumsum across long rows
        for at, row in enumerate(increments):
            np.add(sums[at], row, out=sums[at + 1])
    return sums


def divide(top: np.ndarray, bottom: np.ndarray, tolerance: float = 0.0, otherwise: float = np.nan) -> np.ndarray:
    with np.errstate(all="ignore"):
        ratio = np.asarray(top / bottom)
    is_defined = np.abs(bottom) > tolerance
    if not is_defined.all():
        np.copyto(ratio, otherwise, where=~is_defined)
    return ratio


def difference(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Exactly 0 where the two agree to rounding, so that noise in the last digits never wins a verdict."""
    change = new - old
    return np.where(np.abs(change) <= 1e-11 * np.abs(old), 0.0, change)


def zeroed(values: np.ndarray, tolerance: float) -> np.ndarray:
    return np.where(np.abs(values) <= tolerance, 0.0, values)


def dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("pr,pr->r", left, right)


def area(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Signed: it falls where x steps backwards."""
    width = np.diff(x, axis=0)
    return (dot(width, y[1:]) + dot(width, y[:-1])) / 2


def clipped_weights(x: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Weights whose `dot` with any y is the signed area over 0 ≤ x ≤ end. A path that ends early continues level."""
    inside = np.minimum(np.maximum(x, 0), end)
    width = np.diff(inside, axis=0)
    towards_next = width * divide((inside[1:] + inside[:-1]) / 2 - x[:-1], np.diff(x, axis=0), otherwise=0)
    weights = np.empty_like(x)
    weights[:-1], weights[-1] = width - towards_next, end - inside[-1]
    weights[1:] += towards_next
    return weights


def head_weighted_area(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """∫(1 − x) y dx, exact on the polyline."""
    width, rest = np.diff(x, axis=0), 1 - x
    return (dot(width * (2 * rest[:-1] + rest[1:]), y[:-1]) + dot(width * (rest[:-1] + 2 * rest[1:]), y[1:])) / 6


def running_mean_area(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """∫ y/x dx from the origin, exact on the polyline."""
    slope = divide(np.diff(y, axis=0), np.diff(x, axis=0), otherwise=0)
    growth = np.log(divide(x[1:], x[:-1], otherwise=1))
    return dot(y[:-1] - slope * x[:-1], growth) + y[-1]


class Place(NamedTuple):
    """For each replicate, a fraction of the way from one point to the next. NaN where there is no such place."""

    point: np.ndarray
    fraction: np.ndarray

    @classmethod
    def at(cls, point: int, replicates: int, fraction: float = 0.0) -> "Place":
        return cls(np.full(replicates, point), np.full(replicates, fraction))

    def held(self, replicates: int) -> "Place":
        """The estimate's place in every replicate, as a deployed threshold stays where it was set."""
        return Place.at(int(self.point[0]), replicates, float(self.fraction[0]))

    def read(self, y: np.ndarray) -> np.ndarray:
        replicates = np.arange(len(self.point))
        start = y[self.point, replicates]
        return start + self.fraction * (y[np.minimum(self.point + 1, len(y) - 1), replicates] - start)


def first_exceeding(x: np.ndarray, limit: np.ndarray | float) -> Place:
    """Where x would first exceed the limit; its end if it never does; nowhere if it starts beyond it."""
    beyond = x > limit + 1e-12 * np.abs(limit)
    replicates, after = np.arange(x.shape[1]), beyond.argmax(axis=0)
    crosses = beyond[after, replicates]
    point = np.where(crosses, np.maximum(after - 1, 0), len(x) - 1)
    start = x[point, replicates]
    fraction = np.clip(divide(limit - start, x[after, replicates] - start), 0, 1)
    return Place(point, np.where(crosses, fraction, 0.0))
