"""Tests that several sums are all 0 on average, with groups of clients as the independent units."""

import numpy as np
from scipy.special import betainc

_SPARE_GROUPS = 5


def lower_tail(sums: np.ndarray) -> float:
    """How often chance would bring the totals of groups × terms nearer to 0 than they are. NaN with too few groups.

    This is Hotelling's T², as the R² of a column of ones on the sums, which is Beta(terms / 2, (groups − terms) / 2).
    """
    sums = sums[sums.any(axis=1)]
    scale = np.sqrt((sums**2).sum(axis=0))
    sums = sums[:, scale > 0] / scale[scale > 0]
    if not sums.size:
        return np.nan
    slopes, _, rank, _ = np.linalg.lstsq(sums, np.ones(len(sums)), rcond=1e-6)
    if len(sums) < rank + _SPARE_GROUPS:
        return np.nan
    return float(betainc(rank / 2, (len(sums) - rank) / 2, np.clip(np.mean((sums @ slopes) ** 2), 0, 1)))


def upper_tail(sums: np.ndarray) -> float:
    """The usual p-value: how often chance would take them further from 0."""
    return 1 - lower_tail(sums)


def z_scores(sums: np.ndarray) -> np.ndarray:
    """Each term's total over its standard error."""
    return np.asarray(sums.sum(axis=0) / np.sqrt(np.maximum((sums**2).sum(axis=0), np.finfo(float).tiny)))
