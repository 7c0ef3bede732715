"""The product of sums and draw counts, which is most of what a small study costs."""

import numpy as np

from uplift_assets.stats.compiled import kernel

_SPARSE_BELOW = 0.15  # the share of sums that are not 0 at which BLAS catches up
_REPLICATES_IN_CACHE = 256


def weighted(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(groups × any shape) and (groups × replicates) give (that shape × replicates)."""
    shape = sums.shape[1:]
    flat = np.ascontiguousarray(sums.reshape(len(sums), int(np.prod(shape))))
    is_sparse = counts.shape[1] >= 50 and np.count_nonzero(flat[::16]) < _SPARSE_BELOW * flat[::16].size
    return (_skipping_zeros(flat, np.ascontiguousarray(counts)) if is_sparse else flat.T @ counts).reshape(
        *shape, counts.shape[1]
    )


@kernel
def _skipping_zeros(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    groups, columns = sums.shape
    filled = np.zeros(columns, np.uint64)
    holders = np.zeros((columns, groups + 4), np.uint16)
    for group in range(groups):
        for column in range(columns):
            if sums[group, column] != 0:
                holders[column, filled[column]] = group
                filled[column] += np.uint64(1)
    product = np.zeros((columns, counts.shape[1]))
    values = np.zeros(groups + 4)
    for start in range(0, counts.shape[1], _REPLICATES_IN_CACHE):
        stop = start + _REPLICATES_IN_CACHE
        for column in range(columns):
            into, held, size = product[column, start:stop], holders[column], np.int64(filled[column])
            for at in range(size + 4):
                values[at] = sums[held[at], column] if at < size else 0.0
            for at in range(0, size, 4):  # four at a time, to write each result a quarter as often
                a, b = counts[held[at], start:stop], counts[held[at + 1], start:stop]
                c, d = counts[held[at + 2], start:stop], counts[held[at + 3], start:stop]
                va, vb, vc, vd = values[at], values[at + 1], values[at + 2], values[at + 3]
                for r in range(len(into)):
                    into[r] += (va * a[r] + vb * b[r]) + (vc * c[r] + vd * d[r])
    return product
