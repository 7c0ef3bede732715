"""A study inside a team's own Dagster."""

import re
import runpy

import dagster as dg
import pytest
import yaml
from dagster.components.testing import create_defs_folder_sandbox

import uplift_assets as ua
from tests.helpers import ROOT
from tests.pipelines import FIRST, QUIET, broken, day
from uplift_assets.definitions import UpliftStudy, build_definitions

DAYS = dg.DailyPartitionsDefinition(str(FIRST), str(day(4)))
VERDICT, POLICY = (dg.AssetKey(["rides", "last_2d", name]) for name in ("verdict", "policy"))


def loaded(project, key, number=None, **keywords):
    """What an asset downstream of `key` is given, or the message with which it fails."""

    @dg.asset(ins={"given": dg.AssetIn(key)}, partitions_def=DAYS if number else None)
    def theirs(given):
        return given

    assets = [*build_definitions(project.study, **keywords).assets, theirs]
    partition = number and str(day(number))
    done = dg.materialize(assets, QUIET, selection=[theirs], partition_key=partition, raise_on_error=False)
    return (
        done.output_for_node("theirs") if done.success else str(done.get_step_failure_events()[0].event_specific_data)
    )


def test_the_verdict_and_the_policy_load_as_inputs(backfilled):
    assert loaded(backfilled, VERDICT, 3).equals(backfilled.stored("last_2d/verdicts", 3))
    expected = ua.Policy.load(backfilled.store / f"last_2d/policy/{day(3)}.json")
    assert loaded(backfilled, POLICY.with_prefix("growth"), 3, key_prefix="growth") == expected
    assert loaded(backfilled, dg.AssetKey(["rides", "latest_verdict"])).equals(backfilled.stored("last_2d/verdicts", 3))
    assert list(loaded(backfilled, VERDICT)) == [str(day(number)) for number in (1, 2, 3)]


def test_a_failed_check_a_refused_day_or_old_settings_block_what_is_downstream(done):
    done.deliver(3, lambda rows: rows.assign(**{"champion_0%": rows["champion_0%"].where(rows.index % 2 == 0)}))
    done.backfill()
    assert all("failed 'coverage'" in loaded(done, key, 3) for key in (VERDICT, POLICY))
    assert list(loaded(done, POLICY)) == [str(day(1)), str(day(2))]
    done.deliver(2, broken)
    assert not done.materialize(["trial_rows"], 2).success and "failed validation" in loaded(done, POLICY, 2)
    done.change(decision={"budgets": [2.0]})
    assert "other settings" in loaded(done, VERDICT, 1)


def test_their_condition_runs_our_rows_after_their_asset(backfilled):
    @dg.asset(partitions_def=DAYS)
    def export():
        pass

    ours = build_definitions(
        backfilled.study,
        upstream=[export],
        key_prefix="growth/trials",
        owners="team:growth",
        automation_condition=dg.AutomationCondition.any_deps_updated(),
        sensor=False,
    )
    assert not (ours.sensors or ours.schedules)
    assert {(*spec.key.path[:3], *spec.owners) for each in ours.assets for spec in each.specs} == {
        ("growth", "trials", "rides", "team:growth")
    }
    both, instance = dg.Definitions.merge(ours, dg.Definitions(assets=[export])), dg.DagsterInstance.ephemeral()
    before = dg.evaluate_automation_conditions(both, instance)
    dg.materialize([export], QUIET, instance=instance, partition_key=str(day(2)))
    after = dg.evaluate_automation_conditions(both, instance, cursor=before.cursor)
    assert after.get_requested_partitions(dg.AssetKey(["growth", "trials", "rides", "trial_rows"])) == {str(day(2))}


def test_the_documented_component(backfilled):
    (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    with create_defs_folder_sandbox() as sandbox:
        folder = sandbox.scaffold_component(UpliftStudy, defs_yaml_contents=yaml.safe_load(text))
        (folder / "study.toml").write_text(backfilled.study.read_text())
        with sandbox.load_component_and_build_defs(folder) as (_, definitions):
            rows = definitions.resolve_asset_graph().get(dg.AssetKey(["growth", "study", "trial_rows"]))
            assert rows.parent_keys == {dg.AssetKey(["warehouse", "trial_export"])}
            assert rows.automation_condition and not definitions.schedules and rows.owners == ["team:growth"]


def test_the_example_alerts_once_on_the_latest_verdict(backfilled):
    example = runpy.run_path(str(ROOT / "examples/alerts/definitions.py"))
    definitions = example["definitions_for"](str(backfilled.study), "rides", "last_2d")
    expected = backfilled.stored("last_2d/verdicts", 3).iloc[0]
    with backfilled.instance() as instance:
        sensor, context = definitions.resolve_sensor_def("changed_verdict"), dg.build_sensor_context(instance)
        said = [sensor.evaluate_tick(context).skip_message for _ in range(2)]
        (record,) = instance.fetch_materializations(dg.AssetRecordsFilter(VERDICT, [str(day(3))]), limit=1).records
    assert said == [
        f"On {day(1)} to {day(3)} the verdict went from none to {expected['verdict']}.",
        f"Still {expected['verdict']}.",
    ]
    metadata = record.asset_materialization.metadata
    assert metadata["challenger − champion: low"].value == pytest.approx(expected["low"])
    assert metadata["dates"].value == f"{day(1)} to {day(3)}"
