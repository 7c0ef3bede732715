"""The result of a study."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.evaluation.methods import method_of
from uplift_assets.files.atomic import AnyPath
from uplift_assets.report.summary import as_markdown, as_text
from uplift_assets.results.estimates import estimate_tables
from uplift_assets.results.result import Result
from uplift_assets.results.verdicts import ONE_LOOK, Looks, decide
from uplift_assets.study import Study
from uplift_assets.study.settings import Limit
from uplift_assets.totals.sums import Segment, SegmentTotals

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from uplift_assets.uplift.policy.policy import Policy


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """The tables are plain pandas frames. Printing gives the verdict and the main numbers."""

    policies: dict[str, Any] = field(default_factory=dict)  # by model, what `policy` reads
    inputs: list[str] = field(default_factory=list)  # files that no output may replace

    def __repr__(self) -> str:
        return as_text(self)

    def to_markdown(self) -> str:
        return as_markdown(self)

    # Drawing is imported on use: most calls never draw.

    def _repr_html_(self) -> str:
        from uplift_assets.report.page import notebook_html

        return notebook_html(self)

    def plot(self, name: str | None = None, **choices: str) -> "Figure":
        """A figure of the report. `choices` pick among its variants, as in `outcome="orders"` or `arm="10%"`."""
        from uplift_assets.report.figures import plot

        return plot(self, name, choices)

    def write(self, folder: AnyPath) -> None:
        """Write the tables as CSV, result.json and report.html."""
        from uplift_assets.report.export import write_folder

        write_folder(self, folder, self.inputs)

    def policy(
        self, model: str, *, budget: float | None = None, subsidy_rate: float | None = None, insist: bool = False
    ) -> "Policy":
        """The rule that spends this much by measured cost. With neither limit, the one that the verdict is about.

        A trial that failed a check gives none, unless you `insist`.
        """
        if model not in self.study.models:
            raise InputError(f"{model!r} is not a model. {suggestion(model, self.study.models)}")
        if model not in self.policies:
            raise InputError('A policy needs an uplift study with "ras" among estimate.curves.')
        limits = [] if budget is None else [Limit("budget", budget)]
        limits += [] if subsidy_rate is None else [Limit("subsidy_rate", subsidy_rate)]
        if len(limits := limits or self.study.spending_limits[:1]) != 1:
            raise InputError("A policy needs one limit: give a budget or a subsidy rate.")
        if self.failed_checks and not insist:
            raise InputError(
                f"The trial failed {listing(self.failed_checks)}, so a policy from it may miss its budget and its "
                "gain. Mend that first, or insist: `insist=True` in Python, `--insist` on the command line."
            )
        policy: Policy = self.policies[model].policy_at(limits[0])
        return policy.made_from(self.inputs)


def evaluate_totals(
    study: Study, segments: Iterable[Segment], inputs: list[str], looks: Looks = ONE_LOOK
) -> Evaluation:
    method, rest = method_of(study), iter(segments)
    overall = next(rest)
    assert isinstance(overall, SegmentTotals)
    estimates = estimate_tables(method, study, chain([overall], rest))
    result = Result.of(study, overall, estimates, decide(method, study, overall, estimates, looks))
    policies = method.policies(method.read(study, overall)) if method.policies else {}
    return Evaluation(**vars(result), policies=policies, inputs=inputs)
