"""A small dated trial on disk, for the tests that go through Dagster."""

from datetime import date, timedelta

import pandas as pd
import pyarrow.parquet as pq

from tests.helpers import save_study
from uplift_assets.simulate import simulate_trial

FIRST = date(2026, 12, 1)


def day(number):
    return FIRST + timedelta(number - 1)


class Project:
    def __init__(self, folder, days=3, windows=(2,), **changes):
        self.folder, self.trial = folder, simulate_trial(500 * days, clients=300, arms=2, days=days, first_day=FIRST)
        self.settings = self.trial.study(
            data={"path": "trial"},
            decision={"budgets": [1.0]},
            estimate={"replicates": 50, "cuts": 20, "curves": ["ras", "qini"]},
            schedule={"start": FIRST, "end": day(days), "windows": list(windows), "poll_seconds": 1},
        )
        self.change(**changes)
        self.store = folder / "results" / "rides"
        for number in range(1, days + 1):
            self.deliver(number)

    def change(self, **changes):
        for section, settings in changes.items():
            self.settings[section] = self.settings.get(section, {}) | settings
        self.study = save_study(self.folder / "rides.toml", self.settings)

    def file(self, number):
        return self.folder / "trial" / f"part-{number}.parquet"

    def deliver(self, number, edit=lambda rows: rows):
        self.file(number).parent.mkdir(exist_ok=True)
        draft = self.folder / "draft.parquet"
        edit(self.trial.rows[self.trial.rows["day"] == str(day(number))]).to_parquet(draft, index=False)
        draft.replace(self.file(number))

    def written(self):
        """When each stored file was written."""
        files = (path for path in self.store.rglob("*.*") if ".state" not in path.parts)
        return {str(path.relative_to(self.store)): path.stat().st_mtime_ns for path in files}

    def rewritten_since(self, before, table):
        return sorted(name for name, time in self.written().items() if f"{table}/" in name and before.get(name) != time)


def doubled(rows):
    return rows.assign(gmv=2 * rows["gmv"])


def broken(rows):
    return rows.assign(gmv=rows["gmv"].where(rows["order_id"] % 100 != 0))


def assert_same_store(left, right):
    assert sorted(left.written()) == sorted(right.written())
    for name in left.written():
        if name.endswith(".parquet"):
            pd.testing.assert_frame_equal(
                *(pd.read_parquet(p.store / name) for p in (left, right)), rtol=1e-9, obj=name
            )
            stamps = [pq.read_metadata(p.store / name).metadata[b"uplift_assets"] for p in (left, right)]
            assert stamps[0] == stamps[1], name
    assert not list(left.store.glob(".state/drafts/*")) and not list(left.store.glob(".state/refused/*/*"))
