"""How kernels are compiled: once, to a cache on disk, and free of the GIL so that threads run side by side."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder can be written, as in many containers: each process compiles for itself
        return numba.njit(nogil=True, error_model="numpy")(function)
