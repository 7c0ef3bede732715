import hashlib
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import uplift_assets as ua
from tests.helpers import EXACT, estimate, one_arm_rows, one_arm_study, row
from tests.test_metrics import long_predictions
from uplift_assets.simulate import simulate_trial

RAS = {"curves": ["ras"], "replicates": 200}


def with_overstated_cost(trial):
    """Cost is logged, and the model predicts 40% too much of it."""
    rows = trial.rows.assign(paid=trial.rows["gmv"] * trial.rows["discount"].map(trial.rates))
    return rows.assign(**{f"paid_{arm}": 1.4 * rate * rows[f"challenger_{arm}"] for arm, rate in trial.rates.items()})


def test_on_new_units_the_policy_meets_its_budget_and_its_gain(tmp_path):
    trial, fresh = (simulate_trial(400_000, seed=seed) for seed in (1, 2))
    study = trial.study(
        cost={"column": "paid", "rates": None, "per": None},
        models={"champion": None, "challenger": {"predicted": {"gmv": "challenger_{arm}", "paid": "paid_{arm}"}}},
        decision={"budgets": [1.0]},
        estimate=RAS,
    )
    result = ua.evaluate(study, with_overstated_cost(trial))
    assert estimate(result, "challenger", "promised_cost") == pytest.approx(1.4, rel=0.05)
    result.policy("challenger", budget=1.0).save(tmp_path / "policy.json")
    assert len((tmp_path / "policy.json").read_bytes()) < 2000
    units = with_overstated_cost(fresh).drop(columns=["gmv", "orders", "paid", "discount"])
    spend, gain = fresh.true_result(ua.Policy.load(tmp_path / "policy.json").allocate(units)["arm"])
    measured = row(result.metrics, model="challenger", metric="gain", outcome="gmv")
    assert spend == pytest.approx(1.0, rel=0.03)
    # The new units are a sample too, of the same size.
    assert abs(gain - measured["estimate"]) < 3 * np.sqrt(2) * measured["std_error"]


def test_a_subsidy_rate_is_met_on_new_units():
    trial, fresh = (simulate_trial(200_000, arms=3, seed=seed) for seed in (1, 2))
    policy = ua.evaluate(trial.study(decision={"subsidy_rates": [0.05]}, estimate=RAS), trial.rows).policy("champion")
    spend, gain = fresh.true_result(policy.allocate(fresh.rows)["arm"])
    assert spend / (fresh.true_gmv[0].mean() + gain) == pytest.approx(0.05, rel=0.03)


def test_a_tie_is_split_by_a_hash_that_anyone_can_repeat():
    rows = one_arm_rows(5000).assign(tau=1.0)
    policy = ua.evaluate(one_arm_study({"unit": "id"}, estimate=EXACT), rows).policy("m", budget=0.3)
    lucky = [int(hashlib.md5(str(unit).encode()).hexdigest()[:8], 16) / 2**32 < 0.3 for unit in rows["id"]]
    assert (policy.allocate(rows)["arm"] == "on").tolist() == lucky


def test_money_is_left_unspent_and_infinite_thresholds_survive_saving(tmp_path):
    rows = one_arm_rows()
    for cost, budget in (({}, 5), ({"rates": {"on": 0}}, 0)):
        ua.evaluate(one_arm_study(cost=cost, estimate=RAS), rows).policy("m", budget=budget).save(tmp_path / "p.json")
        json.loads((tmp_path / "p.json").read_text(), parse_constant=pytest.fail)
        assert ((ua.Policy.load(tmp_path / "p.json").allocate(rows)["arm"] == "on") == (rows["tau"] > 0)).all()


def test_a_household_gets_one_arm(trial):
    def most_arms(assign):
        policy = ua.evaluate(trial.study(decision={"assign": assign}, estimate=RAS), trial.rows).policy(
            "champion", budget=1
        )
        allocated = policy.allocate(trial.rows)
        assert allocated["unit"].equals(trial.rows["order_id"])
        return allocated.groupby(trial.rows["client_id"])["arm"].nunique().max()

    assert most_arms("client") == 1 < most_arms("row")


def test_frames_files_and_the_long_layout_agree(trial, tmp_path):
    study = trial.study(data={"client": None}, estimate=RAS)
    policy = ua.evaluate(study, trial.rows).policy("challenger", budget=1)
    expected = policy.allocate(trial.rows)
    assert policy.allocate(pl.from_pandas(trial.rows)).equals(expected)
    trial.rows.to_csv(tmp_path / "units.csv", index=False)
    assert policy.allocate_to(tmp_path / "units.csv", tmp_path / "arms.csv") == expected["arm"].value_counts().to_dict()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "arms.csv"), expected)
    study["models"]["challenger"] = {"layout": "long", "predicted": {"gmv": "level"}}
    long = long_predictions(trial)
    allocated = (
        ua.evaluate(study, trial.rows, predictions={"challenger": long}).policy("challenger", budget=1).allocate(long)
    )
    assert allocated.astype({"unit": int}).sort_values("unit")["arm"].tolist() == expected["arm"].tolist()


def test_refusals(trial, tmp_path):
    result = ua.evaluate(trial.study(estimate=RAS), trial.rows)
    policy = result.policy("champion", budget=1)
    (tmp_path / "arms.csv").write_text("earlier")
    gap = trial.rows.assign(**{"champion_10%": np.where(trial.rows["order_id"] == 7, np.nan, 1)})
    for call, words in [
        (lambda: policy.allocate_to(gap, tmp_path / "arms.csv"), "empty for 1 unit, such as '7'"),
        (lambda: policy.allocate(trial.rows.drop(columns="champion_20%")), "no column 'champion_20%'"),
        (lambda: policy.allocate_to(tmp_path / "arms.csv", tmp_path / "arms.csv"), "overwritten"),
        (lambda: result.policy("champoin", budget=1), "Did you mean 'champion'"),
        (lambda: result.policy("champion"), "one limit"),
        (lambda: result.policy("champion", budget=-1), "cheapest arm alone already exceeds"),
        (lambda: ua.Policy.load(tmp_path / "arms.csv"), "not a saved policy"),
    ]:
        with pytest.raises(ua.InputError, match=words):
            call()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_failed_trial_gives_a_policy_only_to_those_who_insist():
    rows = one_arm_rows()
    result = ua.evaluate(one_arm_study(estimate=RAS), rows.assign(tau=rows["tau"].where(rows["id"] > 100)))
    with pytest.raises(ua.InputError, match="failed 'coverage'"):
        result.policy("m", budget=0.5)
    assert result.policy("m", budget=0.5, insist=True).expected_spend == pytest.approx(0.5)


def test_a_profile_is_a_count_of_the_allocation(trial):
    policy = ua.evaluate(trial.study(estimate=RAS), trial.rows).policy("champion", budget=1)
    units = trial.rows.assign(city=np.where(trial.rows["client_id"] % 3, "Oslo", None), age=trial.rows.index % 100)
    expected = policy.allocate(units).groupby([units["city"].fillna(""), "arm"]).size()
    found = policy.profile(units, by="city")
    assert found.set_index(["city", "arm"])["units"].to_dict() == expected.to_dict()
    assert found.groupby("city")["share"].sum().tolist() == pytest.approx([1, 1])
    bands = policy.profile(units, by=["age", "city"])["age"].unique().tolist()
    assert bands == ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 99"]


def test_a_units_roi_is_that_of_its_last_step_or_else_its_first():
    """The three customers of docs/method.md, with enough money for the steps of ROI 4 and 3."""
    units = pd.DataFrame({"tau_1": [4.0, 1, 2], "tau_2": [5.0, 6, 1]})
    rows = pd.concat([units.assign(arm=arm, y=units.get(f"tau_{arm}", 0)) for arm in range(3)])
    study = one_arm_study({"control": 0}, {"uplift": {"y": "tau_{arm}"}}, cost={"rates": {1: 1, 2: 2}}, estimate=EXACT)
    allocated = ua.evaluate(study, rows).policy("m", budget=1).allocate(units, roi=True)
    assert allocated[["arm", "roi"]].to_numpy().tolist() == [["1", 4], ["2", 3], ["0", 2]]


@pytest.mark.parametrize("fold", [None, "fold"])
def test_segments_show_the_one_overall_policy(fold):
    rows = one_arm_rows(6000).assign(kind=lambda rows: np.where(rows["tau"] > 1, "keen", "cool"))
    rows["fold"] = np.where(rows["id"] < 50, 2, rows["id"] % 2)
    study = one_arm_study({"segments": ["kind"], "unit": "id", "fold": fold}, decision={"budgets": [0.3]}, estimate=RAS)
    result, share = ua.evaluate(study, rows), (rows["kind"] == "keen").mean()
    keen, cool = ({"model": "m", "segment": f"kind={kind}"} for kind in ("keen", "cool"))
    assert row(result.metrics, metric="spent", **cool)["estimate"] == pytest.approx(0.3)  # a budget of its own
    assert row(result.metrics, metric="policy_spent", **cool)["estimate"] == pytest.approx(0, abs=1e-3)
    assert row(result.metrics, metric="policy_share", arm="on", **keen)["estimate"] == pytest.approx(
        0.3 / share, abs=1e-3
    )
    gain = row(result.metrics, metric="policy_gain", **keen)
    assert gain["low"] < rows["tau"].nlargest(1800).sum() / (share * 6000) < gain["high"]
