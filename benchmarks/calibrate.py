"""How often intervals cover, verdicts err and checks trip, on simulations with known truth. Prints Markdown.

python -m benchmarks.calibrate [--runs 500] [STUDY ...]
"""

import argparse
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import uplift_assets as ua
from benchmarks import claims, decisions, running
from benchmarks.leaks import blurred_leaks, leaks, loose_leaks, out_of_fold
from benchmarks.mistakes import mistakes
from benchmarks.sound import sound
from benchmarks.tables import percent, print_table
from benchmarks.worlds import World

WORLDS = {
    "6 equal clients": World(6, 200),
    "6 very unequal clients": World(6, 200, 1.2),
    "12 unequal clients": World(12, 100, 0.8),
    "30 very unequal clients": World(30, 50, 1.5),
    "50 stores, randomised whole": World(50, 40, 0.5, by_client=True),
    "200 stores, randomised whole": World(200, 20, 0.5, by_client=True),
    "300 clients, one row each": World(300),
    "500 very unequal clients": World(500, 10, 1.5),
    "3,000 households, randomised whole": World(3000, 3, 0.8, by_client=True),
    "100,000 unequal clients": World(100_000, 2, 1.0),
    "1% conversion, 30,000 rows": World(30_000, outcome="conversion"),
    "1% conversion, 10,000 rows": World(10_000, outcome="conversion"),
    "1% conversion, 2,000 rows": World(2000, outcome="conversion"),
    "heavy-tailed revenue": World(20_000, outcome="heavy"),
    "5% control": World(5000, 2, 0.8, shares=(0.05, 0.5, 0.45)),
    "shares ramp from 10% to 60%": World(5000, 2, 0.8, ramp=True),
    "tied scores": World(5000, 2, 0.8, tied=True),
    "nearly the same models": World(5000, 2, 0.8, likeness=0.99),
    "the same model twice": World(5000, 2, 0.8, likeness=1),
    "a better model, at a subsidy rate": World(5000, 2, 0.8, sight=(0.5, 0.8), discount=True),
}
COVERED = ["gain", "ras_gain", "ate", "qini_area", "Δ gain", "Δ ras_gain", "Δ qini_area"]
CHECKS = ["group_ratio", "sample_ratio", "ate_error"]


def _row(table, model, metric):
    rows = table[(table["model"] == model) & (table["metric"] == metric) & (table["resample"] == "client")]
    rows = rows[rows["baseline"] == "old"] if "baseline" in rows else rows
    return rows[rows["arm"].isna() if metric.endswith("gain") else rows["arm"] == "small"].iloc[0]


def _tripped(result):
    return {name: result.checks.query("check == @name")["status"].isin(["fail", "warn"]).any() for name in CHECKS}


def one_trial(world, truth, seed):
    rows = world.draw(seed)
    result = ua.evaluate(world.study(seed=seed), rows)
    found = _tripped(result) | {word: result.verdicts["verdict"][0] == word for word in ("better", "withheld")}
    found["thin"] = result.checks.set_index("check").loc["enough_data", "status"] == "warn"
    for name in COVERED:
        metric = name.removeprefix("Δ ")
        model = "flat" if metric == "ate" else "new"
        row = _row(result.metrics if metric == name else result.comparisons, model, metric)
        true = truth[model, metric] - (0 if metric == name else truth["old", metric])
        found[name] = np.nan if pd.isna(row["low"]) else float(row["low"] <= true <= row["high"])
    found["adjusted"] = _row(result.metrics, "new", "ras_gain")["estimate"]
    for estimator in ("ipw", "matched"):
        other = ua.evaluate(world.study(estimator=estimator, replicates=0, curves=["ras"]), rows)
        found[estimator] = _row(other.metrics, "new", "ras_gain")["estimate"]
    return found


def intervals(repeat, worlds=WORLDS):
    covering, alarms = [], []
    for name, world in worlds.items():
        runs = repeat(partial(one_trial, world, world.truth()))
        trusted = runs[~runs["thin"]]
        better = percent(runs["better"].mean()) if world.sight[0] == world.sight[1] else "–"
        covered = [percent(trusted[metric].mean()) if len(trusted) >= 100 else "–" for metric in COVERED]
        covering.append([name, *covered, better, percent(runs["thin"].mean())])
        variances = [f"{runs[other].var() / runs['adjusted'].var():.2f}" for other in ("ipw", "matched")]
        alarms.append([name, *(percent(runs[check].mean()) for check in (*CHECKS, "withheld")), *variances])
        print(covering[-1], alarms[-1][1:], file=sys.stderr, flush=True)
    print_table("Coverage of 95% intervals, in %", ["trial", *COVERED, "false `better`", "called thin"], covering)
    print_table(
        "False alarms in %, and variance over the default's", ["trial", *CHECKS, "withheld", "ipw", "matched"], alarms
    )


def checks_on(world, seed):
    return _tripped(ua.evaluate(world.study(seed=seed, curves=["ras"]), world.draw(seed)))


FAULTS = {
    "an arm's share rises by a quarter along the ranking": World(100_000, drift=0.25),
    "a model promises half as much again": World(100_000, boast=1.5),
    "a model promises half": World(100_000, boast=0.5),
}


def power(repeat):
    rates = {name: repeat(partial(checks_on, world)).mean() for name, world in FAULTS.items()}
    rows = [[name, *(percent(rate[check]) for check in CHECKS)] for name, rate in rates.items()]
    print_table("Faults caught at 100,000 clients, in %", ["fault", *CHECKS], rows)


STUDIES = (
    {
        study.__name__: study
        for study in (intervals, power, leaks, blurred_leaks, loose_leaks, out_of_fold, mistakes, sound)
    }
    | claims.STUDIES
    | decisions.STUDIES
    | running.STUDIES
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)} (default: all)")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--trials", default="", help="for `intervals`, a pattern that the trials' names must match")
    arguments = parser.parse_args()
    chosen = {name: world for name, world in WORLDS.items() if re.search(arguments.trials, name)}
    studies = STUDIES | {"intervals": partial(intervals, worlds=chosen)}
    os.environ |= {"UPLIFT_THREADS": "1", "OMP_NUM_THREADS": "1"}  # runs go side by side instead
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name in arguments.studies or STUDIES:
            studies[name](lambda trial: pd.DataFrame(pool.map(trial, range(arguments.runs), chunksize=5)))


if __name__ == "__main__":
    main()
