"""The advice leads to the right action. Keen rows gain 2 for a cost of 1, and the others nothing."""

import numpy as np
import pytest

import uplift_assets as ua
from tests.helpers import refusal
from tests.test_guardrails import rows_with, study_with

KEEN, COOL = {"assignment": "keen"}, {"assignment": "cool"}
BLIND, SEEING = {"score": "blind"}, {"score": "new"}
GUARD = {"kept": {"min": -0.03}}


def evaluated(models, decision, guardrails=None):
    rows = rows_with(0.2)
    rows = rows.assign(keen=rows["new"], cool=rows["old"], blind=np.random.default_rng(1).random(len(rows)))
    study = study_with(guardrails or {}, **decision) | {"models": dict(zip(("today", "new"), models, strict=False))}
    return ua.evaluate(study, rows)


@pytest.mark.parametrize(
    ("models", "decision", "guardrails", "phrases"),
    [
        ([BLIND, SEEING], {"value": 1}, None, ["Switch to new at the best budget", "That nets"]),
        ([SEEING, BLIND], {"value": 1}, None, ["Keep today: it spends 0.5", "No challenger is better"]),
        ([SEEING, BLIND], {"value": 0.1}, None, ["Spend nothing"]),
        ([SEEING, BLIND], {"value": 2, "budgets": [0.1]}, None, ["Keep today", "At its best budget it spends 0.5"]),
        ([COOL, COOL], {"budgets": [0.5]}, None, ["Stop using today", "with no model, which spends 0.5"]),
        ([BLIND, SEEING], {"budgets": [0.5]}, GUARD, ["Keep today", "new breaks the guardrail on 'kept'"]),
        ([BLIND, SEEING], {"budgets": [0.1], "value": 2}, GUARD, ["Switch", "guardrails are not judged for that"]),
        ([BLIND, SEEING], {"budgets": [500]}, None, ["Mend the limit", "far beyond"]),
        ([BLIND, SEEING], {"budgets": [-1]}, None, ["There is no answer at budget -1"]),
        ([], {"value": 0.1}, None, ["Spend nothing: no arm pays"]),
        ([], {"min_gain": 0}, None, ["'1' gains most: it spends 1.00 to gain"]),
    ],
)
def test_advice(models, decision, guardrails, phrases):
    advice = evaluated(models, decision, guardrails).advice
    assert all(phrase in advice for phrase in phrases), advice


def test_more_gain_for_less_profit_is_no_plain_switch():
    rows = rows_with(0)
    middle = (rows.index % 4 == 0) * 1
    rows["y"] += 0.6 * rows["arm"] * middle  # a quarter gain 0.6, which is under their cost
    study = study_with({}, budgets=[0.75], value=1) | {"models": {"today": {"assignment": "new"}, "m": {"score": "s"}}}
    result = ua.evaluate(study, rows.assign(s=2 * rows["new"] + middle))
    assert result.verdicts["verdict"][0] == "better" and "That nets less than today" in result.advice


def test_a_policy_is_guarded_at_its_own_limit_and_no_trial_is_planned_past_a_guardrail():
    result = evaluated([BLIND, SEEING], {"budgets": [0.1], "value": 2}, GUARD)
    assert not result.policy("new").warnings and "breaks a guardrail" in result.policy("new", budget=0.5).warnings[0]
    with pytest.raises(ua.InputError, match="beyond a guardrail"):
        evaluated([BLIND, SEEING], {"budgets": [0.5]}, GUARD).plan()
    assert "need [models]" in refusal(study_with(GUARD) | {"models": {}}, rows_with(0, 100))
