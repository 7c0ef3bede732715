"""The engine against independent methods, and what must not move an estimate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog

import uplift_assets as ua
from tests.helpers import (
    EXACT,
    QUICK,
    assert_same_estimates,
    assert_same_tables,
    estimate,
    one_arm_rows,
    one_arm_study,
    row,
)
from tests.test_forecast import forecast_study
from uplift_assets.simulate import simulate_forecasts, simulate_trial
from uplift_assets.stats.cuts import choose_cuts
from uplift_assets.stats.hull import hull_steps
from uplift_assets.stats.keys import round_keys
from uplift_assets.stats.product import weighted
from uplift_assets.stats.sketch import KeySketch
from uplift_assets.uplift import batches
from uplift_assets.warehouse import database as warehouse


def best_allocation(value, cost, budget):
    """By linear programming: each row's shares of the arms, and the value gained."""
    arms, rows = value.shape
    solved = linprog(
        -(value - value[0]).ravel(),
        A_ub=[(cost - cost[0]).ravel()],
        b_ub=[budget],
        A_eq=np.tile(np.eye(rows), arms),
        b_eq=np.ones(rows),
    )
    return solved.x.reshape(arms, rows), -solved.fun


@settings(max_examples=60)
@given(arrays(int, (2, 4, 6), elements=st.integers(0, 6)), st.floats(0, 25))
def test_hull_steps_are_optimal(points, budget):
    """Whole numbers make ties, equal costs and free arms common."""
    value, cost = points.astype(float)
    cost[0] = 0
    steps = hull_steps(value, cost)
    order = np.argsort(-steps.key, kind="stable")[: np.count_nonzero(steps.key > 0)]
    spent, gained = (
        np.append(0, np.cumsum((line[steps.target, steps.row] - line[steps.source, steps.row])[order]))
        for line in (cost, value)
    )
    assert np.interp(budget, spent, gained) == pytest.approx(best_allocation(value, cost, budget)[1], abs=1e-6)


def test_an_arm_cheaper_than_control_comes_first():
    # By hand: arm 1 saves money and gains 1; arm 2 is cheap but loses; from arm 1, arm 3 gains 3 for 6.
    steps = hull_steps(np.array([[5.0], [6], [4], [9]]), np.array([[3.0], [1], [2], [7]]))
    assert (steps.key.tolist(), steps.target.tolist()) == ([np.inf, 0.5], [1, 3])


@pytest.mark.parametrize("budget", [0.1, 0.6, 1.1])
def test_the_curve_is_the_measured_gain_of_the_optimal_allocation(budget):
    trial = simulate_trial(300, arms=4, seed=2)
    rows, labels, rates = trial.rows, list(trial.rates), np.array([0, 0.5, 1.5, 4])
    study = trial.study(
        cost={"rates": dict(zip(labels[1:], rates[1:], strict=True)), "per": None},
        decision={"budgets": [budget]},
        estimate={"estimator": "ipw", **EXACT},
    )
    value = rows[[f"challenger_{label}" for label in labels]].to_numpy().T
    shares, promised = best_allocation(value, np.tile(rates[:, None], 300), 300 * budget)
    got = np.array([rows["discount"] == label for label in labels])
    scores = got * rows["gmv"].to_numpy() / got.mean(axis=1, keepdims=True)
    result = ua.evaluate(study, rows)
    assert estimate(result, "challenger", "promised_gain") == pytest.approx(promised / 300)
    assert estimate(result, "challenger", "gain", outcome="gmv") == pytest.approx(
        (shares * (scores - scores[0])).sum() / 300
    )


def test_adjusted_scores_match_a_plain_regression():
    trial = simulate_trial(9000, arms=3, days=3, seed=3)
    random = np.random.default_rng(0)
    rows = trial.rows.assign(w=random.integers(1, 4, 9000), x=random.random(9000), city=random.choice(["a", "b"], 9000))
    study = trial.study(data={"weight": "w", "covariates": ["x"], "strata": ["city"]}, estimate={"replicates": 0})
    w, y = rows["w"].to_numpy(), rows["gmv"].to_numpy()

    def total(values, *by):
        return pd.Series(values).groupby([rows[name] for name in by]).transform("sum").to_numpy()

    p = total(w, "day", "city", "discount") / total(w, "day", "city")
    levels = {}
    for arm in trial.rates:
        means = [total(w * y, name) / total(w, name) for name in ("day", "city")]
        design = np.column_stack([np.ones(9000), rows[[f"champion_{arm}", "champion_0%", "x"]], *means])
        got = (rows["discount"] == arm).to_numpy()
        root = np.sqrt(w / p)[got]
        mu = design @ np.linalg.lstsq(design[got] * root[:, None], y[got] * root)[0]
        levels[arm] = np.average(mu + got * (y - mu) / p, weights=w)
    result = ua.evaluate(study, rows)
    for arm in ("10%", "20%"):
        assert estimate(result, "flat", "ate", outcome="gmv", arm=arm) == pytest.approx(levels[arm] - levels["0%"])


def budgeted(trial, estimate=QUICK, **changes):
    return trial.study(decision={"budgets": [0.5], "subsidy_rates": [0.04]}, estimate=estimate, **changes)


@pytest.mark.parametrize("estimator", ["adjusted", "ipw", "matched"])
def test_row_order_changes_nothing_even_with_ties(trial, estimator):
    rows, study = trial.rows.round(0), budgeted(trial, QUICK | {"estimator": estimator})
    assert_same_tables(ua.evaluate(study, rows), ua.evaluate(study, rows.sample(frac=1, random_state=0)))


def test_order_threads_batches_and_memory_change_nothing_when_keys_are_sampled(monkeypatch):
    trial = simulate_trial(130_000, arms=3, seed=4)
    study = budgeted(trial, {"replicates": 20, "cuts": 600}, data={"unit": None}, models={"champion": None})
    usual = ua.evaluate(study, trial.rows)
    monkeypatch.setattr(batches, "BATCH_ROWS", 7001)
    small = ua.evaluate(study | {"resources": {"threads": 1, "memory": "250MB"}}, trial.rows.iloc[::-1])
    assert_same_tables(usual, small)


def test_scale_changes_only_the_units(trial):
    amounts = [name for name in trial.rows if name == "gmv" or "%" in name]
    study = trial.study(data={"outcomes": ["gmv"]}, decision={"subsidy_rates": [0.04]}, estimate=QUICK)
    usual = ua.evaluate(study, trial.rows).metrics
    unitless = ["ras_aucc", "ras_aucc_line", "roi", "relative_lift", "qini", "auuc", "dini", "aucc", "mt_aucc"]
    shares = ["group_ratio_slope", "top_clients_share"]
    for scale in (1e12, 1e-12):
        scaled = ua.evaluate(study, trial.rows.assign(**{name: trial.rows[name] * scale for name in amounts})).metrics
        factor = np.where(usual["metric"].isin([*unitless, "arm_roi", "policy_share", *shares]), 1, scale)
        for column in ("estimate", "low"):
            np.testing.assert_allclose(scaled[column] / factor, usual[column], rtol=1e-6, atol=1e-9)


def test_a_huge_constant_in_the_outcome_changes_no_effect():
    rows = one_arm_rows().round({"y": 0})
    study = one_arm_study(estimate=QUICK)
    assert_same_estimates(ua.evaluate(study, rows), ua.evaluate(study, rows.assign(y=rows["y"] + 1e12)))


@pytest.mark.parametrize("estimator", ["adjusted", "ipw", "matched"])
def test_weight_two_is_the_row_written_twice(trial, estimator):
    rows, settings = trial.rows.assign(w=1 + (trial.rows.index % 3 == 0)), QUICK | {"estimator": estimator}
    weighed = ua.evaluate(budgeted(trial, settings, data={"weight": "w"}), rows)
    twice = ua.evaluate(budgeted(trial, settings, data={"unit": None}), pd.concat([rows, rows[rows["w"] == 2]]))
    assert_same_estimates(weighed, twice)


def test_copying_each_clients_rows_leaves_the_interval_alone(trial):
    study = budgeted(trial, data={"unit": None})
    once, thrice = (ua.evaluate(study, pd.concat([trial.rows] * copies)) for copies in (1, 3))
    np.testing.assert_allclose(thrice.verdicts[["low", "high"]], once.verdicts[["low", "high"]], rtol=1e-7)
    by_row = ua.evaluate(budgeted(trial, data={"unit": None, "client": None}), pd.concat([trial.rows] * 3))
    errors = [row(r.metrics, metric="ate", outcome="gmv", arm="20%")["std_error"] for r in (by_row, thrice)]
    assert errors[0] < 0.75 * errors[1]  # 1/√3 in theory


def test_the_standard_error_of_an_effect_is_the_textbook_one():
    rows = one_arm_rows(5000)
    by_arm = rows.groupby("arm")["y"]
    found = row(ua.evaluate(one_arm_study(estimate={"adjust_by": [], "curves": ["ras"]}), rows).metrics, metric="ate")
    assert found["estimate"] == pytest.approx(by_arm.mean().diff()["on"])
    assert found["std_error"] == pytest.approx(np.sqrt((by_arm.var() / by_arm.size()).sum()), rel=0.08)


def test_good_predictions_narrow_the_interval_and_useless_ones_do_not_bias_it():
    errors = {"challenger": [], "useless": []}
    for seed in range(20):
        trial = simulate_trial(3000, arms=2, seed=seed)
        random = np.random.default_rng(seed)
        rows = trial.rows.assign(**{f"useless_{arm}": random.lognormal(3, 1, 3000) for arm in trial.rates})
        for model, found in errors.items():
            settings = {"adjust_by": [model], "curves": ["ras"], **QUICK}
            result = ua.evaluate(
                trial.study(models={"useless": {"predicted": {"gmv": "useless_{arm}"}}}, estimate=settings), rows
            )
            ate = row(result.metrics, metric="ate", outcome="gmv")
            found.append([ate["estimate"] - np.diff(trial.true_gmv.mean(axis=1))[0], ate["std_error"]])
    good, useless = np.mean(errors["challenger"], axis=0), np.mean(errors["useless"], axis=0)
    assert good[1] < 0.65 * useless[1]
    assert abs(useless[0]) < 3 * useless[1] / np.sqrt(20)


def test_keys_tie_at_twelve_digits():
    keys = round_keys(np.array([0.1 + 0.2, 0.3, 1 + 4e-12, 1.0, 1 + 2e-11, -0.0, np.inf, -7e-200]))
    assert keys[:7].tolist() == [0.3, 0.3, 1, 1, 1.00000000002, 0, np.inf]
    assert keys[7] == pytest.approx(-7e-200, rel=1e-12, abs=0)


def test_large_ties_among_many_distinct_keys_keep_their_own_cuts():
    ties = np.array([np.inf, 90, 70, 50, -np.inf])
    keys = np.concatenate([np.random.default_rng(0).normal(1, 1, 200_000), ties.repeat(20_000)])
    sketch = KeySketch(4000)
    for part in np.array_split(keys, 7):
        sketch.add(part, None)
    cuts = choose_cuts([sketch.distribution()], 100, split_at_zero=True)
    bins = cuts.bins(keys)
    assert not sketch.is_exact
    assert len(set(cuts.bins(ties))) == 5
    assert np.bincount(bins[:200_000]).max() < 2 * len(keys) / 100
    assert ((bins < cuts.positive) == (keys > 0)).all()


@pytest.mark.parametrize("filled", [0.02, 0.9])
def test_the_product_is_numpys(filled):
    random = np.random.default_rng(0)
    sums, counts = random.normal(size=(70, 9, 3)) * (random.random((70, 9, 3)) < filled), random.random((70, 300))
    np.testing.assert_allclose(weighted(sums, counts), np.einsum("sbq,sr->bqr", sums, counts), atol=1e-12)


def test_a_date_with_one_arm_does_not_adjust_the_effect_away():
    """Whole days are randomised, so a day's mean holds the effect."""
    rows = one_arm_rows(8000).sort_values("arm").assign(p=0.5)
    rows["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rows["id"] % 10 + 10 * (rows["arm"] == "on"), "D")
    result = ua.evaluate(one_arm_study({"date": "day", "propensity": "p"}, estimate=QUICK), rows)
    assert estimate(result, "flat", "ate") == pytest.approx(1, abs=0.1)


def test_tiny_strata_do_not_adjust_the_targeting_away():
    """In a pair, half of the stratum's mean is the row's own outcome."""
    rows = one_arm_rows(20_000)
    rows["pair"] = rows.groupby("arm").cumcount()
    result = ua.evaluate(one_arm_study({"strata": ["pair"]}, estimate=QUICK), rows)
    # For a perfect ranking of normal effects with deviation 1, the area over the chord is 1 / (2√π).
    assert estimate(result, "m", "ras_gain") == pytest.approx(0.5 / np.sqrt(np.pi), abs=0.02)


def test_clients_summed_in_parts_give_the_same_tables(monkeypatch):
    trial = simulate_trial(9000, arms=2, days=3, shares=[0.6, 0.4], randomise_clients=True)
    jobs = [
        (trial.study(data={"shares": {"0%": 0.5, "20%": 0.5}}, estimate=QUICK), trial.rows),
        (forecast_study({"date": "day"}), simulate_forecasts()),
    ]
    whole = [ua.evaluate(*job) for job in jobs]
    monkeypatch.setattr(warehouse, "_BYTES_PER_GROUP", 10**6)
    for job, expected in zip(jobs, whole, strict=True):
        assert_same_tables(ua.evaluate(*job), expected)
