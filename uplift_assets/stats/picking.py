"""What the highest of many noisy totals is really worth: it is picked on some groups and measured on the others."""

from typing import NamedTuple

import numpy as np

_FOLDS, _REPEATS = 5, 20


class CrossValidated(NamedTuple):
    total: float
    picks: np.ndarray  # of each training set


def cross_validated_maximum(by_group: np.ndarray, best: int, seed: int) -> CrossValidated:
    """`by_group` is candidates × independent groups, and `best` the pick of all. A seed splits every model alike.

    Candidate 0 is to do nothing, whose worth is known. So a trial that picks it reports no loss, although the training
    sets that pick otherwise measure one. Their mirror image, training sets that pick it here, count twice instead.
    """
    random, groups = np.random.default_rng([seed, 3]), by_group.shape[1]
    folds = min(_FOLDS, groups)
    in_fold = np.hstack([np.eye(folds)[random.permutation(groups) % folds] for _ in range(_REPEATS)])
    held_out = by_group @ in_fold
    picks = highest(by_group.sum(axis=1, keepdims=True) - held_out)
    measured, forgone = held_out[picks, np.arange(len(picks))], (held_out[best] - held_out[0])[picks == 0]
    return CrossValidated(float(measured.sum() - forgone.sum()) / _REPEATS, np.where(picks == 0, best, picks))


def highest(values: np.ndarray) -> np.ndarray:
    """Along the first axis, and of those that tie to rounding the first."""
    values = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)
    return np.asarray((values >= values.max(axis=0) - 1e-11 * np.abs(values.max(axis=0))).argmax(axis=0))
