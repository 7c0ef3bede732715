"""μ and p without a trial: gradient boosting on the covariates, cross-fitted by client."""

from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from uplift_assets.errors import InputError
from uplift_assets.results.findings import NothingToEvaluate
from uplift_assets.stats.sketch import scramble
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.layout import Layout
from uplift_assets.warehouse.resources import Allowance

try:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
except ImportError:
    raise InputError(
        'design = "observational" needs scikit-learn. Install the extra: pip install ".[observational]" in a clone.'
    ) from None

FOLDS = 5
MOST_TRAINING_ROWS = 200_000
LEAST_CHANCE = 1e-3  # keeps a score finite; the overlap check fails well before this matters
_MOST_CATEGORIES = 255


class CrossFitted:
    """A row's μ and p come from models that saw none of its client's rows."""

    def __init__(self, design: Design, layout: Layout, allowance: Allowance) -> None:
        self._design, self._layout, self._allowance = design, layout, allowance
        self._is_adjusted = design.study.estimate.estimator == "adjusted"
        self.offsets = design.offsets * self._is_adjusted
        self._stratum = design.index_of_cell("stratum")
        self._day = design.index_of_cell("day") if design.study.data.date else np.zeros_like(self._stratum)
        if self._stratum.max() >= _MOST_CATEGORIES:
            raise InputError(f"data.strata: an observational study takes at most {_MOST_CATEGORIES} strata.")
        self._sample: list[np.ndarray] = []
        self._lock = Lock()
        self._models: list[tuple[Any, list[list[Any]]]] = []

    def _features(self, batch: Batch) -> np.ndarray:
        return np.vstack([self._stratum[batch.cell], self._day[batch.cell], batch.numbers[self._layout.covariates]]).T

    def learn(self, batch: Batch) -> None:
        chance = scramble(np.arange(batch.first_row, batch.first_row + batch.size, dtype=np.uint64)) / 2.0**64
        rows = np.column_stack([batch.slot % FOLDS, batch.arm, batch.weight, *batch.outcomes, self._features(batch)])
        with self._lock:
            self._sample.append(rows[chance <= MOST_TRAINING_ROWS / self._design.rows])

    def fit(self) -> None:
        sample = np.concatenate(self._sample)
        sample, self._sample = sample[np.lexsort(sample.T)], []  # the same fit in any row order
        self._models = list(self._allowance.map(self._fit_fold, (sample[sample[:, 0] != f] for f in range(FOLDS))))

    def _fit_fold(self, sample: np.ndarray) -> tuple[Any, list[list[Any]]]:
        arms, measures = len(self._design.arms), len(self.offsets)
        arm, outcomes, features = sample[:, 1].astype(int), sample[:, 3 : 3 + measures], sample[:, 3 + measures :]
        if np.bincount(arm, minlength=arms).min() < 20:
            raise NothingToEvaluate("an observational study needs at least 25 rows in each arm, from many clients")
        weight = sample[:, 2] / sample[:, 2].mean() if self._design.study.data.weight else None

        def fitted(learner: type, rows: np.ndarray, target: np.ndarray) -> Any:
            # Stopping early on held-out rows keeps a fitted p from chasing noise, which would widen every interval.
            model = learner(
                max_iter=300,
                max_leaf_nodes=8,
                min_samples_leaf=40,
                l2_regularization=1.0,
                early_stopping=True,
                validation_fraction=0.15,
                categorical_features=[0],
                random_state=0,
            )
            return model.fit(features[rows], target[rows], None if weight is None else weight[rows])

        with threadpool_limits(1, "openmp"):
            return fitted(HistGradientBoostingClassifier, arm >= 0, arm), [
                [fitted(HistGradientBoostingRegressor, arm == k, outcome - offset) for k in range(arms)]
                for outcome, offset in zip(outcomes.T, self.offsets, strict=True)
                if self._is_adjusted
            ]

    def predict(self, batch: Batch, into: np.ndarray) -> np.ndarray:
        features, folds, chances = self._features(batch), batch.slot % FOLDS, np.empty(into.shape[1:])
        into[:] = 0
        with threadpool_limits(1, "openmp"):
            for fold, (classifier, regressors) in enumerate(self._models):
                if (rows := folds == fold).any():
                    chances[:, rows] = classifier.predict_proba(features[rows]).T
                    for measure, by_arm in enumerate(regressors):
                        into[measure][:, rows] = [regressor.predict(features[rows]) for regressor in by_arm]
        return np.maximum(chances, LEAST_CHANCE)
