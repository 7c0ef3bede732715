"""How far a verdict's bound is widened: for one look, or for a look on every day with no end."""

import math
from functools import cache

from scipy.special import lambertw, ndtr

_MARGIN_OF_ONE_LOOK = 0.5  # with small arms or rare outcomes, the bootstrap alone errs a little over its level


def tail_of_one_look(tail: float) -> float:
    return _MARGIN_OF_ONE_LOOK * tail


@cache
def _tightest_at(alpha: float) -> float:
    """The q at which the sequence's multiplier is least: 8.2 for an α of 5%."""
    return float(-lambertw(-(alpha**2) / math.e, -1).real - 1)


def tail_of_a_daily_look(tail: float, days: int, tightest_day: int) -> float:
    """The one-sided level on this day that keeps the chance of a false win on any day, ever, under `tail`.

    It is Robbins's normal mixture, as an asymptotic confidence sequence (Waudby-Smith et al., 2024).
    """
    q = _tightest_at(2 * tail) * days / tightest_day
    standard_errors = math.sqrt(2 * (q + 1) / q * math.log(math.sqrt(q + 1) / (2 * tail)))
    return max(float(ndtr(-standard_errors)), 1e-100)
