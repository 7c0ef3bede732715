"""The table and the study that the simulations of mistakes share. Arms are "0", "1" and so on, and "0" is control."""

import numpy as np
import pandas as pd

MONDAY = np.datetime64("2026-03-02", "s")
SCORES = {name: {"score": name} for name in ("old", "new")}


def study_of(models, budget=None, **data):
    study = {"data": {"arm": "arm", "control": "0", "outcomes": ["y"]} | data, "models": models}
    return study | {"estimate": {"curves": ["ras"]}} | ({"decision": {"budgets": [budget]}} if budget else {})


def table_of(arm, **columns):
    arm = np.asarray(arm, int)
    return pd.DataFrame({"arm": pd.Categorical.from_codes(arm, [str(k) for k in range(arm.max() + 1)]), **columns})


def dates(day, first_weekday=0):
    return MONDAY + (day + first_weekday).astype("timedelta64[D]")


def draw_arms(luck, chances):
    """`chances` is by arm, or rows × arms."""
    return (luck[:, None] > np.cumsum(chances, axis=-1)[..., :-1]).sum(axis=1)


def ramp(day, days):
    treated = np.linspace(0.1, 0.6, days)[day]
    return np.column_stack([1 - treated, treated])


def failed(result):
    return set(result.checks.query("status == 'fail'")["check"])
