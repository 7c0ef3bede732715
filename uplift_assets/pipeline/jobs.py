"""A study's jobs, and its daily schedule."""

from typing import Any, NamedTuple

import dagster as dg

from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.due import last_mature_day
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.polling import poll_in_turn

# Dagster launches a run again if its process died. A step that failed has already said why.
RETRIES = {"dagster/max_retries": "2", "dagster/retry_on_asset_or_op_failure": "false"}


class JobNames(NamedTuple):
    evaluate: str
    history: str
    poll: str

    @classmethod
    def of(cls, graph: Graph) -> "JobNames":
        return cls(*(f"{graph.name}_{name}" for name in cls._fields))


def poll_job(assets: StudyAssets) -> dg.JobDefinition:
    name, about = JobNames.of(assets.graph).poll, "Runs the study's query, to learn which days are new or changed."

    @dg.op(name=f"{assets.graph.name}__poll", description=about)
    def poll(context: dg.OpExecutionContext) -> None:
        with assets.working(context):
            poll_in_turn(assets.graph, assets.store)

    @dg.job(name=name, description=about, executor_def=assets.hosting.executor)
    def job() -> None:
        poll()

    return job


def daily_schedule(graph: Graph, job: Any) -> dg.ScheduleDefinition:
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
        return dg.RunRequest(partition_key=str(day), tags=RETRIES)

    return daily
