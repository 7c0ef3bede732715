"""A study's result tables, as the report and the summaries read them."""

import math
from dataclasses import dataclass

import pandas as pd

from uplift_assets.errors import listing
from uplift_assets.results.estimates import Estimates
from uplift_assets.results.stretches import Summed
from uplift_assets.results.verdicts import Decision
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    study: Study
    dates: Dates
    rows: int
    clients: int
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    curves: pd.DataFrame
    influence: pd.DataFrame
    trend: pd.DataFrame
    checks: pd.DataFrame
    verdicts: pd.DataFrame
    guardrails: pd.DataFrame

    @classmethod
    def of(cls, study: Study, every: list[Summed], estimates: Estimates, decision: Decision) -> "Result":
        totals = every[0].totals
        days = totals.scope.days
        dates = Dates(min(days), max(days)) if days else totals.scope.asked
        return cls(study, dates, totals.rows_used, totals.groups.clients, **estimates._asdict(), **decision._asdict())

    @property
    def decision(self) -> Decision:
        return Decision(self.checks, self.verdicts, self.guardrails)

    @property
    def failed_checks(self) -> list[str]:
        return failed_checks(self.checks)


def failed_checks(checks: pd.DataFrame) -> list[str]:
    return list(checks.loc[checks["status"] == "fail", "check"].unique())


def model_to_deploy(study: Study, decision: Decision) -> tuple[str | None, str]:
    """The model that the verdict points to, if any, and why."""
    verdicts = decision.verdicts
    if failed := failed_checks(decision.checks):
        return None, f"The trial failed {listing(failed)}."
    against_baseline = verdicts[verdicts["baseline"] == study.baseline]
    live = [name for name in study.models if not study.is_retired(name)]
    winners = against_baseline[(against_baseline["verdict"] == "better") & against_baseline["model"].isin(live)]
    if len(winners):
        model = winners.loc[(study.verdict_sign * winners["estimate"]).idxmax(), "model"]
        return model, f"{model} beats {study.baseline}."
    return study.baseline, f"No model has beaten {study.baseline}."


def furthest_ahead(result: Result) -> str | None:
    """Of the challengers that are still live."""
    rows = result.verdicts[result.verdicts["baseline"] == result.study.baseline]
    estimates = dict(zip(rows["model"], (result.study.verdict_sign * rows["estimate"]).fillna(-math.inf), strict=True))
    live = [name for name in estimates if not result.study.is_retired(name)]
    return max(live, key=estimates.__getitem__, default=None)
