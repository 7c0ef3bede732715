"""One metric of one model, from arrays."""

from collections.abc import Mapping
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.inputs.arrays import ArmColumn, RowOrder, by_arm, refuse_outside, refuse_unless_finite
from uplift_assets.inputs.fields import prediction_name
from uplift_assets.stats.propensity import misfitting_arms
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import arm_key
from uplift_assets.uplift.metrics.one_number import CURVE_OF, READ_AT_A_BUDGET, one_number
from uplift_assets.uplift.totals.in_memory import totals_of_arrays

_MODEL, _OUTCOME = "model", "y"


class Asked(NamedTuple):
    """What a score is, whatever the rows."""

    metric: str
    budget: float | None
    value: float | None
    top: float
    goal: str

    @classmethod
    def of(cls, metric: str | None, budget: float | None, value: float | None, top: float, goal: str) -> "Asked":
        metric = metric or ("ras_gain" if budget is None else "gain")
        if metric not in CURVE_OF:
            raise InputError(f"There is no metric {metric!r}. {suggestion(metric, CURVE_OF)}")
        if metric in READ_AT_A_BUDGET and budget is None:
            raise InputError(f"{metric!r} is read at a budget. Give `budget`, the extra cost per unit.")
        if budget is not None and metric not in READ_AT_A_BUDGET:
            raise InputError(f"{metric!r} takes no budget. Leave that out, or choose {listing(READ_AT_A_BUDGET)}.")
        if budget is not None and not (isinstance(budget, Real) and np.isfinite(budget)):
            raise InputError(f"`budget` must be a number, not {budget!r}. `evaluate` finds the best budget.")
        if (metric == "net_gain") != (value is not None):
            raise InputError('`value`, the worth of one unit of y, and metric="net_gain" need each other.')
        if not 0 < top <= 1:
            raise InputError(f"`top` is a share of the rows, above 0 and at most 1, not {top!r}.")
        return cls(metric, budget, value, top, goal)


def _rates(cost: Any, arms: list[str], control: str) -> dict[str, float]:
    treated = [arm for arm in arms if arm != control]
    if cost is None or isinstance(cost, Real):
        return dict.fromkeys(treated, 1.0 if cost is None else float(cost))
    if not isinstance(cost, Mapping):
        if np.shape(cost) != (len(treated),):
            raise InputError(
                f"`cost` is a number, or one for each of {listing(treated)}. For a cost that differs from row to row, "
                "use `evaluate` with [cost]."
            )
        cost = dict(zip(treated, cost, strict=True))
    by_key = {arm_key(str(arm)): amount for arm, amount in cost.items()}
    if lacking := [arm for arm in treated if arm_key(arm) not in by_key]:
        raise InputError(f"`cost` has {listing(cost)}, but not the arm {listing(lacking)}. Add it.")
    return {arm: by_key[arm_key(arm)] for arm in arms if arm_key(arm) in by_key}


@lru_cache(64)  # a search asks the same many times
def _study(asked: Asked, control: str, rates: tuple[tuple[str, float], ...], kind: str, *columns: str) -> Study:
    curve = CURVE_OF[asked.metric]
    data = {"arm": "arm", "control": control, "outcomes": [_OUTCOME], "goal": asked.goal}
    return Study(
        data=data | {name: name for name in columns},
        cost={"rates": dict(rates)},
        models={_MODEL: {kind: {_OUTCOME: "{arm}"}}},
        decision={"budgets": [] if asked.budget is None else [asked.budget], "value": asked.value},
        # Qini and AUCC are of the outcomes as logged, so they need no regression.
        estimate={"curves": [curve], "replicates": 0, "estimator": "ipw" if curve in ("qini", "aucc") else "adjusted"},
    )


def score(
    y: Any,
    arm: Any,
    uplift: Any,
    *,
    control: Any = None,
    cost: Any = None,
    budget: float | None = None,
    metric: str | None = None,
    value: float | None = None,
    top: float = 0.3,
    goal: str = "maximise",
    weight: Any = None,
    propensity: Any = None,
) -> float:
    """How good a model's predictions are, as `evaluate` would estimate it, but with no interval and no checks.

    `uplift` has a column for each treated arm, in sorted order, or is a mapping from arm to column, or what
    `cross_predict` returns. `cost` is that of treating one unit: a number, or a mapping from arm. `budget` is per unit
    of all rows, so with the default cost of 1 it is the share that is treated. The default metric is the `gain` at that
    budget, or with none `ras_gain`. NaN means that the metric is undefined on these rows.
    """
    asked, order = Asked.of(metric, budget, value, top, goal), RowOrder.of("y", y, arm, uplift, weight, propensity)
    if not order.rows:
        raise InputError("y has no rows.")
    arms = ArmColumn.of("arm", order.column("arm", arm))
    control = arms.control(control)
    rates = _rates(cost, arms.labels, control)
    predicted = by_arm("uplift", uplift, arms.labels, control, order)
    labels = sorted(arms.labels, key=lambda label: (label != control, rates.get(label, 0), arm_key(label)))

    columns = {"arm_index": np.array([labels.index(label) for label in arms.labels], np.uint8).take(arms.place)}
    columns[f"outcome:{_OUTCOME}"] = order.numbers("y", y)
    columns |= {prediction_name(_MODEL, _OUTCOME, arm_key(label)): each for label, each in predicted.columns.items()}
    given = {name: each for name, each in {"weight": weight, "propensity": propensity}.items() if each is not None}
    columns |= {name: order.numbers(name, values) for name, values in given.items()}
    if predicted.fold is not None:
        given["fold"], fold = predicted.fold, pd.factorize(predicted.fold)[0]
        if not 0 <= fold.max() < limits.FOLDS:
            raise InputError(f"uplift's `fold` must have from 1 to {limits.FOLDS} different values.")
        columns = {name: values[fold >= 0] for name, values in (columns | {"fold_index": fold}).items()}
    _validate(columns, labels)
    study = _study(asked, control, tuple(rates.items()), "predicted" if predicted.are_levels else "uplift", *given)
    return one_number(study, totals_of_arrays(study, labels, columns), asked.metric, top)


def _validate(columns: dict[str, np.ndarray], arms: list[str]) -> None:
    """Pandera's fixed cost alone is several times that of a small score."""
    for name, values in columns.items():
        if name == "weight":
            refuse_outside(name, values, np.finfo(float).tiny, limits.MAGNITUDE, "a weight above 0")
        elif name == "propensity":
            refuse_outside(name, values, 1e-12, 1, "the chance of the arm that the row got")
        elif name.startswith(("outcome", "prediction")):
            refuse_unless_finite("y" if name.startswith("outcome") else "uplift", values)
    if "propensity" in columns and (wrong := misfitting_arms(columns["arm_index"], columns["propensity"])):
        raise InputError(
            f"propensity does not fit the rows of {arms[wrong[0]]!r}. It is the chance of the arm that each row got: "
            "if you have the chance of treatment, give 1 minus that in control's rows."
        )
