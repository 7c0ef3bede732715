"""Dagster definitions: `build_definitions` for your own code location, and `defs` for a ready-made one."""

import os
from functools import partial
from pathlib import Path

import dagster as dg

from uplift_assets.errors import InputError
from uplift_assets.pipeline.arrivals import with_start
from uplift_assets.pipeline.assets import Graph
from uplift_assets.pipeline.automation import study_definitions
from uplift_assets.pipeline.demo import write_demo
from uplift_assets.study import Study, StudyLike

STUDIES_VARIABLE = "UPLIFT_STUDIES"
BROKER_VARIABLE = "UPLIFT_CELERY_BROKER"


def build_definitions(*studies: StudyLike, executor: dg.ExecutorDefinition = dg.in_process_executor) -> dg.Definitions:
    """Each study's assets, checks, jobs, schedule and sensor. The executor is set on those jobs alone."""
    graphs: dict[str, dg.Definitions] = {}
    for source in studies:
        graph = Graph(_scheduled(source))
        if graph.name in graphs:
            raise InputError(f"Two studies are called {graph.name!r}. Give each its own `name` at the top of its file.")
        graphs[graph.name] = study_definitions(graph, partial(_scheduled, source), executor)
    return dg.Definitions.merge(dg.Definitions(), *graphs.values())


def _scheduled(source: StudyLike) -> Study:
    return with_start(Study.load(source))


def _executor() -> dg.ExecutorDefinition:
    if not os.environ.get(BROKER_VARIABLE):
        return dg.in_process_executor
    from dagster_celery import celery_executor  # an optional extra

    # By name, so that a password in the URL is not stored with each run.
    setting = {"env": BROKER_VARIABLE}
    return celery_executor.configured({"broker": setting, "backend": setting})


@dg.definitions
def defs() -> dg.Definitions:
    """The studies in UPLIFT_STUDIES, separated as in PATH. With none, the demo in ./demo."""
    paths = [path for path in os.environ.get(STUDIES_VARIABLE, "").split(os.pathsep) if path]
    executor = _executor()
    studies = build_definitions(*(paths or [str(write_demo(Path("demo")))]), executor=executor)
    return dg.Definitions.merge(studies, dg.Definitions(executor=executor))
