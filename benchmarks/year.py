"""A year in production, through Dagster: is every result accounted for, and what does a new day cost by then?

python -m benchmarks.year [FOLDER] [--rows-per-day 5000]
"""

import argparse
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import dagster as dg
import pandas as pd
import tomli_w

import uplift_assets as ua
from benchmarks.tables import print_table
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline.backfill import backfill
from uplift_assets.results.tables import TABLES
from uplift_assets.simulate import simulate_trial

FIRST, DAYS = date(2025, 1, 1), 365
TIMED = {35: range(29, 36), 365: range(359, 366)}  # delivered one by one, and run by the sensor
LATE, CORRECTED, BROKEN = {20: 27, 100: 109, 300: 312}, {50: 55, 200: 205, 280: 320}, {130: 140}  # the day, and when
PROMOTED, THIRD_SINCE, ARM_UNTIL, ARM_SINCE, ARCHIVED_AFTER = 150, 170, 240, 270, 90
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def day(number):
    return FIRST + timedelta(number - 1)


class Year:
    """It starts and ends with two models and three arms, so that its days can be compared."""

    def __init__(self, folder, rows_per_day):
        noise, shares = {"first": 1.5, "second": 0.8, "third": 0.7}, [0.4, 0.2, 0.2, 0.2]
        trial = simulate_trial(
            rows_per_day * DAYS * 5 // 4,
            clients=10 * rows_per_day,
            arms=4,
            days=DAYS,
            first_day=FIRST,
            models=noise,
            shares=shares,
        )
        _, _, self.old_arm, self.new_arm = trial.rates
        self.folder, self.study, self.rows = folder, folder / "year.toml", dict(list(trial.rows.groupby("day")))
        self.settings = trial.study(
            data={"path": "trial"}, decision={"subsidy_rates": [0.05]}, schedule={"start": FIRST}
        )
        self.store, self.delivered, self.first_seen = folder / "results/year", {}, {}
        (folder / "trial").mkdir(parents=True)

    def configure(self, today):
        """With only what is known by then."""
        every, rates = self.settings["models"], dict(self.settings["cost"]["rates"])
        models, arms = {name: every[name] for name in ("first", "second")}, {}
        if today >= PROMOTED:
            models = {
                "first": every["first"] | {"until": day(PROMOTED + 9)},
                "second": every["second"] | {"promoted": day(PROMOTED)},
            }
        if today >= THIRD_SINCE:
            models["third"] = every["third"] | {"since": day(THIRD_SINCE)}
        if today > ARM_UNTIL:
            arms[self.old_arm] = {"until": day(ARM_UNTIL)}
        if today >= ARM_SINCE:
            arms[self.new_arm] = {"since": day(ARM_SINCE)}
        else:
            del rates[self.new_arm]
        changes = {"models": models, "arms": arms, "cost": self.settings["cost"] | {"rates": rates}}
        self.study.write_text(tomli_w.dumps(self.settings | changes), encoding="utf-8")

    def file(self, number):
        return self.folder / f"trial/{day(number)}.parquet"

    def deliver(self, number, factor=1.0):
        rows = self.rows[pd.Timestamp(day(number))]
        idle = [self.old_arm] * (number > ARM_UNTIL) + [self.new_arm] * (number < ARM_SINCE)
        absent = [*idle, *["first_"] * (number > PROMOTED + 9), *["third_"] * (number < THIRD_SINCE)]
        columns = [
            name for name in rows if not any(name.startswith(each) or name.endswith(f"_{each}") for each in absent)
        ]
        rows = rows.loc[~rows["discount"].isin(idle), columns]
        rows.assign(gmv=rows["gmv"] * factor).to_parquet(self.file(number))
        self.delivered[number] = len(rows)

    def live_through(self, today):
        self.configure(today)
        if today not in LATE:
            self.deliver(today, float("nan") if today in BROKEN else 1)
        for number, when in (LATE | BROKEN | CORRECTED).items():
            if when == today:
                self.deliver(number, 1.01 if number in CORRECTED else 1)
        self.file(today - ARCHIVED_AFTER).unlink(missing_ok=True)

    def catch_up(self, today):
        try:
            assert not backfill(ua.Study.load(self.study)).errors
        except ua.InputError as error:
            assert any(number <= today < when for number, when in BROKEN.items()), error
        for path in self.store.glob("last_28d/verdicts/*.parquet"):
            if path.stem not in self.first_seen:
                self.first_seen[path.stem] = pd.read_parquet(path)["reason"][0]

    def live_until(self, last):
        for today in range(1, last + 1):
            self.live_through(today)
            if today % 26 == 0 or today == last:
                self.catch_up(today)

    def run_by_the_sensor(self):
        """Seconds in ticks, and in runs, until a tick finds nothing to do."""
        definitions, ticks, runs = build_definitions(self.study), 0, 0
        sensor = definitions.resolve_sensor_def("year_corrections")
        with dg.DagsterInstance.from_config(str(self.folder / ".dagster")) as instance:
            while True:
                context, started = dg.build_sensor_context(instance, definitions=definitions), time.perf_counter()
                requests = sensor.evaluate_tick(context).run_requests
                ticks += (ticked := time.perf_counter()) - started
                if not requests:
                    return ticks, runs
                for request in requests:
                    job = definitions.resolve_job_def(request.job_name)
                    if request.asset_selection:
                        job = job.get_subset(
                            asset_selection=set(request.asset_selection),
                            asset_check_selection=set(request.asset_check_keys),
                        )
                    job.execute_in_process(_QUIET, instance, request.partition_key, tags=request.tags)
                runs += time.perf_counter() - ticked

    def accounts(self):
        """Each is asserted, and then reported."""
        names = [
            f"{span}{table}/{day(n)}.parquet"
            for span in ("", "last_7d/", "last_28d/")
            for table in TABLES
            for n in range(1, DAYS + 1)
        ]
        assert all((self.store / name).exists() for name in names)
        kept = pd.read_parquet(self.store / "superseded/last_28d/verdicts")
        now = {name: pd.read_parquet(self.store / f"last_28d/verdicts/{name}.parquet") for name in self.first_seen}
        replaced = [name for name, reason in self.first_seen.items() if now[name]["reason"][0] != reason]
        assert all(self.first_seen[name] in set(kept.loc[kept["partition"] == name, "reason"]) for name in replaced)
        every = pd.concat(
            pd.read_parquet(path, columns=["superseded_because"]) for path in self.store.glob("superseded/**/*.parquet")
        )
        assert every["superseded_because"].str.startswith("other rows").all()  # and never a change of settings
        last, expected = now[str(day(DAYS))].iloc[0], ua.evaluate(self.study, start=day(DAYS - 27), end=day(DAYS))
        pd.testing.assert_frame_equal(
            pd.read_parquet(self.store / f"last_28d/metrics/{day(DAYS)}.parquet"), expected.metrics, rtol=1e-7
        )
        assert (last["model"], last["baseline"], last["since"]) == ("third", "second", str(day(THIRD_SINCE)))
        assert "Materialized 0" in backfill(ua.Study.load(self.study)).lines[0]
        size = sum(path.stat().st_size for path in self.store.rglob("*") if path.is_file())
        return [
            ["result tables, all present", f"{len(names):,}"],
            ["verdicts that late or corrected rows replaced, all kept", str(len(replaced))],
            ["results that a model's or an arm's coming or going replaced", "0"],
            ["the store, in MB", f"{size / 1e6:,.0f}"],
        ], last["reason"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="a new one, to keep what is made")
    parser.add_argument("--rows-per-day", type=int, default=5000)
    arguments, costs = parser.parse_args(), {name: [] for name in TIMED}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(arguments.folder or temporary).absolute()
        years = {name: Year(folder / str(name), arguments.rows_per_day) for name in TIMED}
        for name, days in TIMED.items():
            years[name].live_until(days[0] - 1)
        print("Timing", file=sys.stderr)
        # By turns, so that a machine whose speed drifts favours neither.
        for days in zip(*TIMED.values(), strict=True):
            for name, today in zip(TIMED, days, strict=True):
                years[name].live_through(today)
                costs[name].append(years[name].run_by_the_sensor())
        (year := years[DAYS]).catch_up(DAYS)
        medians = {
            name: [statistics.median(each) for each in (*zip(*seconds, strict=True), map(sum, seconds))]
            for name, seconds in costs.items()
        }
        rows = [[str(name), *(f"{each:.2f}" for each in seconds)] for name, seconds in medians.items()]
        print_table("Seconds for a new day", ["day", "ticks", "runs", "in all"], rows)
        print(f"Day 365 over day 35: {medians[365][2] / medians[35][2]:.2f}")
        accounts, reason = year.accounts()
        print_table("After a year", ["what", "count"], accounts)
        print(reason)


if __name__ == "__main__":
    main()
