"""Choosing a ranking's cuts from its keys, on the first pass."""

from threading import Lock

from uplift_assets.errors import InputError
from uplift_assets.stats.cuts import Cuts, choose_cuts
from uplift_assets.stats.sketch import KeySketch
from uplift_assets.study import limits
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.totals.rankings import Ranking

# Cuts are exact quantiles, unmoved by any rescaling, while a ranking has at most this many distinct keys.
_EXACT_FOR_SCORES = 1 << 22
_EXACT_FOR_SMALL_TRIALS, _SMALL_TRIAL_ROWS = 1 << 19, 100_000
_KEYS_PER_CUT = 64


def _keys_to_keep(ranking: Ranking) -> int:
    estimate = ranking.study.estimate
    if estimate.cuts == "all":
        return limits.CUTS if estimate.replicates else limits.CUTS_WITHOUT_INTERVALS
    if ranking.study.is_bare_score(ranking.model):
        return _EXACT_FOR_SCORES
    if ranking.design.rows <= _SMALL_TRIAL_ROWS:
        return max(_KEYS_PER_CUT * estimate.cuts, _EXACT_FOR_SMALL_TRIALS)
    return _KEYS_PER_CUT * estimate.cuts


class Survey:
    def __init__(self, ranking: Ranking, folds: int) -> None:
        self._ranking, self._estimate, self._lock = ranking, ranking.study.estimate, Lock()
        self._capacity = _keys_to_keep(ranking)
        self._sketches = [
            KeySketch(self._capacity) for _ in range(1 if ranking.study.is_rule(ranking.model) else folds)
        ]

    def add(self, batch: Batch) -> None:
        keys, rows = self._ranking.keys(batch)
        weights = batch.weight[rows] if self._ranking.study.data.weight else None
        for fold, sketch in enumerate(self._sketches):
            inside = slice(None) if batch.fold is None or len(self._sketches) == 1 else batch.fold[rows] == fold
            with self._lock:
                sketch.add(keys[inside], None if weights is None else weights[inside])
        self._refuse_too_many(cuts=0)

    def cuts(self) -> Cuts:
        most = None if self._estimate.cuts == "all" else self._estimate.cuts
        cuts = choose_cuts([sketch.distribution() for sketch in self._sketches], most, self._ranking.splits_at_zero)
        self._refuse_too_many(len(cuts))
        return cuts

    def _refuse_too_many(self, cuts: int) -> None:
        if self._estimate.cuts == "all" and (cuts > self._capacity or not all(s.is_exact for s in self._sketches)):
            cure = "Use a number of cuts (200 is usual)" + (", or replicates = 0" if self._estimate.replicates else "")
            raise InputError(
                f'estimate.cuts = "all": {self._ranking.model!r} has more than the limit of {self._capacity:,} '
                f"distinct keys. {cure}."
            )
