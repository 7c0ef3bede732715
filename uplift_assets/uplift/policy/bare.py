"""Units that are given as a model's predictions alone: an array, a Series, or a column for each arm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError
from uplift_assets.inputs.arrays import FOLD, RowOrder, by_arm, named_columns
from uplift_assets.study import Study
from uplift_assets.study.labels import arm_key
from uplift_assets.study.models import ANY_ARM, SCORE
from uplift_assets.uplift.policy.rule import Rule


def are_bare_predictions(rule: Rule, units: Any) -> bool:
    if isinstance(units, Mapping | pd.DataFrame):
        names = {arm_key(str(name)) for name in units}
        return bool(names) and names <= {FOLD, *map(arm_key, rule.arms)}
    return isinstance(units, np.ndarray | pd.Series | list)


def _in_sorted_order(arms: list[str], units: Any) -> list[str]:
    """Labels are text by now, so it is no longer known whether 5 or 10 came first."""
    as_text = sorted(arms)
    is_numeric = all(arm.lstrip("-").replace(".", "", 1).isdigit() for arm in arms)
    if is_numeric and sorted(arms, key=float) != as_text and named_columns(units) is None and arms[2:]:
        raise InputError("It is not clear which column is which arm's. Give a mapping from each arm to its column.")
    return as_text


def as_units(rule: Rule, units: Any) -> tuple[Rule, pd.DataFrame]:
    """The rule without its ids, and a frame with the columns that it names."""
    study = Study(**rule.study)
    wanted = [each for model in study.models.values() for each in model.predictions()]
    is_long = any(model.is_long for model in study.models.values())
    if len(wanted) != 1 or is_long or study.decision.assign == "client" or study.is_rule(rule.model):
        raise InputError("This policy needs more than one prediction for each arm. Give a frame of the units.")
    (prediction,) = wanted
    order = RowOrder.of("units", next(iter((named_columns(units) or {"": units}).values())))
    found = by_arm("units", units, _in_sorted_order(rule.arms, units), rule.arms[0], order)
    columns = found.columns
    if prediction.includes_control and not found.are_levels:
        raise InputError("This policy was made from predicted levels. Give a column for every arm, control included.")
    if found.are_levels and not prediction.includes_control and prediction.target != SCORE:
        columns = {arm: columns[arm] - columns[rule.arms[0]] for arm in rule.arms[1:]}
    frame = pd.DataFrame({prediction.column.replace(ANY_ARM, arm): values for arm, values in columns.items()})
    data = {key: value for key, value in rule.study["data"].items() if key != "unit"}
    without_ids = rule.model_copy(update={"study": rule.study | {"data": data}})
    return without_ids, frame if order.labels is None else frame.set_axis(order.labels)
