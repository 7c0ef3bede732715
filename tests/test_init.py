"""What `init` makes of a file. Each table is built so that its roles are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import assert_same_tables, one_arm_rows, one_arm_study
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_forecasts, simulate_trial

RANDOM, ROWS = np.random.default_rng(0), 2000
TAU, CHANCE = RANDOM.normal(1, 1, ROWS), RANDOM.uniform(0.1, 0.5, ROWS)
TREATED, BY_CHANCE = RANDOM.integers(2, size=ROWS), (RANDOM.random(ROWS) < CHANCE) * 1
AGE, IDS = RANDOM.integers(18, 80, ROWS), RANDOM.permutation(10**6)[:ROWS]
Y = 5 + TREATED * TAU + RANDOM.standard_normal(ROWS)
PLAIN = {"arm": "treatment", "control": "0", "outcomes": ["revenue"]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(**columns):
    every = {"age": AGE, "treatment": TREATED, "revenue": Y} | columns
    return pd.DataFrame({name: values for name, values in every.items() if values is not None})


def init(rows, *options):
    rows.to_csv("rows.csv", index=False, sep=";", decimal=",")
    return main(["init", "rows.csv", *options])


def labelled(*labels, codes=TREATED):
    return np.array(labels)[codes]


DRAFTS = {
    "discounts": (
        simulate_trial(3000, days=2).rows,
        {"unit": "order_id", "client": "client_id", "date": "day", "control": "0%", "outcomes": ["gmv", "orders"]},
        ["champion", "challenger"],
    ),
    "one arm": (one_arm_rows(300), {"unit": "id", "arm": "arm", "control": "off", "outcomes": ["y"]}, ["model"]),
    "forecasts": (simulate_forecasts(2000), {"client": "client", "date": "day", "actual": "volume"}, ["old", "new"]),
    "no predictions": (table(userid=IDS, past_revenue=AGE * 0.1), PLAIN | {"unit": "userid"}, []),
    "a repeated id": (table(id=IDS % 500, product_id=IDS % 40), PLAIN | {"unit": None, "client": "id"}, []),
    "serial dates": (table(day=46_000 + IDS % 3), {"date": "day"}, []),
    "whole stores": (table(store=IDS % 60, treatment=IDS % 2), {"client": "store"}, []),
    "a recommended arm": (table(recommended_treatment=(TAU > 1) * 1, uplift=TAU), PLAIN, ["model"]),
    "one by any name": (table(variant=labelled("control", "on", codes=(TAU > 1) * 1), uplift=TAU), PLAIN, ["model"]),
    "a flag of control": (table(treatment=None, is_control=TREATED), {"arm": "is_control", "control": "1"}, []),
    "features": (
        table(
            credit_score=TAU, response_score=AGE, parent_sales=AGE, x_0=TAU + 4, x_1=TAU + 5, birth_date="1990-01-01"
        ),
        PLAIN | {"date": None},
        [],
    ),
    "churn": (table(revenue=None, churned=Y > 6), {"outcomes": ["churned"], "goal": "minimise"}, []),
    "the chance of the arm": (
        table(treatment=BY_CHANCE, propensity=np.where(BY_CHANCE, CHANCE, 1 - CHANCE)),
        {"propensity": "propensity", "propensity_of": None},
        [],
    ),
    "the chance of treatment": (
        table(treatment=BY_CHANCE, p_treat=CHANCE),
        {"propensity": "p_treat", "propensity_of": "treatment"},
        [],
    ),
    "a propensity to buy": (
        table(purchase_propensity=CHANCE, propensity=RANDOM.random(ROWS)),
        {"propensity": None},
        [],
    ),
}


@pytest.mark.parametrize("name", DRAFTS)
def test_a_draft_runs_as_it_is(name, capsys):
    rows, data, models = DRAFTS[name]
    assert init(rows) == 0 and "Then run" in capsys.readouterr().out
    study = ua.Study.load("study.toml")
    assert (study.data.model_dump(include=set(data)), list(study.models)) == (data, models)
    result = ua.evaluate(study)
    assert result.rows == len(rows) and not result.failed_checks
    assert main(["init", "rows.csv"]) == 2  # it would overwrite the draft


@pytest.mark.parametrize(
    ("rows", "question", "answer"),
    [
        (table(treatment=labelled("A", "B", codes=BY_CHANCE)), "--control, one of 'A', 'B'", ["--control", "b"]),
        (table(treatment=None, x=TREATED), "Give --arm. It could be 'x'", ["--arm", "x"]),
        (
            table(treatment=None, promo=TREATED, forecast=Y + TAU - 1),
            "Is it a trial, or",
            ["--kind", "forecast", "--outcome", "revenue"],
        ),
        (table(assigned=BY_CHANCE), "It could be 'treatment', 'assigned'", ["--arm", "assigned"]),
        (table(revenue=None, re78=Y, user_id=IDS), "Give --outcome. It could be 'age', 're78'.", ["--outcome", "re78"]),
        (table(revenue=None, sales_04=TAU, sales_06=Y), "Give --outcome", ["--outcome", "sales_06"]),
        (
            table(treatment=None, a=Y + TAU - 1, user_id=IDS),
            "--kind forecast",
            ["--kind=forecast", "--outcome=revenue"],
        ),
        (table(treatment=None, discount=CHANCE, band=TREATED), "put it in a few bands", ["--arm", "band"]),
    ],
)
def test_what_the_file_does_not_show_is_asked(rows, question, answer, capsys):
    assert init(rows) == 2 and question in capsys.readouterr().err and not Path("study.toml").exists()
    assert init(rows, *answer) == 0 and ua.evaluate("study.toml").rows == ROWS


def test_the_chance_of_treatment_gives_what_the_chance_of_each_arm_does():
    rows = one_arm_rows().assign(arm=labelled("off", "on", codes=BY_CHANCE), e=CHANCE)
    own = ua.evaluate(one_arm_study({"propensity": "e"}), rows.assign(e=np.where(BY_CHANCE, CHANCE, 1 - CHANCE)))
    study = one_arm_study({"propensity": "e", "propensity_of": "treatment"})
    assert_same_tables(ua.evaluate(study, rows), own, ["metrics", "verdicts"])


def test_stata_gives_arms_their_labels_and_amounts_their_codes(capsys):
    rows = table(y=(Y > 5.5) * 1, revenue=None, day=pd.Timestamp("2026-01-01") + pd.to_timedelta(IDS % 2, "D"))
    labels = {"treatment": {0: "Control", 1: "Cash"}, "y": {0: "no", 1: "yes"}, "age": {18: "young", 19: "young"}}
    rows.to_stata("trial.dta", value_labels=labels, convert_dates={"day": "td"}, version=118)
    assert main(["init", "trial.dta"]) == 0
    expected = ua.evaluate("study.toml", rows.assign(treatment=labelled("Control", "Cash")))
    assert_same_tables(ua.evaluate("study.toml"), expected)
    Path("trial.dta").write_bytes(Path("trial.dta").read_bytes()[:5000])
    assert main(["evaluate", "study.toml"]) == 2 and "not a whole Stata file" in capsys.readouterr().err


def test_a_newcomer_gets_from_hillstrom_to_a_report(real):
    assert main(["init", str(real / "hillstrom" / "scored.parquet")]) == main(["evaluate", "study.toml"]) == 0
    assert "whether challenger beats champion" in Path("out/report.html").read_text(encoding="utf-8")
    assert main(["init", str(real / "hillstrom" / "original.csv"), "--out", "raw.toml"]) == 0
    assert ua.Study.load("raw.toml").data.control == "No E-Mail"
