"""Where a ranking is cut, and which stretch between two cuts (a bin) a key falls in."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.compiled import kernel
from uplift_assets.stats.keys import round_keys
from uplift_assets.stats.sketch import merge_equal

SMALLEST_POSITIVE = np.finfo(float).tiny
Distribution = tuple[np.ndarray, np.ndarray]  # distinct keys, ascending, and their weights


@dataclass(frozen=True)
class Cuts:
    thresholds: np.ndarray  # descending: a bin holds the keys from its threshold up to the one before
    weights: np.ndarray  # of each bin
    positive: int  # how many bins hold keys above 0
    fold_edges: np.ndarray  # folds × edges, descending, padded with -inf to a power of two
    fold_bins: np.ndarray  # the bin of each of those; empty without folds

    def __len__(self) -> int:
        return len(self.thresholds)

    def bins(self, keys: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        if folds is None or not self.fold_bins.size:
            return count_above(keys, self.fold_edges[0])
        bins = np.empty(len(keys), np.uint32)
        for fold, edges in enumerate(self.fold_edges):
            inside = folds == fold
            bins[inside] = self.fold_bins[fold, count_above(keys[inside], edges)]
        return bins


@kernel
def count_above(keys: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many edges, which descend and are a power of two in number, lie above each key.

    A binary search, taken one level at a time for many keys, so that it has no branches and vectorises.
    """
    places = np.zeros(len(keys), np.uint32)
    for start in range(0, len(keys), 1024):
        block, found = keys[start : start + 1024], places[start : start + 1024]
        step = np.uint32(len(edges) // 2)
        while step:
            ahead = edges[step - 1 :]
            for i in range(len(block)):
                found[i] += step * np.uint32(ahead[found[i]] > block[i])
            step = np.uint32(step // 2)
    return places


def _quantile_cuts(distribution: Distribution, most: int | None, split_at_zero: bool) -> Distribution:
    """Thresholds, descending, and the weight of each bin."""
    keys, weights = distribution[0][::-1], distribution[1][::-1]
    if most is None or len(keys) <= most:
        return (keys.copy(), weights.copy()) if len(keys) else (np.array([-np.inf]), np.zeros(1))
    running = np.cumsum(weights)
    # Just under each quantile, so that the last digits of a sum cannot move a cut.
    ends = np.searchsorted(running, running[-1] * (np.arange(1, most + 1) / most - 1e-10))
    before_large_ties = ends[1:][ends[1:] == ends[:-1]] - 1
    signs = [np.count_nonzero(keys == np.inf) - 1]
    if split_at_zero:
        signs.append(np.count_nonzero(keys > 0) - 1)
    ends = np.unique(np.concatenate([ends, before_large_ties, signs, [len(keys) - 1]]))
    ends = ends[ends >= 0]
    return keys[ends], np.diff(running[ends], prepend=0)


def _edges(thresholds: np.ndarray, split_at_zero: bool) -> np.ndarray:
    """Thresholds, moved down where keys that a sample missed must fall on the right side."""
    edges = thresholds.copy()
    if split_at_zero and (positive := np.count_nonzero(edges > 0)) and np.isfinite(edges[positive - 1]):
        edges[positive - 1] = SMALLEST_POSITIVE
    edges[-1] = -np.inf
    return edges


def _padded(rows: list[np.ndarray], filler: float) -> np.ndarray:
    table = np.full((len(rows), 1 << (max(map(len, rows)) - 1).bit_length()), filler)
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row
    return table


def choose_cuts(folds: list[Distribution], most: int | None, split_at_zero: bool) -> Cuts:
    """`most` None cuts at every key. With several folds, a key is ranked by its place within its own fold."""
    if len(folds) > 1:
        return _within_folds(folds, most, split_at_zero)
    thresholds, weights = _quantile_cuts(folds[0], most, split_at_zero)
    positive = int(np.count_nonzero(thresholds > 0))
    return Cuts(thresholds, weights, positive, _padded([_edges(thresholds, split_at_zero)], -np.inf), np.empty(0))


def _within_folds(folds: list[Distribution], most: int | None, split_at_zero: bool) -> Cuts:
    own = [_quantile_cuts(fold, most and 4 * most, split_at_zero) for fold in folds]
    ranks = []
    for thresholds, weights in own:
        from_the_end = 1 - (np.cumsum(weights) - weights / 2) / (weights.sum() or 1)
        if split_at_zero:
            from_the_end[thresholds <= 0] -= 2  # after every fold's positive keys
        ranks.append(round_keys(from_the_end))
    weights = np.concatenate([weights for _, weights in own])
    pooled = choose_cuts([merge_equal(np.concatenate(ranks), weights)], most, split_at_zero)
    # A deployed model has no folds, so its thresholds are the pooled keys at the same depth.
    keys, key_weights = merge_equal(np.concatenate([thresholds for thresholds, _ in own]), weights)
    depth = np.searchsorted(np.cumsum(key_weights[::-1]), np.cumsum(pooled.weights) * (1 - 1e-10))
    return Cuts(
        keys[::-1][depth],
        pooled.weights,
        pooled.positive,
        _padded([_edges(thresholds, split_at_zero) for thresholds, _ in own], -np.inf),
        _padded([pooled.bins(rank) for rank in ranks], 0),
    )
