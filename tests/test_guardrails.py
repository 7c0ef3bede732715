"""Bounds on side outcomes. The new model treats exactly those whom the old one does not, so a change is known."""

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import estimate, refusal, row, save_study
from uplift_assets.cli import main


def rows_with(harm, rows=20_000):
    """Treating a keen row gains 2 and lowers `kept` by `harm`. Half are keen, so the change is −harm / 2."""
    random = np.random.default_rng(0)
    keen, treated = np.arange(rows) % 2, random.random(rows) < 0.5
    orders = random.poisson(1 + keen * treated)
    return pd.DataFrame(
        {
            "arm": treated * 1,
            "y": 10 + 2 * keen * treated + random.standard_normal(rows),
            "kept": (random.random(rows) < 0.8 - harm * keen * treated) * 1,
            "orders": orders,
            "old": 1 - keen,
            "new": keen,
        }
    )


def study_with(guardrails, **decision):
    data = {"arm": "arm", "control": 0, "outcomes": ["y", "kept", "orders"], "ratios": {"basket": ["y", "orders"]}}
    return {
        "data": data,
        "cost": {"fixed": 1},
        "models": {name: {"score": name} for name in ("old", "new")},
        "decision": decision or {"budgets": [0.5]},
        "guardrails": guardrails,
        "estimate": {"curves": ["ras"]},
    }


@pytest.mark.parametrize(
    ("harm", "bounds", "bound", "verdict"),
    [
        (0.0, {"min": -0.03}, "holds", "better"),
        (0.06, {"min": -0.03}, "unsettled", "undecided"),
        (0.2, {"min": -0.03}, "broken", "worse"),
        (0.2, {"max": 0}, "holds", "better"),
        (-0.2, {"min": -0.03, "max": 0.03}, "broken", "worse"),
    ],
)
def test_better_needs_each_bound_shown_to_hold(harm, bounds, bound, verdict, tmp_path):
    rows_with(harm).to_parquet(tmp_path / "rows.parquet")
    study = study_with({"kept": bounds})
    study["data"]["path"] = "rows.parquet"
    path = save_study(tmp_path / "study.toml", study)
    result = ua.evaluate(path)
    found = result.guardrails.iloc[0]
    assert (found["bound"], result.verdicts["verdict"][0]) == (bound, verdict)
    assert found["low"] < -harm / 2 < found["high"] and "guardrail" in result.verdicts["reason"][0]
    gate = main(["evaluate", str(path), "--require-better", "new", "--out", str(tmp_path / "out")])
    assert gate == (verdict != "better")


@pytest.mark.parametrize(
    ("decision", "change"),
    [({"value": 1}, -0.1), ({"min_gain": 0}, -0.05)],  # old spends nothing at its best; the mean of a triangle
)
def test_a_guardrail_is_read_where_the_verdict_is(decision, change):
    result = ua.evaluate(study_with({"kept": {"min": -0.01}}, **decision), rows_with(0.2))
    assert result.guardrails["estimate"][0] == pytest.approx(change, abs=0.015)
    assert result.verdicts["verdict"][0] == "worse"


def test_a_ratio_is_of_the_two_sums_under_the_policy():
    result = ua.evaluate(study_with({"basket": {"min": -1}}), rows_with(0, rows=100_000))
    gain = row(result.metrics, model="new", metric="gain", outcome="basket")
    assert gain["low"] < 11 / 1.5 - 10 / 1 < gain["high"] and gain["high"] - gain["low"] < 0.4
    assert estimate(result, "flat", "ate", outcome="basket") == pytest.approx(11 / 1.5 - 10, abs=0.15)
    assert result.guardrails["bound"][0] == "broken" and "basket" in result.policy("new").warnings[0]


@pytest.mark.parametrize(
    ("guardrails", "words"),
    [
        ({"kpet": {"min": 0}}, "Did you mean 'kept'"),
        ({"y": {"min": 0}}, "decision.min_gain"),
        ({"kept": {}}, "needs min or max"),
        ({"kept": {"least": 0}}, "min, max or both"),
        ({"kept": {"min": 1, "max": 0}}, "min must be under max"),
    ],
)
def test_refusals(guardrails, words):
    assert words in refusal(study_with(guardrails), rows_with(0, 100))
