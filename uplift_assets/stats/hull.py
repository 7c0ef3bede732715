"""Each row's walk up the upper concave hull of its (cost, value) points. O(rows × arms × steps).

Taking all rows' steps in order of ROI is the path algorithm of Sverdrup, Wu, Athey and Wager, "Qini Curves for
Multi-Armed Treatment Rules" (2023), as in grf-labs/maq. The hull is found by gift wrapping: from the current arm, go to
the dearer arm with the steepest slope. tests/test_engine.py holds it to a linear programme.
"""

from typing import NamedTuple

import numpy as np

from uplift_assets.stats.compiled import kernel
from uplift_assets.stats.keys import round_keys

_BLOCK = 256  # rows that walk in step, so that the inner loops vectorise


class Steps(NamedTuple):
    """Moves of a row from one arm to another. A row's own steps come in the order that it takes them."""

    key: np.ndarray
    row: np.ndarray
    source: np.ndarray
    target: np.ndarray


def hull_steps(value: np.ndarray, cost: np.ndarray, start: int = 0) -> Steps:
    """`value` and `cost` are arms × rows. Every row starts in the arm `start`. A step's key is its ROI."""
    if start:
        order = np.array([start, *(arm for arm in range(len(value)) if arm != start)], np.uint8)
        steps = hull_steps(value[order], cost[order])
        return steps._replace(source=order[steps.source], target=order[steps.target])
    most = value.size + 1
    steps = Steps(np.empty(most), np.empty(most, np.uint32), np.empty(most, np.uint8), np.empty(most, np.uint8))
    count = _walk(np.ascontiguousarray(value), np.ascontiguousarray(cost), *steps)
    return Steps(round_keys(steps.key[:count]), steps.row[:count], steps.source[:count], steps.target[:count])


@kernel
def _walk(
    value: np.ndarray, cost: np.ndarray, key: np.ndarray, row: np.ndarray, source: np.ndarray, target: np.ndarray
) -> int:
    arms, rows = value.shape
    count = np.uint64(0)
    here, there = np.zeros(_BLOCK, np.int64), np.zeros(_BLOCK, np.int64)
    here_value, here_cost, floor = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    best, ceiling = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, rows, _BLOCK):
        stop = min(start + _BLOCK, rows)
        size = stop - start
        for i in range(size):
            here[i] = there[i] = 0
            here_value[i] = value[0, start + i]
            here_cost[i] = floor[i] = cost[0, start + i]
            best[i] = ceiling[i] = np.inf
        # First to the best of the arms that cost no more than the first and give more.
        for arm in range(1, arms):
            values, costs = value[arm, start:stop], cost[arm, start:stop]
            for i in range(size):
                v, c = values[i], costs[i]
                cheaper_equal = (v == here_value[i]) & (c < here_cost[i]) & (there[i] != 0)
                take = (c <= floor[i]) & ((v > here_value[i]) | cheaper_equal)
                here_value[i] = v if take else here_value[i]
                here_cost[i] = c if take else here_cost[i]
                there[i] = arm if take else there[i]
        for turn in range(arms):
            before = count
            for i in range(size):
                # Written always and kept by counting: a branch here is mispredicted half the time.
                ceiling[i] = min(best[i], ceiling[i])  # rounding must not rank a later step first
                key[count], row[count], source[count], target[count] = ceiling[i], start + i, here[i], there[i]
                count += np.uint64(there[i] != here[i])
            if turn == arms - 1 or (turn and count == before):
                break
            for i in range(size):
                here[i] = there[i]
                here_value[i] = value[np.uint64(there[i]), np.uint64(start + i)]
                here_cost[i] = cost[np.uint64(there[i]), np.uint64(start + i)]
                floor[i] = max(floor[i], here_cost[i])
                best[i] = -np.inf
            for arm in range(1, arms):
                values, costs = value[arm, start:stop], cost[arm, start:stop]
                for i in range(size):
                    ratio = (values[i] - here_value[i]) / (costs[i] - here_cost[i])
                    take = (costs[i] > floor[i]) & (ratio > best[i])
                    best[i] = ratio if take else best[i]
                    there[i] = arm if take else there[i]
    return int(count)
