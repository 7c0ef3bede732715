"""Ranking keys: ROI, and the rounding that ties keys which agree to 12 significant digits."""

import numpy as np

from uplift_assets.stats.compiled import kernel

# By a float's binary exponent: the power of ten that may lie inside that octave, and the scales below and above it.
_DECADE = np.clip(np.floor((np.arange(2048) - 1023) * np.log10(2)), -290, 290).astype(int)
_ROUNDING = np.array([[float(f"1e{d + 1}"), float(f"1e{11 - d}"), float(f"1e{10 - d}")] for d in _DECADE])


def round_keys(keys: np.ndarray) -> np.ndarray:
    """In place. Decimal rounding keeps 0.3 and 0.1 + 0.2 together, where cutting off bits could part them."""
    _round(keys, _ROUNDING)
    return keys


@kernel
def _round(keys: np.ndarray, table: np.ndarray) -> None:
    bits = keys.view(np.uint64)
    for i in range(len(keys)):
        octave = (bits[i] >> np.uint64(52)) & np.uint64(2047)
        scale = table[octave, np.uint64(1 + (abs(keys[i]) >= table[octave, 0]))]
        keys[i] = np.rint(keys[i] * scale) / scale + 0.0  # adding 0 turns -0 into 0


def roi(value: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Of a move that adds this value and cost. A move that costs nothing is the best or the worst there is."""
    with np.errstate(all="ignore"):
        ratio = value / cost
    free = cost <= 0
    if free.any():
        ratio[free] = np.where(value[free] > 0, np.inf, -np.inf)
    return round_keys(ratio)
