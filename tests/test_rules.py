"""Today's rule as a model, and `best_mix` as a policy. Expected values are means worked out in pandas."""

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from benchmarks import mistakes
from benchmarks.plain import failed
from tests.helpers import QUICK, estimate, one_arm_rows, one_arm_study, refusal, row, save_study
from uplift_assets.cli import main

IPW = {"estimator": "ipw", "curves": ["ras"]}


def by_hand(rows, outcome, control):
    """Horvitz and Thompson's mean of the rows that happened to get the rule's arm, less control's mean."""
    share = rows["arm"].map(rows["arm"].value_counts(normalize=True))
    follows_rule = (rows["arm"] == rows["today"]) * rows[outcome] / share
    return follows_rule.mean() - rows.loc[rows["arm"] == control, outcome].mean()


def with_rule(rows=4000):
    rows = one_arm_rows(rows)
    return rows.assign(today=np.where(rows["tau"] > 1.5, "on", "off"))


def study_with(rule=None, data=None, **sections):
    study = one_arm_study({"unit": "id", **(data or {})}, **{"estimate": IPW} | sections)
    return study | {"models": {"today": rule or {"assignment": "today"}, **study["models"]}}


def test_a_rule_on_hillstrom(real):
    rows, raw = pd.read_parquet(real / "hillstrom/scored.parquet"), pd.read_csv(real / "hillstrom/original.csv")
    assert (rows["visit"] == raw["visit"]).all()
    rows["today"] = np.select([raw["recency"] > 6, raw["womens"] == 1], ["control", "womens"], "mens")
    study = {
        "data": {"arm": "arm", "control": "control", "outcomes": ["visit", "spend"], "unit": "unit_id"},
        "models": {"today": {"assignment": "today"}, "all": {"arm": "mens"}},
        "estimate": IPW,
    }
    result = ua.evaluate(study, rows)
    for outcome in ("visit", "spend"):
        found = estimate(result, "today", "gain", outcome=outcome, axis="rule")
        assert found == pytest.approx(by_hand(rows, outcome, "control"), rel=1e-9)
    assert estimate(result, "today", "spent", axis="rule") == pytest.approx((raw["recency"] <= 6).mean())
    means = rows.groupby("arm")["visit"].mean()
    assert estimate(result, "all", "gain", outcome="visit", axis="rule") == pytest.approx(
        means["mens"] - means["control"]
    )


@pytest.mark.parametrize("data", [{}, {"fold": "fold"}])
def test_a_rule_that_does_what_the_model_does_ties_with_it(data):
    rows = with_rule().assign(fold=lambda rows: rows["id"] % 3)
    result = ua.evaluate(study_with(data=data), rows)
    found = result.verdicts.iloc[0]
    assert (found["axis"], found["verdict"]) == ("baseline", "undecided") and abs(found["estimate"]) < 0.1
    assert estimate(result, "today", "gain", axis="baseline") == pytest.approx(by_hand(rows, "y", "off"))
    assert estimate(result, "m", "spent") == pytest.approx((rows["today"] == "on").mean())
    assert result.metrics.query("model == 'today' and metric in ['ras_gain', 'qini']").empty


def test_a_limit_cuts_a_rule_down_at_random_and_never_stretches_it():
    rows = with_rule()
    result = ua.evaluate(study_with(decision={"budgets": [0.1, 0.9]}), rows)
    whole, spend = by_hand(rows, "y", "off"), (rows["today"] == "on").mean()
    assert estimate(result, "today", "gain", at=0.1) == pytest.approx(whole * 0.1 / spend)
    assert estimate(result, "today", "gain", at=0.9) == pytest.approx(whole)
    assert "cut down at random" in result.verdicts["reason"][0]
    assert (result.policy("today", budget=0.9).allocate(rows)["arm"] == rows["today"]).all()


def test_with_a_value_a_rule_stands_as_it_is_even_at_a_loss():
    rows = with_rule()
    result = ua.evaluate(study_with({"arm": "on"}, cost={"fixed": 2}, decision={"value": 1}, estimate={}), rows)
    effect = rows.groupby("arm")["y"].mean().diff()["on"]
    assert estimate(result, "today", "net_gain", axis="best") == pytest.approx(effect - 2, abs=0.05)
    assert result.verdicts["verdict"][0] == "better" and "today spends 2.00" in result.verdicts["reason"][0]


def test_a_rule_as_the_challenger_is_compared_at_its_own_spend():
    rows = with_rule().assign(today=lambda rows: np.where(rows["id"] % 4 == 0, "on", "off"))
    result = ua.evaluate(study_with(decision={"baseline": "m"}), rows)
    at_spend = estimate(ua.evaluate(study_with(decision={"budgets": [0.25]}), rows), "m", "gain", at=0.25)
    found = result.verdicts.iloc[0]
    assert (found["verdict"], found["estimate"]) == ("worse", pytest.approx(by_hand(rows, "y", "off") - at_spend))


def test_a_rule_in_its_own_file_in_any_spelling(tmp_path):
    rows = with_rule()
    rows[["id"]].assign(today=rows["today"].str.upper() + " ")[::-1].to_csv(tmp_path / "rule.csv", index=False)
    study = study_with({"assignment": "today", "path": str(tmp_path / "rule.csv")})
    found = estimate(ua.evaluate(study, rows.drop(columns="today")), "today", "gain", axis="rule")
    assert found == pytest.approx(by_hand(rows, "y", "off"))


def test_a_client_keeps_the_arm_that_the_rule_first_names():
    first = with_rule(1000).assign(day="2026-12-01")
    rows = pd.concat([first, first.assign(day="2026-12-02", today="on")])
    study = study_with(data={"client": "id", "date": "day"}, decision={"assign": "client"})
    result = ua.evaluate(study, rows, start="2026-12-02")
    assert estimate(result, "today", "spent", axis="rule") == pytest.approx((first["today"] == "on").mean())


def test_a_rule_that_saw_the_drawn_arm_gets_no_verdict():
    rows = with_rule().assign(today=lambda rows: rows["arm"].where(rows["id"] % 2 == 0, "off"))
    assert ua.evaluate(study_with(), rows).verdicts["verdict"][0] == "withheld"


@pytest.mark.parametrize(
    ("rule", "cell", "words"),
    [
        ({"assignment": "today"}, "sms", "'today': 1 value is not an arm of the trial, such as in row 8: 'sms'"),
        ({"assignment": "today"}, None, "write control's label"),
        ({"assignment": "arm"}, "on", "the arm that the trial drew"),
        ({"assignment": "todya"}, "on", "Did you mean 'today'"),
        ({"arm": "sms"}, "on", "which the trial did not run"),
        ({"arm": "on", "assignment": "today"}, "on", "Keep one"),
        ({"arm": "on", "score": "tau"}, "on", "different ways of giving a model"),
    ],
)
def test_refusals(rule, cell, words):
    rows = with_rule(100)
    rows.loc[7, "today"] = cell
    assert words in refusal(study_with(rule), rows)


def test_best_mix_as_a_policy_needs_no_predictions(trial, tmp_path):
    study = trial.study(data={"path": "rows.parquet", "client": None}, decision={"budgets": [1.0]}, estimate=QUICK)
    study = save_study(tmp_path / "study.toml", study | {"models": {}})
    trial.rows.to_parquet(tmp_path / "rows.parquet")
    trial.rows[["order_id"]].to_csv(tmp_path / "units.csv", index=False)
    saving = ["--out", tmp_path / "arms.csv", "--save-policy", tmp_path / "policy.json"]
    assert main(list(map(str, ["allocate", study, tmp_path / "units.csv", *saving]))) == 0
    result, arms = ua.evaluate(study), pd.read_csv(tmp_path / "arms.csv")["arm"]
    costs = {arm: estimate(result, "flat", "arm_cost", arm=arm) for arm in ("10%", "20%")} | {"0%": 0}
    assert arms.map(costs).mean() == pytest.approx(1.0, rel=0.08)
    assert row(result.metrics, model="best_mix", metric="policy_share", arm="0%")["estimate"] == pytest.approx(
        (arms == "0%").mean(), abs=0.02
    )
    assert (ua.Policy.load(tmp_path / "policy.json").allocate(trial.rows)["arm"] == arms).all()


@pytest.mark.parametrize(
    "name",
    [
        "order rows, 15% more orders",
        "immature, 14 days, everyone slow",
        "chance of treatment, 10 to 50%",
    ],
)
def test_mistakes_are_caught_before_any_model(name):
    rows, study = mistakes.MISTAKES[name].draw(1001)
    assert mistakes.MISTAKES[name].check in failed(ua.evaluate(study | {"models": {}}, rows))
