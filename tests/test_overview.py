"""What the Dagster UI shows, as its instance records it."""

import shutil
import time
import urllib.error
import urllib.request

import dagster as dg
import pandas as pd
import pytest

import uplift_assets as ua
from tests.pipelines import QUIET, Project, broken, day
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline import heartbeat
from uplift_assets.pipeline.links import serve_reports
from uplift_assets.pipeline.store import Store

LATEST = dg.AssetKey(["rides", "latest_verdict"])


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def shown(instance, *path):
    event = instance.get_latest_materialization_event(dg.AssetKey(["rides", *path]))
    return {label: each.value for label, each in event.asset_materialization.metadata.items()}


def up_to_date(instance):
    found = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(LATEST, "up_to_date")).evaluation
    return found.passed, found.description


def as_the_schedule_does(project, instance, number):
    job = build_definitions(project.study).resolve_job_def("rides_evaluate")
    return job.execute_in_process(QUIET, instance, str(day(number)), raise_on_error=False)


def statuses(project, instance, number):
    assets, key = build_definitions(project.study).resolve_asset_graph(), str(day(number))
    daily = [each for each in assets.asset_nodes if each.partitions_def]
    found = [instance.get_status_by_partition(each.key, [key], each.partitions_def)[key] for each in daily]
    return {each and each.value for each in found}


def test_a_reports_link_opens_it_and_nothing_else_is_served(backfilled, page):
    with backfilled.instance() as instance:
        links = [shown(instance, *path)["open the report"] for path in (["latest_verdict"], ["report"])]
    server = serve_reports(Store(ua.Study.load(backfilled.study)))
    try:
        for link in links:  # with its own plotly, and with the shared one
            page.goto(link)
            page.locator("#ras .main-svg").first.wait_for()
        site = links[1].partition("/report/")[0]
        others = [f"{site}/trial_rows/{day(1)}.parquet", f"{site}/report/../trial_rows/{day(1)}.parquet", f"{site}/"]
        for request in [*others, urllib.request.Request(links[1], headers={"Host": "elsewhere.example"})]:
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    finally:
        server.shutdown()
        server.server_close()
    assert links[0].endswith(f"last_2d/report/{day(3)}.html") and not page.problems


def test_with_two_challengers_the_verdict_shows_both(tmp_path, instance):
    project = Project(tmp_path, days=1, schedule={"report_url": "https://reports.example/"})
    project.change(models={"twin": project.settings["models"]["champion"]})
    project.settle(instance)
    said = shown(instance, "latest_verdict")
    assert said["verdict"] == f"challenger: {said['verdict: challenger']}, twin: undecided"
    assert all(name in said["reason"] for name in ("challenger", "twin")) and "twin − champion: low" in said
    assert said["open the report"] == f"https://reports.example/rides/last_2d/report/{day(1)}.html"


def test_a_bad_day_is_named_and_all_is_green_once_it_is_restored(done, instance):
    assert done.settle(instance) == "Up to date."
    done.deliver(3, broken)
    assert not as_the_schedule_does(done, instance, 3).success and statuses(done, instance, 3) == {"FAILED"}
    assert "Waiting for corrected input" in done.settle(instance)
    passed, said = up_to_date(instance)
    assert not passed and f"Waiting on '{day(3)}'" in said and "column 'gmv'" in said
    done.deliver(3)
    assert done.settle(instance) == "Up to date."
    assert statuses(done, instance, 3) == {"MATERIALIZED"} and up_to_date(instance)[0]


def test_a_withheld_policy_that_once_failed_is_not_asked_for_again_and_again(done, instance):
    def lacking(rows):
        return rows.assign(**{"champion_0%": rows["champion_0%"].where(rows["order_id"] % 5 > 0)})

    done.deliver(3, broken)
    as_the_schedule_does(done, instance, 3)
    done.deliver(3, lacking)
    assert done.settle(instance) == "Up to date." and shown(instance, "latest_verdict")["verdict"] == "withheld"


def test_after_a_backfill_of_old_days_the_latest_verdict_is_shown_with_its_dates(done, instance):
    shutil.rmtree(done.store / ".state")
    assert as_the_schedule_does(done, instance, 1).success
    done.settle(instance)
    assert shown(instance, "last_2d", "verdict")["dates"] == str(day(1))
    assert shown(instance, "latest_verdict")["dates"] == f"{day(1)} to {day(3)}"


def test_a_day_with_no_rows_fails_nothing_and_its_windows_go_on(tmp_path, instance):
    project = Project(tmp_path, days=2)
    project.file(2).unlink()
    assert all(as_the_schedule_does(project, instance, number).success for number in (1, 2))
    assert statuses(project, instance, 2) == {"MATERIALIZED"} and "no rows" in shown(instance, "scores")["note"]
    assert project.stored("last_2d/verdicts", 2)["rows"][0] == 500 and not list(project.store.glob(f"*/{day(2)}*"))
    assert project.settle(instance) == "Up to date."


def test_checks_that_are_given_no_day_judge_the_latest(done, instance):
    shutil.rmtree(done.store / "ranked_totals")  # a cache
    job = build_definitions(done.study).resolve_implicit_global_asset_job_def()  # which the UI runs
    keys = {dg.AssetCheckKey(dg.AssetKey(["rides", *span, "arm_totals"]), "missing_days") for span in ([], ["last_2d"])}
    result = job.get_subset(asset_selection=set(), asset_check_selection=keys).execute_in_process(QUIET, instance)
    found = [instance.get_latest_asset_check_evaluation_record(key).evaluation for key in keys]
    assert result.success and all(each.passed and str(day(3)) in each.description for each in found)


def test_another_budget_shows_as_stale_and_history_stays(done, instance):
    done.settle(instance)
    history = pd.read_parquet(done.store / "history/all.parquet")
    done.change(decision={"budgets": [2.0]})
    assert "under other settings" in done.settle(instance)
    passed, said = up_to_date(instance)
    assert not passed and said.startswith("Stale") and len(history)
    pd.testing.assert_frame_equal(pd.read_parquet(done.store / "history/all.parquet"), history)


def test_a_newcomer_is_pointed_to_one_asset(backfilled):
    specs = {spec.key.to_user_string(): spec for spec in build_definitions(backfilled.study).resolve_all_asset_specs()}
    assert {name for name in specs if "verdict" in name} == {"rides/latest_verdict", "rides/last_2d/verdict"}
    assert specs["rides/latest_verdict"].description.startswith("Start here")
    assert all("`latest_verdict`" in specs[f"rides/{name}"].description for name in ("checks", "last_2d/verdict"))


def test_a_check_that_passes_over_its_limit_says_why(backfilled):
    checks = backfilled.stored("checks", 1).query("status == 'pass' and check in ['group_ratio', 'ate_error']")
    is_over = checks["value"] > checks["limit"]
    assert is_over.any() and (checks["detail"].str.contains("chance alone can explain") == is_over).all()


def test_an_end_that_is_extended_before_a_reload_does_not_fail_the_tick(tmp_path, instance):
    project = Project(tmp_path, days=2, schedule={"end": day(1)})
    loaded = build_definitions(project.study)
    project.change(schedule={"end": day(2)})
    context = dg.build_sensor_context(instance=instance, definitions=loaded)
    tick = loaded.resolve_sensor_def("rides_corrections").evaluate_tick(context)
    assert [request.partition_key for request in tick.run_requests] == [str(day(1))]


def test_an_orphaned_run_is_closed_within_minutes_and_a_slow_one_is_not(done, instance, monkeypatch):
    job, real = build_definitions(done.study).resolve_job_def("rides_evaluate"), time.time
    orphan, slow = (instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED) for _ in range(2))
    for run in (orphan, slow):
        instance.report_engine_event("A step starts.", run)
    done.tick(instance)
    assert not any(run.is_finished for run in instance.get_runs())
    monkeypatch.setattr(heartbeat, "_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(time, "time", lambda: real() + 200)
    with heartbeat.beating(instance, slow.run_id):
        time.sleep(0.3)
        done.tick(instance)
    assert [instance.get_run_by_id(run.run_id).is_failure for run in (orphan, slow)] == [True, False]
