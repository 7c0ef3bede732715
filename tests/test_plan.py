"""The next trial. Expected values are the textbook's, for a difference of two means."""

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import one_arm_rows, one_arm_study, save_study
from tests.test_guardrails import rows_with, study_with
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_trial

RAS = {"curves": ["ras"], "replicates": 4000}


def two_arms(rows=40_000):
    """The treated vary three times as much as control."""
    random = np.random.default_rng(0)
    treated = random.random(rows) < 0.5
    day = pd.Timestamp("2026-12-01") + pd.to_timedelta(np.arange(rows) % 10, "D")
    y = random.normal(10 + 0.1 * treated, 1 + 2 * treated)
    return pd.DataFrame({"arm": np.where(treated, "on", "off"), "y": y, "day": day})


@pytest.fixture(scope="module")
def read_out():
    study = one_arm_study({"date": "day"}, cost={"fixed": 2}, estimate=RAS) | {"models": {}}
    return ua.evaluate(study, two_arms())


def test_rows_days_cost_and_neymans_shares(read_out):
    plan = read_out.plan(gain=0.05)
    textbook = (1.96 + 0.8416) ** 2 * (1 / 0.5 + 9 / 0.5) / 0.05**2
    assert 0.95 < plan.rows / textbook < 1.25  # with its allowance for a variance that is itself measured
    assert plan.days == np.ceil(plan.rows / 4000) and plan.cost == pytest.approx(plan.rows * 0.5 * 2, rel=0.02)
    assert plan.shares["on"] == pytest.approx(3 / (1 + 3), abs=0.03)
    assert plan.rows_with_shares / plan.rows == pytest.approx((1 + 3) ** 2 / 20, abs=0.05)
    assert read_out.plan(gain=0.05, power=0.9).rows / plan.rows == pytest.approx((3.2416 / 2.8016) ** 2, rel=1e-3)


def test_the_smallest_gain_of_a_size_is_the_inverse(read_out):
    gain = read_out.plan(rows=80_000).gain
    assert read_out.plan(gain=gain).rows == pytest.approx(80_000, abs=2)
    assert read_out.plan(days=20).gain == pytest.approx(gain)


def test_an_arm_on_which_the_models_agree_needs_few_rows():
    """Neither gives the third arm, and they differ on the other two alike."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"arm": random.choice(["off", "a", "b"], 30_000), "y": random.normal(10, 1, 30_000)})
    rows = rows.assign(**{name: random.choice(["off", "a"], 30_000) for name in ("old", "new")})
    study = one_arm_study(decision={"budgets": [1]}, estimate=RAS)
    plan = ua.evaluate(study | {"models": {name: {"assignment": name} for name in ("old", "new")}}, rows).plan(
        gain=0.05
    )
    assert list(plan.shares.values()) == pytest.approx([11 / 24, 11 / 24, 1 / 12], abs=0.04)
    assert plan.rows_with_shares / plan.rows == pytest.approx(8 / 11, abs=0.06)


def test_a_tight_guardrail_sets_the_size():
    free, guarded = (
        ua.evaluate(study_with(each), rows_with(0)).plan(gain=1) for each in ({}, {"kept": {"min": -0.002}})
    )
    assert guarded.rows == pytest.approx((2.17 + 0.8416) ** 2 * 4 * 0.16 / 0.002**2, rel=0.25)
    assert guarded.rows > 100 * free.rows and "guardrail on kept" in str(guarded)


def test_more_days_of_the_same_clients_are_not_promised_as_more_data():
    trial = simulate_trial(10_000, arms=2, days=5, randomise_clients=True)
    result = ua.evaluate(trial.study(estimate={"curves": ["ras"]}), trial.rows)
    assert result.plan(gain=0.1).days is None and "more clients" in str(result.plan(gain=0.1))


def test_the_command_prints_the_same_plan_from_rows_or_totals(tmp_path, capsys):
    one_arm_rows().to_parquet(tmp_path / "rows.parquet")
    study = save_study(tmp_path / "study.toml", one_arm_study({"path": "rows.parquet"}, decision={"budgets": [0.3]}))
    ua.Totals.of(study).save(tmp_path / "totals.parquet")
    for source in ([], ["--totals", str(tmp_path / "totals.parquet")]):
        assert main(["plan", str(study), "--gain", "0.05", "--power", "0.9", *source]) == 0
        assert capsys.readouterr().out == f"{ua.evaluate(study).plan(gain=0.05, power=0.9)}\n"


@pytest.mark.parametrize(
    ("wish", "words"),
    [
        ({"gain": 1, "rows": 100}, "Give one of"),
        ({"gain": -1}, "above 0"),
        ({"power": 80}, "such as 0.8"),
        ({"rows": 10}, "to give a verdict at all"),
    ],
)
def test_refusals(wish, words, read_out):
    with pytest.raises(ua.InputError, match=words):
        read_out.plan(**wish)
