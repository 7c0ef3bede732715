"""`score` as scikit-learn's searches call it."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError
from uplift_assets.inputs.arrays import ArmColumn, RowOrder
from uplift_assets.training.score import Asked, score

_BY_ROW = ("weight", "propensity")


def expected_outcome(fitted: Any, features: Any) -> np.ndarray:
    """A classifier's is its classes' mean, by their chances."""
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(features) @ np.asarray(fitted.classes_, float))
    return np.asarray(fitted.predict(features)).reshape(-1)


def predicted_uplift(fitted: Any, features: Any, arm: Any, control: Any) -> Any:
    """EconML's estimators have no `predict`, and would take whichever arm sorts first for control."""
    if not hasattr(fitted, "effect"):
        return fitted.predict(features)
    arms = ArmColumn.of("arm", arm)
    treated = dict(zip(arms.labels, arms.values, strict=True))
    untreated = treated.pop(arms.control(control))
    return {label: fitted.effect(features, T0=untreated, T1=value) for label, value in treated.items()}


def _with_arm(features: Any, column: Any, row: int) -> Any:
    """A copy in which every row has this row's arm."""
    if isinstance(features, pd.DataFrame):
        changed = features.copy()
        changed[column] = features[column].array.take(np.full(len(features), row))
        return changed
    changed = np.array(features)
    changed[:, column] = changed[row, column]
    return changed


def _own_rows(name: str, every: pd.Series, features: Any, y: Any) -> pd.Series:
    index = RowOrder.of("y", y).labels if isinstance(y, pd.Series) else RowOrder.of("X", features).labels
    if index is None or not index.isin(every.index).all():
        raise InputError(f"The scorer finds each row's {name} by its pandas index. Give X or y with the same index.")
    return every.loc[index]


@dataclass(frozen=True, eq=False)
class Scorer:
    arm: str | int | pd.Series
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        options = {
            name: _own_rows(name, value, X, y) if name in _BY_ROW else value for name, value in self.options.items()
        }
        column: Any = self.arm
        if isinstance(column, pd.Series):
            if not (isinstance(column.name, str) and column.name in getattr(X, "columns", [])):
                arm = _own_rows("arm", column, X, y)
                return score(y, arm, predicted_uplift(estimator, X, arm, options.get("control")), **options)
            column = column.name  # predicting with each row's own arm as a feature would give no uplift
        if column not in (X.columns if isinstance(X, pd.DataFrame) else range(np.shape(X)[1])):
            raise InputError(f"X has no column {column!r}. Keep the arm among the features, or give it as a Series.")
        arm = X[column] if isinstance(X, pd.DataFrame) else np.asarray(X)[:, column]
        arms = ArmColumn.of("arm", arm)
        levels = {
            label: expected_outcome(estimator, _with_arm(X, column, int(np.argmax(arms.place == at))))
            for at, label in enumerate(arms.labels)
        }
        return score(y, arm, levels, **options)


def make_scorer(arm: str | int | pd.Series, **options: Any) -> Scorer:
    """A `scorer(estimator, X, y)` for `scoring=`, or for an Optuna objective. `options` are those of `score`.

    Where `arm` names a column of X, the estimator is any regressor or classifier, and is asked what each row would do
    under each arm. Where it is a Series with the index of X or y, the estimator's own predictions are the uplift.
    """
    options = {name: value for name, value in options.items() if value is not None}
    # Now, since a search would turn an error into a score of NaN.
    asked = signature(score).bind(None, None, None, **options)
    asked.apply_defaults()
    Asked.of(*(asked.arguments[name] for name in Asked._fields))
    by_row = {name: options[name] for name in _BY_ROW if name in options}
    for name, values in (by_row | ({} if isinstance(arm, str | int) else {"arm": arm})).items():
        if not (isinstance(values, pd.Series) and values.index.is_unique):
            raise InputError(
                f"`{name}` must be a pandas Series with the index of X or y, and no label twice: a search gives the "
                "scorer only some rows, and the index tells which."
            )
    return Scorer(arm, options)
