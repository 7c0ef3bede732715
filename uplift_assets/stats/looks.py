"""How far a verdict's bound is widened, above all when a trailing window is looked at every day."""

from functools import cache

import numpy as np
from scipy.special import ndtr

_PATHS = 40_000
_MARGIN_OF_ONE_LOOK = 0.5  # with small arms or rare outcomes, the bootstrap alone errs a little over its level
_MARGIN = 0.8  # days are never quite equal, nor estimates quite normal


@cache
def tail_per_look(tail: float, window: int, looks: int) -> float:
    """The one-sided level for each look that keeps the chance of any false win in `looks` days under `tail`.

    Found by simulating the daily test statistic with no true gain, both for the first days, when the window is still
    filling, and for a full one. It is never stricter than dividing by the number of looks.
    """
    if looks == 1:
        return _MARGIN_OF_ONE_LOOK * tail
    if tail * _PATHS < 100:  # too far out for the simulation to see
        return tail / looks
    random, days = np.random.default_rng(0), window + looks - 1
    walk = np.zeros((days + 1, _PATHS), np.float32)
    np.cumsum(random.standard_normal((days, _PATHS), np.float32), axis=0, out=walk[1:])
    ends = np.arange(1, days + 1)
    starts = np.maximum(ends - window, 0)
    scores = (walk[ends] - walk[starts]) / np.sqrt(ends - starts, dtype=np.float32)[:, None]
    bound = max(np.quantile(run.max(axis=0), 1 - _MARGIN * tail) for run in (scores[:looks], scores[-looks:]))
    return max(float(ndtr(-float(bound))), tail / looks)
