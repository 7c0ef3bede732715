"""How a study sits in a team's own Dagster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg


@dataclass(frozen=True)
class Hosting:
    executor: dg.ExecutorDefinition = dg.in_process_executor
    upstream: Sequence[Any] = ()  # what `trial_rows` depends on
    key_prefix: Sequence[str] = ()
    owners: Sequence[str] = ()
    automation_condition: dg.AutomationCondition[Any] | None = None
    has_sensor: bool = True
    has_schedule: bool = True
    are_reports_served: bool = False  # by `uplift-assets ui`
