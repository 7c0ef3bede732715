"""What a verdict compares: from the cheapest arm, against the best that needs no model, at the same spend."""

import json

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import estimate, one_arm_rows, one_arm_study, row, save_study
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_trial

RAS = {"curves": ["ras"], "replicates": 200}
COSTS = {"none": 0, "small": 1, "large": 2}


@pytest.fixture(scope="module")
def coupons():
    """Half gain 1 from either coupon, and half gain 2 or 6. The model knows, and there is no noise."""
    kind, arm = np.arange(1200) % 2, np.arange(1200) // 2 % 3
    levels = 10 + np.array([[0, 1, 1], [0, 2, 6]])[kind]
    predictions = {f"m_{name}": levels[:, at] for at, name in enumerate(COSTS)}
    return pd.DataFrame({"arm": np.array(list(COSTS))[arm], "y": levels[np.arange(1200), arm], **predictions})


def coupon_study(control, *budgets):
    study = one_arm_study({"control": control}, {"predicted": {"y": "m_{arm}"}, "fitted": "elsewhere"}, estimate=RAS)
    return study | {"cost": {"rates": COSTS}, "decision": {"budgets": list(budgets)}}


@pytest.mark.parametrize("control", COSTS)
def test_which_arm_is_control_moves_only_the_origin(control, coupons):
    # By hand: a mean cost of 1 buys the large coupon for the keen half, which gains 3 where flat gains 1.5.
    budget, controls_gain = 1 - COSTS[control], {"none": 0, "small": 1.5, "large": 3.5}[control]
    result = ua.evaluate(coupon_study(control, budget), coupons)
    assert estimate(result, "m", "lift") == pytest.approx(1.5)
    assert estimate(result, "m", "gain") == pytest.approx(3 - controls_gain)
    # The model's area over costs 0 to 2 is 1.5 + 1.625 + 1.75, and flat's is 0.75 + 2.5.
    assert estimate(result, "m", "ras_gain") == pytest.approx((4.875 - 3.25) / 2)


def test_a_policy_that_spends_the_same_money_better_starts_from_the_cheapest_arm(coupons, tmp_path):
    ua.evaluate(coupon_study("small", 0), coupons).policy("m", budget=0).save(tmp_path / "policy.json")
    saved = json.loads((tmp_path / "policy.json").read_text())
    assert (saved["format"], saved["start"]) == (2, "none")
    assert ua.Policy.load(tmp_path / "policy.json").allocate(coupons)["arm"].tolist() == ["none", "large"] * 600


def test_a_budget_under_the_cheapest_arm_has_no_gain_and_says_why(coupons):
    found = ua.evaluate(coupon_study("small", -2), coupons).verdicts.iloc[0]
    assert found["verdict"] == "undecided" and "cheapest arm" in found["reason"]


def test_discounts_give_the_same_ras_gain_whichever_is_control():
    trial = simulate_trial(12_000, arms=3, seed=5)
    usual, other = (
        ua.evaluate(trial.study(data={"control": control}, cost={"rates": trial.rates}, estimate=RAS), trial.rows)
        for control in ("0%", "10%")
    )
    gains = [estimate(result, "challenger", "ras_gain", outcome="gmv") for result in (usual, other)]
    assert gains[0] == pytest.approx(gains[1])


def harmful_arm():
    random = np.random.default_rng(7)
    harm, is_treated = random.uniform(0.5, 1.5, 20_000), random.random(20_000) < 0.5
    y = random.normal(5 - harm * is_treated)
    return pd.DataFrame({"arm": np.where(is_treated, "on", "off"), "y": y, "old": harm, "new": -harm})


@pytest.mark.parametrize(
    ("given", "verdict", "words"),
    [
        (lambda name: {"uplift": {"y": name}}, "no_useful_gain", "worse than no targeting"),
        (lambda name: {"score": name}, "undecided", "made to spend"),
    ],
)
def test_the_lesser_harm_is_not_better_and_does_not_pass_the_gate(given, verdict, words, tmp_path):
    harmful_arm().eval("new = new + 2").to_parquet(tmp_path / "trial.parquet")
    study = one_arm_study({"path": "trial.parquet"}, decision={"budgets": [0.5]}, estimate=RAS)
    path = save_study(tmp_path / "s.toml", study | {"models": {name: given(name) for name in ("old", "new")}})
    found = row(ua.evaluate(path).verdicts, model="new", baseline="old")
    assert found["low"] > 0 and found["verdict"] == verdict and words in found["reason"]
    assert main(["evaluate", str(path), f"--out={tmp_path}/out", "--require-better=new"]) == 1


@pytest.mark.parametrize("decision", [{}, {"budgets": [0.5]}])
@pytest.mark.parametrize("model", [{"score": "new"}, {"uplift": {"y": "new"}}])
def test_a_lone_model_must_beat_doing_nothing(model, decision):
    result = ua.evaluate(one_arm_study(model=model, decision=decision, estimate=RAS), harmful_arm())
    assert result.study.baseline == "best_mix" and "BETTER" not in str(result)


@pytest.mark.parametrize("score_is", ["old", "new"])
def test_a_score_does_not_lose_to_itself_as_an_uplift(score_is):
    rows = one_arm_rows(20_000).assign(tau=lambda f: f["tau"] - 1.5, y=lambda f: f["y"] - 1.5 * (f["arm"] == "on"))
    models = {name: {"score": "tau"} if name == score_is else {"uplift": {"y": "tau"}} for name in ("old", "new")}
    result = ua.evaluate(one_arm_study(decision={"budgets": [0.8]}, estimate=RAS) | {"models": models}, rows)
    found = row(result.verdicts, model="new", baseline="old")
    assert abs(found["estimate"]) > 0.2 and found["verdict"] == "undecided" and "made to spend" in found["reason"]
    assert row(result.comparisons, metric="like_for_like", baseline="old")["estimate"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("placeholder", [99_999, -1e12])
@pytest.mark.parametrize("column", ["tau", "age"])
def test_a_wild_regressor_moves_no_effect(column, placeholder):
    rows = one_arm_rows(3000).assign(age=lambda frame: frame["id"] % 50.0)
    study = one_arm_study({"covariates": ["age"]}, estimate=RAS)
    clean = row(ua.evaluate(study, rows).metrics, metric="ate")
    rows.loc[2500, column] = placeholder
    assert estimate(ua.evaluate(study, rows), "flat", "ate") == pytest.approx(
        clean["estimate"], abs=clean["std_error"] / 5
    )


@pytest.fixture(scope="module")
def returning():
    """Three days of the same clients. After the first, predictions have seen arms and outcomes."""
    first = one_arm_rows(1500).assign(day="2026-12-01", city=lambda frame: frame["id"] % 2)
    seen = first["y"] * np.where(first["arm"] == "on", 1, -1)
    later = [first.assign(day=f"2026-12-0{day}", city=first["id"] // 2 % 2, tau=seen) for day in (2, 3)]
    study = one_arm_study({"client": "id", "date": "day", "segments": ["city"]}, decision={"assign": "client"})
    honest = pd.concat([first, *(rows.assign(tau=first["tau"]) for rows in later)])
    return pd.concat([first, *later]), honest, study | {"estimate": RAS}


def test_first_predictions_hold_in_a_later_range_and_in_segments(returning):
    rows, honest, study = returning
    found, expected = (ua.evaluate(study, each, start="2026-12-02").metrics for each in (rows, honest))
    pd.testing.assert_frame_equal(found, expected)


def test_first_predictions_hold_in_a_window(returning, tmp_path):
    rows, honest, study = returning
    rows.to_parquet(tmp_path / "trial.parquet")
    scheduled = study | {"data": study["data"] | {"path": "trial.parquet"}, "schedule": {"windows": [2]}}
    assert main(["backfill", str(save_study(tmp_path / "s.toml", scheduled))]) == 0
    stored = pd.read_parquet(tmp_path / "results/s/last_2d/metrics/2026-12-03.parquet")
    pd.testing.assert_frame_equal(stored, ua.evaluate(study, honest, start="2026-12-02").metrics, rtol=1e-8)
