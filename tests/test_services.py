"""The real daemon, and real Celery workers. Everything listens on 127.0.0.1."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, free_port, is_listening, wait_for
from tests.pipelines import Project, assert_same_store, day, doubled
from tests.servers import running
from uplift_assets.pipeline.instance import dagster_home

BIN = Path(sys.executable).parent


def environment(project, **more):
    home = dagster_home(ua.Study.load(project.study))
    return os.environ | {"DAGSTER_HOME": str(home), "UPLIFT_STUDIES": str(project.study), **more}


def test_the_daemon_runs_a_corrected_day_and_its_windows_and_nothing_else(tmp_path):
    project, fresh = Project(tmp_path / "live", days=4), Project(tmp_path / "fresh", days=4)
    project.backfill()
    before = project.written()
    with (tmp_path / "live/.dagster/dagster.yaml").open("a") as settings:
        settings.write("run_queue:\n  dequeue_interval_seconds: 1\n")
    daemon = [BIN / "dagster-daemon", "run", "-w", ROOT / "workspace.yaml"]
    with (
        running(daemon, tmp_path / "daemon.log", env=environment(project), cwd=tmp_path),
        project.instance() as instance,
    ):
        project.deliver(2, doubled)
        fresh.deliver(2, doubled)
        fresh.backfill()
        settled = lambda: not project.due() and not project.plan().history_goal  # noqa: E731
        wait_for(lambda: settled() and all(r.is_finished for r in instance.get_runs()), "the sensor", every=1)
        runs = instance.get_runs(
            dg.RunsFilter(job_name="rides_evaluate", tags={"dagster/sensor_name": "rides_corrections"})
        )
    assert sorted(r.tags["dagster/partition"] for r in runs) == [str(day(n)) for n in (2, 3, 4)]  # 4's verdict alone
    changed = project.changed_since(before)
    assert [name for name in changed if "trial_rows" in name] == [f"trial_rows/{day(2)}.parquet"]
    assert [name for name in changed if "metrics" in name] == [
        f"last_2d/metrics/{day(2)}.parquet",
        f"last_2d/metrics/{day(3)}.parquet",
        f"metrics/{day(2)}.parquet",
    ]
    assert_same_store(project, fresh)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="no redis-server on PATH")
def test_two_celery_workers_give_the_same_tables_as_one_process(postgres, tmp_path):
    spread, alone = (Project(tmp_path / name, days=1, windows=(2, 3)) for name in ("spread", "alone"))
    port = free_port()
    env = environment(
        spread, UPLIFT_CELERY_BROKER=f"redis://127.0.0.1:{port}/0", PYTHONPATH=str(ROOT / "examples/celery")
    )
    with Path(env["DAGSTER_HOME"], "dagster.yaml").open("a") as settings:
        settings.write(re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/celery.md").read_text(), re.DOTALL)[0])
    env["DAGSTER_POSTGRES_URL"] = postgres
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path]
    worker = [BIN / "celery", "-A", "dagster_celery.app", "worker", "--pool=solo", "--loglevel=info", "-Q", "dagster"]
    logs = [tmp_path / f"worker{number}.log" for number in (1, 2)]
    with ExitStack() as services:
        services.enter_context(running(redis, tmp_path / "redis.log"))
        wait_for(lambda: is_listening(port), "redis")
        for log in logs:
            services.enter_context(running([*worker, "-n", f"{log.stem}@localhost"], log, env=env, cwd=tmp_path))
        alone.backfill()
        wait_for(lambda: all(" ready." in log.read_text() for log in logs), "the workers")
        launch = [
            BIN / "dagster",
            "job",
            "execute",
            "-m",
            "uplift_assets.definitions",
            "-a",
            "defs",
            "-j",
            "rides_evaluate",
        ]
        tags = ["--tags", f'{{"dagster/partition": "{day(1)}"}}']
        done = subprocess.run(launch + tags, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr[-3000:]
    assert not list(Path(env["DAGSTER_HOME"]).rglob("*.db"))  # SQLite's
    assert all("succeeded" in log.read_text() for log in logs)
    tables = [name for name in alone.written() if name.endswith(".parquet") and "history" not in name]
    tables = [name for name in tables if "client_totals" not in name]  # whose rows come in any order
    assert len(tables) == 2 + 3 * 10  # the rows, the replicates, and the tables of the day and of each window
    for name in tables:
        pd.testing.assert_frame_equal(
            pd.read_parquet(spread.store / name), pd.read_parquet(alone.store / name), rtol=1e-9
        )
