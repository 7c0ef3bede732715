"""Regressors so far out that one of them, such as a placeholder of 99999, could move an effect.

In μ they count as the median. That depends on no outcome and no arm, so it adds no bias.
"""

from threading import Lock
from typing import NamedTuple

import numpy as np

from uplift_assets.uplift.batches import Batch, Stream

QUANTILES = [0.02, 0.5, 0.98]
_SAMPLE_ROWS, _GLIMPSE_ROWS = 200_000, 2000


class Fence(NamedTuple):
    line: int
    least: float
    median: float
    most: float

    @classmethod
    def around(cls, line: int, quantiles: list[float], rows: int, leeway: float = 1) -> "Fence":
        """A value inside moves a mean of the rows by under half of the standard error that the others give it."""
        low, median, high = quantiles
        reach = leeway * (high - low) * max(np.sqrt(rows) / 8, 3) or np.inf
        return cls(line, low - reach, median, high + reach)

    def tame(self, numbers: np.ndarray) -> None:
        values = numbers[self.line]
        values[(values < self.least) | (values > self.most)] = self.median


class WildValues:
    """Sees each line's extremes on the first pass. Only where they look wild are its quantiles worked out."""

    def __init__(self, stream: Stream, lines: list[int]) -> None:
        self._stream, self._lines, self._lock = stream, lines, Lock()
        self._least, self._most = dict.fromkeys(lines, np.inf), dict.fromkeys(lines, -np.inf)
        self._first_fences: list[Fence] = []

    def look_at(self, batch: Batch) -> None:
        extremes = {line: (batch.numbers[line].min(), batch.numbers[line].max()) for line in self._lines}
        with self._lock:
            for line, (least, most) in extremes.items():
                self._least[line], self._most[line] = min(least, self._least[line]), max(most, self._most[line])
        if batch.first_row == 0:
            glimpse = batch.numbers[self._lines, :: 1 + batch.size // _GLIMPSE_ROWS]
            quantiles = np.quantile(glimpse, QUANTILES, axis=1, method="nearest").T
            rows = self._stream.design.rows
            self._first_fences = [Fence.around(*each, rows, 0.5) for each in zip(self._lines, quantiles, strict=True)]

    def _is_crossed(self, fence: Fence) -> bool:
        return bool(self._least[fence.line] < fence.least or self._most[fence.line] > fence.most)

    def fences(self) -> list[Fence]:
        """Those that some value crosses."""
        stream, fences = self._stream, []
        for line in (fence.line for fence in self._first_fences if self._is_crossed(fence)):
            column, every = stream.columns.names[line] or "", 1 + stream.design.rows // _SAMPLE_ROWS
            quantiles = stream.quantiles(column, QUANTILES, every)
            fences += [Fence.around(line, quantiles, stream.design.rows)] if quantiles else []
        return list(filter(self._is_crossed, fences))
