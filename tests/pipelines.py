"""A small dated trial on disk, for the tests that go through Dagster."""

import json
from datetime import date, timedelta

import dagster as dg
import pandas as pd
import pyarrow.parquet as pq

import uplift_assets as ua
from tests.helpers import save_study
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline.backfill import backfill
from uplift_assets.pipeline.due import what_is_due
from uplift_assets.pipeline.graph import Graph
from uplift_assets.simulate import simulate_trial
from uplift_assets.study.dates import Dates

FIRST = date(2026, 12, 1)
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def day(number):
    return FIRST + timedelta(number - 1)


class Project:
    def __init__(self, folder, days=3, windows=(2,), arms_in_trial=2, **changes):
        self.folder = folder
        self.trial = simulate_trial(500 * days, clients=300, arms=arms_in_trial, days=days, first_day=FIRST)
        self.trial.rows["client_id"] = "c" + self.trial.rows["client_id"].astype(str) + "@example.com"
        self.settings = self.trial.study(
            data={"path": "trial"},
            decision={"budgets": [1.0]},
            estimate={"replicates": 50, "cuts": 20, "curves": ["ras", "qini"]},
            schedule={"start": FIRST, "end": day(days), "windows": list(windows), "poll_seconds": 1, "keep_totals": 99},
        )
        self.change(**changes)
        self.store = folder / "results" / "rides"
        for number in range(1, days + 1):
            self.deliver(number)

    def change(self, **changes):
        """A value of None removes a setting."""
        for section, settings in changes.items():
            merged = self.settings.get(section, {}) | settings
            self.settings[section] = {key: value for key, value in merged.items() if value is not None}
        self.study = save_study(self.folder / "rides.toml", self.settings)

    def file(self, number):
        return self.folder / "trial" / f"part-{number}.parquet"

    def rows(self, number):
        return self.trial.rows[self.trial.rows["day"] == str(day(number))]

    def deliver(self, number, edit=lambda rows: rows):
        self.file(number).parent.mkdir(exist_ok=True)
        draft = self.folder / "draft.parquet"
        edit(self.rows(number)).to_parquet(draft, index=False)
        draft.replace(self.file(number))

    def stored(self, table, number):
        return pd.read_parquet(self.store / table / f"{day(number)}.parquet")

    def written(self):
        """When each current file was written."""
        files = (path for path in self.store.rglob("*.*") if not {".state", "superseded"} & set(path.parts))
        return {path.relative_to(self.store).as_posix(): path.stat().st_mtime_ns for path in files}

    def changed_since(self, before):
        now = self.written()
        return sorted(name for name in now | before if now.get(name) != before.get(name))

    def backfill(self, first=None, last=None):
        done = backfill(ua.Study.load(self.study), Dates(first, last))
        assert not done.errors, done.errors
        return "\n".join(done.lines)

    def plan(self, **how):
        return what_is_due(Graph(ua.Study.load(self.study)), **how)

    def due(self, **how):
        """The assets to be made, now or after others, by the day's number."""
        plan, found = self.plan(**how), {}
        for node in [*(node for task in plan.tasks for node in task.nodes), *plan.waiting]:
            found.setdefault(node.day.day, set()).add("/".join([*node.span.folder, node.asset]))
        return found

    def materialize(self, assets, number):
        """In a run of their own, with their checks."""
        return dg.materialize(
            build_definitions(self.study).assets,
            selection=[f"rides/{name}" for name in assets],
            partition_key=str(day(number)),
            raise_on_error=False,
        )

    def tick(self, instance):
        definitions = build_definitions(self.study)
        context = dg.build_sensor_context(instance=instance, definitions=definitions)
        return definitions.resolve_sensor_def("rides_corrections").evaluate_tick(context)

    def launch(self, instance, request):
        """As the daemon would, but in this process."""
        job = build_definitions(self.study).resolve_job_def(request.job_name)
        if request.asset_selection:
            job = job.get_subset(
                asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
            )
        return job.execute_in_process(QUIET, instance, request.partition_key, raise_on_error=False, tags=request.tags)

    def settle(self, instance):
        """Ticks, and runs what is asked for, until nothing is. Returns the last tick's words."""
        for _ in range(8):
            if not (tick := self.tick(instance)).run_requests:
                return tick.skip_message
            for request in tick.run_requests:
                self.launch(instance, request)
        raise AssertionError(f"The sensor keeps asking for {tick.run_requests}")

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.folder / ".dagster"))


def doubled(rows):
    return rows.assign(gmv=2 * rows["gmv"])


def broken(rows):
    return rows.assign(gmv=rows["gmv"].where(rows["order_id"] % 100 != 0))


def provenance(path):
    return json.loads(pq.read_metadata(path).metadata[b"uplift_assets"])


def assert_same_store(left, right):
    assert sorted(left.written()) == sorted(right.written())
    for name in left.written():
        if name.endswith(".parquet"):
            tables = [pd.read_parquet(project.store / name) for project in (left, right)]
            if "client_totals" in name:
                tables = [table.sort_values("client", ignore_index=True) for table in tables]
            pd.testing.assert_frame_equal(*tables, rtol=1e-9, obj=name)
            made_from = [provenance(project.store / name) for project in (left, right)]
            assert all(made_from[0][key] == made_from[1][key] for key in ("settings", "input")), name
    assert not list(left.store.glob(".state/drafts/*/*")) and not list(left.store.glob(".state/refused/*/20*"))
