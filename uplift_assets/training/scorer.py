"""`score` as scikit-learn's searches call it."""

import sys
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError
from uplift_assets.inputs.arrays import ArmColumn, RowOrder
from uplift_assets.training.learners import arm_parameter, expected_outcome, predicted_uplift
from uplift_assets.training.score import Asked, score

_BY_ROW = ("weight", "propensity")


def _with_arm(features: Any, column: Any, row: int) -> Any:
    """A copy in which every row has this row's arm."""
    if isinstance(features, pd.DataFrame):
        changed = features.copy()
        changed[column] = features[column].array.take(np.full(len(features), row))
        return changed
    changed = np.array(features)
    changed[:, column] = changed[row, column]
    return changed


def _own_rows(name: str, every: pd.Series, features: Any, y: Any, *, is_in_a_search: bool) -> pd.Series:
    index = RowOrder.of("y", y).labels if isinstance(y, pd.Series) else RowOrder.of("X", features).labels
    if index is None or not index.isin(every.index).all():
        raise InputError(f"The scorer finds each row's {name} by its pandas index. Give X or y with the same index.")
    if not (is_in_a_search or index.equals(every.index)) and index.equals(pd.RangeIndex(len(index))):
        raise InputError(
            f"These rows are numbered from 0, as after reset_index, so it is not clear which {name} is whose. Keep "
            "their index, or call `score` with their own columns."
        )
    return every.loc[index]


@dataclass(frozen=True, eq=False)
class Scorer:
    arm: str | int | pd.Series
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        # A search's first fold is numbered from 0 too, and rightly so.
        is_in_a_search = sys._getframe(1).f_globals["__name__"].startswith("sklearn.")
        own_rows = partial(_own_rows, features=X, y=y, is_in_a_search=is_in_a_search)
        options = {name: own_rows(name, value) if name in _BY_ROW else value for name, value in self.options.items()}
        column: Any = self.arm.name if isinstance(self.arm, pd.Series) else self.arm
        if isinstance(X, pd.DataFrame) and column in X.columns:
            arm = X[column]
        elif isinstance(self.arm, pd.Series):
            column, arm = None, own_rows("arm", self.arm)
        elif not isinstance(X, pd.DataFrame) and column in range(np.shape(X)[1]):
            arm = np.asarray(X)[:, column]
        else:
            raise InputError(f"X has no column {column!r}. Keep the arm among the features, or give it as a Series.")
        arms = ArmColumn.of("arm", arm)
        if arm_parameter(estimator):
            return score(y, arm, predicted_uplift(estimator, X, arms, arms.control(options.get("control"))), **options)
        if column is None:
            raise InputError(
                "This estimator never saw the arm, so it predicts no uplift. Put the arm among the features and give "
                "make_scorer its name, or call `score` with your own predictions."
            )
        levels = {
            label: expected_outcome(estimator, _with_arm(X, column, int(np.argmax(arms.place == at))))
            for at, label in enumerate(arms.labels)
        }
        return score(y, arm, levels, **options)


def make_scorer(arm: str | int | pd.Series, **options: Any) -> Scorer:
    """A `scorer(estimator, X, y)` for `scoring=`, or for an Optuna objective. `options` are those of `score`.

    `arm` is a column of X, or a Series with the index of X or y. An uplift estimator is scored on its own predictions.
    Any other must have the arm among its features, and is asked what each row would do under each arm.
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
