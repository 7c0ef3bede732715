"""Models and arms that come and go. Expected values are those of plain studies on rows chosen by hand."""

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import assert_same_tables, refusal, row, status
from tests.pipelines import FIRST, Project, day
from uplift_assets.results.tables import TABLES
from uplift_assets.simulate import simulate_trial

TRIAL = simulate_trial(
    9000, arms=3, days=6, shares=[0.5, 0.3, 0.2], models={"a": 1, "b": 0.5, "c": 0.1}, responsiveness=4
)
SHARES = {"0%": 0.5, "10%": 0.3, "20%": 0.2}


def study_with(lifetimes, **sections):
    study = TRIAL.study(
        decision={"budgets": [1]}, estimate={"curves": ["ras"], "cuts": 20, "replicates": 100}, **sections
    )
    return study | {"models": {name: study["models"][name] | dates for name, dates in lifetimes.items()}}


def on(rows, first=1, last=6):
    return rows["day"].between(str(day(first)), str(day(last)))


def without_predictions(model, first, last):
    return TRIAL.rows.assign(
        **{name: TRIAL.rows[name].mask(on(TRIAL.rows, first, last)) for name in TRIAL.rows.filter(like=f"{model}_")}
    )


def assert_same_rows(result, expected, model):
    for name in ("metrics", "comparisons", "curves"):
        tables = [
            getattr(each, name).query(f"model == {model!r}").reset_index(drop=True) for each in (result, expected)
        ]
        pd.testing.assert_frame_equal(*tables, rtol=1e-8, obj=name)


def test_each_pair_is_compared_on_the_days_that_it_shares(tmp_path):
    study, rows = study_with({"a": {}, "b": {}, "c": {"since": day(4)}}), without_predictions("c", 1, 3)
    result = ua.evaluate(study, rows)
    whole = ua.evaluate(study_with({"a": {}, "b": {}}), rows)
    late = ua.evaluate(study_with({"a": {}, "b": {}, "c": {}}), rows, start=day(4))
    for model, expected in (("a", whole), ("b", whole), ("best_mix", whole), ("c", late)):
        assert_same_rows(result, expected, model)
        assert result.policy(model).upper == expected.policy(model).upper
    assert [row(result.verdicts, model=name, baseline="a")["since"] for name in "bc"] == [str(day(1)), str(day(4))]
    assert result.failed_checks == [] and f"'c': measured on {day(4)} to {day(6)} only" in result.to_markdown()
    assert result.plan(model="c").rows == late.plan(model="c").rows
    ua.Totals.of(study, rows).save(tmp_path / "totals.parquet")
    assert_same_tables(ua.evaluate(study, ua.Totals.load(tmp_path / "totals.parquet")), result)
    result.write(tmp_path / "out")
    too_early = ua.evaluate(study_with({"a": {}, "c": {"since": day(3)}}), rows)
    assert "c lacks a prediction" in too_early.verdicts["reason"][0]


def test_a_model_that_has_ended_is_compared_but_not_recommended():
    result = ua.evaluate(study_with({"a": {}, "c": {"until": day(5)}}), without_predictions("c", 6, 6))
    assert_same_rows(result, ua.evaluate(study_with({"a": {}, "c": {}}), TRIAL.rows, end=day(5)), "c")
    assert result.verdicts["verdict"][0] == "better" and "Switch" not in result.advice


@pytest.mark.parametrize("lifetimes", [{"a": {"until": day(3)}, "b": {}}, {"a": {}, "b": {"promoted": day(4)}}])
def test_a_promotion_changes_the_baseline_from_its_date(lifetimes):
    earlier, later = (ua.evaluate(study_with(lifetimes), TRIAL.rows, end=day(last)) for last in (3, 6))
    assert_same_tables(earlier, ua.evaluate(study_with({"a": {}, "b": {}}), TRIAL.rows, start=FIRST, end=day(3)))
    assert later.verdicts[["model", "baseline"]].iloc[0].tolist() == ["a", "b"]


def test_a_challenger_with_no_rows_yet_is_left_out():
    result = ua.evaluate(study_with({"a": {}, "b": {}, "c": {"since": day(8)}}), TRIAL.rows, end=day(9))
    assert set(result.verdicts["model"]) == {"a", "b"} and "Switch" in str(result)


def stopped(to_control=False):
    """From day 4 on, the deepest discount's rows are gone, or got nothing."""
    rows = TRIAL.rows.copy()
    gone = on(rows, 4) & (rows["discount"] == "20%")
    rows.loc[on(rows, 4), ["a_20%", "b_20%"]] = np.nan
    return rows.assign(discount=rows["discount"].mask(gone, "0%")) if to_control else rows[~gone]


def test_a_stopped_arm_leaves_the_other_arms_all_their_days():
    arms, rows = {"20%": {"until": day(3)}}, stopped()
    result = ua.evaluate(study_with({"a": {}, "b": {}}, data={"shares": SHARES}, arms=arms), rows)
    two_arms = study_with(
        {"a": {}, "b": {}}, data={"shares": {"0%": 0.625, "10%": 0.375}}, cost={"rates": {"10%": 0.1}}
    )
    assert_same_tables(
        result, ua.evaluate(two_arms, rows[rows["discount"] != "20%"], start=FIRST, end=day(6)), set(TABLES)
    )
    assert result.policy("b").arms == ["0%", "10%"] and "which has stopped" in str(result)
    assert "not live on that date, such as in row" in refusal(study_with({"a": {}}, arms=arms), TRIAL.rows)


def test_shares_that_change_with_it_are_declared_by_date():
    def evaluated(**data):
        study = study_with({"a": {}, "b": {}}, data={"shares": SHARES, **data}, arms={"20%": {"until": day(3)}})
        return ua.evaluate(study | {"estimate": study["estimate"] | {"estimator": "ipw"}}, rows)

    rows = stopped(to_control=True)
    assert status(evaluated(), "sample_ratio") == "fail"
    result, used = evaluated(shares_since={day(4): {"0%": 0.7, "10%": 0.3}}), rows[rows["discount"] != "20%"]
    treated = np.where(on(used, 4), 0.3, 0.375)
    by_hand = (used["gmv"] * np.where(used["discount"] == "10%", 1 / treated, -1 / (1 - treated))).mean()
    assert status(result, "sample_ratio") == "pass"
    assert row(result.metrics, metric="ate", outcome="gmv")["estimate"] == pytest.approx(by_hand)


def test_a_new_arm_starts_the_tables_again_and_so_does_a_stop_with_a_propensity_column():
    rows = TRIAL.rows[on(TRIAL.rows, 3) | (TRIAL.rows["discount"] != "20%")]
    result = ua.evaluate(study_with({"a": {}, "b": {}}, arms={"20%": {"since": day(3)}}), rows)
    assert_same_rows(result, ua.evaluate(study_with({"a": {}, "b": {}}), rows, start=day(3)), "b")
    study = study_with({"a": {}}, data={"propensity": "p"}, arms={"20%": {"until": day(3)}})
    assert ua.evaluate(study, stopped().assign(p=0.5)).dates.first == day(4)


@pytest.mark.parametrize(
    ("lifetimes", "sections", "words"),
    [
        ({"a": {"since": day(3), "until": day(2)}}, {}, "until is before since"),
        ({"a": {"since": day(3)}}, {"data": {"date": None}}, "need data.date"),
        ({"a": {"since": day(3), "promoted": day(2)}}, {}, "when it is not live"),
        ({"a": {}}, {"arms": {"0%": {"until": day(2)}}}, "is the control arm"),
        ({"a": {}}, {"arms": {"25%": {"until": day(2)}}}, "has no rate or share"),
        ({"a": {}}, {"arms": {"20%": {"end": day(2)}}}, "An arm has since, until"),
        ({"a": {}}, {"data": {"shares": SHARES, "shares_since": {day(2): {"0%": 0.7, "10%": 0.3}}}}, "lacks '20%'"),
    ],
)
def test_refusals(lifetimes, sections, words):
    assert words in refusal(study_with(lifetimes, **sections), TRIAL.rows)


def test_adding_promoting_and_stopping_change_no_stored_result(tmp_path):
    project = Project(tmp_path, days=4, arms_in_trial=3, windows=(3,))
    for number in (3, 4):
        project.file(number).unlink()
    project.backfill()
    before = {name: when for name, when in project.written().items() if "history" not in name}
    scores = project.trial.rows.set_index("order_id").filter(like="challenger_")[1000:] * 1.1
    scores.to_parquet(tmp_path / "third.parquet", index=True)
    third = {"path": "third.parquet", "predicted": {"gmv": "challenger_{arm}"}, "since": day(3)}
    models = project.settings["models"]
    models = {"champion": models["champion"] | {"until": day(3)}, "third": third}
    project.change(models=models, arms={"20%": {"until": day(2)}})
    assert project.due() == {}
    project.deliver(3, lambda rows: rows[rows["discount"] != "20%"].drop(columns="challenger_20%"))
    project.deliver(4, lambda rows: rows[rows["discount"] != "20%"].drop(columns=list(rows.filter(like="champion"))))
    with dg.instance_for_test() as instance:
        assert project.settle(instance) == "Up to date."
    changed = {name for name, when in project.written().items() if before.get(name, when) != when}
    assert changed == {f"last_3d/report/{day(2)}.html"} and not (project.store / "superseded").exists()
    expected = ua.evaluate(project.study, start=day(2), end=day(4))
    for name in set(TABLES) - {"verdicts"}:
        pd.testing.assert_frame_equal(
            project.stored(f"last_3d/{name}", 4), getattr(expected, name), rtol=1e-8, obj=name
        )
    since = project.stored("last_3d/verdicts", 4).query("baseline == 'challenger'").set_index("model")["since"]
    assert since.to_dict() == {"champion": str(FIRST), "third": str(day(3))}
    assert "whether third beats challenger" in project.backfill()
    assert ua.Policy.load(project.store / f"last_3d/policy/{day(4)}.json").arms == ["0%", "10%"]
