"""A study's Dagster definitions."""

import os
from collections.abc import Sequence
from typing import Any

import dagster as dg

from uplift_assets.errors import InputError
from uplift_assets.pipeline.arrivals import with_start
from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.hosting import Hosting
from uplift_assets.pipeline.jobs import JobNames, daily_schedule, poll_job
from uplift_assets.pipeline.links import UI_VARIABLE
from uplift_assets.pipeline.overview import overview_assets
from uplift_assets.pipeline.sensor import corrections_sensor
from uplift_assets.study import Study, StudyLike

STUDIES_VARIABLE = "UPLIFT_STUDIES"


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
        are_reports_served=UI_VARIABLE in os.environ,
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
    jobs: list[Any] = [dg.define_asset_job(names.evaluate, keys, executor_def=hosting.executor, description=about)]
    if assets.partitions:
        every.append(overview := overview_assets(assets))
        about = "The latest verdict, the history and the store's retention."
        jobs.append(dg.define_asset_job(names.history, [overview], executor_def=hosting.executor, description=about))
        schedules += [daily_schedule(assets.graph, jobs[0])] if hosting.has_schedule else []
    if hosting.has_sensor and assets.graph.study.data.query:
        jobs.append(poll_job(assets))
    sensors = [corrections_sensor(assets, source, jobs)] if hosting.has_sensor else []
    return dg.Definitions(assets=every, jobs=jobs, schedules=schedules, sensors=sensors)
