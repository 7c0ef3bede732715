"""μ and p without a trial: gradient boosting on the covariates, cross-fitted by client."""

from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from uplift_assets.errors import InputError
from uplift_assets.stats.sketch import scramble
from uplift_assets.totals.sums import NothingToEvaluate
from uplift_assets.uplift.batches import Batch
from uplift_assets.uplift.columns import Columns
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Predictor
from uplift_assets.warehouse.resources import Allowance

try:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
except ImportError:
    raise InputError(
        'design = "observational" needs scikit-learn. Install the extra: pip install ".[observational]" in a clone.'
    ) from None

FOLDS = 5
MOST_TRAINING_ROWS = 200_000
LEAST_PROPENSITY = 1e-3  # keeps a score finite; the overlap check fails well before this matters
_MOST_CATEGORIES = 255
_GROUPS_TO_FOLD = 1024


class _Sample(NamedTuple):
    fold: np.ndarray
    arm: np.ndarray
    weight: np.ndarray
    measures: np.ndarray  # rows × measures
    features: np.ndarray  # rows × features

    def take(self, rows: np.ndarray) -> "_Sample":
        return _Sample(*(values[rows] for values in self))


class _Fitted(NamedTuple):
    propensity: Any
    outcomes: list[list[Any]]  # by measure and arm


def _fold(batch: Batch) -> np.ndarray:
    return batch.groups_among(_GROUPS_TO_FOLD) % FOLDS


class CrossFitted:
    """A row's μ and p come from models that saw none of its client's rows."""

    def __init__(self, design: Design, columns: Columns, allowance: Allowance) -> None:
        self._design, self._columns, self._allowance = design, columns, allowance
        self._stratum, self._day = design.index_of_cell("stratum"), design.index_of_cell("date")
        if self._stratum.max() >= _MOST_CATEGORIES:
            raise InputError(f"data.strata: an observational study takes at most {_MOST_CATEGORIES} strata.")
        self._samples: list[_Sample] = []
        self._lock = Lock()

    def _features(self, batch: Batch) -> np.ndarray:
        return np.vstack([self._stratum[batch.cell], self._day[batch.cell], batch.numbers[self._columns.covariates]]).T

    def learn(self, batch: Batch) -> None:
        draw = scramble(np.arange(batch.first_row, batch.first_row + batch.size, dtype=np.uint64)) / 2.0**64
        rows = _Sample(_fold(batch), batch.arm.astype(int), batch.weight, batch.measures.T, self._features(batch))
        with self._lock:
            self._samples.append(rows.take(draw <= MOST_TRAINING_ROWS / self._design.rows))

    def fit(self) -> Predictor:
        sample = _Sample(*map(np.concatenate, zip(*self._samples, strict=True)))
        sample = sample.take(np.lexsort(np.column_stack(sample).T))  # the same fit in any row order
        others = (sample.take(sample.fold != fold) for fold in range(FOLDS))
        return partial(self._predict, list(self._allowance.map(self._fit_fold, others)))

    def _fit_fold(self, sample: _Sample) -> _Fitted:
        design, study = self._design, self._design.study
        if np.bincount(sample.arm, minlength=len(design.arms)).min() < 20:
            raise NothingToEvaluate("an observational study needs at least 25 rows in each arm, from many clients")
        weight = sample.weight / sample.weight.mean() if study.data.weight else None

        def fitted(learner: type, target: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Any:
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
            return model.fit(sample.features[rows], target[rows], None if weight is None else weight[rows])

        outcomes = []
        with threadpool_limits(1, "openmp"):
            if study.estimate.estimator == "adjusted":
                for name, values in zip(study.summed, sample.measures.T, strict=True):
                    centred, arms = values - design.score_offset(name), range(len(design.arms))
                    outcomes.append([fitted(HistGradientBoostingRegressor, centred, sample.arm == k) for k in arms])
            return _Fitted(fitted(HistGradientBoostingClassifier, sample.arm), outcomes)

    def _predict(self, by_fold: list[_Fitted], batch: Batch, into: np.ndarray) -> np.ndarray:
        features, folds, propensities = self._features(batch), _fold(batch), np.empty(into.shape[1:])
        into[:] = 0
        with threadpool_limits(1, "openmp"):
            for fold, models in enumerate(by_fold):
                if (rows := folds == fold).any():
                    propensities[:, rows] = models.propensity.predict_proba(features[rows]).T
                    for measure, by_arm in enumerate(models.outcomes):
                        into[measure][:, rows] = [model.predict(features[rows]) for model in by_arm]
        return np.maximum(propensities, LEAST_PROPENSITY)
