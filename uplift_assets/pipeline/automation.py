"""When a study runs by itself: a daily schedule, and a sensor for late and corrected input."""

import json
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Any

import dagster as dg

from uplift_assets.errors import InputError
from uplift_assets.pipeline.assets import Graph
from uplift_assets.pipeline.instance import close_abandoned_runs, unfinished_runs
from uplift_assets.pipeline.plan import Work, history_due, make_plan
from uplift_assets.pipeline.spans import DAY, Day
from uplift_assets.study import Study

_TRIES = 3  # of the same work; refused input is tried once, since the store remembers it


def study_definitions(graph: Graph, current: Callable[[], Study], executor: dg.ExecutorDefinition) -> dg.Definitions:
    """`current` reads the study again, as each run does."""
    assets = [graph.rows, *graph.results.values()]
    job = dg.define_asset_job(
        f"{graph.name}_evaluate", assets, executor_def=executor, description="A day's rows, its result and its windows."
    )
    jobs, schedules = [job], []
    if graph.history:
        assets = [*assets, graph.history]
        jobs.append(dg.define_asset_job(f"{graph.name}_history", [graph.history], executor_def=executor))
        schedules.append(_schedule(graph, job))
    return dg.Definitions(assets=assets, jobs=jobs, schedules=schedules, sensors=[_sensor(graph, current, jobs)])


def _schedule(graph: Graph, job: Any) -> dg.ScheduleDefinition:
    study = graph.study

    @dg.schedule(
        name=f"{graph.name}_daily",
        job=job,
        cron_schedule=f"0 {study.schedule.hour} * * *",
        execution_timezone=study.data.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Evaluates yesterday and the windows that end on it.",
    )
    def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day = context.scheduled_execution_time.date() - timedelta(1)
        if not (study.schedule.start or day) <= day <= (study.schedule.end or day) or day in study.data.skip_dates:
            return dg.SkipReason(f"{day} is not among the study's dates.")
        return dg.RunRequest(partition_key=str(day))

    return daily


def _ready(graph: Graph, study: Study, work: dict[Day, Work], busy: set[Day]) -> Iterator[tuple[Day, Work]]:
    """A window waits until none of its days is due or being read, so that it runs once."""
    unsettled = {day for day in work if work[day].rows}
    for day, due in work.items():
        results = [
            span
            for span in due.results
            if span in graph.results and (span == DAY or not unsettled.intersection(span.days(study, day)))
        ]
        if day not in busy and (due.rows or results):
            yield day, Work(due.rows, results, due.wanted)


def _sensor(graph: Graph, current: Callable[[], Study], jobs: list[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{graph.name}_corrections",
        jobs=jobs,
        minimum_interval_seconds=graph.study.schedule.poll_seconds or (900 if graph.study.data.query else 30),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs again the days whose rows have changed, and then the windows that hold them.",
    )
    def corrections(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        close_abandoned_runs(context.instance)
        # Looked at before the store: a run that ends in between is then seen as busy, not as undone.
        running = [run for job in jobs for run in unfinished_runs(context.instance, job.name)]
        partitions = [run.tags.get("dagster/partition") for run in running if run.job_name == jobs[0].name]
        busy = {date.fromisoformat(key) if key else None for key in partitions}
        try:
            study = current()
            plan = make_plan(study, unattended=True)
        except InputError as error:
            raise dg.Failure(str(error)) from None
        due: dict[str, dg.RunRequest] = {}
        for day, work in _ready(graph, study, plan.work, busy):
            keys, partition = graph.keys(work.rows, work.results), str(day) if day else None
            due[work.wanted] = dg.RunRequest(job_name=jobs[0].name, partition_key=partition, asset_selection=keys)
        if not (due or running) and (wanted := history_due(study)):
            due[wanted] = dg.RunRequest(job_name=jobs[-1].name)
        # No run keys: with those, input that goes from A to B and back to A would be missed.
        pending = {work.wanted for work in plan.work.values()} | set(due)
        tries = {key: count for key, count in json.loads(context.cursor or "{}").items() if key in pending or running}
        requests = {key: request for key, request in due.items() if tries.get(key, 0) < _TRIES}
        why = "Up to date." if not (plan.work or plan.faults) else "Waiting for runs or for corrected input."
        if due and not requests:
            why = f"Gave up after {_TRIES} tries. See the failed runs, then run `uplift-assets backfill`."
        return dg.SensorResult(
            run_requests=list(requests.values()),
            skip_reason=None if requests else why,
            cursor=json.dumps(tries | {key: tries.get(key, 0) + 1 for key in requests}),
        )

    return corrections
