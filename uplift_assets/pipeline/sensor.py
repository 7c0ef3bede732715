"""The sensor, for late and corrected input and for whatever else is due."""

import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from uplift_assets.errors import InputError, listing, refuse
from uplift_assets.pipeline.arrivals import no_files, with_start
from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.due import kept_note, what_is_due
from uplift_assets.pipeline.failures import plain_failures
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.heartbeat import SILENCE_IN_PROCESS, SILENCE_WITH_WORKERS, close_if_silent
from uplift_assets.pipeline.instance import PARTITION_TAG, close_abandoned_runs, failed_nodes, unfinished_runs
from uplift_assets.pipeline.jobs import RETRIES, JobNames
from uplift_assets.pipeline.plan import Plan
from uplift_assets.pipeline.polling import last_polled, query_version
from uplift_assets.pipeline.spans import day_name
from uplift_assets.study import Study, StudyLike

_GOAL_TAG = "uplift_assets/goal"
_TICK_SECONDS, _QUERY_SECONDS = 30, 900


def _live_runs(instance: dg.DagsterInstance, assets: StudyAssets) -> list[dg.DagsterRun]:
    """Those of our jobs, or of our assets alone, once any that were orphaned are closed."""
    close_abandoned_runs(instance)
    names, live = JobNames.of(assets.graph), []
    for run in unfinished_runs(instance):
        is_our_job = run.job_name in names
        if is_our_job or (run.asset_selection and all(map(assets.is_ours, run.asset_selection))):
            is_in_process = is_our_job and assets.hosting.executor is dg.in_process_executor
            if not close_if_silent(instance, run, SILENCE_IN_PROCESS if is_in_process else SILENCE_WITH_WORKERS):
                live.append(run)
    return live


def _requests(assets: StudyAssets, plan: Plan, running: list[dg.DagsterRun]) -> Iterator[dg.RunRequest]:
    """What the loaded definitions do not have yet waits until they are reloaded."""
    graph, busy = assets.graph, {run.tags.get(PARTITION_TAG) for run in running}
    for task in plan.tasks:
        partition = str(task.day) if task.day else None
        nodes = [node for node in task.nodes if node.asset in graph.assets.get(node.span, {})]
        if nodes and assets.has_partition(task.day) and partition not in busy:
            yield dg.RunRequest(
                job_name=JobNames.of(graph).evaluate,
                partition_key=partition,
                asset_selection=[assets.key(node.span, node.asset) for node in nodes],
                asset_check_keys=assets.check_keys(nodes),
                tags=RETRIES | {_GOAL_TAG: task.goal},
            )


def _has_just_failed(instance: dg.DagsterInstance, request: dg.RunRequest) -> bool:
    """Run keys would not do: they miss input that goes from A to B and back to A."""
    tags = {PARTITION_TAG: request.partition_key} if request.partition_key else None
    latest = instance.get_runs(dg.RunsFilter(job_name=request.job_name, tags=tags), limit=1)
    return any(not run.is_success and run.tags.get(_GOAL_TAG) == request.tags[_GOAL_TAG] for run in latest)


def _poll_request(instance: dg.DagsterInstance, graph: Graph) -> list[dg.RunRequest]:
    """Counted from the end of the last one, so that a slow query leaves the warehouse some rest."""
    job, version = JobNames.of(graph).poll, query_version(graph)
    for last in instance.get_run_records(dg.RunsFilter(job_name=job), limit=1):
        rested = time.time() - (last.end_time or last.update_timestamp.timestamp())
        is_recent = rested < (graph.study.schedule.poll_seconds or _QUERY_SECONDS)
        if not last.dagster_run.is_finished or (is_recent and last.dagster_run.tags.get(_GOAL_TAG) == version):
            return []
    return [dg.RunRequest(job_name=job, tags={_GOAL_TAG: version})]


def _why_idle(assets: StudyAssets, plan: Plan, *, has_failed: bool) -> str:
    if has_failed:
        return "The last run of what is due failed. See that run, then run `uplift-assets backfill`."
    if unknown := [day_name(task.day) for task in plan.tasks if not assets.has_partition(task.day)]:
        return f"The loaded definitions have no partition for {listing(unknown)}. Reload them."
    if plan.faults:
        return f"Waiting for corrected input. {plan.faults[0]}"
    if plan.tasks:
        return "Waiting for runs."
    if plan.stale:
        days = listing(map(day_name, plan.stale))
        return f"The results of {days} were made under other settings or code. `uplift-assets backfill` redoes them."
    return "Up to date."


def _tick(instance: dg.DagsterInstance, assets: StudyAssets, study: Study) -> dg.SensorResult:
    # Looked at before the store: a run that ends in between is then seen as busy, not as undone.
    names, running = JobNames.of(assets.graph), _live_runs(instance, assets)
    running = [run for run in running if run.job_name != names.poll]
    if why := no_files(study):
        raise InputError(f"{why} Nothing stored has changed.")
    graph = Graph(with_start(study))
    plan = what_is_due(graph, unattended=True, failed=failed_nodes(instance, assets))
    due = list(_requests(assets, plan, running))
    requests = [request for request in due if not _has_just_failed(instance, request)]
    if plan.history_goal and assets.partitions and not (running or requests):
        due.append(dg.RunRequest(job_name=names.history, tags=RETRIES | {_GOAL_TAG: plan.history_goal}))
        requests += [] if _has_just_failed(instance, due[-1]) else due[-1:]
    if study.data.query and assets.graph.study.data.query:
        requests += _poll_request(instance, graph)
    if requests:
        return dg.SensorResult(run_requests=requests)
    polled = last_polled(graph, assets.store) if study.data.query else None
    refuse(polled.faults if polled else plan.unreadable)
    if polled and not polled.whole_at:
        return dg.SensorResult(skip_reason="Waiting for the query.")
    return dg.SensorResult(skip_reason=" ".join([_why_idle(assets, plan, has_failed=bool(due)), *kept_note(plan)]))


def corrections_sensor(assets: StudyAssets, source: StudyLike, jobs: list[Any]) -> dg.SensorDefinition:
    loaded = assets.graph.study
    seconds = loaded.schedule.poll_seconds or _TICK_SECONDS

    @dg.sensor(
        name=f"{assets.graph.name}_corrections",
        jobs=jobs,
        minimum_interval_seconds=min(seconds, _TICK_SECONDS) if loaded.data.query else seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs again the days whose rows have changed, and then the windows that hold them.",
    )
    def corrections(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        with plain_failures(assets.store, can_retry=False):
            return _tick(context.instance, assets, Study.load(source))  # as each run does

    return corrections
