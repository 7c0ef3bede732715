"""Approximate mid-ranks, from the quantiles of a sample. Ties stay together."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.cuts import count_above

_QUANTILES = 63
# By how many edges lie above a value. Each quantile is two edges, itself and the next float, so a tie lies between.
MID_RANKS = 1 - (np.arange(2 * _QUANTILES + 1) + 1) / (2 * _QUANTILES + 2)


@dataclass(frozen=True)
class Ranks:
    edges: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Ranks":
        quantiles = np.sort(sample)[((np.arange(_QUANTILES) + 0.5) / _QUANTILES * len(sample)).astype(int)]
        edges = np.sort(np.append(quantiles, np.nextafter(quantiles, np.inf)))[::-1]
        return cls(np.append(edges, [-np.inf, -np.inf]))

    def places(self, values: np.ndarray) -> np.ndarray:
        """In MID_RANKS."""
        return np.asarray(count_above(np.ascontiguousarray(values), self.edges))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From 0 for the least to 1."""
        return MID_RANKS.take(self.places(values))
