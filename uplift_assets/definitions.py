"""Dagster definitions: `build_definitions` or `UpliftStudy` for your own code location, and a ready-made `defs`."""

import os
from pathlib import Path

import dagster as dg

from uplift_assets.pipeline.automation import STUDIES_VARIABLE, build_definitions
from uplift_assets.pipeline.component import UpliftStudy
from uplift_assets.pipeline.demo import write_demo

__all__ = ["UpliftStudy", "build_definitions", "defs"]
BROKER_VARIABLE = "UPLIFT_CELERY_BROKER"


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
