"""What every curve shares: rank things by a key, choose cuts on one pass, and sum between them on the next."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.results.findings import Curve, Statistic
from uplift_assets.stats.cuts import Cuts, choose_cuts
from uplift_assets.stats.resampling import Resampler
from uplift_assets.stats.sketch import KeySketch
from uplift_assets.study import limits
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.levels import Levels
from uplift_assets.uplift.scores import Scored

# Cuts are exact quantiles, unmoved by any rescaling, while a ranking has at most this many distinct keys.
_EXACT_FOR_SCORES = 1 << 22
_EXACT_FOR_SMALL_TRIALS, _SMALL_TRIAL_ROWS = 1 << 19, 100_000
_KEYS_PER_CUT = 64


@dataclass(frozen=True)
class Reading:
    """What a ranking's sums are read with."""

    design: Design
    resampler: Resampler
    levels: Levels

    @property
    def drawn(self) -> slice:
        """The estimate and the client draws."""
        return slice(0, self.resampler.by_clients.columns.stop)

    def curve(self, model: str, name: str, x: np.ndarray, y: np.ndarray, **labels: Any) -> Curve:
        band = self.resampler.by_clients.bounds(y)
        return Curve(model, name, (x[:, 0] if x.ndim > 1 else x).copy(), y[:, 0].copy(), band, **labels)


@dataclass
class Output:
    statistics: list[Statistic] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)


class Ranking(ABC):
    splits_at_zero = False
    cuts: Cuts

    def __init__(self, design: Design, model: str, folds: int) -> None:
        self.design, self.study, self.model, self.lock = design, design.study, model, Lock()
        self.is_score = not self.study.models[model].promises
        cuts, replicates = self.study.estimate.cuts, self.study.estimate.replicates
        if cuts == "all":
            self._capacity = limits.CUTS_WITHOUT_INTERVALS
            if replicates:
                self._capacity = min(limits.CUTS, limits.REPLICATES_TIMES_CUTS // replicates)
        else:
            small = _EXACT_FOR_SMALL_TRIALS * (design.rows <= _SMALL_TRIAL_ROWS)
            self._capacity = max(_KEYS_PER_CUT * cuts, small, _EXACT_FOR_SCORES * self.is_score)
        self._sketches = [KeySketch(self._capacity) for _ in range(folds)]

    @abstractmethod
    def keys(self, batch: Batch) -> tuple[np.ndarray, np.ndarray | slice]:
        """The keys of the things ranked, and the row that each belongs to."""

    @abstractmethod
    def width(self) -> int:
        """How many sums each slot and bin holds."""

    @abstractmethod
    def allocate(self, slots: int, days: int) -> None: ...

    @abstractmethod
    def add(self, scored: Scored, slot: np.ndarray) -> None: ...

    @abstractmethod
    def read(self, reading: Reading) -> Output:
        """Also lets go of the sums."""

    def survey(self, batch: Batch) -> None:
        keys, rows = self.keys(batch)
        weights = batch.weight[rows] if self.study.data.weight else None
        for fold, sketch in enumerate(self._sketches):
            inside = slice(None) if batch.fold is None else batch.fold[rows] == fold
            with self.lock:
                sketch.add(keys[inside], None if weights is None else weights[inside])
        self._refuse_too_many_cuts(0)

    def choose_cuts(self) -> None:
        most = None if self.study.estimate.cuts == "all" else self.study.estimate.cuts
        self.cuts = choose_cuts([sketch.distribution() for sketch in self._sketches], most, self.splits_at_zero)
        self._refuse_too_many_cuts(len(self.cuts))
        self._sketches = []

    def _refuse_too_many_cuts(self, count: int) -> None:
        estimate = self.study.estimate
        if estimate.cuts == "all" and (count > self._capacity or not all(s.is_exact for s in self._sketches)):
            raise InputError(
                f'estimate.cuts = "all": {self.model!r} has more than the limit of {self._capacity:,} distinct keys '
                f"with {estimate.replicates:,} replicates. Use a number of cuts (200 is usual)"
                + (", or replicates = 0." if estimate.replicates else ".")
            )

    def bins(self, batch: Batch, keys: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return self.cuts.bins(keys, None if batch.fold is None else batch.fold[rows])

    @property
    def thresholds(self) -> np.ndarray:
        """For each point of the curve, the origin included."""
        return np.append(np.nan, self.cuts.thresholds)
