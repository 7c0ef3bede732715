"""Backfills, windows, the schedule and the sensor."""

import shutil
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import fsspec
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import row, run_command, save_study
from tests.pipelines import Project, assert_same_store, broken, day, doubled, provenance
from tests.test_forecast import forecast_study
from uplift_assets.cli import main
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline import scanning
from uplift_assets.results.tables import TABLES
from uplift_assets.simulate import simulate_forecasts, simulate_trial


def test_python_the_command_and_dagster_give_equal_tables(backfilled, tmp_path):
    for window, first in (("", 3), ("last_2d/", 2)):
        python = ua.evaluate(backfilled.study, start=day(first), end=day(3))
        dates = [f"--from={day(first)}", f"--to={day(3)}"]
        assert main(["evaluate", str(backfilled.study), f"--out={tmp_path}", *dates]) == 0
        for name in TABLES:
            table = getattr(python, name)
            written = pd.read_csv(tmp_path / f"{name}.csv", dtype=table.dtypes.to_dict())
            pd.testing.assert_frame_equal(written, table, rtol=1e-9)
            if name != "verdicts":
                pd.testing.assert_frame_equal(backfilled.stored(window + name, 3), table, rtol=1e-9)
    assert backfilled.stored("verdicts", 3).empty
    scheduled, python = backfilled.stored("last_2d/verdicts", 2), ua.evaluate(backfilled.study, end=day(2))
    assert scheduled["estimate"].tolist() == pytest.approx(python.verdicts["estimate"].tolist())
    assert ((scheduled["high"] - scheduled["low"]) > 1.4 * (python.verdicts["high"] - python.verdicts["low"])).all()


def test_a_window_equals_evaluate_with_segments_strata_and_a_day_that_lacks_an_arm(tmp_path):
    trial = simulate_trial(4000, clients=1500, arms=3, days=2)
    rows = trial.rows.assign(city=trial.rows["client_id"] % 2, w=1 + trial.rows["order_id"] % 3)
    rows = rows.query("not (day == '2026-12-01' and discount == '20%')").assign(p=0.33)
    rows.loc[:30, "champion_20%"] = None
    rows.to_parquet(tmp_path / "trial.parquet")
    data = {"path": "trial.parquet", "segments": ["city"], "strata": ["city"], "weight": "w", "propensity": "p"}
    study = trial.study(data=data, estimate={"replicates": 30, "cuts": 10}, schedule={"windows": [2]})
    path = save_study(tmp_path / "s.toml", study)
    assert main(["backfill", str(path)]) == 0
    expected = ua.evaluate(path, start=day(1), end=day(2))
    for name in set(TABLES) - {"verdicts"}:
        stored = pd.read_parquet(tmp_path / f"results/s/last_2d/{name}/{day(2)}.parquet")
        pd.testing.assert_frame_equal(stored, getattr(expected, name), rtol=1e-9, obj=name)


def test_files_say_what_made_them_and_history_covers_them(backfilled):
    made = provenance(backfilled.store / f"metrics/{day(1)}.parquet")
    assert (made["format"], made["study"], made["version"]) == (2, "rides", ua.__version__)
    changes = [backfilled.stored("comparisons", number) for number in (1, 2, 3)]
    mean = sum(row(table, metric="gain", outcome="gmv", baseline="champion")["estimate"] for table in changes) / 3
    found = row(pd.read_parquet(backfilled.store / "history/all.parquet"), span="day", metric="gain", outcome="gmv")
    assert (found["periods"], found["mean_difference"]) == (3, pytest.approx(mean))


def test_only_what_changed_is_due(done):
    done.deliver(2, lambda rows: rows.iloc[::-1])
    assert "Materialized 0 partitions; 3 already" in done.backfill()
    done.deliver(2, doubled)
    due = done.due()
    assert set(due) == {2, 3} and {"trial_rows", "checks", "last_2d/verdict"} < due[2]
    assert all(name.startswith("last_2d/") for name in due[3])
    done.deliver(2)
    done.change(decision={"min_gain": 0.1})
    assert (set(done.due()), done.due(unattended=True)) == ({1, 2, 3}, {})


def test_a_wide_pattern_does_not_read_the_store(done):
    done.change(data={"path": "**/*.parquet"})
    assert (done.due(), ua.evaluate(done.study).rows) == ({}, 1500)


def test_one_file_for_all_days_and_a_growing_file_of_predictions(done):
    shutil.rmtree(done.folder / "trial")
    rows = done.trial.rows
    scores = rows.set_index("order_id").filter(like="challenger_")
    rows.drop(columns=list(scores)).to_csv(done.folder / "all.csv", index=False)
    scores.to_parquet(done.folder / "scores.parquet", index=True)
    challenger = {"path": "scores.parquet", **done.settings["models"]["challenger"]}
    done.change(data={"path": "all.csv"}, models={"challenger": challenger})
    assert done.due() == {}
    scores.iloc[-1] += 1
    scores.to_parquet(done.folder / "scores.parquet", index=True)
    assert set(done.due()) == {3}
    done.backfill()
    assert done.due() == {}
    expected = ua.evaluate(done.study, start=day(2), end=day(3))
    pd.testing.assert_frame_equal(done.stored("last_2d/metrics", 3), expected.metrics, rtol=1e-9)


def test_a_broken_day_holds_its_windows_until_it_is_repaired(done, backfilled, capsys):
    before = done.written()
    done.deliver(2, broken)
    done.deliver(3, doubled)
    for _ in range(2):
        assert main(["backfill", str(done.study)]) == 2
        assert "part-2.parquet, column 'gmv': 5 values are empty" in capsys.readouterr().err
    changed = set(done.changed_since(before)) - {"history/all.parquet"}
    assert changed and all(str(day(3)) in name and "last_2d" not in name for name in changed)
    for asset in ("scores", "last_2d/policy"):  # in a run of their own, where no check blocks them
        result = done.materialize([asset], 2)
        assert not result.success and not result.get_asset_materialization_events()
    done.deliver(2)
    done.deliver(3)
    done.backfill()
    assert_same_store(done, backfilled)


def test_a_late_day_is_shown_and_filled_in_when_it_arrives(backfilled, tmp_path):
    project = Project(tmp_path)
    project.file(2).unlink()
    assert f"No rows for '{day(2)}'" in project.backfill()
    assert not (project.store / f"metrics/{day(2)}.parquet").exists()
    check = row(project.stored("last_2d/checks", 3), check="missing_days")
    assert check["status"] == "warn" and str(day(2)) in check["detail"]
    project.deliver(2)
    project.backfill(day(2), day(2))
    assert_same_store(project, backfilled)


def test_a_skipped_day_leaves_its_windows_and_nothing_else(done):
    done.deliver(3, broken)
    done.change(data={"skip_dates": [day(3)]})
    assert set(done.due()) == {3} and all(name.startswith("last_2d/") for name in done.due()[3])
    done.backfill()
    assert set(done.stored("last_2d/metrics", 3)["rows"]) == set(done.stored("metrics", 3)["rows"]) == {500}


def test_a_file_is_scanned_once_and_a_day_reads_only_its_own(done, monkeypatch):
    done.due()
    scanned, real = [], scanning.join_predictions
    monkeypatch.setattr(
        scanning, "join_predictions", lambda *given, **more: scanned.extend(given[2].paths) or real(*given, **more)
    )
    done.deliver(2, doubled)
    done.backfill()
    assert scanned == [str(done.file(2))]
    assert provenance(done.store / f"trial_rows/{day(2)}.parquet")["about"]["files"] == ["trial/part-2.parquet"]


def test_rows_are_stored_under_their_own_date_whatever_their_folder(backfilled, tmp_path):
    project = Project(tmp_path)
    shutil.rmtree(tmp_path / "trial")
    for number, (start, stop) in enumerate([(0, 400), (400, 1100), (1100, 1500)], 1):
        (folder := tmp_path / f"trial/day={day(number)}").mkdir(parents=True)
        project.trial.rows[start:stop].to_parquet(folder / "rows.parquet")
    project.backfill()
    assert_same_store(project, backfilled)


def test_the_same_file_twice_is_refused(done, capsys):
    done.change(data={"unit": None})
    shutil.copy(done.file(2), done.folder / "trial/part-2 (1).parquet")
    assert main(["backfill", str(done.study)]) == 2
    assert "part-2 (1).parquet" in capsys.readouterr().err


def test_a_study_with_no_date_and_no_ras_curve(tmp_path):
    project = Project(tmp_path, days=1, estimate={"curves": ["qini"]}, data={"date": None})
    assert 'leaves out "ras"' in project.backfill()
    for name in TABLES:
        stored = pd.read_parquet(project.store / name / "all.parquet")
        pd.testing.assert_frame_equal(stored, getattr(ua.evaluate(project.study), name), rtol=1e-9)


def test_input_and_store_behind_urls(backfilled, tmp_path):
    project, memory = Project(tmp_path), fsspec.filesystem("memory")
    memory.put(str(tmp_path / "trial"), "/rides/trial", recursive=True)
    project.change(data={"path": "memory://rides/trial"}, schedule={"store": "memory://rides/store"})
    assert "Report: memory://" in project.backfill()
    assert project.due() == {}
    memory.get("/rides/store", str(tmp_path / "results"), recursive=True)
    assert_same_store(project, backfilled)


@pytest.mark.parametrize("client", ["client", None])
def test_a_forecast_study_from_a_query_with_no_start_and_an_awkward_name(client, tmp_path):
    simulate_forecasts(600, days=2).sort_values("day").to_parquet(tmp_path / "orders.parquet")
    study = forecast_study({"query": "from 'orders.parquet'", "date": "day"}, name="../x", schedule={"windows": [2]})
    if not client:
        del study["data"]["client"]
    path = save_study(tmp_path / "s.toml", study)
    assert run_command("backfill", path).returncode == 0
    (store,) = (tmp_path / "results").iterdir()
    expected = ua.evaluate(path, start="2026-01-05", end="2026-01-06")
    for name in set(TABLES) - {"verdicts"}:
        stored = pd.read_parquet(store / f"last_2d/{name}/2026-01-06.parquet")
        pd.testing.assert_frame_equal(stored, getattr(expected, name), rtol=1e-9, obj=name)
    assert not (tmp_path / "x").exists()
    specs = {spec.key.path[-1]: spec for spec in build_definitions(path).resolve_all_asset_specs()}
    assert [dep.asset_key.path[-1] for dep in specs["scores"].deps] == ["group_totals"] and "curves" not in specs


def test_several_studies_merge_into_a_code_location(backfilled):
    @dg.asset
    def theirs():
        return 1

    other = backfilled.settings | {"name": "other rides", "folder": backfilled.folder}
    merged = dg.Definitions.merge(
        dg.Definitions(assets=[theirs], executor=dg.multiprocess_executor), build_definitions(backfilled.study, other)
    )
    dg.Definitions.validate_loadable(merged)
    keys = {spec.key.to_user_string() for spec in merged.resolve_all_asset_specs()}
    assert {"theirs", "rides/history", "other_rides/last_2d/report"} <= keys
    with pytest.raises(ua.InputError, match="Two studies"):
        build_definitions(backfilled.study, backfilled.study)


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


def test_the_sensor_asks_once_for_work_that_fails_and_again_when_it_changes(done):
    with dg.instance_for_test() as instance:
        assert done.tick(instance).skip_message == "Up to date."
        done.deliver(3, doubled)
        (request,) = done.tick(instance).run_requests
        job = build_definitions(done.study).resolve_job_def("rides_evaluate")
        instance.report_run_failed(instance.create_run_for_job(job, tags=request.tags))
        assert "failed" in done.tick(instance).skip_message
        done.deliver(3, broken)
        assert [request.partition_key for request in done.tick(instance).run_requests] == [str(day(3))]


def test_money_a_rule_and_a_guardrail_through_dagster(tmp_path):
    models = {"champion": {"assignment": "today"}}
    decision = {"budgets": None, "value": 2.0, "population": 1000}
    project = Project(tmp_path, 2, models=models, decision=decision, guardrails={"orders": {"min": -5}})
    for number in (1, 2):
        project.deliver(number, lambda rows: rows.assign(today=rows["order_id"].mod(2).map({0: "0%", 1: "20%"})))
    said, expected = project.backfill(), ua.evaluate(project.study)
    pd.testing.assert_frame_equal(project.stored("last_2d/metrics", 2), expected.metrics, rtol=1e-7)
    assert project.stored("last_2d/guardrails", 2)["bound"].tolist() == ["holds"] and "WHAT TO DO" in said
    stored = ua.Policy.load(project.store / f"last_2d/policy/{day(2)}.json")
    assert stored.expected_net_gain == pytest.approx(expected.policy(stored.model).expected_net_gain)
    (event,) = project.materialize(["last_2d/verdict"], 2).asset_materializations_for_node("rides__last_2d__verdict")
    assert "for a chance of 80%" in event.metadata["next trial"].value


def test_a_study_with_no_model_through_dagster(tmp_path):
    project = Project(tmp_path, 2, models={"champion": None, "challenger": None})
    assert "with no model, give" in project.backfill()
    assert ua.Policy.load(project.store / f"last_2d/policy/{day(2)}.json").mix == ("0%", "20%")
