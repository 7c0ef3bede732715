"""Out-of-fold predictions: no row is scored by a model that saw it, or its client."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError, counted, listing
from uplift_assets.inputs.arrays import FOLD, ArmColumn, RowOrder, by_arm, refuse_unless_finite
from uplift_assets.study import limits
from uplift_assets.training.learners import arm_parameter, expected_outcome, fit_and_predict_uplift

FitAndPredict = Callable[[Any, Any, Any, Any], Any]  # the training rows' X, y and arm, then the X to predict


class Split(NamedTuple):
    training: np.ndarray  # whether each row is
    held_out: np.ndarray


def _sorted_codes(name: str, values: Any) -> np.ndarray:
    codes = pd.factorize(values, sort=True)[0]
    if len(empty := np.flatnonzero(codes < 0)):
        raise InputError(f"{name} is empty in {counted(len(empty), 'row')}, such as at position {empty[0]:,}.")
    return np.asarray(codes)


def _client_folds(client: np.ndarray, folds: int, seed: int) -> np.ndarray:
    if (clients := client.max() + 1) < folds:
        raise InputError(f"{counted(clients, 'client')} cannot fill {folds} folds. Use fewer.")
    return np.asarray(np.random.default_rng(seed).permutation(clients)[client] % folds)


def _periods(dates: Any, count: int) -> np.ndarray:
    """Runs of whole dates with about as many rows each."""
    if not (pd.api.types.is_numeric_dtype(dates) or pd.api.types.is_datetime64_any_dtype(dates)):
        try:
            dates = pd.to_datetime(pd.Series(dates).astype(str), format="ISO8601")
        except ValueError:
            raise InputError("`forward` must hold dates or numbers. Convert it with pandas.to_datetime.") from None
    day = _sorted_codes("forward", dates)
    rows = np.bincount(day)
    if len(rows) < 2:
        raise InputError("`forward` has only one date, so nothing comes before any row. Leave it out.")
    period = np.minimum((np.cumsum(rows) - rows / 2) * count // len(day), count - 1)
    return np.asarray(np.unique(period, return_inverse=True)[1][day])


def _splits(client: np.ndarray, forward: Any, folds: int, seed: int) -> Iterator[Split]:
    """A client who comes back would teach the model its own later outcomes, so forward folds part clients too."""
    fold = _client_folds(client, folds, seed)
    if forward is None:
        yield from (Split(fold != each, fold == each) for each in range(folds))
        return
    period = _periods(forward, folds + 1)
    for now in range(1, period.max() + 1):
        earlier, current = period < now, period == now
        if not np.isin(client[current], client[earlier]).any():
            yield Split(earlier, current)
            continue
        for each in np.unique(fold[current]):
            yield Split(earlier & ~np.isin(client, client[current & (fold == each)]), current & (fold == each))


def _some(rows: Any, chosen: np.ndarray) -> Any:
    places = np.flatnonzero(chosen)
    return rows.iloc[places] if hasattr(rows, "iloc") else rows[places]


def _clone(learner: Any) -> Any:
    try:
        from sklearn.base import clone
    except ImportError:
        raise InputError('cross_predict needs scikit-learn: `pip install ".[observational]"`.') from None
    return clone(learner, safe=False)


def _one_for_each_arm(learner: Any, features: Any, y: Any, arm: Any, held_out: Any) -> dict[str, np.ndarray]:
    """A T-learner."""
    arms, levels = ArmColumn.of("arm", arm), {}
    for at, label in enumerate(arms.labels):
        own = arms.place == at
        outcomes = np.unique(_some(y, own))
        if len(outcomes) == 1:  # most classifiers refuse to fit one class
            levels[label] = np.full(np.shape(held_out)[0], float(outcomes[0]))
        else:
            levels[label] = expected_outcome(_clone(learner).fit(_some(features, own), _some(y, own)), held_out)
    return levels


def _uplift_learner(learner: Any, control: Any, *rows: Any) -> Any:
    return fit_and_predict_uplift(_clone(learner), control, *rows)


def _as_function(learner: Any, control: Any) -> FitAndPredict:
    if isinstance(learner, type) or not (callable(learner) or hasattr(learner, "fit")):
        raise InputError("`learner` must be an estimator, as in Ridge(), or a function (X, y, arm, X_held_out).")
    if not hasattr(learner, "fit"):
        return learner
    return partial(_uplift_learner, learner, control) if arm_parameter(learner) else partial(_one_for_each_arm, learner)


def cross_predict(
    learner: Any,
    X: Any,
    y: Any,
    arm: Any,
    *,
    client: Any = None,
    control: Any = None,
    folds: int = 5,
    forward: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Out-of-fold predictions, with a column for each arm and one for the `fold`. `score` and `evaluate` take them.

    `learner` is a scikit-learn regressor or classifier, which is fitted in each arm; an uplift estimator; or a function
    `(X, y, arm, X_held_out)` that returns whatever `score` takes. Give `client` if one has several rows. With
    `forward`, each row's date, a row is predicted from earlier dates only, and the earliest rows have no fold.
    """
    fit_and_predict, features = _as_function(learner, control), np.asarray(X) if isinstance(X, list) else X
    features = features.tocsr() if hasattr(features, "tocsr") else features  # other sparse forms cannot pick rows
    order = RowOrder.of("X", features, y, arm, client, forward)
    if not (isinstance(folds, int) and 2 <= folds <= (limits.FOLDS if forward is None else limits.FOLDS**0.5)):
        raise InputError(f"`folds` must be a whole number from 2 to {limits.FOLDS}, or to 10 with `forward`.")
    y, arm = order.column("y", y), order.column("arm", arm)
    refuse_unless_finite("y", order.numbers("y", y))
    arms = ArmColumn.of("arm", arm)
    _refuse_leaking_features(features, order.numbers("y", y), arm)
    clients = np.arange(order.rows) if client is None else _sorted_codes("client", order.column("client", client))
    dates = None if forward is None else order.column("forward", forward)

    columns, fold = dict[str, np.ndarray](), np.full(order.rows, np.nan)
    for number, (training, held_out) in enumerate(_splits(clients, dates, folds, seed)):
        if lacking := [label for at, label in enumerate(arms.labels) if not training[arms.place == at].any()]:
            raise InputError(f"A fold has no row of the arm {listing(lacking)} to learn from. It needs more rows.")
        others = _some(features, held_out)
        given = fit_and_predict(_some(features, training), _some(y, training), _some(arm, training), others)
        # Levels need no control, so a T-learner need not be told which it is.
        is_levels = isinstance(given, dict) and list(given) == arms.labels
        base = arms.labels[0] if is_levels else arms.control(control)
        found = by_arm("The learner's result", given, arms.labels, base, RowOrder.of("X_held_out", others))
        for label, values in found.columns.items():
            columns.setdefault(label, np.full(order.rows, np.nan))[held_out] = values
        fold[held_out] = number
    return pd.DataFrame(columns | {FOLD: pd.array(fold, "Int64")}, index=order.labels)


def _refuse_leaking_features(features: Any, y: np.ndarray, arm: Any) -> None:
    """Folds cannot help where a row's own outcome or arm is among its features."""
    for name, column in features.items() if isinstance(features, pd.DataFrame) else []:
        for what, values in (("y", y), ("the arm", np.asarray(arm))):
            if (column.to_numpy(object, na_value=None)[:100] == values[:100]).all() and np.array_equal(column, values):
                raise InputError(f"X's column {name!r} is {what} itself. Keep only what is known before the treatment.")
