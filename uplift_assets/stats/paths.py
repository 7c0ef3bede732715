"""Areas and readings of polylines. Every array is points × replicates."""

from typing import NamedTuple

import numpy as np

from uplift_assets.stats.compiled import kernel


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
    """For each replicate, a fraction of the way from one point to the next. NaN where there is no such place.

    With an axis before that of the replicates, it is several places at once.
    """

    point: np.ndarray
    fraction: np.ndarray

    @classmethod
    def at(cls, point: int, replicates: int, fraction: float = 0.0) -> "Place":
        return cls(np.full(replicates, point), np.full(replicates, fraction))

    def held(self, replicates: int) -> "Place":
        """The estimate's place in every replicate, as a deployed threshold stays where it was set."""
        return Place.at(int(self.point[0]), replicates, float(self.fraction[0]))

    def read(self, y: np.ndarray) -> np.ndarray:
        replicates = np.arange(self.point.shape[-1])
        start = y[self.point, replicates]
        return start + self.fraction * (y[np.minimum(self.point + 1, len(y) - 1), replicates] - start)


def first_exceeding(x: np.ndarray, limit: np.ndarray | float) -> Place:
    """Where x would first exceed the limit; its end if it never does; nowhere if it starts beyond it."""
    point, fraction = first_exceeding_each(x, np.full((1, x.shape[1]), limit, float))
    return Place(point[0], fraction[0])


def first_exceeding_each(x: np.ndarray, limits: np.ndarray, over: np.ndarray | None = None) -> Place:
    """For rising limits × replicates. With `over`, they are limits on x / over."""
    top, bottom = (np.require(each, float, ["C", "W"]) for each in (x, np.empty((0, 0)) if over is None else over))
    return Place(*_crossings(top, bottom, np.require(limits, float, ["C", "W"])))


@kernel
def _crossings(top: np.ndarray, bottom: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    point, fraction = np.full(limits.shape, len(top) - 1), np.zeros(limits.shape)
    for replicate in range(limits.shape[1]):
        at = 0
        for number in range(len(limits)):
            limit = limits[number, replicate]
            while at < len(top):
                allowed = limit * bottom[at, replicate] if len(bottom) else limit
                excess = top[at, replicate] - allowed
                if excess > 1e-12 * abs(allowed):
                    break
                at += 1
            if at == 0:
                point[number, replicate], fraction[number, replicate] = 0, np.nan
            elif at < len(top):
                room = (limit * bottom[at - 1, replicate] if len(bottom) else limit) - top[at - 1, replicate]
                point[number, replicate] = at - 1
                fraction[number, replicate] = min(max(room / (room + excess), 0), 1)
    return point, fraction
