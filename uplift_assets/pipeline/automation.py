"""A study's jobs, and when they run by themselves: a daily schedule, and a sensor for late and corrected input."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dagster as dg

from uplift_assets.errors import InputError, listing, refuse
from uplift_assets.pipeline.arrivals import no_files, with_start
from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.due import kept_note, last_mature_day, what_is_due
from uplift_assets.pipeline.failures import plain_failures
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.hosting import Hosting
from uplift_assets.pipeline.instance import close_abandoned_runs, unfinished_runs
from uplift_assets.pipeline.plan import Plan
from uplift_assets.pipeline.spans import day_name
from uplift_assets.study import Study, StudyLike

STUDIES_VARIABLE = "UPLIFT_STUDIES"
_GOAL_TAG, _PARTITION_TAG = "uplift_assets/goal", "dagster/partition"
# Dagster launches a run again if its process died. A step that failed has already said why.
_RETRIES = {"dagster/max_retries": "2", "dagster/retry_on_asset_or_op_failure": "false"}


class JobNames(NamedTuple):
    evaluate: str
    history: str

    @classmethod
    def of(cls, graph: Graph) -> "JobNames":
        return cls(f"{graph.name}_evaluate", f"{graph.name}_history")


def build_definitions(
    *studies: StudyLike,
    executor: dg.ExecutorDefinition = dg.in_process_executor,
    upstream: Sequence[Any] = (),
    key_prefix: str | Sequence[str] = (),
    owners: Sequence[str] = (),
    automation_condition: dg.AutomationCondition[Any] | None = None,
    sensor: bool = True,
    schedule: bool | None = None,
) -> dg.Definitions:
    """Each study's assets, checks, jobs, schedule and sensor. The executor is set on those jobs alone.

    `upstream` are the assets, keys or deps that make the input. An automation condition takes the schedule's place,
    unless `schedule` is True.
    """
    hosting = Hosting(
        executor=executor,
        upstream=_listed(upstream),
        key_prefix=key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix,
        owners=_listed(owners),
        automation_condition=automation_condition,
        has_sensor=sensor,
        has_schedule=automation_condition is None if schedule is None else schedule,
    )
    by_name: dict[str, dg.Definitions] = {}
    for source in studies:
        graph = Graph(with_start(Study.load(source)))
        if graph.name in by_name:
            raise InputError(f"Two studies are called {graph.name!r}. Give each its own `name` at the top of its file.")
        by_name[graph.name] = study_definitions(StudyAssets(graph, hosting), source)
    return dg.Definitions.merge(dg.Definitions(), *by_name.values())


def _listed(given: Any) -> list[Any]:
    """An asset key and a dep are tuples, and are one thing each."""
    return list(given) if type(given) in (list, tuple) else [given]


def study_definitions(assets: StudyAssets, source: StudyLike) -> dg.Definitions:
    names, hosting, every, schedules = JobNames.of(assets.graph), assets.hosting, list(assets.daily), []
    keys = [key for each in assets.daily for key in each.keys]
    about = "A day's rows, its result and its windows."
    jobs = [dg.define_asset_job(names.evaluate, keys, executor_def=hosting.executor, description=about)]
    if assets.history:
        every.append(assets.history)
        jobs.append(dg.define_asset_job(names.history, [assets.history], executor_def=hosting.executor))
        schedules += [_schedule(assets.graph, jobs[0])] if hosting.has_schedule else []
    sensors = [_sensor(assets, source, jobs)] if hosting.has_sensor else []
    return dg.Definitions(assets=every, jobs=jobs, schedules=schedules, sensors=sensors)


def _schedule(graph: Graph, job: Any) -> dg.ScheduleDefinition:
    study = graph.study

    @dg.schedule(
        name=f"{graph.name}_daily",
        job=job,
        cron_schedule=f"0 {study.schedule.hour} * * *",
        execution_timezone=study.data.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Evaluates the latest day that has matured, and the windows that end on it.",
    )
    def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day = last_mature_day(study, context.scheduled_execution_time.date())
        if not (study.schedule.start or day) <= day <= (study.schedule.end or day) or day in study.data.skip_dates:
            return dg.SkipReason(f"{day} is not among the study's dates.")
        return dg.RunRequest(partition_key=str(day), tags=_RETRIES)

    return daily


def _requests(assets: StudyAssets, plan: Plan, running: list[dg.DagsterRun]) -> Iterator[dg.RunRequest]:
    """What the loaded definitions do not have yet waits until they are reloaded."""
    graph, names = assets.graph, JobNames.of(assets.graph)
    busy = {run.tags.get(_PARTITION_TAG) for run in running if run.job_name == names.evaluate}
    for task in plan.tasks:
        partition = str(task.day) if task.day else None
        nodes = [node for node in task.nodes if node.asset in graph.assets.get(node.span, {})]
        is_known = assets.partitions.has_partition_key(str(partition)) if assets.partitions else partition is None
        if nodes and is_known and partition not in busy:
            yield dg.RunRequest(
                job_name=names.evaluate,
                partition_key=partition,
                asset_selection=[assets.key(node.span, node.asset) for node in nodes],
                asset_check_keys=assets.check_keys(nodes),
                tags=_RETRIES | {_GOAL_TAG: task.goal},
            )
    if plan.history_goal and assets.history and not running:
        yield dg.RunRequest(job_name=names.history, tags=_RETRIES | {_GOAL_TAG: plan.history_goal})


def _has_just_failed(instance: dg.DagsterInstance, request: dg.RunRequest) -> bool:
    """Run keys would not do: they miss input that goes from A to B and back to A."""
    tags = {_PARTITION_TAG: request.partition_key} if request.partition_key else None
    latest = instance.get_runs(dg.RunsFilter(job_name=request.job_name, tags=tags), limit=1)
    return any(not run.is_success and run.tags.get(_GOAL_TAG) == request.tags[_GOAL_TAG] for run in latest)


def _sensor(assets: StudyAssets, source: StudyLike, jobs: list[Any]) -> dg.SensorDefinition:
    loaded = assets.graph.study

    @dg.sensor(
        name=f"{assets.graph.name}_corrections",
        jobs=jobs,
        minimum_interval_seconds=loaded.schedule.poll_seconds or (900 if loaded.data.query else 30),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs again the days whose rows have changed, and then the windows that hold them.",
    )
    def corrections(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        close_abandoned_runs(context.instance)
        # Looked at before the store: a run that ends in between is then seen as busy, not as undone.
        running = [run for job in jobs for run in unfinished_runs(context.instance, job.name)]
        with plain_failures(assets.store, can_retry=False):
            study = Study.load(source)  # as each run does
            if why := no_files(study):
                raise InputError(f"{why} Nothing stored has changed.")
            plan = what_is_due(Graph(with_start(study)), unattended=True)
            due = list(_requests(assets, plan, running))
            requests = [request for request in due if not _has_just_failed(context.instance, request)]
            if requests:
                return dg.SensorResult(run_requests=requests)
            refuse(plan.unreadable)
        if due:
            why = "The last run of what is due failed. See that run, then run `uplift-assets backfill`."
        elif plan.tasks or plan.faults:
            why = "Waiting for runs or for corrected input."
        elif plan.stale:
            days = listing(map(day_name, plan.stale))
            why = f"The results of {days} were made under other settings or code. `uplift-assets backfill` redoes them."
        else:
            why = "Up to date."
        return dg.SensorResult(skip_reason=" ".join([why, *kept_note(plan)]))

    return corrections
