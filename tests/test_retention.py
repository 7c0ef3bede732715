"""What the store lets go of, and what it keeps."""

import shutil

import pandas as pd

from tests.pipelines import FIRST, Project, day, doubled


def days_in(project, folder):
    return sorted(int(path.stem[-2:]) for path in (project.store / folder).glob("2026-*"))


def test_the_latest_report_is_one_file_and_the_others_share_plotly(backfilled, tmp_path, page):
    whole = [path for path in backfilled.store.rglob("*.*") if path.stat().st_size > 10**6]
    assert sorted(path.suffix for path in whole) == [".html", ".js"]
    mailed = shutil.copy(backfilled.store / f"last_2d/report/{day(3)}.html", tmp_path)
    for path in (
        mailed,
        backfilled.store / f"last_2d/report/{day(1)}.html",
        backfilled.store / f"report/{day(3)}.html",
    ):
        page.goto(f"file://{path}")
        page.locator("#ras .main-svg").first.wait_for()
    assert not page.problems


def test_by_default_only_totals_that_are_larger_than_their_rows_go(done):
    before = done.written()
    done.change(schedule={"keep_totals": None})
    done.backfill()
    assert {name.split("/")[-2] for name in done.changed_since(before)} <= {"ranked_totals", "history"}
    assert not days_in(done, "ranked_totals") and done.due() == {}


def test_old_reports_and_rows_go_and_their_results_stay_for_good(tmp_path):
    project = Project(tmp_path, days=4, schedule={"keep_reports": 2, "keep_rows": 1})
    project.file(4).unlink()
    assert "Materialized 3" in project.backfill()
    assert days_in(project, "report") == days_in(project, "trial_rows") == days_in(project, "client_totals") == [2, 3]
    old = project.stored("last_2d/verdicts", 2)
    project.deliver(1, doubled)
    project.deliver(4)
    project.change(decision={"min_gain": 0.1}, estimate={"confidence": 0.9})
    assert "their results are final" in project.backfill()
    assert days_in(project, "trial_rows") == [3, 4] and days_in(project, "last_2d/verdicts") == [1, 2, 3, 4]
    pd.testing.assert_frame_equal(project.stored("last_2d/verdicts", 2), old)
    assert project.stored("last_2d/verdicts", 4)[["since", "rows"]].iloc[0].tolist() == [str(FIRST), 2000]
    assert project.due() == {} and not project.plan().history_goal
    project.change(decision={"budgets": [0.5]})
    assert f"leaves out {FIRST} to {day(2)}, whose rows went under schedule.keep_rows" in project.backfill()
