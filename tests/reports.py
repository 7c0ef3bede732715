"""Results whose reports are looked at: the usual ones, and those that strain a page."""

from functools import cache

import numpy as np

import uplift_assets as ua
from tests.helpers import QUICK, one_arm_rows, one_arm_study
from tests.test_forecast import forecast_study
from uplift_assets.simulate import simulate_forecasts, simulate_trial

LONG = "customers_who_came_through_the_partner_programme_in_the_"
MONEY = {"value": 0.5, "population": 1_000_000, "currency": "EUR"}


def discounts():
    trial = simulate_trial(20_000, arms=3, days=7, responsiveness=2.5)
    decision = {"subsidy_rates": [0.05, 0.11], "budgets": [0.5, 2, 5.5], **MONEY}
    data = {"segments": ["city"], "ratios": {"order_value": ["gmv", "orders"]}}
    study = trial.study(data=data, decision=decision, guardrails={"order_value": {"min": -2}}, estimate=QUICK)
    return study, trial.rows.assign(city=np.where(trial.rows["client_id"] % 2, "north", "south"))


def orders_against_a_rule():
    """Its subsidy rate has an order of its own, and its model stops before the largest budget."""
    trial = simulate_trial(20_000, arms=3)
    rows = trial.rows.assign(
        **{f"o_{arm}": trial.rows[f"challenger_{arm}"] ** 0.5 - 6 * at / 10 for at, arm in enumerate(trial.rates)}
    )
    study = trial.study(data={"outcomes": ["orders", "gmv"]}, decision={"subsidy_rates": [0.03], "budgets": [1, 5]})
    new = {"predicted": {"orders": "o_{arm}", "gmv": "challenger_{arm}"}}
    return study | {"models": {"today": {"arm": "10%"}, "new": new}, "estimate": QUICK}, rows


def long_names():
    trial = simulate_trial(6000, arms=3, days=3, models={f"{LONG}spring": 1, f"{LONG}autumn": 0.5})
    more = {
        f"{name}_in_the_thirty_days_after_the_first_order": trial.rows["gmv"] * 1e5
        for name in ("margin", "refunds", "tips", "fees")
    }
    rows = trial.rows.assign(**more, channel=np.where(trial.rows["client_id"] % 2, f"{LONG}north", f"{LONG}south"))
    data = {"outcomes": ["gmv", *more], "segments": ["channel"]}
    return trial.study(data=data, decision={"budgets": [1], **MONEY}, estimate=QUICK), rows


def twelve_arms():
    trial = simulate_trial(12_000, arms=12)
    return trial.study(decision={"value": 0.9}, estimate=QUICK), trial.rows


def no_model():
    trial = simulate_trial(20_000, arms=4, responsiveness=2.5)
    return trial.study(estimate=QUICK) | {"models": {}}, trial.rows


def withheld():
    trial = simulate_trial(6000, arms=3)
    shares = {"0%": 0.6, "10%": 0.2, "20%": 0.2}
    return trial.study(data={"shares": shares}, decision={"budgets": [1]}, estimate=QUICK), trial.rows


def observational():
    data = {"design": "observational", "covariates": ["tau"]}
    return one_arm_study(data, decision={"budgets": [0.3]}, estimate=QUICK), one_arm_rows(3000)


def undecided():
    trial = simulate_trial(9000, arms=3, days=6, seed=2, models={"champion": 1.0, "challenger": 0.7})
    return trial.study(decision={"budgets": [1]}, estimate=QUICK), trial.rows


def forecasts():
    study = forecast_study({"date": "day"})
    study["models"]["mean"] = {"prediction": "mean"}
    return study, simulate_forecasts().eval("mean = (old + new) / 2")


STUDIES = {
    each.__name__: each
    for each in (
        discounts,
        orders_against_a_rule,
        long_names,
        twelve_arms,
        no_model,
        withheld,
        observational,
        undecided,
        forecasts,
    )
}


@cache
def result_of(name):
    return ua.evaluate(*STUDIES[name]())
