"""A study as a few lines of YAML in a `dg` project."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import dagster as dg

from uplift_assets.pipeline.automation import build_definitions


@dataclass
class UpliftStudy(dg.Component, dg.Resolvable):
    """The assets, checks, jobs, schedule and sensor of one study. Its path is relative to the YAML file."""

    study: str
    upstream: Sequence[dg.ResolvedAssetKey] = field(default_factory=list)
    key_prefix: str | None = None
    owners: Sequence[str] = field(default_factory=list)
    automation_condition: Annotated[dg.AutomationCondition | None, dg.Resolver.default(model_field_type=str | None)] = (
        None
    )
    sensor: bool = True
    schedule: bool | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(
            context.path / self.study,
            upstream=self.upstream,
            key_prefix=self.key_prefix or (),
            owners=self.owners,
            automation_condition=self.automation_condition,
            sensor=self.sensor,
            schedule=self.schedule,
        )
