"""Net gain, the best budget, totals and fixed costs. Expected values are by hand unless a test says otherwise."""

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from benchmarks import decisions
from benchmarks.worlds import World
from tests.helpers import EXACT, QUICK, estimate, one_arm_rows, one_arm_study, refusal, row, status
from uplift_assets.simulate import simulate_trial
from uplift_assets.stats.picking import cross_validated_maximum

RAS = {"curves": ["ras"]}


def two_kinds(effects=(3.0, 0.5), each=500):
    """Half of the rows respond strongly and half weakly, with no noise. The model knows which."""
    tau, treated = np.repeat(effects, 2 * each), np.tile([False, True], 2 * each)
    return pd.DataFrame({"arm": np.where(treated, "on", "off"), "y": 10 + treated * tau, "tau": tau})


def priced(cost=1.0, **decision):
    return one_arm_study(cost={"rates": {"on": cost}}, decision=decision, estimate=RAS)


def test_net_gain_at_each_limit_and_at_the_best_budget():
    result = ua.evaluate(priced(value=1, budgets=[0.25, 1.0]), two_kinds())
    assert estimate(result, "m", "net_gain", at=0.25) == pytest.approx(0.25 * (3 - 1))
    assert estimate(result, "m", "net_gain", at=1.0) == pytest.approx(0.5 * (3 - 1) + 0.5 * (0.5 - 1))
    best = [estimate(result, "m", metric, axis="best") for metric in ("spent", "gain", "net_gain")]
    assert best == pytest.approx([0.5, 1.5, 1.0])
    assert estimate(result, "best_mix", "net_gain", axis="best") == pytest.approx(1.75 - 1)
    policy, rows = result.policy("m", budget="best"), two_kinds()
    assert (policy.axis, policy.at, policy.expected_net_gain) == ("best", pytest.approx(0.5), pytest.approx(1.0))
    assert ((policy.allocate(rows)["arm"] == "on") == (rows["tau"] == 3)).all()


def test_with_a_value_and_no_limit_the_verdict_is_about_net_gain():
    result = ua.evaluate(priced(value=1), two_kinds())
    found = result.verdicts.iloc[0]
    assert (found["metric"], found["axis"], found["verdict"]) == ("net_gain", "best", "better")
    assert found["estimate"] == pytest.approx(1.0 - 0.75) and result.policy("m").axis == "best"


def test_where_no_budget_pays_nothing_is_spent():
    result = ua.evaluate(priced(value=0.1), one_arm_rows())
    assert row(result.metrics, model="m", metric="net_gain")[["estimate", "low", "high"]].tolist() == [0, 0, 0]
    assert set(result.policy("m").allocate(one_arm_rows())["arm"]) == {"off"}
    assert "no budget pays" in result.verdicts["reason"][0]


def test_less_of_the_objective_can_be_what_is_worth_money():
    rows = two_kinds().assign(y=lambda rows: -rows["y"], tau=lambda rows: -rows["tau"])
    study = priced(value=1) | {"data": one_arm_study({"goal": "minimise"})["data"]}
    assert estimate(ua.evaluate(study, rows), "m", "net_gain") == pytest.approx(1.0)


def test_picking_the_highest_of_pure_noise_earns_nothing():
    tops, honest = [], []
    for seed in range(400):
        steps = np.random.default_rng(seed).standard_normal((30, 50)) / np.sqrt(1500)
        walk = np.vstack([np.zeros(50), steps.cumsum(axis=0)])
        best = walk.sum(axis=1).argmax()
        tops.append(walk[best].sum())
        honest.append(cross_validated_maximum(walk, best, seed=0).total if best else 0)
    assert np.mean(tops) > 0.6 and abs(np.mean(honest)) < 0.1


def test_the_best_budget_agrees_with_itself_and_with_the_truth():
    world = World(10_000, discount=True)
    result = ua.evaluate(world.study(**RAS) | {"decision": {"value": 0.5}}, world.draw(1001))
    spent, gain, net = (row(result.metrics, model="new", metric=name) for name in ("spent", "gain", "net_gain"))
    policy, top = result.policy("new"), result.curves.query("curve == 'net_gain' and model == 'new'")["y"].max()
    assert 0.5 * gain["estimate"] - spent["estimate"] == pytest.approx(net["estimate"]) and net["estimate"] < top
    assert [policy.expected_spend, policy.net_gain_low] == pytest.approx([spent["estimate"], net["low"]])
    assert net["low"] < decisions.true_result(world, policy) @ [-1, 0.5] < net["high"]


@pytest.mark.parametrize("decision", [{"value": 0.25}, {}])
def test_a_winner_that_loses_money_says_so_everywhere(decision, caplog):
    trial = simulate_trial(40_000, arms=3, responsiveness=2.5 if decision else 0.6, models={"old": 9, "new": 0})
    result = ua.evaluate(trial.study(decision={"budgets": [2.0], **decision}, estimate=RAS), trial.rows)
    assert result.verdicts["verdict"][0] == "better" and "loses money" in result.verdicts["reason"][0]
    assert "Do not run it" in result.advice
    caplog.set_level("WARNING", "uplift_assets")
    assert "loses money" in str(result.policy("new")) and "loses money" in caplog.text


def test_totals_are_the_figures_per_unit_times_the_population():
    study = priced(value=1, population=10_000, total_budgets=[2500], currency="EUR")
    study["data"]["segments"] = ["tau"]
    result = ua.evaluate(study, two_kinds())
    assert row(result.metrics, model="m", metric="net_gain", at=0.25)["total"] == pytest.approx(5000)
    assert row(result.metrics, model="m", metric="policy_spent", at=0.25, segment="tau=3")["total"] == pytest.approx(
        2500
    )
    assert pd.isna(row(result.metrics, model="m", metric="roi", at=0.25)["total"])
    assert result.verdicts["total"][0] == pytest.approx(2500 * (3 - 1.75))
    assert result.advice.startswith("Switch to m at a total budget of 2,500 EUR: it spends 2,500 EUR to gain 7,500 y")
    assert result.policy("m", total_budget=5000).at == 0.5


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decision": {"budgets": [2.0]}}, None),
        ({"decision": {"budgets": [1000]}}, "far beyond"),
        ({"decision": {"subsidy_rates": [0.05]}}, None),
        ({"decision": {"subsidy_rates": [5]}}, "Write 5% as 0.05"),
        ({"decision": {"subsidy_rates": [0.05]}, "cost": {"revenue": "orders"}}, "not look like money"),
    ],
)
def test_a_limit_that_cannot_be_meant(changes, words, trial):
    found = row(ua.evaluate(trial.study(**changes, estimate=QUICK | RAS), trial.rows).checks, check="limits")
    assert (found["status"] == "warn" and words in found["detail"]) if words else found["status"] == "pass"


def test_a_policys_spend_has_the_interval_of_a_binomial_count():
    random = np.random.default_rng(0)
    treated, bought = random.random(40_000) < 0.5, random.random(40_000) < 0.01
    rows = pd.DataFrame({"arm": np.where(treated, "on", "off"), "y": bought * 1.0, "score": random.random(40_000)})
    study = one_arm_study(model={"score": "score"}, cost={"rates": {"on": 5}, "per": "y"}, decision={"budgets": [0.01]})
    result = ua.evaluate(study, rows)
    spent, policy = row(result.metrics, model="m", metric="spent"), result.policy("m")
    purchases = 0.01 / 5 * 20_000  # among the treated that the budget reaches
    assert spent["std_error"] == pytest.approx(0.01 / np.sqrt(purchases), rel=0.15)
    assert [policy.spend_low, policy.spend_high] == pytest.approx([spent["low"], spent["high"]])


@pytest.mark.parametrize("estimator", ["adjusted", "ipw", "matched"])
@pytest.mark.parametrize("fixed", [0.2, {"on": 0.2}])
def test_a_fixed_cost_is_added_to_one_paid_on_the_outcome(estimator, fixed, tmp_path):
    rows = two_kinds().assign(y_off=10.0, y_on=lambda rows: 10 + rows["tau"])
    cost = {"rates": {"on": 0.1}, "per": "y", "fixed": fixed}
    study = one_arm_study(
        model={"predicted": {"y": "y_{arm}"}, "fitted": "elsewhere"},
        cost=cost,
        estimate=EXACT | {"estimator": estimator},
    )
    result = ua.evaluate(study, rows)
    curve = result.curves.query("curve == 'ras' and model == 'm'")
    assert curve["x"].tolist() == pytest.approx([0, (1.3 + 0.2) / 2, (1.3 + 1.05 + 0.4) / 2])
    assert curve["threshold"].tolist()[1:] == pytest.approx([3 / 1.5, 0.5 / 1.25])
    assert result.curves.query("curve == 'aucc'")["x"].iloc[-1] == pytest.approx(500 * (1.5 + 1.25))
    result.policy("m", budget=0.75).save(tmp_path / "policy.json")
    assert set(ua.Policy.load(tmp_path / "policy.json").allocate(rows, roi=True)["roi"]) == {2.0, 0.4}


def test_the_band_over_all_budgets_is_wider_and_gives_the_winning_range():
    world = World(30_000, sight=(0.3, 0.9))
    result = ua.evaluate(world.study(**RAS), world.draw(1001))
    curves = result.curves.query("model == 'new' and baseline == 'old'")
    band, pointwise = (curves[curves["curve"] == name] for name in ("difference_band", "difference"))
    ratio = np.diff(band[["low", "high"]][1:]) / np.diff(pointwise[["low", "high"]][1:])
    assert 1.2 < np.median(ratio) < 3.4 / 1.96  # Bonferroni's bound for 40 budgets
    assert (band["low"] <= (truth := decisions.true_difference(world, band["x"]))).all() and (
        truth <= band["high"]
    ).all()
    inside = band["x"].between(*result.verdicts.loc[0, ["wins_from", "wins_to"]])
    assert inside.sum() > 20 and (band["low"][inside] > 0).all() and not inside.iloc[0]


def test_other_objectives_under_a_subsidy_rate_get_the_optimisers_order(tmp_path):
    """The expected value is that of a search over the price of money, with every outcome known."""
    orders, cost, revenue = decisions.discounted_orders(np.random.default_rng(0), 2000, 0.4, 4, 1.5, 1)
    columns = {f"{name}_{arm}": line for name, of in (("o", orders), ("r", revenue)) for arm, line in enumerate(of)}
    rows = pd.concat([pd.DataFrame({"arm": arm, "o": orders[arm], "r": revenue[arm], **columns}) for arm in range(5)])
    study = {
        "data": {"arm": "arm", "control": 0, "outcomes": ["o"]},
        "cost": {"rates": {arm: arm / 10 for arm in range(1, 5)}, "per": "r"},
        "models": {"m": {"predicted": {"o": "o_{arm}", "r": "r_{arm}"}, "fitted": "elsewhere"}},
        "estimate": EXACT | RAS,
    }
    own, plain = (decisions.orders_under_a_rate(orders, cost, revenue, 0.1, counts) for counts in (True, False))
    result = ua.evaluate(study | {"decision": {"subsidy_rates": [0.1]}}, rows)
    assert own > 1.008 * plain and estimate(result, "m", "gain") == pytest.approx(own, rel=2e-3)
    result.policy("m").save(tmp_path / "policy.json")
    arm = ua.Policy.load(tmp_path / "policy.json").allocate(rows[:2000])["arm"].astype(int), np.arange(2000)
    assert (orders[arm] - orders[0]).mean() == pytest.approx(own, rel=5e-3)
    assert "subsidy_rates" in refusal(study | {"decision": {"subsidy_rates": [0.1]}}, ua.Totals.of(study, rows))


def test_a_study_with_no_model_reads_out_the_trial():
    study = priced(0.5, value=2) | {"models": {}}
    result = ua.evaluate(study, two_kinds().drop(columns="tau"))
    found = [estimate(result, "flat", name, arm="on") for name in ("ate", "arm_cost", "arm_roi", "arm_net_gain")]
    assert found == pytest.approx([1.75, 0.5, 3.5, 3.0])
    assert result.verdicts.empty and status(result, "coverage") == "pass" and "'on' to 100%" in result.advice


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decision": {"value": 1, "currency": "EUR"}}, "decision.currency needs [cost]"),
        ({"decision": {"value": 0}}, "decision.value cannot be 0"),
        ({"decision": {"total_budgets": [5]}}, "needs decision.population"),
        ({"cost": {"fixed": -1}}, "an amount of 0 or more"),
        ({"cost": {"fixed": {"of": 1}}}, "names 'of', but no row has that arm"),
    ],
)
def test_refusals(changes, words):
    assert words in refusal(one_arm_study(**changes), one_arm_rows())
