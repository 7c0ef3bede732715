"""Adding a batch of rows into small arrays of sums. Indices are unsigned, which spares a check of their sign."""

import numpy as np

from uplift_assets.stats.compiled import kernel


@kernel
def add_rows(sums: np.ndarray, cell: np.ndarray, values: np.ndarray, weight: np.ndarray) -> None:
    """sums[cell of row, q] += weight × values[q, row]."""
    for row in range(len(cell)):
        into, w = cell[row], weight[row]
        for q in range(len(values)):
            sums[into, q] += w * values[q, row]


@kernel
def add_by_arm(sums: np.ndarray, cell: np.ndarray, arm: np.ndarray, values: np.ndarray) -> None:
    """sums[cell of row, arm of row] += values[row]."""
    for row in range(len(cell)):
        sums[cell[row], arm[row]] += values[row]


@kernel
def sum_by_arm(arm: np.ndarray, values: np.ndarray, weight: np.ndarray, arms: int) -> np.ndarray:
    """The lines are each arm's rows, weight, and weighted values. No weights mean 1."""
    sums = np.zeros((3, arms))
    for row in range(len(arm)):
        w = weight[row] if len(weight) else 1.0
        sums[0, arm[row]] += 1
        sums[1, arm[row]] += w
        sums[2, arm[row]] += w * values[row]
    return sums


@kernel
def add_steps(
    sums: np.ndarray,
    group: np.ndarray,
    bins: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    table: np.ndarray,
    weight: np.ndarray,
) -> None:
    """A step adds the change in each quantity of `table`, which is quantities × arms × rows."""
    for step in range(len(bins)):
        i, a, b = row[step], source[step], target[step]
        into, at, w = group[i], bins[step], weight[i]
        for q in range(len(table)):
            sums[into, at, q] += w * (table[q, b, i] - table[q, a, i])


@kernel
def add_pair(
    sums: np.ndarray, group: np.ndarray, bins: np.ndarray, row: np.ndarray, arm: np.ndarray, values: np.ndarray
) -> None:
    """sums[group, bin, treated or not, q] += values[q, row], for the rows listed."""
    for at in range(len(row)):
        i = row[at]
        into, b, side = group[i], bins[at], np.uint8(arm[i] != 0)
        for q in range(sums.shape[3]):
            sums[into, b, side, q] += values[q, i]


@kernel
def add_balance(
    balance: np.ndarray,
    group: np.ndarray,
    band_of_bin: np.ndarray,
    bins: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    arm: np.ndarray,
    weight: np.ndarray,
    ipw_weight: np.ndarray,
    start: int,
) -> None:
    """`balance` is groups × bands × (first step, later) × (each arm's w/p, then w)."""
    everyone = np.uint64(balance.shape[3] - 1)
    for step in range(len(bins)):
        i, at = row[step], bins[step]
        into, later, band, w = group[i], np.uint8(source[step] != start), band_of_bin[at], weight[i]
        balance[into, band, later, arm[i]] += ipw_weight[i]
        balance[into, band, later, everyone] += w


@kernel
def add_moves(
    mix: np.ndarray, bins: np.ndarray, row: np.ndarray, source: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> None:
    """`mix` is bins × arms: the weight that moves into each."""
    for step in range(len(bins)):
        mix[bins[step], source[step]] -= weight[row[step]]
        mix[bins[step], target[step]] += weight[row[step]]


@kernel
def add_by_own_arm(
    sums: np.ndarray,
    group: np.ndarray,
    bins: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    arm: np.ndarray,
    values: np.ndarray,
) -> None:
    """sums[group, bin, arm of row] gains a row's value as it steps into its own arm, and loses it as it leaves."""
    for step in range(len(bins)):
        i = row[step]
        direction = np.float64(target[step] == arm[i]) - np.float64(source[step] == arm[i])
        sums[group[i], bins[step], arm[i]] += direction * values[i]


@kernel
def places_in(ordered: np.ndarray, hashes: np.ndarray, first: int, buckets: int) -> np.ndarray:
    """`first` plus each hash's place in `ordered`; for one that is not there, its bucket of a power of two."""
    listed = np.zeros(1 << 12, np.bool_)
    for known in ordered:
        listed[known >> np.uint64(52)] = True
    places = np.empty(len(hashes), np.uint32)
    for i in range(len(hashes)):
        places[i] = hashes[i] & np.uint64(buckets - 1)
        if listed[hashes[i] >> np.uint64(52)]:
            low, size = 0, len(ordered)
            while size > 1:
                half = size // 2
                low += half * (ordered[low + half] <= hashes[i])
                size -= half
            if ordered[low] == hashes[i]:
                places[i] = first + low
    return places
