"""Verdicts, and the checks that can withhold them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import uplift_assets as ua
from benchmarks import calibrate, claims
from benchmarks.worlds import World
from tests.helpers import QUICK, estimate, one_arm_rows, one_arm_study, row, status
from uplift_assets.forecast.estimate import METRICS
from uplift_assets.results.history import history_sums, history_table
from uplift_assets.results.tables import records
from uplift_assets.simulate import simulate_trial

RAS = {"curves": ["ras"], "replicates": 400, "cuts": 40}


def verdict_on(tau, rows=4000, others=None, **decision):
    frame = one_arm_rows(rows)
    frame = frame.assign(old=frame["tau"] + np.random.default_rng(1).normal(0, 2, rows))
    frame["new"] = tau(frame)
    study = one_arm_study(decision=decision, estimate=RAS)
    study["models"] = {"old": {"uplift": {"y": "old"}}, "new": {"uplift": {"y": "new"}}, **(others or {})}
    result = ua.evaluate(study, frame)
    return row(result.verdicts, model="new", baseline="old"), result


@pytest.mark.parametrize(
    ("tau", "min_gain", "expected"),
    [
        (lambda rows: rows["tau"], 0, "better"),
        (lambda rows: -rows["tau"], 0, "worse"),
        (lambda rows: rows["tau"], 5, "no_useful_gain"),
        (lambda rows: rows["old"], 0, "undecided"),
    ],
)
def test_each_verdict(tau, min_gain, expected):
    verdict, result = verdict_on(tau, min_gain=min_gain)
    assert verdict["verdict"] == expected
    assert set(zip(result.verdicts["model"], result.verdicts["baseline"], strict=True)) == {
        ("new", "old"),
        *((model, rival) for model in ("new", "old") for rival in ("flat", "best_mix")),
    }


def test_the_verdict_is_at_the_first_subsidy_rate_then_the_first_budget(trial):
    def place(**decision):
        verdict = ua.evaluate(trial.study(decision=decision, estimate=RAS), trial.rows).verdicts.iloc[0]
        return verdict["metric"], verdict["at"]

    assert place(budgets=[2, 1], subsidy_rates=[0.05, 0.02]) == ("gain", 0.05)
    assert place(budgets=[2, 1]) == ("gain", 2)
    assert place()[0] == "ras_gain"


def test_an_undecided_verdict_says_how_much_more_data():
    verdict, _ = verdict_on(lambda rows: rows["tau"], min_gain=0.14)
    assert verdict["verdict"] == "undecided"
    # The textbook's sample size for 80% power: ((z + 0.84) × standard error / distance)².
    z = norm.isf(0.0125)
    std_error = (verdict["high"] - verdict["low"]) / 2 / z
    assert verdict["data_needed"] == pytest.approx(
        ((z + 0.84) * std_error / (verdict["estimate"] - 0.14)) ** 2, rel=0.2
    )
    assert "times the data" in verdict["reason"]


def test_alpha_is_divided_among_challengers():
    alone, _ = verdict_on(lambda rows: rows["tau"])
    among, _ = verdict_on(lambda rows: rows["tau"], others={name: {"uplift": {"y": "old"}} for name in "abc"})
    widening = (among["high"] - among["low"]) / (alone["high"] - alone["low"])
    tail = 0.0125
    assert widening == pytest.approx(norm.ppf(tail / 4) / norm.ppf(tail), rel=0.005)


@pytest.mark.parametrize(
    ("clients", "has_interval", "verdict"), [(5, False, "undecided"), (9, True, "undecided"), (10, True, "better")]
)
def test_few_clients(clients, has_interval, verdict):
    rows = one_arm_rows().assign(client=lambda frame: frame["id"] % clients)
    found = ua.evaluate(one_arm_study({"client": "client"}, estimate=RAS), rows).verdicts.iloc[0]
    assert (pd.notna(found["low"]), found["verdict"]) == (has_interval, verdict)


def test_a_handful_of_conversions_is_never_better():
    rows = one_arm_rows(4000)
    rows["y"] = np.where(rows["arm"] == "on", rows["tau"] > 2, rows["id"] % 500 == 0)
    result = ua.evaluate(one_arm_study(estimate=RAS), rows)
    assert result.verdicts["low"][0] > 0
    assert (status(result, "enough_data"), result.verdicts["verdict"][0]) == ("warn", "undecided")


def confounded(chance, rows=20_000):
    random, frame = np.random.default_rng(2), one_arm_rows(rows)
    frame["p_on"] = chance(frame["tau"].rank(pct=True))
    frame["arm"] = np.where(random.random(rows) < frame["p_on"], "on", "off")
    return frame.assign(p=np.where(frame["arm"] == "on", frame["p_on"], 1 - frame["p_on"]))


@pytest.mark.parametrize(
    "chance", [lambda rank: 0.3 + 0.4 * rank, lambda rank: 0.4 + 0.2 * (abs(rank - 0.5) < 0.1)], ids=["slope", "bulge"]
)
def test_a_confounded_trial_is_withheld_unless_its_chances_are_given(chance):
    result = ua.evaluate(one_arm_study(estimate=RAS), confounded(chance))
    assert set(result.verdicts["verdict"]) == {"withheld"}
    assert "group_ratio" in result.verdicts["reason"][0]
    weighted = ua.evaluate(one_arm_study({"propensity": "p"}, estimate=RAS), confounded(chance))
    assert (status(weighted, "group_ratio"), status(weighted, "overlap")) == ("pass", "pass")


def test_group_ratio_reports_its_slope_and_respects_its_limit():
    rows = confounded(lambda rank: 0.3 + 0.4 * rank)
    result = ua.evaluate(one_arm_study(estimate=RAS, checks={"group_ratio": 0.9}), rows)
    # From 0.7 at the top to 0.3 at the end, over a share of 0.5.
    assert estimate(result, "m", "group_ratio_slope", arm="on") == pytest.approx(-0.8, abs=0.06)
    assert status(result, "group_ratio") == "pass"


def test_overlap_fails_for_rows_with_no_chance_or_the_wrong_column():
    never = confounded(lambda rank: np.where(rank < 0.2, 0, 0.5))
    assert status(ua.evaluate(one_arm_study({"propensity": "p"}, estimate=RAS), never), "overlap") == "fail"
    chance_of_on = one_arm_study({"propensity": "p_on"}, estimate=RAS)
    assert status(ua.evaluate(chance_of_on, confounded(lambda rank: 0.2 + 0 * rank)), "overlap") == "fail"


@pytest.mark.parametrize(("lost", "expected"), [(5, "pass"), (15, "fail")])
def test_coverage_is_judged_in_every_arm(lost, expected):
    rows = one_arm_rows()
    rows.loc[rows.query("arm == 'on'").index[:lost], "tau"] = np.nan
    result = ua.evaluate(one_arm_study(estimate=RAS), rows)
    assert (status(result, "coverage"), result.rows) == (expected, 2000 - lost)
    assert f"m lacks a prediction for {lost} rows" in row(result.checks, check="coverage")["detail"]


def test_a_date_that_lacks_an_arm_is_named_and_can_be_skipped():
    rows = one_arm_rows().assign(day=lambda frame: np.where(frame["id"] < 200, "2026-05-01", "2026-05-02"))
    rows.loc[:199, "arm"] = "off"
    result = ua.evaluate(one_arm_study({"date": "day"}, estimate=RAS), rows)
    assert (result.rows, result.verdicts["verdict"][0]) == (1800, "withheld")
    assert all(part in row(result.checks, check="coverage")["detail"] for part in ("2026-05-01", "--from 2026-05-02"))
    skipped = ua.evaluate(one_arm_study({"date": "day", "skip_dates": ["2026-05-01"]}, estimate=RAS), rows)
    assert skipped.verdicts["verdict"][0] == "better"


def test_sample_ratio_finds_one_bad_day_and_forgives_large_households():
    trial = simulate_trial(40_000, clients=60, arms=2, days=10, shares=[0.5, 0.5], randomise_clients=True, seed=4)
    study = trial.study(data={"shares": {"0%": 0.5, "20%": 0.5}}, estimate=RAS)
    assert abs(trial.rows["discount"].eq("0%").mean() - 0.5) > 0.015  # six standard errors, if rows were independent
    assert status(ua.evaluate(study, trial.rows), "sample_ratio") == "pass"
    rows = simulate_trial(40_000, arms=2, days=10, shares=[0.5, 0.5]).rows
    assert status(ua.evaluate(study, rows), "sample_ratio") == "pass"
    lost = ua.evaluate(study, rows.query("not (day.dt.day == 4 and discount == '20%' and order_id % 4 == 0)"))
    assert status(lost, "sample_ratio") == "fail"
    assert "2026-12-04" in row(lost.checks, check="sample_ratio")["detail"]


def test_ate_error_warns_of_a_wrong_mean_and_of_broken_promises_at_the_budget():
    rows, study = one_arm_rows(20_000), one_arm_study(decision={"budgets": [0.2]}, estimate=RAS)
    outcomes = {
        name: ua.evaluate(study, rows.assign(tau=tau))
        for name, tau in {
            "a tenth off": 1.1 * rows["tau"],
            "half off": 1.5 * rows["tau"],
            "spread": 2 * rows["tau"] - 1,
        }.items()
    }
    assert [status(result, "ate_error") for result in outcomes.values()] == ["pass", "warn", "warn"]
    assert "at budget 0.2" in row(outcomes["spread"].checks, check="ate_error")["detail"]
    assert outcomes["half off"].verdicts["verdict"][0] == "better"


def test_a_small_calibration():
    """`make calibrate` in little. The bounds are where 60 runs at 95% land 99% of the time."""
    world = World(300, 10, 1.0, by_client=True)
    truth = world.truth()
    runs = pd.DataFrame(calibrate.one_trial(world, truth, seed) for seed in range(60))
    assert runs[calibrate.COVERED].mean().min() >= 0.86
    assert 0.92 < runs[calibrate.COVERED].mean().mean() < 0.985
    assert runs["better"].sum() <= 5
    assert runs[calibrate.CHECKS].sum().max() <= 2
    assert runs["ipw"].var() > 1.2 * runs["adjusted"].var()


def test_faults_are_caught_at_a_hundred_thousand_clients():
    drift, boast, _ = (calibrate.checks_on(world, 0) for world in calibrate.FAULTS.values())
    assert drift["group_ratio"] and drift["sample_ratio"] and boast["ate_error"]


def test_history_by_hand():
    study = ua.Study.load(
        {"kind": "forecast", "data": {"actual": "y"}, "models": {name: {"prediction": name} for name in ("old", "new")}}
    )
    values = {"old": [10, 10, 10, 10], "new": [8, 9.5, 10.4, 11]}  # an error: +20%, +5%, -4%, -10%
    shared = {"span": "day", "metric": "mae", "outcome": "y", "arm": None, "axis": None, "at": np.nan}
    metrics = pd.DataFrame(
        {"model": m, "date": d, "rows": 9, "estimate": v, **shared} for m in values for d, v in enumerate(values[m])
    )
    found = history_table(records(history_sums(study, METRICS, metrics))).iloc[0]
    assert found[["periods", "mean_difference", "prio_10", "prdu_5"]].tolist() == pytest.approx([4, -0.275, 0.25, 0.75])


def test_observational_recovers_what_the_naive_estimate_misses():
    found = claims.without_a_trial(1)
    assert found["as if randomised", "ate"] > 2
    assert found["observational", "ate"] == pytest.approx(1, abs=0.06)
    assert not found["observational", "withheld"]


def test_observational_without_overlap_is_withheld_and_says_what_it_assumes():
    rows = claims.confounded_rows(0, 8000)
    rows.loc[rows["loyalty"] < -0.8, "arm"] = 0
    result = ua.evaluate(claims.confounded_study(True) | {"estimate": QUICK}, rows)
    assert (status(result, "overlap"), result.verdicts["verdict"][0]) == ("fail", "withheld")
    assert "no randomised trial" in result.to_markdown()


def test_observational_on_a_confounded_subsample_of_voting(real):
    rows = pd.read_parquet(real / "voting" / "scored.parquet").query("arm in ['control', 'neighbors']")
    # Keep mostly past voters in the treated arm, and mostly the others in control.
    keen = (rows["p2004"] + rows["p2002"] + rows["g2002"]) / 3
    kept = rows[
        np.random.default_rng(0).random(len(rows))
        < np.where(rows["arm"] == "control", 0.5 - 0.4 * keen, 0.2 + 0.8 * keen)
    ]
    data = {"client": "household", "arm": "arm", "control": "control", "outcomes": ["voted"]}
    study = {"models": {"m": {"predicted": {"voted": "challenger_{arm}"}}}, "estimate": RAS | {"adjust_by": []}}
    covariates = {
        "design": "observational",
        "covariates": ["yob", "hh_size", "g2000", "g2002", "p2000", "p2002", "p2004"],
    }
    naive, fitted = (
        row(ua.evaluate(study | {"data": data | extra}, kept).metrics, metric="ate") for extra in ({}, covariates)
    )
    trial_effect = 0.0813  # Gerber, Green and Larimer, table 2: 37.8% against 29.7%
    assert naive["low"] > trial_effect + 0.02
    assert fitted["low"] < trial_effect < fitted["high"]


def test_arms_of_a_few_whole_clients_are_not_adjusted_and_under_ten_are_too_thin():
    world = World(40, 60, shares=(0.34, 0.33, 0.33), by_client=True)
    adjusted, plain = (ua.evaluate(world.study(**RAS, **extra), world.draw(1)) for extra in ({}, {"adjust_by": []}))
    pd.testing.assert_frame_equal(adjusted.verdicts, plain.verdicts)
    few = ua.evaluate(world.study(**RAS), world.draw(1).query("client < 20"))
    assert (status(adjusted, "enough_data"), status(few, "enough_data")) == ("pass", "warn")
    assert "clients, and 10 are needed" in few.verdicts["reason"][0]
