"""A few thousand rows' predictions from the first pass, by which the second ranks each row."""

from threading import Lock
from typing import Protocol

import numpy as np

from uplift_assets.stats.sketch import scramble
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift.batches import Batch, Stream
from uplift_assets.uplift.estimators.scores import Scored

_ROWS = 8000


class Audit(Protocol):
    sums: dict[Key, Sums]

    def add(self, scored: Scored) -> None: ...


def mean_uplift(value: np.ndarray) -> np.ndarray:
    """From arms × rows: one score for each row."""
    return np.asarray(value[1:].mean(axis=0) - value[0])


def uplift_of(batch: Batch, model: str | None) -> np.ndarray:
    """With no model, all rows tie."""
    return mean_uplift(batch.points(model).value) if model else np.zeros(batch.size)


class PredictionSample:
    """Rows are chosen by a hash of their contents, so their order does not matter."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._lock = stream, Lock()
        self._limit = np.uint64(min(2**64 * _ROWS // stream.design.rows, 2**64 - 1))
        self._numbers: list[np.ndarray] = []

    def add(self, batch: Batch) -> None:
        contents = batch.client_hash ^ batch.measures[0].view(np.uint64) ^ scramble(batch.numbers[-1].view(np.uint64))
        chosen = batch.numbers[:, scramble(contents) <= self._limit][:, : 10 * _ROWS]
        with self._lock:
            self._numbers.append(chosen)

    def values(self) -> dict[str | None, np.ndarray]:
        """By model, arms × rows. Empty if rows are so few and so alike that none was chosen."""
        numbers, stream = np.concatenate(self._numbers, axis=1), self._stream
        if not stream.design.study.models:
            return {None: np.zeros((len(stream.design.arms), 1))}
        models = stream.design.study.models if numbers.size else []
        return {model: stream.columns.points(model, stream.design.prices, numbers).value for model in models}
