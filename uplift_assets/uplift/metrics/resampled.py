"""A trial with its bootstrap draws."""

from typing import Any

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.results.findings import Curve, bootstrap_of
from uplift_assets.stats.groups import EVERYBODY
from uplift_assets.stats.resampling import Resampler, Sample
from uplift_assets.study import limits
from uplift_assets.totals.sums import Sums
from uplift_assets.uplift.metrics.definition import Subject
from uplift_assets.uplift.readings import Reader
from uplift_assets.uplift.trial import Trial

Finds = Subject | Curve  # what reading a ranking gives


class Resampled:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.study, self.design = trial, trial.study, trial.design
        sample = trial.totals.sample
        if not trial.is_by_group:
            sample = Sample(EVERYBODY, sample.group_sizes.sum(axis=0, keepdims=True), [], np.empty(0))
        self.resampler = Resampler(bootstrap_of(self.study), sample)
        self.reader = Reader(trial, self.every_way, draws=sum(way.replicates for way in self.resampler.ways))
        self.levels = self.reader.levels

    def _refuse_too_many_cuts(self, sums: Sums) -> None:
        estimate = self.study.estimate
        most = limits.REPLICATES_TIMES_CUTS // max(estimate.replicates, 1)
        if estimate.cuts == "all" and sums.by_group.shape[1] > most:
            raise InputError(
                f'estimate.cuts = "all": a model has more than the limit of {most:,} distinct keys for '
                f"{estimate.replicates:,} replicates. Use a number of cuts (200 is usual), or fewer replicates."
            )

    def every_way(self, sums: Sums) -> np.ndarray:
        self._refuse_too_many_cuts(sums)
        return self.resampler.every_way(sums.by_group, sums.by_day)

    def by_client(self, sums: Sums) -> np.ndarray:
        self._refuse_too_many_cuts(sums)
        return self.resampler.by_client(sums.by_group)

    def curve(self, model: str, name: str, x: np.ndarray, y: np.ndarray, **labels: Any) -> Curve:
        """The estimate's points, with a band from the replicates of y."""
        x = x[:, 0] if x.ndim > 1 else x
        return Curve(model, name, x.copy(), y[:, 0].copy(), self.resampler.clients.bounds(y), **labels)
