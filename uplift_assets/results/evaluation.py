"""The result of a study."""

import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from uplift_assets.uplift.policy import Policy


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The tables are plain pandas frames. Printing gives the verdict and the main numbers."""

    study: Study
    dates: Dates
    rows: int
    clients: int
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    curves: pd.DataFrame
    checks: pd.DataFrame
    verdicts: pd.DataFrame
    influence: pd.DataFrame
    trend: pd.DataFrame
    totals: dict[str, dict[str, Any]]  # the aggregates that Dagster stores, by table and column
    policies: dict[str, Any]  # by model, what `policy` reads

    # Presentation is imported on use: it depends on this class, and most calls never draw.

    def __repr__(self) -> str:
        from uplift_assets.report.summary import as_text

        return as_text(self)

    def to_markdown(self) -> str:
        from uplift_assets.report.summary import as_markdown

        return as_markdown(self)

    def _repr_html_(self) -> str:
        from uplift_assets.report.page import notebook_html

        return notebook_html(self)

    def plot(self, name: str | None = None, **choices: str) -> "Figure":
        """A figure of the report. `choices` pick among its variants, as in `outcome="orders"` or `arm="10%"`."""
        from uplift_assets.report.figures import plot

        return plot(self, name, choices)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as CSV, result.json and report.html."""
        from uplift_assets.report.export import write_folder

        write_folder(self, folder)

    def policy(self, model: str, *, budget: float | None = None, subsidy_rate: float | None = None) -> "Policy":
        """The rule that spends this much by measured cost. With neither limit, the one that the verdict is about."""
        if model not in self.study.models:
            raise InputError(f"{model!r} is not a model. {suggestion(model, self.study.models)}")
        if model not in self.policies:
            raise InputError('A policy needs an uplift study with "ras" among estimate.curves.')
        limits: Any = [
            (axis, at) for axis, at in (("budget", budget), ("subsidy_rate", subsidy_rate)) if at is not None
        ]
        if len(limits := limits or self.study.spending_limits[:1]) != 1:
            raise InputError("A policy needs one limit: give a budget or a subsidy rate.")
        if failed := list(self.checks.loc[self.checks["status"] == "fail", "check"].unique()):
            warnings.warn(f"The trial failed {listing(failed)}, so this policy may miss its budget.", stacklevel=2)
        return self.policies[model].policy_at(*limits[0])
