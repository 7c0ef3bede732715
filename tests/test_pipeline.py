"""Backfills, windows and the store."""

import json
import shutil
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import fsspec
import pandas as pd
import pyarrow.parquet as pq
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, command_line, row, run_command, save_study
from tests.pipelines import Project, assert_same_store, broken, day, doubled
from tests.test_forecast import forecast_study
from uplift_assets.cli import main
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline import arrivals, versions
from uplift_assets.pipeline.backfill import backfill
from uplift_assets.pipeline.plan import make_plan
from uplift_assets.results.tables import TABLES
from uplift_assets.simulate import simulate_forecasts
from uplift_assets.study.dates import Dates


def run(project, first=None, last=None):
    done = backfill(ua.Study.load(project.study), Dates(first, last))
    assert not done.errors
    return "\n".join(done.lines)


def due(project, **how):
    work = make_plan(ua.Study.load(project.study), **how).work
    return {when.day: ["rows"] * todo.rows + [span.name for span in todo.results] for when, todo in work.items()}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("clean"))
    run(project)
    return project


@pytest.fixture
def done(clean, tmp_path):
    """A project that is already backfilled."""
    project = Project(tmp_path)
    shutil.copytree(clean.store, project.store)
    return project


def instance_of(project):
    return dg.DagsterInstance.from_config(str(project.folder / ".dagster"))


def test_python_the_command_and_dagster_give_equal_tables(clean, tmp_path):
    for folder, first in (("", 3), ("last_2d", 2)):
        python = ua.evaluate(clean.study, start=day(first), end=day(3))
        assert main(["evaluate", str(clean.study), f"--out={tmp_path}", f"--from={day(first)}", f"--to={day(3)}"]) == 0
        for name in TABLES:
            table = getattr(python, name)
            written = pd.read_csv(tmp_path / f"{name}.csv", dtype=table.dtypes.to_dict())
            pd.testing.assert_frame_equal(written, table, rtol=1e-9)
            if name != "verdicts":
                pd.testing.assert_frame_equal(
                    pd.read_parquet(clean.store / folder / name / f"{day(3)}.parquet"), table, rtol=1e-9
                )
    assert pd.read_parquet(clean.store / f"verdicts/{day(3)}.parquet").empty
    scheduled = pd.read_parquet(clean.store / f"last_2d/verdicts/{day(3)}.parquet")
    assert scheduled["estimate"].tolist() == pytest.approx(python.verdicts["estimate"].tolist())
    assert ((scheduled["high"] - scheduled["low"]) > 1.4 * (python.verdicts["high"] - python.verdicts["low"])).all()


def test_files_say_what_made_them_and_history_covers_them(clean):
    stamp = json.loads(pq.read_metadata(clean.store / f"metrics/{day(1)}.parquet").metadata[b"uplift_assets"])
    assert (stamp["format"], stamp["study"], stamp["version"]) == (1, "rides", ua.__version__)
    changes = [pd.read_parquet(clean.store / f"comparisons/{day(n)}.parquet") for n in (1, 2, 3)]
    mean = sum(row(table, metric="gain", outcome="gmv", baseline="champion")["estimate"] for table in changes) / 3
    found = row(pd.read_parquet(clean.store / "history/all.parquet"), span="day", metric="gain", outcome="gmv")
    assert (found["periods"], found["mean_difference"]) == (3, pytest.approx(mean))


def test_checks_know_their_partition(clean):
    key = dg.AssetCheckKey(dg.AssetKey(["rides", "curves"]), "group_ratio")
    with instance_of(clean) as instance:
        records = instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
    assert sorted(record.partition for record in records) == [str(day(n)) for n in (1, 2, 3)]


def test_only_what_changed_is_due(done, monkeypatch):
    done.deliver(2, lambda rows: rows.iloc[::-1])
    assert "Materialized 0 partitions; 3 already" in run(done)
    done.deliver(2, doubled)
    assert due(done) == {2: ["rows", "day", "last_2d"], 3: ["last_2d"]}
    done.deliver(2)
    done.change(schedule={"hour": 3}, resources={"threads": 1})
    assert due(done) == {}
    results_only = {number: ["day", "last_2d"] for number in (1, 2, 3)}
    with monkeypatch.context() as patch:
        code = versions._code
        patch.setattr(versions, "_code", lambda *files: code(*files) + "edited" * ("sql/arm_totals.sql" in files))
        assert due(done) == results_only
    done.change(decision={"min_gain": 0.1})
    assert (due(done), due(done, unattended=True)) == (results_only, {})
    done.change(data={"outcomes": ["gmv"]})
    assert due(done)[1] == ["rows", "day", "last_2d"]


def test_a_changed_setting_marks_only_the_results_stale_in_dagster(done):
    def versions_now():
        return {s.key.path[-1]: s.code_version for s in build_definitions(done.study).resolve_all_asset_specs()}

    before = versions_now()
    done.change(estimate={"seed": 1})
    assert [name for name, version in versions_now().items() if version == before[name]] == ["trial_rows"]


def test_a_wide_pattern_does_not_read_the_store(done):
    done.change(data={"path": "**/*.parquet"})
    assert (due(done), ua.evaluate(done.study).rows) == ({}, 1500)


def test_one_file_for_all_days_and_a_growing_file_of_predictions(done):
    shutil.rmtree(done.folder / "trial")
    rows = done.trial.rows
    scores = rows.set_index("order_id").filter(like="challenger_")
    rows.drop(columns=list(scores)).to_csv(done.folder / "all.csv", index=False)
    scores.to_parquet(done.folder / "scores.parquet", index=True)
    done.change(
        data={"path": "all.csv"},
        models={"challenger": {"path": "scores.parquet", **done.settings["models"]["challenger"]}},
    )
    assert due(done) == {}
    scores.iloc[-1] += 1
    scores.to_parquet(done.folder / "scores.parquet", index=True)
    assert due(done) == {3: ["rows", "day", "last_2d"]}
    run(done)
    assert due(done) == {}
    stored = pd.read_parquet(done.store / f"last_2d/checks/{day(3)}.parquet")
    pd.testing.assert_frame_equal(stored, ua.evaluate(done.study, start=day(2), end=day(3)).checks)


def test_a_broken_day_holds_its_windows_until_it_is_repaired(done, clean, capsys):
    before = done.written()
    done.deliver(2, broken)
    done.deliver(3, doubled)
    for _ in range(2):
        assert main(["backfill", str(done.study)]) == 2
        assert "part-2.parquet, column 'gmv': 5 values are empty" in capsys.readouterr().err
    assert set(before) - set(done.written()) == {f"trial_rows/{day(2)}.parquet"}
    assert done.rewritten_since(before, "metrics") == [f"metrics/{day(3)}.parquet"]
    assets = build_definitions(done.study).assets
    for selection in ("rides/scores", "rides/last_2d/report"):  # in a run of their own, where no check blocks them
        result = dg.materialize(assets, selection=selection, partition_key=str(day(2)), raise_on_error=False)
        assert not result.success and not result.get_asset_materialization_events()
    done.deliver(2)
    done.deliver(3)
    run(done)
    assert_same_store(done, clean)


def test_a_missing_day_is_shown_and_filled_in_when_it_arrives(done, clean):
    done.file(2).unlink()
    assert f"No rows for '{day(2)}'" in run(done)
    assert not (done.store / f"metrics/{day(2)}.parquet").exists()
    check = row(pd.read_parquet(done.store / f"last_2d/checks/{day(3)}.parquet"), check="missing_days")
    assert check["status"] == "warn" and str(day(2)) in check["detail"]
    done.deliver(2)
    run(done, day(2), day(2))
    assert_same_store(done, clean)


def test_a_day_reads_only_its_own_files(done, monkeypatch):
    read, real = [], arrivals.join_predictions
    due(done)
    monkeypatch.setattr(arrivals, "join_predictions", lambda *given: read.extend(given[2].paths) or real(*given))
    done.deliver(2, doubled)
    study = ua.Study.load(done.study)
    assert arrivals.day_source(study, arrivals.Store(study), day(2)).paths == read == [str(done.file(2))]
    for number in (1, 2):
        (done.folder / f"hive/day={day(number)}").mkdir(parents=True)
        shutil.copy(done.file(number), done.folder / f"hive/day={day(number)}/rows.parquet")
    (done.folder / f"hive/day={day(1)}/rows.parquet").write_text("not Parquet")
    assert ua.evaluate(done.study, done.folder / "hive", start=day(2)).rows == 500


KILLED = """
import os, sys
from uplift_assets.cli import main
from uplift_assets.pipeline.store import Store

move = Store._move

def die_part_way(self, draft, final):
    if "last_2d/comparisons" in final:
        os.kill(os.getpid(), 9)
    move(self, draft, final)

Store._move = die_part_way
main(["backfill", sys.argv[1]])
"""


def test_a_killed_run_leaves_no_mixed_result(done, clean):
    done.deliver(3, doubled)
    assert subprocess.run([sys.executable, "-c", KILLED, done.study], capture_output=True, timeout=200).returncode == -9
    left = list(done.store.glob(f"last_2d/*/{day(3)}.parquet"))
    assert left and not any("verdicts" in path.parts for path in left)
    assert len({pq.read_metadata(path).metadata[b"uplift_assets"] for path in left}) == 1
    done.deliver(3)
    run(done)
    assert_same_store(done, clean)
    with instance_of(done) as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_four_backfills_at_once(clean, tmp_path):
    project = Project(tmp_path)
    runs = [
        subprocess.Popen(command_line("backfill", project.study), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        for _ in range(4)
    ]
    outputs = [process.communicate(timeout=300)[0] for process in runs]
    assert [process.returncode for process in runs] == [0] * 4, outputs
    assert_same_store(project, clean)


def test_a_study_with_no_date_and_no_ras_curve(tmp_path):
    project = Project(tmp_path, days=1, estimate={"curves": ["qini"]})
    del project.settings["data"]["date"]
    project.change()
    assert 'leaves out "ras"' in run(project)
    for name in TABLES:
        stored = pd.read_parquet(project.store / name / "all.parquet")
        pd.testing.assert_frame_equal(stored, getattr(ua.evaluate(project.study), name), rtol=1e-9)


def test_input_and_store_behind_urls(clean, tmp_path):
    project, memory = Project(tmp_path), fsspec.filesystem("memory")
    memory.put(str(tmp_path / "trial"), "/rides/trial", recursive=True)
    project.change(data={"path": "memory://rides/trial"}, schedule={"store": "memory://rides/store"})
    assert "Report: memory://" in run(project)
    memory.get("/rides/store", str(tmp_path / "results"), recursive=True)
    assert_same_store(project, clean)


def test_a_store_in_a_newer_format_is_left_alone(done):
    path = done.store / f"verdicts/{day(1)}.parquet"
    stamp = json.dumps({"format": 99, "version": "9.0"})
    pq.write_table(pq.read_table(path).replace_schema_metadata({"uplift_assets": stamp}), path)
    with pytest.raises(ua.InputError, match="newer format"):
        run(done)


def test_a_forecast_study_from_a_query_with_no_start_and_an_awkward_name(tmp_path):
    simulate_forecasts(600, days=2).to_parquet(tmp_path / "orders.parquet")
    study = forecast_study({"query": "from 'orders.parquet'", "date": "day"}, name="../x", schedule={"windows": [2]})
    path = save_study(tmp_path / "s.toml", study)
    assert run_command("backfill", path).returncode == 0
    (store,) = (tmp_path / "results").iterdir()
    stored = pd.read_parquet(store / "last_2d/metrics/2026-01-06.parquet")
    pd.testing.assert_frame_equal(stored, ua.evaluate(path).metrics, rtol=1e-9)
    assert not (tmp_path / "x").exists()


def test_several_studies_merge_into_a_code_location(clean):
    @dg.asset
    def theirs():
        return 1

    other = clean.settings | {"name": "other rides", "folder": clean.folder}
    merged = dg.Definitions.merge(
        dg.Definitions(assets=[theirs], executor=dg.multiprocess_executor), build_definitions(clean.study, other)
    )
    dg.Definitions.validate_loadable(merged)
    specs = {spec.key.to_user_string(): spec for spec in merged.resolve_all_asset_specs()}
    assert {"theirs", "rides/history", "other_rides/last_2d/report"} <= set(specs)
    assert (ROOT / "sql/arm_totals.sql").read_text() in specs["rides/arm_totals"].description
    with pytest.raises(ua.InputError, match="Two studies"):
        build_definitions(clean.study, clean.study)


def test_the_schedule_asks_for_yesterday_in_the_studys_time_zone(tmp_path):
    definitions = build_definitions(Project(tmp_path, data={"timezone": "Asia/Shanghai"}).study)
    schedule = definitions.resolve_schedule_def("rides_daily")
    assert (schedule.default_status, schedule.execution_timezone) == (dg.DefaultScheduleStatus.RUNNING, "Asia/Shanghai")

    def asked(number):
        moment = datetime(2026, 12, number, 6, tzinfo=ZoneInfo("Asia/Shanghai"))
        context = dg.build_schedule_context(
            scheduled_execution_time=moment, repository_def=definitions.get_repository_def()
        )
        return [request.partition_key for request in schedule.evaluate_tick(context).run_requests]

    assert (asked(3), asked(9)) == (["2026-12-02"], [])
