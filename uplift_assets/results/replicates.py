"""What a window leaves for the running verdicts of later days: each model's figure and its bootstrap replicates.

Clients are drawn in groups that go by their hash, with the same draws in every window. So replicate r is one resample
of the clients on all days, and a weighted mean of windows' replicates is a client bootstrap of their mean.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from uplift_assets.results.checks import has_failed
from uplift_assets.results.findings import LIKE_FOR_LIKE
from uplift_assets.results.method import Method
from uplift_assets.results.stretches import Summed
from uplift_assets.results.tables import Row
from uplift_assets.study import Study
from uplift_assets.study.settings import AT_BASELINE, BEST
from uplift_assets.study.stages import Stage, settings_up_to

SCHEMA = pa.schema(
    {
        "first_date": pa.date32(),
        "last_date": pa.date32(),
        "days": pa.int64(),  # with rows
        "rows": pa.int64(),
        "weight": pa.float64(),
        "failed": pa.list_(pa.string()),  # checks
        "read_at": pa.string(),
        "model": pa.string(),
        "baseline": pa.string(),  # set where the values are a difference
        "metric": pa.string(),
        "outcome": pa.string(),
        "estimate": pa.float64(),
        "departures": pa.list_(pa.float32()),  # of each replicate from the estimate
    }
)


def read_at(study: Study) -> str:
    """Windows can be averaged only if their verdicts are read at the same place."""
    measure = study.verdict_measure
    whose = study.baseline if study.verdict_limit == AT_BASELINE else None
    value = study.decision.value if study.verdict_limit == BEST else None
    parts = (measure.metric, measure.axis, measure.at, whose, value)
    return " ".join(str(part) for part in parts if part is not None)


def question_of(study: Study) -> dict[str, Any]:
    """The settings that the figures rest on. Those that are not set are left out, as are any that an upgrade adds."""
    settings = settings_up_to(study, Stage.TOTALS) | study.estimate.model_dump(include={"replicates", "seed"})
    settings |= {"data.ratios": study.data.ratios, "read_at": read_at(study), "decision.subsidy_rates": None}
    return {name: value for name, value in settings.items() if value}


def _rows(method: Method, summed: Summed) -> Iterator[Row]:
    study, totals = summed.stretch.study, summed.totals
    measure, days = study.verdict_measure, totals.scope.days
    shared = {
        "first_date": min(days),
        "last_date": max(days),
        "days": len(days),
        "rows": totals.rows_used,
        "weight": totals.sample.group_sizes.sum(),
        "failed": [name for name, findings in method.judge(study, totals).items() if has_failed(findings)],
        "read_at": read_at(study),
    }
    findings = method.estimate(method.read(study, totals.by_hash(method.is_for_the_verdict)))
    for each in findings.statistics:
        metric, outcome, arm, axis, at = each.measure
        if metric in (measure.metric, "gain", LIKE_FOR_LIKE) and (arm, axis, at) == (None, measure.axis, measure.at):
            estimate, replicates = each.values[0], each.values[findings.resampler.clients.columns]
            labels = {"model": each.model, "baseline": each.baseline, "metric": metric, "outcome": outcome}
            yield shared | labels | {"estimate": estimate, "departures": (replicates - estimate).astype(np.float32)}


def replicates_table(method: Method, every: list[Summed]) -> pa.Table:
    return pa.Table.from_pylist([row for summed in every for row in _rows(method, summed)], SCHEMA)
