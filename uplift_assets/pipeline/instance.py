"""The Dagster instance that `backfill` and `ui` share, and the runs that a killed backfill leaves open."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

from uplift_assets.files.disks import naming_disk_errors, writing
from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.graph import Node
from uplift_assets.study import Study

_OWNER_TAG = ".dagster/uplift_assets_owner"  # the UI hides tags that start like this
PARTITION_TAG = "dagster/partition"
_RECENT_FAILURES = 100
_MENDED_NOTE = "mended_runs"  # failed ones that no asset still shows, so that no tick asks after them again
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [_STATUS.QUEUED, _STATUS.NOT_STARTED, _STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]


def dagster_home(study: Study) -> Path:
    """DAGSTER_HOME, or else a folder beside the study. A home without settings would send telemetry."""
    home = Path(os.environ.get("DAGSTER_HOME") or study.folder / ".dagster").expanduser().absolute()
    with writing(f"Dagster's folder {home} (DAGSTER_HOME)"):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".setup.lock"):
            if not (home / "dagster.yaml").exists():
                shutil.copyfile(Path(__file__).with_name("dagster.yaml"), home / "dagster.yaml")
    return home


@contextmanager
def owned_instance(study: Study) -> Iterator[tuple[dg.DagsterInstance, dict[str, str]]]:
    """The instance, and tags that tie a run to a lock which this process holds while it lives."""
    home = dagster_home(study)
    with naming_disk_errors(f"Dagster's folder {home} (DAGSTER_HOME)"):
        with FileLock(home / ".setup.lock"):  # two processes must not both create the databases
            instance = dg.DagsterInstance.from_config(str(home))
            close_abandoned_runs(instance)
            instance.all_asset_keys()
        owner = home / f".backfill-{uuid4().hex}.lock"
        with instance:
            try:
                with FileLock(owner):
                    yield instance, {_OWNER_TAG: str(owner)}
            finally:
                close_abandoned_runs(instance)
                owner.unlink(missing_ok=True)


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)))


def close_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """Left open, they would fill the run queue for good."""
    for run in unfinished_runs(instance):
        owner = run.tags.get(_OWNER_TAG)
        if owner and Path(owner).parent.exists():
            with suppress(Timeout), FileLock(owner, timeout=0):
                instance.report_run_failed(run, "The backfill that started this run was stopped.")


def failed_nodes(instance: dg.DagsterInstance, assets: StudyAssets) -> set[Node]:
    """Those that Dagster shows as failed. It shows every asset of a failed run so, whatever the store holds."""
    runs = instance.get_runs(dg.RunsFilter(statuses=[_STATUS.FAILURE]), limit=_RECENT_FAILURES)
    mended = assets.store.recall(_MENDED_NOTE) or []
    known, runs = [run.run_id for run in runs], [run for run in runs if run.run_id not in mended]
    if not (runs and assets.partitions):
        return set()
    days = sorted(filter(assets.partitions.has_partition_key, {run.tags.get(PARTITION_TAG, "") for run in runs}))
    failed = set()
    for span, names in assets.graph.assets.items() if days else []:
        for name in names:
            statuses = instance.get_status_by_partition(assets.key(span, name), days, assets.partitions) or {}
            for day in (day for day, status in statuses.items() if status and status.value == "FAILED"):
                if not _has_run_since(instance, assets.key(span, name), day):
                    failed.add(Node(span, name, date.fromisoformat(day)))
    if not failed and not unfinished_runs(instance):
        assets.store.note(_MENDED_NOTE, known)
    return failed


def _has_run_since(instance: dg.DagsterInstance, key: dg.AssetKey, day: str) -> bool:
    """A policy that is withheld gives no event, and so goes on showing an earlier failure."""
    for run in instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: day}), limit=1):
        planned = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
        return run.is_success and any(record.asset_key == key for record in planned.records)
    return False


def report_erasure(study: Study, assets: set[tuple[tuple[str, ...], str | None]]) -> None:
    """An event on each (asset key, partition) whose file `erase` changed."""
    with owned_instance(study) as (instance, _):
        for key, partition in sorted(assets, key=str):
            said = {"erased": "`uplift-assets erase` deleted or rewrote this file."}
            instance.report_runless_asset_event(
                dg.AssetObservation(dg.AssetKey(key), partition=partition, metadata=said)
            )
