"""Time and memory through each interface. Prints Markdown.

python -m benchmarks.speed [--rows N ...] [PART ...]
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import tomli_w

import uplift_assets as ua
from benchmarks.peers import peers, seconds
from benchmarks.tables import print_table
from uplift_assets.pipeline.graph import ROWS, Graph, Node
from uplift_assets.pipeline.publishing import publish
from uplift_assets.pipeline.rows import publish_rows
from uplift_assets.pipeline.store import Store
from uplift_assets.simulate import simulate_forecasts, simulate_trial
from uplift_assets.study.dates import days_between

_FILE_ROWS = 10**6
FORECAST = {
    "kind": "forecast",
    "data": {"actual": "volume", "client": "client", "date": "day"},
    "models": {"old": {"prediction": "old"}, "new": {"prediction": "new"}},
}


@dataclass(frozen=True)
class Job:
    """By default: two models, five arms, every metric, 1,000 replicates, whole-number ids, Parquet."""

    arms: int = 5
    models: int = 2
    days: int = 0
    form: str = ""  # "csv", "text ids", "ties", "events" or "forecast"
    variant: str = ""  # "frame" or "allocate"
    settings: dict = field(default_factory=dict)

    def write(self, folder, rows):
        """Returns the study's path. Rows are simulated a file at a time."""
        shutil.rmtree(folder, ignore_errors=True)
        for name, count in (("warm-up", 3000), ("full", rows)):
            (folder / name / "rows").mkdir(parents=True)
            for number in range(max(count // _FILE_ROWS, 1)):
                frame, study = self._simulate(min(count, _FILE_ROWS), number)
                if self.form == "events":
                    (folder / name / "orders").mkdir(exist_ok=True)
                    orders = frame.query("gmv > 0")[["order_id", "gmv"]]
                    orders.to_parquet(folder / name / f"orders/{number}.parquet", row_group_size=122_880)
                    frame = frame.drop(columns=["gmv", "orders"])
                    study["events"] = {"path": "orders", "on": "unit", "sum": {"gmv": "gmv"}, "count": "orders"}
                if self.form == "csv":
                    pyarrow.csv.write_csv(pa.table(frame), folder / name / f"rows/{number}.csv")
                else:
                    frame.to_parquet(folder / name / f"rows/{number}.parquet", row_group_size=122_880)
        study = study | {"data": study["data"] | {"path": "rows"}}
        (folder / "full/study.toml").write_text(tomli_w.dumps(study))
        return folder / "full/study.toml"

    def _simulate(self, rows, number):
        if self.form == "forecast":
            frame = simulate_forecasts(rows, seed=number)
            return frame.assign(client=frame["client"] + number * rows), FORECAST | self.settings
        models = {f"m{at}": 0.5 + at / 4 for at in range(self.models)}
        trial = simulate_trial(rows, arms=self.arms, models=models, days=self.days, seed=100 + number)
        frame = trial.rows.assign(city=trial.rows["client_id"] % 4, history=np.log(trial.true_gmv[0]))
        for name in ("order_id", "client_id"):
            frame[name] += number * rows
            frame[name] = "id-" + frame[name].astype(str) if self.form == "text ids" else frame[name]
        return frame.round(0) if self.form == "ties" else frame, trial.study(
            **{"decision": {"budgets": [1.0]}} | self.settings
        )


ONE_CURVE = Job(models=1, settings={"data": {"outcomes": ["gmv"]}, "estimate": {"curves": ["ras"], "replicates": 0}})
DECISIONS = {"models": {"m0": {"arm": "10%"}}, "decision": {"value": 0.9}, "guardrails": {"orders": {"min": -0.1}}}
JOBS = {
    "default study": Job(),
    "from a frame": Job(variant="frame"),
    "from CSV": Job(form="csv"),
    "from events": Job(form="events"),
    "best budget, a rule and a guardrail": Job(settings=DECISIONS),
    "text ids": Job(form="text ids"),
    "many ties": Job(form="ties"),
    "2 arms": Job(arms=2),
    "20 arms": Job(arms=20),
    "1 model": Job(models=1),
    "5 models": Job(models=5),
    "one RAS curve, no intervals": ONE_CURVE,
    "1 model, RAS with intervals": Job(models=1, settings={"estimate": {"curves": ["ras"]}}),
    "4 segments": Job(settings={"data": {"segments": ["city"]}}),
    "observational, 2 arms": Job(arms=2, settings={"data": {"design": "observational", "covariates": ["history"]}}),
    "evaluate and allocate": Job(models=1, variant="allocate", settings=ONE_CURVE.settings),
    "forecast": Job(form="forecast", settings={"data": {"actual": "volume", "client": "client"}}),
}


def timed(*arguments, **environment):
    """(seconds, peak gigabytes)."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.timed", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    return found["seconds"] or time.perf_counter() - started, found["gigabytes"]


def interfaces(folder, sizes=(10**4, 10**6, 10**7), jobs=""):
    lines = []
    for name, job in ((name, job) for name, job in JOBS.items() if re.search(jobs, name)):
        cells = []
        for rows in sizes:
            study = job.write(folder, rows)
            times = [timed("python", study, job.variant)]
            if job.variant == "allocate":
                times.append(timed("allocate", study, study.parent / "rows", "--out", study.parent / "arms.parquet"))
            elif job.variant != "frame":
                times += [timed("evaluate", study, "--out", study.parent / "out"), timed("backfill", study)]
            cells.append(" / ".join(f"{took:.{2 if took < 1 else 1}f}" for took, _ in times))
        lines.append([name, *cells, f"{max(peak for _, peak in times):.1f}"])
        print(lines[-1], file=sys.stderr)
    header = ["job", *(f"{rows:,} rows" for rows in sizes), "peak GB, largest"]
    print_table("Seconds through Python / the command / Dagster", header, lines)


def growth(folder, sizes=(10**6, 2 * 10**6, 2 * 10**7)):
    lines = []
    for rows in sizes:
        study = Job().write(folder, rows)
        took, peak = timed("python", study, "")
        files = str(study.parent / "rows/*.parquet")
        scan = seconds(
            lambda files=files: duckdb.execute("select bit_xor(hash(columns(*))) from read_parquet(?)", [files]), 3
        )
        settings = ua.Study.load(study).model_dump(exclude_defaults=True)
        settings |= {"models": {"m0": settings["models"]["m0"]}, "estimate": ONE_CURVE.settings["estimate"]}
        study.write_text(tomli_w.dumps(settings | {"data": settings["data"] | ONE_CURVE.settings["data"]}))
        curve, _ = timed("python", study, "")
        lines.append([f"{rows:,}", f"{took:.1f}", f"{peak:.2f}", f"{curve:.2f}", f"{took / curve:.1f}×", f"{scan:.2f}"])
    header = ["rows", "seconds", "peak GB", "one RAS curve", "ratio to it", "DuckDB's scan alone"]
    print_table("The default study from Parquet", header, lines)


def first_calls(folder):
    study = Job().write(folder, 10**4)
    cold, warm = (timed("python", study, "first call", NUMBA_CACHE_DIR=str(folder / "kernels"))[0] for _ in range(2))
    lines = [
        ["first ever, compiling the kernels", cold],
        ["first in a process", warm],
        ["later", timed("python", study, "")[0]],
    ]
    print_table(
        "The default study of 10,000 rows", ["call", "seconds"], [[name, f"{took:.2f}"] for name, took in lines]
    )


def plain_loop(clients, replicates):
    """The bootstrap as one would first write it: draw clients' sums in Python, and divide."""
    draws, generator = [], random.Random(0)
    for _ in range(replicates):
        drawn = generator.choices(clients, k=len(clients))
        draws.append(sum(gap for gap, _ in drawn) / sum(orders for _, orders in drawn))
    return sorted(draws)


def forecasts(folder):
    job, lines = Job(form="forecast", settings={"estimate": {"replicates": 10_000}}), []
    for rows in (10**5, 10**7):
        took, peak = timed("python", job.write(folder, rows), "")
        loop = "not run"
        if rows <= _FILE_ROWS:
            frame = simulate_forecasts(rows).eval("gap = abs(new - volume) - abs(old - volume)")
            clients = list(frame.groupby("client")["gap"].agg(["sum", "size"]).itertuples(index=False, name=None))
            loop = f"{seconds(lambda clients=clients: plain_loop(clients, 10_000), 1):.1f}"
        lines.append([f"{rows:,}", f"{rows // 10:,}", f"{took:.2f}", f"{peak:.2f}", loop])
    print_table(
        "Forecasts, 10,000 replicates", ["orders", "clients", "seconds", "peak GB", "a plain Python loop"], lines
    )


def backfills(folder):
    path = Job(days=28).write(folder, 28 * 20_000)
    first, again = (timed("backfill", path)[0] for _ in range(2))
    for name in ("results", ".dagster"):
        shutil.rmtree(path.parent / name)
    alone, _ = timed("backfill", path, UPLIFT_THREADS="1")
    shutil.rmtree(path.parent / "results")
    study, started = ua.Study.load(path).model_dump(exclude_defaults=True), time.perf_counter()
    days = days_between(date(2026, 12, 1), date(2026, 12, 28))
    study = ua.Study.load(study | {"folder": path.parent, "schedule": {"start": days[0]}, "resources": {"threads": 1}})
    graph, store = Graph(study), Store(study)
    for day in days:
        publish_rows(graph, store, day)
        for span, assets in graph.assets.items():
            for step, siblings in groupby(assets.values(), lambda asset: asset.step):
                if step != ROWS:
                    publish(graph, store, [Node(span, asset.name, day) for asset in siblings])
    work = time.perf_counter() - started
    lines = [
        ["backfill", f"{first:.0f}"],
        ["again, with nothing changed", f"{again:.1f}"],
        ["backfill on one thread", f"{alone:.0f}"],
        ["the same steps on one thread, without Dagster", f"{work:.0f}"],
        ["orchestration's share", f"{1 - work / alone:.0%}"],
    ]
    print_table("28 days of 20,000 rows, with 7- and 28-day windows", ["run", "seconds"], lines)


PARTS = {part.__name__: part for part in (peers, growth, first_calls, forecasts, backfills, interfaces)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rows", type=int, nargs="+", help="other sizes for growth and interfaces")
    parser.add_argument("--jobs", default="", help="for interfaces, a pattern that the jobs' names must match")
    arguments = parser.parse_args()
    parts = PARTS | {"interfaces": partial(interfaces, jobs=arguments.jobs)}
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            sizes = [arguments.rows] if arguments.rows and name in ("growth", "interfaces") else []
            parts[name](Path(folder, "work"), *sizes)


if __name__ == "__main__":
    main()
