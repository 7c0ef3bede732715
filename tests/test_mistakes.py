"""Each usual mistake is withheld with its own cause, and its cure, followed to the letter, leads to a verdict."""

import re

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from benchmarks import leaks, mistakes, sound
from benchmarks.plain import SCORES, dates, failed, study_of, table_of
from tests.helpers import QUICK, one_arm_rows, one_arm_study, refusal, row, save_study, status
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_trial


def verdict_of(study, rows, **options):
    return ua.evaluate(study, rows, **options).verdicts.iloc[0]


def with_data(study, **data):
    return study | {"data": study["data"] | data}


@pytest.mark.parametrize("model", leaks.MODELS)
def test_a_model_that_was_fitted_on_the_rows(model):
    rows = leaks.fitted_in_sample(model, "amount", seed=1001)
    found = verdict_of(study_of({"m": leaks.GIVEN["levels"]}), rows)
    assert found["verdict"] == "withheld" and "fitted on these rows" in found["reason"]
    vouched = ua.evaluate(study_of({"m": leaks.GIVEN["levels"] | {"fitted": "elsewhere"}}), rows)
    assert (status(vouched, "leak"), failed(vouched)) == ("warn", set())


def test_an_uplift_alone_can_give_a_leak_away():
    rows = leaks.fitted_in_sample("T-learner, forest", "binary", seed=1001)
    assert "leak" in failed(ua.evaluate(study_of({"m": leaks.GIVEN["uplift"]}), rows))


def test_out_of_fold_needs_its_folds_and_gets_wider_intervals():
    rows, model = leaks.fitted_out_of_fold("T-learner, linear", "amount", 1001, rows=6000), leaks.GIVEN["levels"]
    assert "data.fold" in verdict_of(study_of({"m": model}), rows)["reason"]
    assert verdict_of(study_of({"m": model}, fold="fold"), rows)["verdict"] == "better"
    errors = [
        row(ua.evaluate(study_of({"m": model | {"fitted": fitted}}), rows).metrics, model="m", metric="ras_gain")
        for fitted in ("out_of_fold", "elsewhere")
    ]
    assert errors[0]["std_error"] == pytest.approx(2**0.5 * errors[1]["std_error"])


def test_a_table_of_orders_and_its_cure():
    orders, study = mistakes.order_rows(1001, extra=0.3)
    found = verdict_of(study, orders)
    assert found["high"] < 0 and found["verdict"] == "withheld" and "[events]" in found["reason"]
    is_keen, is_treated = np.random.default_rng(1001).random((2, 20_000)) < 0.5
    assigned = table_of(is_treated, client=np.arange(20_000), old=1.0 - is_keen, new=1.0 * is_keen)
    cured = study | {"events": {"sum": {"y": "y"}}}
    assert verdict_of(cured, assigned, events=orders[["client", "y"]])["verdict"] == "better"


def test_what_only_looks_like_orders_is_a_warning_until_the_user_says_what_was_drawn():
    rows, study = mistakes.order_rows(1001, extra=0, clients=3000)
    assert status(ua.evaluate(study, rows), "created_rows") == "warn"
    assert status(ua.evaluate(with_data(study, randomised_by="client"), rows), "created_rows") == "pass"


def test_immature_outcomes_and_their_cure():
    rows, study = mistakes.immature(1001, days=20, rows=84_000)
    found = verdict_of(study, rows)
    assert found["estimate"] > 0 and "Set data.matures_after" in found["reason"]
    cured = ua.evaluate(with_data(study, matures_after=9), rows)
    assert (cured.rows, cured.verdicts["verdict"][0]) == (11 * 4200, "worse")
    assert "days to mature" in refusal(with_data(study, matures_after=20), rows)


def test_a_holiday_on_the_last_date_can_be_vouched_for():
    rows, study = sound.moving_level(1001)
    rows.loc[(rows["day"] == rows["day"].max()) & (rows.index % 4 > 0), "y"] = 0
    assert failed(ua.evaluate(study, rows)) == {"maturity"}
    vouched = ua.evaluate(with_data(study, matures_after=0), rows)
    assert (status(vouched, "maturity"), vouched.rows) == ("warn", len(rows))


def test_clients_in_several_arms_and_the_cure():
    rows, study = mistakes.crossed(1001)
    found = verdict_of(study, rows)
    assert found["verdict"] == "withheld" and "the crossover check failed" in found["reason"]
    assert not failed(ua.evaluate(study, rows.drop_duplicates("client")))
    assert "crossover" not in failed(ua.evaluate(with_data(study, randomised_by="row"), rows))


@pytest.mark.parametrize(("strays", "expected"), [(19, "pass"), (21, "fail")])
def test_declared_clients_may_cross_only_up_to_the_limit(strays, expected):
    rows = one_arm_rows()
    again = rows.head(strays).assign(arm=lambda frame: frame["arm"].map({"on": "off", "off": "on"}))
    study = one_arm_study({"client": "id", "randomised_by": "client"})
    assert status(ua.evaluate(study, pd.concat([rows, again])), "crossover") == expected


@pytest.mark.parametrize(("centre", "width"), [(0.5, 0.16), (0.3, 0.4), (0.2, 0)])
def test_the_chance_of_treatment_is_the_one_cause_named_and_its_cure_works(centre, width):
    rows, study = mistakes.logged_chances(1001, centre=centre, width=width)
    assert ": the propensity check failed. 'p' holds the chance of being treated" in verdict_of(study, rows)["reason"]
    cured = ua.evaluate(study, rows.assign(p=rows["p"].where(rows["arm"] == "1", 1 - rows["p"])))
    assert not failed(cured)
    assert row(cured.metrics, metric="ate")["estimate"] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("name", sound.SOUND)
def test_a_sound_trial_is_not_withheld(name):
    assert sound.one_sound_trial(sound.SOUND[name], 1001)["by"] == set()


def dated_trial(arm_on, days, rows=12_000):
    """`new` knows the effect of arm 1."""
    random = np.random.default_rng(3)
    day, new, old = np.arange(rows) % days, random.random(rows), random.random(rows)
    arm = arm_on(random, day)
    return table_of(arm, day=dates(day), y=random.normal(5 + 2 * new * (arm == 1)), old=old, new=new, zero=0.0)


@pytest.mark.parametrize("shares", [{}, {"shares": {"0": 0.5, "1": 0.5}}])
def test_a_switchback_trial_and_its_cure(shares):
    rows, study = dated_trial(lambda random, day: day % 2, days=40), study_of(SCORES, 0.5, date="day", **shares)
    try:
        advice = verdict_of(study, rows)["reason"]
    except ua.InputError as error:  # with counted shares, no date can be used
        advice = str(error)
    assert 'data.randomised_by = "date"' in advice
    cured = ua.evaluate(with_data(study, randomised_by="date"), rows)
    assert (cured.verdicts["verdict"][0], cured.metrics["clients"][0]) == ("better", 40)


@pytest.mark.parametrize("shares", [{}, {"shares": {"0": 1 / 3, "1": 1 / 3, "2": 1 / 3}}])
def test_an_added_arm_and_its_cure(shares):
    rows = dated_trial(lambda random, day: random.integers(np.where(day < 4, 2, 3)), days=10)
    rows = rows.rename(columns={"old": "old_1", "new": "new_1"}).assign(old_2=0.0, new_2=0.0)
    study = study_of({name: {"uplift": {"y": f"{name}_{{arm}}"}} for name in SCORES}, 0.5, date="day", **shares)
    start, end = re.search(r"--from (\S+) --to (\S+)", verdict_of(study, rows)["reason"]).groups()
    assert verdict_of(study, rows, start=start, end=end)["verdict"] == "better"


def test_the_command_allocates_from_a_withheld_trial_only_if_told_to(tmp_path, capsys):
    rows = one_arm_rows()
    rows.to_parquet(tmp_path / "units.parquet")
    rows.assign(tau=rows["tau"].where(rows["id"] > 100)).to_parquet(tmp_path / "trial.parquet")
    study = save_study(tmp_path / "s.toml", one_arm_study({"path": "trial.parquet"}))
    command = ["allocate", str(study), str(tmp_path / "units.parquet"), "--model=m", "--budget=0.5"]
    assert main([*command, f"--out={tmp_path}/arms.csv"]) == 2
    assert "--insist" in capsys.readouterr().err and not (tmp_path / "arms.csv").exists()
    assert main([*command, f"--out={tmp_path}/arms.csv", "--insist"]) == 0


def with_whales(count):
    rows = one_arm_rows(8000).assign(old=lambda frame: -frame["tau"])
    whales = rows.query("arm == 'on' and tau < 0").index[:count]
    rows.loc[whales, "y"] = 30_000
    return rows, rows.drop(whales), one_arm_study() | {"models": {"old": {"score": "old"}, "new": {"score": "tau"}}}


@pytest.mark.parametrize("data", [{}, {"unit": "id"}, {"client": "id"}])
def test_one_row_that_makes_the_result_is_named_with_the_result_without_it(data):
    rows, others, study = with_whales(1)
    study = with_data(study, **data) | {"decision": {"budgets": [0.5]}, "estimate": {"estimator": "ipw"}}
    found = re.search(r"number 1 in the influence table.*difference is \+([\d.]+)", verdict_of(study, rows)["reason"])
    assert float(found[1]) == pytest.approx(verdict_of(study, others)["estimate"], abs=0.03)


def test_a_cap_is_the_pooled_quantile():
    rows, _, study = with_whales(3)
    assert "without them" in verdict_of(study, rows)["reason"]
    capped = verdict_of(with_data(study, cap={"y": 0.999}), rows)
    by_hand = verdict_of(study, rows.assign(y=rows["y"].clip(upper=rows["y"].quantile(0.999, "lower"))))
    assert (capped["verdict"], capped["estimate"]) == ("better", pytest.approx(by_hand["estimate"], rel=1e-3))


def test_a_cap_also_holds_a_huge_refund():
    rows, others, study = with_whales(1)
    capped = verdict_of(with_data(study, cap={"y": 0.999}), rows.assign(y=rows["y"].replace(30_000, -30_000)))
    assert capped["estimate"] == pytest.approx(verdict_of(study, others)["estimate"], abs=0.01)


def test_a_loose_fit_on_most_of_the_rows_is_never_better():
    rows = leaks.loosely_fitted("boosting, early stopping", seed=1001)
    result = ua.evaluate(study_of({"m": leaks.GIVEN["levels"]}), rows)
    assert result.verdicts["low"][0] > 0 and result.verdicts["verdict"][0] in ("undecided", "withheld")


def test_an_honest_model_that_looks_fitted_can_be_vouched_for():
    rows, study = sound.honest_model(1001, "hedging both ways")
    assert "may have been fitted" in verdict_of(study, rows)["reason"]
    vouched = study_of({"m": leaks.GIVEN["levels"] | {"fitted": "elsewhere"}})
    assert verdict_of(vouched, rows)["verdict"] == "better"


def test_the_dates_that_show_immaturity_are_counted():
    rows, study = sound.moving_level(1001, days=28, rows=56_000)
    age = (rows["day"].max() - rows["day"]).dt.days
    rows.loc[np.random.default_rng(0).random(len(rows)) > (age + 1) / 5, "y"] = 0  # the last four are short
    assert re.search("the last [345] days", verdict_of(study, rows)["reason"])


@pytest.mark.parametrize("leave", [0, 0.3])
def test_clients_who_are_scored_again_are_not_taken_for_orders(leave):
    first, random = one_arm_rows(4000).assign(day="2026-12-01"), np.random.default_rng(0)
    later = [first.assign(day=f"2026-12-0{day}", tau=first["y"])[random.random(4000) >= leave] for day in (2, 3)]
    rows, study = pd.concat([first, *later]), one_arm_study({"client": "id", "date": "day"})
    result = ua.evaluate(study, rows)
    assert "created_rows" not in failed(result) and 'decision.assign = "client"' in result.verdicts["reason"][0]
    assert not failed(ua.evaluate(study | {"decision": {"assign": "client"}}, rows))


def test_wrong_shares_are_not_taken_for_orders():
    rows, study = sound.repeat_clients(1001, drawn="client")
    assert failed(ua.evaluate(with_data(study, shares={"0": 0.57, "1": 0.43}), rows)) == {"sample_ratio"}


def test_before_and_after_is_no_switchback_but_drawn_weeks_are_a_trial():
    study = study_of(SCORES, 0.5, date="day")
    rows = dated_trial(lambda random, day: day >= 10, days=20)
    assert "before and after is no trial" in refusal(study, rows)
    assert "switches" in failed(ua.evaluate(with_data(study, randomised_by="date"), rows))
    weekly = dated_trial(lambda random, day: day // 7 % 2, days=168)
    assert "block in data.block" in verdict_of(with_data(study, randomised_by="date"), weekly)["reason"]
    by_week = weekly.assign(week=weekly["day"].dt.strftime("%G-%V"))
    result = ua.evaluate(with_data(study, randomised_by="date", block="week"), by_week)
    assert result.verdicts["verdict"][0] == "better" and result.clients == by_week["week"].nunique()


def test_a_placeholder_or_a_cap_does_not_hide_a_leak():
    rows, study = leaks.fitted_in_sample("T-learner, linear", "amount", 1001), study_of({"m": leaks.GIVEN["levels"]})
    assert "leak" in failed(ua.evaluate(with_data(study, cap={"y": 0.95}), rows))
    rows.loc[3, ["m_0", "m_1"]] = 99999
    assert "leak" in failed(ua.evaluate(study, rows))


def test_a_cap_leaves_the_cost_as_it_was_paid():
    trial = simulate_trial(20_000, arms=2)
    results = [ua.evaluate(trial.study(data={"cap": cap}, estimate=QUICK), trial.rows) for cap in ({}, {"gmv": 0.8})]
    whole, capped = (row(result.curves, curve="arms", outcome="gmv") for result in results)
    assert capped["y"] < 0.7 * whole["y"]
    assert capped[["x", "subsidy_rate"]].tolist() == pytest.approx(whole[["x", "subsidy_rate"]].tolist())
