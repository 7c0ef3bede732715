"""A quick look at whether a column can be the chance of the arm that each row got."""

import numpy as np


def misfitting_arms(arm: np.ndarray, chance: np.ndarray) -> list[int]:
    """Σ1/p over an arm's rows is about the number of all rows. These arms miss it by far, and beyond chance."""
    with np.errstate(all="ignore"):
        inverse = 1 / chance
        total, variance = np.bincount(arm, inverse), np.bincount(arm, inverse * (inverse - 1))
        fits = np.abs(total - len(arm)) <= np.maximum(0.05 * len(arm), 4 * np.sqrt(variance))
    return np.flatnonzero(~(fits & np.isfinite(total))).tolist()
