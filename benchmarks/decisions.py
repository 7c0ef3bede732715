"""The best budget, the band over all budgets, a policy's spend and the plan of a trial, against known truth."""

import itertools
import logging
import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np

import uplift_assets as ua
from benchmarks.tables import percent, print_table
from benchmarks.worlds import ARMS, BUDGET, World, true_curve

_POPULATION = 400_000
_MOST_CLIENTS = 1_200_000  # a pilot with one huge value plans for many millions, which are simulated as so many
logging.getLogger("uplift_assets").setLevel(logging.ERROR)  # many of these policies lose money, and say so


@cache
def _population(outcome, sight, discount):
    world = World(_POPULATION, outcome=outcome, sight=sight, discount=discount)
    _, means, predictions = world.population(np.random.default_rng(2**31))
    return means, world.cost(means), {name: (levels, world.cost(levels)) for name, levels in predictions.items()}


def _everybody(world):
    return _population("conversion" if world.outcome == "conversion" else "amount", world.sight, world.discount)


def true_result(world, policy):
    """The spend and gain of a policy's threshold on a large population, by the optimiser's own rule."""
    means, costs, predictions = _everybody(world)
    if policy.mix:
        ends = [np.full(means.shape[1], ARMS.index(arm)) for arm in policy.mix]
    else:
        value, cost = predictions[policy.model]
        prices = (1e9 if policy.upper is None else min(policy.upper, 1e9), min(policy.lower, 1e9))
        ends = [(value - price * cost).argmax(axis=0) for price in prices]
    rows = np.arange(means.shape[1])
    results = np.array([[(true[arm, rows] - true[0]).mean() for true in (costs, means)] for arm in ends])
    return np.array([1 - policy.fraction, policy.fraction]) @ results


@cache
def _true_curves(outcome, sight, discount):
    means, costs, predictions = _population(outcome, sight, discount)
    curves = {name: true_curve(*predicted, means, costs) for name, predicted in predictions.items()}
    if sight[0] == sight[1]:  # by symmetry
        curves["old"] = curves["new"]
    return {name: (x[worthwhile], y[worthwhile]) for name, (x, y, worthwhile) in curves.items()}


def true_difference(world, budgets):
    curves = _true_curves("conversion" if world.outcome == "conversion" else "amount", world.sight, world.discount)
    return np.interp(budgets, *curves["new"]) - np.interp(budgets, *curves["old"])


def _study(world, seed, **decision):
    study = world.study(seed=seed, curves=["ras"])
    return study | {"decision": decision} if decision else study


def _at_best(table, model):
    rows = table[(table["metric"] == "net_gain") & (table["axis"] == "best") & (table["model"] == model)]
    rows = rows[rows["baseline"] == "old"] if "baseline" in rows else rows
    return rows[rows["resample"] == "client"].iloc[0]


def one_best_budget(world, value, model, seed):
    result = ua.evaluate(_study(world, seed, value=value), world.draw(seed))
    policies = {name: result.policy(name, budget="best", insist=True) for name in {model, "new", "old"}}
    net = {name: true_result(world, policy) @ [-1, value] for name, policy in policies.items()}
    own, change = _at_best(result.metrics, model), _at_best(result.comparisons, "new")
    curve = result.curves[(result.curves["curve"] == "net_gain") & (result.curves["model"] == model)]
    return {
        "truth": net[model],
        "error": own["estimate"] - net[model],
        "top": curve["y"].max() - net[model],
        "covered": own["low"] <= net[model] <= own["high"],
        "Δ covered": change["low"] <= net["new"] - net["old"] <= change["high"],
        "false better": result.verdicts["verdict"][0] == "better" and net["new"] <= net["old"],
    }


BEST_BUDGETS = {
    "half of the units pay": (World(10_000), 0.5, "new"),
    "a few pay": (World(10_000), 0.15, "new"),
    "no budget pays": (World(10_000), 0.04, "new"),
    "discounts that just fail to pay, with blind models": (
        World(10_000, sight=(0.01, 0.01), discount=True),
        0.48,
        "new",
    ),
    "1% conversion": (World(30_000, outcome="conversion"), 400, "new"),
    "heavy-tailed revenue": (World(20_000, outcome="heavy"), 0.4, "new"),
    "3,000 households, randomised whole": (World(3000, 3, 0.8, by_client=True), 0.4, "new"),
    "`best_mix`, where an arm just breaks even": (World(10_000), 0.4, "best_mix"),
}


def best_budget(repeat):
    table = []
    for name, settings in BEST_BUDGETS.items():
        runs = repeat(partial(one_best_budget, *settings))
        errors = [f"{runs['top'].mean():+.4f}", f"{runs['error'].mean():+.4f} ± {runs['error'].sem():.4f}"]
        rates = map(percent, runs[["covered", "Δ covered", "false better"]].mean())
        table.append([name, f"{runs['truth'].mean():+.4f}", *errors, *rates])
    header = ["trial", "true net gain", "bias of the curve's top", "our bias", "covered", "Δ covered", "false `better`"]
    print_table("Net gain at the best budget", header, table)


def one_band(world, seed):
    result = ua.evaluate(_study(world, seed, budgets=[BUDGET]), world.draw(seed))
    curves, found = result.curves.query("model == 'new' and baseline == 'old'"), {}
    for name in ("difference_band", "difference"):
        band = curves[curves["curve"] == name]
        budgets = np.linspace(band["x"].min(), band["x"].max(), 201)  # also between the band's own points
        low, high = (np.interp(budgets, band["x"], band[end]) for end in ("low", "high"))
        truth = true_difference(world, budgets)
        found[name] = bool(((low <= truth + 1e-9) & (truth <= high + 1e-9)).all())
    policy = result.policy("new", insist=True)
    return found | {"spend": policy.spend_low <= true_result(world, policy)[0] <= policy.spend_high}


BANDS = {
    "10,000 clients": World(10_000),
    "a better model": World(10_000, sight=(0.5, 0.8)),
    "a better model, with discounts": World(5000, 2, 0.8, sight=(0.5, 0.8), discount=True),
    "500 very unequal clients": World(500, 10, 1.5),
    "1% conversion": World(30_000, outcome="conversion"),
    "heavy-tailed revenue, with discounts": World(20_000, outcome="heavy", discount=True),
}


def band(repeat):
    table = [[name, *map(percent, repeat(partial(one_band, world)).mean())] for name, world in BANDS.items()]
    header = ["trial", "`difference_band` holds everywhere", "the pointwise band does", "a policy's spend is covered"]
    print_table("Bands and spend, in %", header, table)


def _true_gain(world, decision):
    if "budgets" in decision:
        return float(true_difference(world, decision["budgets"])[0])
    if "value" not in decision:
        truth = world.truth()
        return truth["new", "ras_gain"] - truth["old", "ras_gain"]
    curves = _true_curves("amount", world.sight, world.discount)
    new, old = ((decision["value"] * curves[name][1] - curves[name][0]).max() for name in ("new", "old"))
    return float(new - old)


def _is_settled(world, decision, seed):
    study, world = (
        _study(world, seed) | {"decision": decision},
        replace(world, clients=min(world.clients, _MOST_CLIENTS)),
    )
    return ua.evaluate(study, world.draw(seed)).verdicts["verdict"][0] == "better"


def one_plan(world, decision, gain, seed):
    pilot = ua.evaluate(_study(world, seed) | {"decision": decision}, world.draw(seed))
    if pilot.failed_checks:
        return {}
    plan, found = pilot.plan(gain=gain), pilot.verdicts.iloc[0]
    shares, fewer = tuple(plan.shares[arm] for arm in ARMS), plan.rows_with_shares / plan.rows
    return {
        "rows": plan.rows,
        "settled": _is_settled(replace(world, clients=plan.clients), decision, seed + 10**6),
        "fewer": fewer,
        "with shares": _is_settled(
            replace(world, clients=round(plan.clients * fewer), shares=shares), decision, seed + 10**7
        ),
        # What `data_needed` would say had the estimate been the truth, over the plan's size.
        "data_needed": found["data_needed"] * (found["estimate"] / gain) ** 2 * pilot.rows / plan.rows,
    }


PLANS = {
    "at a budget": (World(4000, sight=(0.55, 0.8)), {"budgets": [BUDGET]}),
    "with no budget": (World(4000, sight=(0.58, 0.75)), {}),
    "at the best budget": (World(4000, sight=(0.55, 0.8)), {"value": 0.4}),
    "discounts, with a 5% control": (
        World(3000, 2, 0.8, sight=(0.4, 0.85), discount=True, shares=(0.05, 0.5, 0.45)),
        {"budgets": [BUDGET]},
    ),
    "households, randomised whole": (World(1000, 3, 0.8, sight=(0.55, 0.8), by_client=True), {"budgets": [BUDGET]}),
    "heavy-tailed revenue": (World(10_000, outcome="heavy", sight=(0.01, 0.99)), {"budgets": [BUDGET]}),
}


def plans(repeat):
    table = []
    for name, (world, decision) in PLANS.items():
        runs = repeat(partial(one_plan, world, decision, _true_gain(world, decision))).astype(float)
        sizes = [f"{runs['rows'].median():,.0f}", percent(runs["settled"].mean()), f"{runs['fewer'].median():.2f}"]
        table.append([name, *sizes, percent(runs["with shares"].mean()), f"{runs['data_needed'].median():.2f}"])
        print(table[-1], file=sys.stderr, flush=True)
    header = [
        "verdict",
        "planned rows",
        "% settled",
        "rows with its shares",
        "% settled then",
        "`data_needed` ÷ the plan",
    ]
    print_table("Trials of the planned size", header, table)


def orders_under_a_rate(orders, cost, revenue, rate, counts_revenue):
    """The most extra orders within a subsidy rate, by bisection on the price of money."""
    rows, net_cost = np.arange(orders.shape[1]), cost - rate * revenue
    low, high = 1e-6, 1e4
    for _ in range(30):
        price = (low * high) ** 0.5
        arm = (orders - price * (net_cost if counts_revenue else cost)).argmax(axis=0)
        low, high = (price, high) if net_cost[arm, rows].sum() > 0 else (low, price)
    return (orders[arm, rows] - orders[0]).mean()


def discounted_orders(random, rows, deepest, elasticity, price_spread, basket):
    """Orders, cost and revenue, each as five arms × rows. With `basket`, a discount also makes orders larger."""
    discount = np.linspace(0, deepest, 5)[:, None]
    response = elasticity * random.lognormal(-0.32, 0.8, rows) * np.sqrt(discount * deepest)
    orders = random.lognormal(0, 0.6, rows) * (1 + response)
    revenue = orders * random.lognormal(0, price_spread, rows) * (1 + basket * random.exponential(1, rows) * discount)
    return orders, discount * revenue, revenue


def subsidy_order(repeat):
    """With every outcome known, so it needs no repeats."""
    table = []
    for deepest, elasticity in itertools.product((0.2, 0.4), (1, 3)):
        gains = []
        for price_spread, basket, depth in itertools.product((0.5, 1), (0, 1), (0.125, 0.25, 0.5)):
            truth = discounted_orders(np.random.default_rng(0), 50_000, deepest, elasticity, price_spread, basket)
            own, plain = (orders_under_a_rate(*truth, depth * deepest, counts) for counts in (True, False))
            gains.append(own / plain - 1)
        table.append([f"{deepest:.0%}", str(elasticity), f"{100 * np.median(gains):.2f}", f"{100 * max(gains):.2f}"])
    print_table(
        "Extra orders from ranking net of revenue, in %", ["deepest discount", "elasticity", "median", "most"], table
    )


STUDIES = {study.__name__: study for study in (best_budget, band, plans, subsidy_order)}
