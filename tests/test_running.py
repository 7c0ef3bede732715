"""The verdict that is looked at every day, on all the days so far."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import uplift_assets as ua
from benchmarks.running import Schedule
from tests.helpers import one_arm_study, row
from tests.pipelines import FIRST, Project, assert_same_store, broken, day, doubled, provenance
from uplift_assets.simulate import simulate_forecasts, simulate_trial
from uplift_assets.stats.looks import tail_of_a_daily_look

QUICK = {"curves": ["ras"], "cuts": 20, "replicates": 1000}
BOTH = {"old": {"arm": "off"}, "new": {"arm": "on"}}


def bound(days, tightest=28):
    return norm.isf(tail_of_a_daily_look(0.025, days, tightest))


def test_the_bound_by_hand_and_on_random_walks():
    """With q = 8.21: √(2 × 9.21/8.21 × ln(√9.21 / 0.05)) = 3.04. The walks' weekends are twice as busy."""
    assert [bound(28), bound(365)] == pytest.approx([3.04, 3.28], abs=0.005)
    assert min(range(1, 200), key=lambda days: bound(days, 90)) == 90
    sizes = 1.0 + (np.arange(365) % 7 > 4)
    walks = (np.random.default_rng(5).standard_normal((20_000, 365)) * np.sqrt(sizes)).cumsum(axis=1)
    scores = walks / np.sqrt(sizes.cumsum())
    assert (scores > 1.96).any(axis=1).mean() > 0.2
    assert 0.01 < (scores > [bound(days) for days in range(1, 366)]).any(axis=1).mean() < 0.02


def two_rules(effects, clients=3000, keep_their_arm=False):
    """1,000 rows a day, with that day's effect. Half of the variance belongs to the client."""
    random, count = np.random.default_rng(1), 1000 * len(effects)
    client, number = random.integers(clients, size=count), np.arange(count) // 1000
    treated = (random.random(clients)[client] if keep_their_arm else random.random(count)) < 0.5
    y = random.standard_normal(clients)[client] + random.standard_normal(count) + treated * np.array(effects)[number]
    days = pd.Timestamp(FIRST) + pd.to_timedelta(number, "D")
    rows = pd.DataFrame({"client": client, "day": days, "arm": np.where(treated, "on", "off"), "y": y})
    data = {"client": "client", "date": "day", "shares": {"on": 0.5, "off": 0.5}}
    settings = {"decision": {"budgets": [1]}, "estimate": QUICK, "schedule": {"start": FIRST, "windows": [4]}}
    return one_arm_study(data, **settings) | {"models": BOTH}, rows


@pytest.mark.parametrize(("clients", "keep_their_arm"), [(3000, False), (3000, True), (400, True)])
def test_it_is_the_difference_of_means_over_all_days_with_its_clustered_error(clients, keep_their_arm):
    """The textbook's sandwich. Were windows taken as independent, it would be far too narrow for the last."""
    study, rows = two_rules([0.3] * 14, clients, keep_their_arm)
    verdict = Schedule(study, rows).decision(day(14)).verdicts.iloc[0]
    by_arm = rows.groupby("arm")["y"]
    influence = (rows["y"] - by_arm.transform("mean")) / by_arm.transform("size") * np.where(rows["arm"] == "on", 1, -1)
    error = np.sqrt((influence.groupby(rows["client"]).sum() ** 2).sum())
    assert verdict["estimate"] == pytest.approx(by_arm.mean().diff()["on"], abs=0.15 * error)
    assert (verdict["high"] - verdict["low"]) / 2 == pytest.approx(bound(14) * error, rel=0.15)
    assert (verdict["since"], verdict["rows"]) == (str(FIRST), 14_000)
    assert f"over 14 days since {FIRST}" in verdict["reason"] and "disagrees" not in verdict["reason"]


def test_a_gain_too_small_for_any_window_is_shown_in_the_end():
    schedule = Schedule(*two_rules([0.07] * 24))
    assert [schedule.decision(day(n)).verdicts["verdict"][0] for n in (4, 24)] == ["undecided", "better"]


def test_a_latest_window_that_disagrees_is_said_to():
    verdict = Schedule(*two_rules([0.8] * 8 + [0.2] * 4)).decision(day(12)).verdicts.iloc[0]
    assert verdict["verdict"] == "better" and "the latest window disagrees with the long run: +0." in verdict["reason"]


def test_a_winner_that_has_fallen_behind_is_no_longer_better():
    verdict = Schedule(*two_rules([0.8] * 8 + [-0.3] * 4)).decision(day(12)).verdicts.iloc[0]
    assert verdict["low"] > 0 > verdict["changed_to"] and verdict["verdict"] == "undecided"
    assert np.isnan(verdict["data_needed"])


def test_an_earlier_window_that_failed_a_check_is_left_out_and_named():
    study, rows = two_rules([0.3] * 12)
    rows = rows[~((rows["day"] == str(day(6))) & (rows["arm"] == "off") & (rows["y"] > 0))]
    schedule = Schedule(study, rows)
    assert schedule.decision(day(8)).verdicts["verdict"][0] == "withheld"
    verdict = schedule.decision(day(12)).verdicts.iloc[0]
    assert verdict["rows"] == 8000 and f"leaves out {day(5)} to {day(8)}, where 'sample_ratio'" in verdict["reason"]


def test_each_pair_runs_from_the_day_that_both_were_live_through_a_promotion_and_a_stopped_arm():
    trial = simulate_trial(12_000, arms=3, days=12, models={"a": 1, "b": 0.5, "c": 0.7})
    rows = trial.rows[(trial.rows["discount"] != "20%") | (trial.rows["day"] <= str(day(7)))]
    study = trial.study(decision={"budgets": [0.5]}, estimate=QUICK, schedule={"start": FIRST, "windows": [4]})
    study["models"]["b"] |= {"promoted": day(10)}
    study["models"]["c"] |= {"since": day(3)}
    schedule = Schedule(study | {"arms": {"20%": {"until": day(7)}}}, rows)
    before, after = (schedule.decision(day(n)).verdicts for n in (9, 12))
    assert [row(before, model=name, baseline="a")["since"] for name in "bc"] == [str(FIRST), str(day(3))]
    assert [row(after, model=name, baseline="b")["since"] for name in "ac"] == [str(FIRST), str(day(3))]
    assert row(after, model="a", baseline="b")["estimate"] < 0 < row(before, model="b", baseline="a")["estimate"]


def test_a_forecasts_is_the_difference_in_error_over_all_days():
    rows = simulate_forecasts(4000, days=10)
    study = {"kind": "forecast", "data": {"actual": "volume", "client": "client", "date": "day"}}
    study |= {"models": {name: {"prediction": name} for name in ("old", "new")}}
    study |= {"schedule": {"start": rows["day"].min().date(), "windows": [3]}}
    verdict = Schedule(study, rows).decision(rows["day"].max().date()).verdicts.iloc[0]
    by_hand = (rows["new"] - rows["volume"]).abs().mean() - (rows["old"] - rows["volume"]).abs().mean()
    assert (verdict["estimate"], verdict["rows"]) == (pytest.approx(by_hand), 4000)


def test_dagster_stores_that_verdict(backfilled):
    expected = Schedule(backfilled.study, backfilled.trial.rows).decision(day(3)).verdicts
    pd.testing.assert_frame_equal(backfilled.stored("last_2d/verdicts", 3), expected, rtol=1e-6)
    assert set(expected["since"]) == {str(FIRST)}


def test_a_new_day_reads_no_old_row_and_an_old_correction_reaches_the_latest_verdict(tmp_path):
    project, fresh = (Project(tmp_path / name, days=4) for name in ("live", "fresh"))
    project.backfill(None, day(3))
    (project.store / f"trial_rows/{day(1)}.parquet").rename(tmp_path / "aside")
    steps = ["trial_rows", "arm_totals", "client_totals", "last_2d/arm_totals", "last_2d/client_totals"]
    steps += [f"last_2d/{name}" for name in ("ranked_totals", "curves", "scores", "intervals", "replicates", "verdict")]
    assert project.materialize(steps, 4).success and project.stored("last_2d/verdicts", 4)["rows"][0] == 2000
    (tmp_path / "aside").rename(project.store / f"trial_rows/{day(1)}.parquet")
    for each in (project, fresh):
        each.deliver(1, doubled)
    project.backfill(day(1), day(1))
    fresh.backfill()
    pd.testing.assert_frame_equal(*(each.stored("last_2d/verdicts", 4) for each in (project, fresh)), rtol=1e-6)
    project.backfill()
    assert_same_store(project, fresh)


def test_an_old_day_that_turns_bad_does_not_hold_the_verdict(done):
    done.deliver(1, broken)
    assert not done.materialize(["trial_rows"], 1).success
    (done.store / f"last_2d/verdicts/{day(3)}.parquet").unlink()
    assert done.due() == {3: {"last_2d/verdict"}}


def test_an_earlier_window_whose_days_are_all_skipped_no_longer_counts(done):
    done.change(data={"skip_dates": [day(1)]})
    done.backfill()
    assert done.stored("last_2d/verdicts", 3)[["since", "rows"]].iloc[0].tolist() == [str(day(2)), 1000]


def test_after_a_change_of_budget_the_sensor_completes_a_new_verdict_and_leaves_the_old_ones(done):
    done.change(decision={"budgets": [0.5]})
    steps = [f"last_2d/{name}" for name in ("curves", "scores", "intervals", "replicates", "verdict")]
    assert done.materialize(steps, 3).success
    assert f"leaves out {FIRST}, which `uplift-assets backfill`" in done.stored("last_2d/verdicts", 3)["reason"][0]
    assert done.due(unattended=True) == {1: {"last_2d/replicates"}, 3: {"last_2d/verdict"}}
    assert done.materialize(["last_2d/replicates"], 1).success and done.materialize(["last_2d/verdict"], 3).success
    assert done.stored("last_2d/verdicts", 3)["rows"][0] == 1500 and done.stored("last_2d/verdicts", 2)["at"][0] == 1
    assert f"the window to {FIRST}" in provenance(done.store / f"last_2d/verdicts/{day(3)}.parquet")["days"]


def test_one_look_has_its_first_date_too(backfilled):
    assert set(ua.evaluate(backfilled.study, start=day(2)).verdicts["since"]) == {str(day(2))}
