"""The running verdict over a year of daily looks, against known truth."""

import sys
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

import uplift_assets as ua
from benchmarks.tables import percent, print_table
from benchmarks.worlds import ARMS, BUDGET, World
from uplift_assets.pipeline.graph import Graph
from uplift_assets.results.replicates import replicates_table
from uplift_assets.results.running import Record
from uplift_assets.results.stretches import estimate_stretches, study_of, summed_stretches
from uplift_assets.results.verdicts import decide
from uplift_assets.stats.looks import tail_of_a_daily_look

FIRST, DAYS = date(2025, 1, 1), 365
_NEAR = 0.8  # standard errors under the bound


class Schedule:
    """The steps that Dagster takes for the longest window, without the store. `rows` has a column `day`."""

    def __init__(self, study, rows):
        self.graph, self.rows = Graph(ua.Study.load(study)), rows
        self.totals, self.replicates = cache(self._totals), cache(self._replicates)

    def _totals(self, day):
        dates = self.graph.dates(self.graph.longest, day)
        rows = self.rows[self.rows["day"].between(str(dates.first), str(dates.last))]
        return ua.Totals.of(self.graph.study, rows, start=dates.first, end=dates.last).segments

    def _replicates(self, day):
        return replicates_table(self.graph.method, summed_stretches(self.graph.study, self.totals(day)))

    def decision(self, day):
        graph = self.graph
        every, estimates = estimate_stretches(graph.method, graph.study, self.totals(day))
        record = Record(self.replicates(day), [self.replicates(node.day) for node in graph.earlier_windows(day)])
        return decide(graph.method, study_of(graph.study, every), every, estimates, record)


def a_year(world, seed):
    rows, study = world.draw(seed), world.study(curves=["ras"], cuts=50, replicates=500, seed=seed)
    rows["day"] = np.datetime64(FIRST, "s") + np.random.default_rng([seed, 1]).integers(DAYS, size=len(rows)).astype(
        "m8[D]"
    )
    study["data"] |= {"date": "day", "randomised_by": "client" if world.by_client else "row"}
    return Schedule(study | {"schedule": {"start": FIRST}}, rows)


def rough_scores(world, rows):
    """For each day, the difference so far in standard errors, by plain NumPy with the policies' thresholds known."""
    arm, every_row, values = rows["arm"].map({name: at for at, name in enumerate(ARMS)}).to_numpy(), rows.index, {}
    levels = {name: rows[[f"{name}_{each}" for each in ARMS]].to_numpy().T for name in ("old", "new")}
    sample, low, high = levels["old"][:, :20_000], 0.0, 100.0
    for _ in range(14):
        price = (low + high) / 2
        chosen = (sample - price * world.cost(sample)).argmax(axis=0), np.arange(sample.shape[1])
        allowed = 0.05 * sample[chosen].mean() if world.discount else BUDGET
        low, high = (price, high) if world.cost(sample)[chosen].mean() > allowed else (low, price)
    scores = levels["old"].copy()
    scores[arm, every_row] += (rows["y"].to_numpy() - scores[arm, every_row]) / np.array(world.shares)[arm]
    for name, own in levels.items():
        values[name] = (scores - price * world.cost(scores))[(own - price * world.cost(own)).argmax(axis=0), every_row]
    cell = (rows["day"] - np.datetime64(FIRST)).dt.days.to_numpy() * 256 + rows["client"].to_numpy() % 256
    sums, sizes = (
        np.bincount(cell, each, DAYS * 256).reshape(DAYS, 256).cumsum(axis=0)
        for each in (values["new"] - values["old"], None)
    )
    mean = sums.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    return sums.sum(axis=1) / np.sqrt(((sums - mean * sizes) ** 2).sum(axis=1))


def an_equal_challenger(world, seed):
    """A verdict on all 365 days would take half a minute a run, so it is made on each day that comes near the bound."""
    schedule = a_year(world, seed)
    rough = rough_scores(world, schedule.rows)
    bounds = -ndtri([tail_of_a_daily_look(0.025, days, 28) for days in range(1, DAYS + 1)])
    near = np.argsort(bounds - rough)[: np.count_nonzero(rough > bounds - _NEAR)].tolist()
    on_day_28 = schedule.decision(FIRST + timedelta(27)).verdicts.iloc[0]
    return {
        "plain": (rough > 1.96).any(),
        "better": any(schedule.decision(FIRST + timedelta(at)).verdicts["verdict"][0] == "better" for at in near),
        "gap": 2 * bounds[27] * on_day_28["estimate"] / (on_day_28["high"] - on_day_28["low"]) - rough[27],
    }


YEARS = {
    "500 rows a day, from clients who come back": World(30_000, 6, 0.5),
    "100 rows a day, at a subsidy rate": World(12_000, 3, 0.5, discount=True),
    "3,000 unequal clients who keep their arm": World(3000, 30, 0.8, by_client=True),
}


def false_wins(repeat):
    table = []
    for name, world in YEARS.items():
        runs = repeat(partial(an_equal_challenger, world))
        gap = f"{runs['gap'].std():.2f}"
        table.append([name, percent(runs["plain"].mean()), percent(runs["better"].mean()), gap])
        print(table[-1], file=sys.stderr, flush=True)
    header = ["trial", "a plain 95% interval", "the running verdict", "SD of its score − the rough one"]
    print_table("An equal challenger wins on any day of a year, in % of runs", header, table)


def a_small_gain(world, truth, seed):
    schedule = a_year(world, seed)
    first, last = (schedule.decision(FIRST + timedelta(at)).verdicts.iloc[0] for at in (27, DAYS - 1))
    return {
        "day 28": first["verdict"] == "better",
        "day 365": last["verdict"] == "better",
        "error": last["estimate"] - truth,
        "covered": last["low"] <= truth <= last["high"],
        "disagrees": "disagrees" in last["reason"],
    }


def long_run(repeat):
    world = replace(YEARS["100 rows a day, at a subsidy rate"], sight=(0.55, 0.8))
    truth = world.truth()["new", "gain"] - world.truth()["old", "gain"]
    runs = repeat(partial(a_small_gain, world, truth))
    rates = [percent(runs[name].mean()) for name in ("day 28", "day 365", "covered", "disagrees")]
    header = ["true gain", "bias", "`better` on day 28", "on day 365", "covered", "said to disagree"]
    print_table(
        "A small gain, at 100 rows a day",
        header,
        [[f"{truth:.3f}", f"{runs['error'].mean():+.3f} ± {runs['error'].sem():.3f}", *rates]],
    )


STUDIES = {study.__name__: study for study in (false_wins, long_run)}
