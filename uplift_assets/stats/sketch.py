"""The distribution of a stream of keys, in bounded memory and whatever their order.

Up to `capacity` distinct keys are kept exactly, with their weights. Beyond that a key is kept if its hash is under a
limit, halved as often as needed. Exact weights for narrow bands of keys then stand in for the keys that were let go,
so that a large tie is not lost.
"""

import numpy as np

from uplift_assets.stats.compiled import kernel

_BAND_SHIFT = np.uint64(48)  # sign, exponent and four bits: sixteen bands to an octave
_EVERY_HASH = np.uint64(2**64 - 1)


@kernel
def scramble(bits: np.ndarray) -> np.ndarray:
    """A hash of an unsigned 64-bit number, or of an array of them."""
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _sift(keys: np.ndarray, weights: np.ndarray, limit: np.uint64, bands: np.ndarray) -> np.ndarray:
    bits, kept, count = keys.view(np.uint64), np.empty(len(keys) + 1, np.uint32), np.uint64(0)
    for i in range(len(keys)):
        bands[bits[i] >> _BAND_SHIFT] += weights[i] if len(weights) else 1.0
        kept[count] = i
        count += np.uint64(scramble(bits[i]) <= limit)
    return kept[:count]


def merge_equal(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct keys, ascending, each with its total weight."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, weights, len(distinct))


class KeySketch:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._limit = _EVERY_HASH
        self._bands = np.zeros(1 << 16)
        self._keys, self._weights = np.empty(0), np.empty(0)
        self._new_keys: list[np.ndarray] = []
        self._new_weights: list[np.ndarray] = []

    @property
    def is_exact(self) -> bool:
        return bool(self._limit == _EVERY_HASH)

    def add(self, keys: np.ndarray, weights: np.ndarray | None) -> None:
        kept = _sift(keys, np.empty(0) if weights is None else weights, self._limit, self._bands)
        self._new_keys.append(keys if self.is_exact else keys[kept])
        if weights is not None:
            self._new_weights.append(weights[kept])
        if sum(map(len, self._new_keys)) > 2 * self._capacity:
            self._compact()

    def _compact(self) -> None:
        new = np.concatenate([np.empty(0), *self._new_keys])
        if self._new_weights:
            keys, weights = merge_equal(new, np.concatenate(self._new_weights))
        else:
            keys, weights = np.unique(new, return_counts=True)  # a plain sort, several times quicker
        self._new_keys, self._new_weights = [], []
        keys, weights = self._thin(keys, weights)
        if len(self._keys):
            keys, weights = self._thin(*merge_equal(np.append(self._keys, keys), np.append(self._weights, weights)))
        self._keys, self._weights = keys, weights.astype(float)

    def _thin(self, keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.is_exact and len(keys) <= self._capacity:
            return keys, weights
        hashes = scramble(keys.view(np.uint64))
        while np.count_nonzero(kept := hashes <= self._limit) > self._capacity:
            self._limit >>= np.uint64(1)
        places = np.flatnonzero(kept)
        return keys[places], weights[places]

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """Distinct keys, ascending, and the weight that each stands for."""
        self._compact()
        if self.is_exact:
            return self._keys, self._weights
        bands = (self._keys.view(np.uint64) >> _BAND_SHIFT).astype(np.intp)
        sampled = np.bincount(bands, minlength=len(self._bands))
        unseen = np.flatnonzero((self._bands > 0) & (sampled == 0)).astype(np.uint64)
        ends = [((unseen << _BAND_SHIFT) | low).view(float) for low in (np.uint64(0), _EVERY_HASH >> np.uint64(16))]
        with np.errstate(invalid="ignore"):
            lowest = np.where(ends[1] < ends[0], ends[1], ends[0])
        weights = np.append(self._bands[bands] / sampled[bands], self._bands[unseen])
        return merge_equal(np.append(self._keys, lowest), weights)
