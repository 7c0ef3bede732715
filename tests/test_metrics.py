"""What each metric sees, and the ways of giving a model."""

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from benchmarks.claims import featureless_out_of_fold
from tests.helpers import (
    EXACT,
    QUICK,
    assert_same_estimates,
    assert_same_tables,
    estimate,
    one_arm_rows,
    one_arm_study,
    refusal,
    row,
)


def noiseless(effects, **columns):
    """Each kind of customer once in every arm, so that measured effects are the true ones."""
    frames = [pd.DataFrame({"arm": arm, "y": np.array(y, float), **columns}) for arm, y in effects.items()]
    return pd.concat([frames[0].assign(arm="off", y=0.0), *frames], ignore_index=True)


def test_dini_sees_a_bad_head_that_qini_forgives():
    # Ranked as listed: the first fifth is harmed, the next fifth is helped, and the rest are not moved.
    rows = noiseless({"on": [-2, -1, 3, 4, 0, 0, 0, 0, 0, 0]}, tau=-np.arange(10.0))
    result = ua.evaluate(one_arm_study(estimate=EXACT), rows)
    # By hand: the curve is 0, -2, -3, 0, 4, 4, … 4, whose area is 2.1; the chord's is 2.
    assert estimate(result, "m", "qini", arm="on") == pytest.approx(0.1 / 4)
    assert estimate(result, "m", "dini", arm="on") < -0.1


def test_aucc_sees_the_right_uplift_order_with_the_wrong_roi_order():
    # The first customer gains 3 for 10, the second 2 for 1. Both models know the gains; one thinks costs equal.
    rows = noiseless({"on": [3, 2]}, tau=[3, 2], true_cost=[10, 1], same_cost=[1, 1])
    rows["paid"] = rows["true_cost"] * (rows["arm"] == "on")
    study = one_arm_study(cost={"column": "paid"}, estimate=EXACT)
    study["models"] = {name: {"uplift": {"y": "tau", "paid": name}} for name in ("same_cost", "true_cost")}
    result = ua.evaluate(study, rows)
    assert estimate(result, "same_cost", "qini", arm="on") == estimate(result, "true_cost", "qini", arm="on") > 0
    # By hand: areas of 19 and 36 under a chord with 27.5.
    assert estimate(result, "same_cost", "aucc", arm="on") == pytest.approx(19 / 27.5)
    assert estimate(result, "true_cost", "aucc", arm="on") == pytest.approx(36 / 27.5)


def test_only_multi_arm_scores_see_arms_that_are_wrong_against_each_other():
    small, large = np.array([4, 3, 2, 1.0]), np.array([5, 3.8, 2.6, 1.4])
    rows = noiseless({"s": small, "l": large}, right_s=small, right_l=large, wrong_s=small / 10, wrong_l=large)
    study = one_arm_study(cost={"rates": {"s": 1, "l": 2}}, estimate=EXACT)
    study["models"] = {name: {"uplift": {"y": f"{name}_{{arm}}"}} for name in ("wrong", "right")}
    gaps = (
        ua.evaluate(study, rows)
        .comparisons.query("baseline == 'wrong' and arm.isna()")
        .groupby("metric")["estimate"]
        .max()
    )
    assert (gaps[["qini", "auuc", "dini", "aucc", "autoc"]] == 0).all()
    assert (gaps[["ras_aucc", "mt_aucc"]] > 0.05).all()


def test_readings_of_three_customers_by_hand():
    """The example that docs/method.md teaches with."""
    small, large = np.array([4, 1, 2.0]), np.array([5, 6, 1.0])
    rows = noiseless({"s": small, "l": large}, t_s=small, t_l=large)
    study = one_arm_study(
        model={"uplift": {"y": "t_{arm}"}}, cost={"rates": {"s": 1, "l": 2}}, decision={"budgets": [1]}
    )
    result = ua.evaluate(study | {"estimate": EXACT}, rows)
    curve = result.curves.query("model == 'm' and curve == 'ras'")
    np.testing.assert_allclose(3 * curve[["x", "y"]], [[0, 0], [1, 4], [3, 10], [4, 12], [5, 13], [6, 12]])
    found = {
        name: estimate(result, "m", name) for name in ("gain", "roi", "lift", "relative_lift", "ras_gain", "ras_aucc")
    }
    assert found == pytest.approx(
        {"gain": 10 / 3, "roi": 10 / 3, "lift": 1, "relative_lift": 3 / 7, "ras_gain": 13 / 18, "ras_aucc": 13 / 72}
    )
    mix = result.curves.query("curve == 'arm_mix' and threshold == 3").set_index("arm")["y"]
    assert mix.to_dict() == pytest.approx({"off": 1 / 3, "s": 1 / 3, "l": 1 / 3})


def test_uplift_at_deciles_and_autoc_by_hand():
    result = ua.evaluate(one_arm_study(estimate=EXACT), noiseless({"on": [3] + [1] * 9}, tau=-np.arange(10.0)))
    assert [estimate(result, "m", "uplift_at", arm="on", at=at) for at in (0.1, 0.2, 0.3)] == pytest.approx(
        [3, 2, 5 / 3]
    )
    assert result.curves.query("curve == 'decile'")["y"].tolist() == pytest.approx([3] + [1] * 9)
    # The top share q has mean 3 up to 0.1, then 1 + 0.2/q; the mean of all is 1.2.
    assert estimate(result, "m", "autoc", arm="on") == pytest.approx(0.3 + 0.9 + 0.2 * np.log(10) - 1.2)


def test_the_mean_over_arms_follows_arm_mix(trial):
    result = ua.evaluate(trial.study(decision={"arm_mix": {"10%": 3, "20%": 1}}, estimate=QUICK), trial.rows)
    small, large, mean = (estimate(result, "challenger", "qini", arm=arm) for arm in ("10%", "20%", None))
    assert mean == pytest.approx(0.75 * small + 0.25 * large)


def test_nulls_and_shaky_ratios_say_why(trial):
    rows = one_arm_rows()
    rows["y"] -= rows.groupby("arm")["y"].transform("mean") - 0.001 * (rows["arm"] == "on")
    assert "unstable" in row(ua.evaluate(one_arm_study(estimate=QUICK), rows).metrics, metric="qini", arm="on")["note"]
    study = trial.study(
        cost={"rates": {"0%": 0.05, "10%": 0.1, "20%": 0.2}}, decision={"subsidy_rates": [0.01]}, estimate=QUICK
    )
    result = ua.evaluate(study, trial.rows)
    gain = row(result.metrics, model="champion", metric="gain", outcome="gmv")
    assert np.isnan(gain["estimate"]) and "already exceeds" in gain["note"]
    assert set(result.verdicts["verdict"]) == {"undecided"}


@pytest.mark.parametrize("rows", [2000, 150_000])
def test_a_bare_score_may_be_shifted_and_rescaled(rows):
    frame, study = (
        one_arm_rows(rows),
        one_arm_study(model={"score": "tau"}, decision={"budgets": [0.9]}, estimate=QUICK),
    )
    usual, moved = ua.evaluate(study, frame), ua.evaluate(study, frame.assign(tau=frame["tau"] * 7 - 40))
    assert_same_tables(usual, moved, ["metrics", "verdicts"])
    assert estimate(moved, "m", "spent") == pytest.approx(0.9)  # although every score is below zero
    assert not set(usual.metrics["metric"]) & {"ate_error", "promised_gain"}


def test_levels_and_uplifts_rank_alike(trial):
    rows = trial.rows.assign(
        **{f"tau_{a}": trial.rows[f"champion_{a}"] - trial.rows["champion_0%"] for a in ("10%", "20%")}
    )
    study = trial.study(cost={"per": None}, models={"challenger": None}, estimate=QUICK | {"estimator": "ipw"})
    assert_same_estimates(
        ua.evaluate(study, rows), ua.evaluate(study | {"models": {"champion": {"uplift": {"gmv": "tau_{arm}"}}}}, rows)
    )


def long_predictions(trial):
    wide = trial.rows.set_index("order_id").filter(like="challenger_").rename(columns=lambda name: name.split("_")[1])
    return wide.rename_axis(columns="discount").stack().rename("level").reset_index().sample(frac=1, random_state=0)


def test_the_long_layout_is_the_wide_one(trial):
    study = trial.study(models={"challenger": {"layout": "long", "predicted": {"gmv": "level"}}}, estimate=QUICK)
    long = long_predictions(trial)
    found = ua.evaluate(study, trial.rows, predictions={"challenger": long})
    assert_same_tables(found, ua.evaluate(trial.study(estimate=QUICK), trial.rows))
    assert "repeated" in refusal(study, trial.rows, predictions={"challenger": pd.concat([long, long[:1]])})
    assert "no rows for the arm '20%'" in refusal(
        study, trial.rows, predictions={"challenger": long.query("discount != '20%'")}
    )


def test_a_segment_is_its_rows_evaluated_alone(trial):
    rows = trial.rows.assign(city=np.where(trial.rows["client_id"] % 3, "north", "NA"))
    rows.loc[rows.query("discount == '0%'").index[:5], "city"] = "only control"
    result = ua.evaluate(trial.study(data={"segments": ["city"]}, estimate=QUICK), rows)
    alone = ua.evaluate(trial.study(estimate=QUICK), rows[rows["city"] == "NA"]).metrics.query(
        "metric != 'top_clients_share'"
    )
    within = result.metrics.query("segment == 'city=NA'")
    np.testing.assert_allclose(within[["estimate", "low", "rows"]], alone[["estimate", "low", "rows"]], atol=1e-9)
    assert "with no rows of" in row(result.metrics, segment="city=only control", model="champion")["note"]


def test_folds_cure_the_negative_qini_of_a_model_with_no_features():
    found = featureless_out_of_fold(0)
    assert found["pooled"] < -0.01
    assert found["within folds"] == pytest.approx(0, abs=1e-12)


def test_within_folds_a_shift_of_one_fold_changes_nothing():
    rows = one_arm_rows().assign(fold=lambda frame: frame["id"] % 4)
    study = one_arm_study({"fold": "fold"}, {"score": "tau"}, estimate=QUICK | {"estimator": "ipw"})
    usual = ua.evaluate(study, rows)
    assert_same_estimates(usual, ua.evaluate(study, rows.assign(tau=rows["tau"] + 10 * rows["fold"])))
    pooled = ua.evaluate(one_arm_study(estimate=QUICK), rows)
    assert estimate(usual, "m", "qini", arm="on") == pytest.approx(estimate(pooled, "m", "qini", arm="on"), rel=0.05)


def test_assigning_by_client_ignores_predictions_that_have_seen_outcomes():
    """There is no effect, but the second day's predictions give away the first day's outcome and arm."""
    random = np.random.default_rng(0)
    treated, habit = random.random(3000) < 0.5, random.standard_normal(3000)
    first = pd.DataFrame(
        {"client": np.arange(3000), "day": "2026-01-01", "arm": np.where(treated, "on", "off"), "y": habit}
    )
    rows = pd.concat(
        [first.assign(tau=random.standard_normal(3000)), first.assign(day="2026-01-02", tau=habit * (2 * treated - 1))]
    )
    study = one_arm_study({"client": "client", "date": "day"}, estimate=QUICK)
    by_row, by_client = (ua.evaluate(study | {"decision": {"assign": how}}, rows) for how in ("row", "client"))
    assert estimate(by_row, "m", "ras_gain") > 0.15
    assert abs(estimate(by_client, "m", "ras_gain")) < 0.04
