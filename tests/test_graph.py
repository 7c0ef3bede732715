"""Each asset reads its declared parents, writes only itself, and is stale only when it must be."""

import shutil

import dagster as dg
import duckdb
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, assert_same_tables, row
from tests.pipelines import day, doubled
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline import fingerprints, graph
from uplift_assets.pipeline.store import Store

ESTIMATES = ["curves", "scores", "intervals"]
FILES = {
    "trial_rows": ["trial_rows"],
    "arm_totals": ["arm_totals"],
    "client_totals": ["client_totals"],
    "ranked_totals": ["ranked_totals"],
    "curves": ["curves"],
    "scores": ["metrics", "trend"],
    "intervals": ["comparisons", "influence"],
    "replicates": ["replicates"],
    "checks": ["checks", "guardrails", "verdicts"],
    "verdict": ["checks", "guardrails", "verdicts"],
    "report": ["report"],
    "policy": ["policy"],
}
ASSETS = [name for name in FILES if name not in ("replicates", "verdict", "policy")]
ASSETS += [f"last_2d/{name}" for name in FILES if name not in ("trial_rows", "checks")]
OVERVIEW = {"latest_verdict", "history", "retention"}


def folders_of(asset):
    window, _, name = asset.rpartition("/")
    return {f"{window}/{table}".lstrip("/") for table in FILES[name]}


def materialized(result):
    return {
        event.asset_key.to_user_string().removeprefix("rides/") for event in result.get_asset_materialization_events()
    }


def parents_of(project):
    specs = build_definitions(project.study).resolve_all_asset_specs()
    return {"/".join(spec.key.path[1:]): {"/".join(dep.asset_key.path[1:]) for dep in spec.deps} for spec in specs}


def test_the_edges(backfilled):
    parents = parents_of(backfilled)
    assert set(parents) == {*ASSETS, *OVERVIEW}
    assert parents["arm_totals"] == parents["client_totals"] == {"trial_rows"}
    assert parents["last_2d/client_totals"] == {"client_totals"}
    assert parents["ranked_totals"] == {"trial_rows", "arm_totals", "client_totals"}
    assert all(parents[name] == {"ranked_totals"} for name in ESTIMATES)
    assert parents["checks"] == {"ranked_totals", *ESTIMATES}
    assert parents["report"] == {"checks", *ESTIMATES}
    assert parents["last_2d/policy"] == {"last_2d/verdict", "last_2d/ranked_totals"}


@pytest.mark.parametrize("asset", ASSETS[1:])
def test_an_asset_needs_each_parent_and_nothing_else_and_writes_only_itself(asset, done, backfilled):
    parents = parents_of(done)[asset]
    shutil.rmtree(done.folder / "trial")
    for other in set(ASSETS) - parents:
        for folder in folders_of(other):
            shutil.rmtree(done.store / folder)
    before = done.written()
    result = done.materialize([asset], 2)
    assert result.success and materialized(result) == {asset}
    changed = [name for name in done.changed_since(before) if "plotly" not in name]
    assert {name.rpartition("/")[0] for name in changed} == folders_of(asset)
    for name in (name for name in changed if name.endswith(".parquet") and "client_totals" not in name):
        pd.testing.assert_frame_equal(*(pd.read_parquet(p.store / name) for p in (done, backfilled)), rtol=1e-9)
    for parent in sorted(parents):
        folder = done.store / min(folders_of(parent))
        folder.rename(done.folder / "aside")
        before = done.written()
        result = done.materialize([asset], 2)
        assert not result.success and not materialized(result) and not done.changed_since(before), parent
        (done.folder / "aside").rename(folder)


def test_another_budget_reads_no_row(done):
    done.change(decision={"budgets": [0.4], "min_gain": 0.1}, estimate={"confidence": 0.8})
    expected = ua.evaluate(done.study, start=day(2), end=day(3))
    shutil.rmtree(done.folder / "trial")
    shutil.rmtree(done.store / "trial_rows")
    assert not {name for names in done.due().values() for name in names if "totals" in name or "rows" in name}
    done.change(data={"path": "trial"})
    assert done.materialize([f"last_2d/{name}" for name in [*ESTIMATES, "replicates", "verdict", "policy"]], 3).success
    for table in ("metrics", "comparisons", "curves", "checks"):
        pd.testing.assert_frame_equal(done.stored(f"last_2d/{table}", 3), getattr(expected, table), rtol=1e-9)
    assert ua.Policy.load(done.store / f"last_2d/policy/{day(3)}.json").at == 0.4
    totals = ua.Totals.load(done.store / f"last_2d/ranked_totals/{day(3)}.parquet")
    assert_same_tables(ua.evaluate(done.study, totals), expected)


def test_parents_made_from_different_rows_are_not_combined(done):
    done.deliver(2, doubled)
    assert done.materialize(["trial_rows", "arm_totals"], 2).success
    result = done.materialize(["ranked_totals"], 2)
    assert "made from different rows" in result.get_step_failure_events()[0].step_failure_data.error.message


def test_the_totals_are_the_sql_that_they_display(backfilled):
    specs = {spec.key.to_user_string(): spec for spec in build_definitions(backfilled.study).resolve_all_asset_specs()}
    for name in ("arm_totals", "client_totals"):
        assert (ROOT / f"sql/{name}.sql").read_text() in specs[f"rides/{name}"].description
    rows = backfilled.trial.rows.query("day >= '2026-12-02'")
    clients = backfilled.stored("last_2d/client_totals", 3).set_index("client").sort_index()
    by_client = rows.groupby("client_id")["gmv"]
    assert clients["weight"].to_dict() == by_client.size().to_dict()
    assert clients["absolute_objective"].tolist() == pytest.approx(by_client.sum().tolist())
    arms = backfilled.stored("last_2d/arm_totals", 3)
    assert arms["sum:gmv"].tolist() == pytest.approx(rows.groupby(["day", "discount"])["gmv"].sum().tolist())
    ranked = backfilled.store / f"last_2d/ranked_totals/{day(3)}.parquet"
    gain = duckdb.sql(
        f"""select sum("score:gmv") from '{ranked}' where part = 'ras' and model = 'champion' and "by" = 'group'"""
    )
    effect = row(backfilled.stored("last_2d/metrics", 3), metric="ate", outcome="gmv")["estimate"]
    assert gain.fetchall()[0][0] / len(rows) == pytest.approx(effect)  # with one arm, every row takes its one step


def test_each_check_sits_on_the_data_that_it_judges_and_knows_its_partition(backfilled):
    homes = {"trial_rows": "schema", "arm_totals": "coverage", "ranked_totals": "group_ratio"}
    with backfilled.instance() as instance:
        for asset, check in homes.items():
            key = dg.AssetCheckKey(dg.AssetKey(["rides", asset]), check)
            records = instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
            assert sorted(record.partition for record in records) == [str(day(n)) for n in (1, 2, 3)]


def test_no_policy_is_published_from_a_trial_that_failed_a_check(done):
    policy = done.store / f"last_2d/policy/{day(3)}.json"
    assert ua.Policy.load(policy).model in ("champion", "challenger")
    done.deliver(3, lambda rows: rows.assign(**{"champion_0%": rows["champion_0%"].where(rows["order_id"] % 5 > 0)}))
    assert "WITHHELD" in done.backfill()
    assert not policy.exists() and not done.due()
    (kept,) = done.store.glob("superseded/last_2d/policy/*")
    assert pd.read_parquet(kept)["superseded_because"].tolist() == [f"other rows for '{day(3)}'"]
    result = done.materialize(["last_2d/policy"], 3)
    assert result.success and not materialized(result) and len(result.get_asset_observation_events()) == 1


def stale_after(project, change):
    def versions():
        return {
            "/".join(s.key.path[1:]): s.code_version for s in build_definitions(project.study).resolve_all_asset_specs()
        }

    before = versions()
    change()
    return {name.rpartition("/")[2] for name, version in versions().items() if version != before[name]} - OVERVIEW


WORDS = {"checks", "verdict", "report", "policy"}
DECISION = {"replicates", *WORDS}


@pytest.mark.parametrize(
    ("settings", "stale"),
    [
        ({"schedule": {"hour": 3}, "resources": {"threads": 1}}, set()),
        ({"decision": {"min_gain": 0.1}}, WORDS),
        ({"checks": {"coverage": 0.9}}, DECISION),
        ({"decision": {"budgets": [2]}, "estimate": {"confidence": 0.9, "replicates": 99}}, {*ESTIMATES, *DECISION}),
        ({"estimate": {"estimator": "ipw"}}, set(FILES) - {"trial_rows"}),
        ({"data": {"outcomes": ["gmv"]}}, set(FILES)),
    ],
)
def test_what_a_setting_makes_stale(settings, stale, done):
    assert stale_after(done, lambda: done.change(**settings)) == stale
    assert {name.rpartition("/")[2] for name in done.due().get(3, [])} - stale <= {"arm_totals", "client_totals"}
    assert bool(done.due()) == bool(stale)


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("report/templates/page.css", {"report"}),
        ("uplift/checks/group_ratio.py", DECISION),
        ("uplift/metrics/one_arm.py", {*ESTIMATES, *DECISION}),
        ("uplift/totals/rankings.py", {"ranked_totals", *ESTIMATES, *DECISION}),
        ("sql/client_totals.sql", set(FILES) - {"trial_rows"}),
    ],
)
def test_what_an_edit_makes_stale(file, stale, done, monkeypatch):
    text = fingerprints._text

    def edited(path):
        return text(path) + ("edited" if path.as_posix().endswith(file) else "")

    monkeypatch.setattr(graph, "code_fingerprint", fingerprints.code_fingerprint.__wrapped__)
    assert stale_after(done, lambda: monkeypatch.setattr(fingerprints, "_text", edited)) == stale


def test_every_sql_file_and_template_counts_for_some_asset(backfilled):
    modules = ["uplift.method", "forecast.method", "report.page", "pipeline.assets", "inputs.draft"]
    used = fingerprints.source_files(*(f"uplift_assets.{module}" for module in modules))
    assert {path.name for path in fingerprints._resources()} - {path.name for path in used} == set()


def test_dropped_totals_are_made_again_only_when_they_are_needed(done, backfilled):
    for folder in ("ranked_totals", "last_2d/ranked_totals", "last_2d/arm_totals", "last_2d/client_totals"):
        shutil.rmtree(done.store / folder)
    assert done.due() == {}
    Store(ua.Study.load(done.study)).remove(f"last_2d/verdicts/{day(3)}.parquet")
    assert done.due() == {
        3: {f"last_2d/{name}" for name in ("arm_totals", "client_totals", "ranked_totals", "verdict")}
    }


def test_a_window_is_not_summed_without_a_day_whose_totals_are_lost(done):
    for name in ("arm_totals", "client_totals"):
        (done.store / name / f"{day(2)}.parquet").unlink()
    before = done.written()
    assert not done.materialize(["last_2d/arm_totals", "last_2d/client_totals"], 3).success
    assert done.changed_since(before) == []


def test_history_never_mixes_settings_and_the_sensor_says_what_is_stale(done):
    done.change(estimate={"estimator": "ipw"})
    for task in done.plan(unattended=True).tasks:
        done.materialize([node.asset for node in task.nodes], task.day.day)
    with dg.instance_for_test() as instance:
        assert "were made under other settings" in done.settle(instance)
    done.backfill(day(1), day(1))
    history = pd.read_parquet(done.store / "history/all.parquet")
    assert set(history.query("span == 'day'")["periods"]) == {1}


def test_a_policy_goes_when_the_settings_no_longer_have_one(done):
    assert list(done.store.glob("last_2d/policy/*.json"))
    done.change(decision={"budgets": None})
    done.backfill()
    assert not list(done.store.glob("last_2d/policy/*.json"))
    assert list(done.store.glob("superseded/**/policy*"))
