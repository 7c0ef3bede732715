"""The result of a study."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.evaluation.methods import method_of
from uplift_assets.files.atomic import AnyPath
from uplift_assets.report.summary import as_markdown, as_text
from uplift_assets.results.advice import advice
from uplift_assets.results.lookup import Score, Where, look_up
from uplift_assets.results.result import Result, furthest_ahead
from uplift_assets.results.stretches import estimate_stretches, study_of
from uplift_assets.results.verdicts import decide
from uplift_assets.study import Study
from uplift_assets.study.settings import AS_IT_STANDS, BEST, Limit
from uplift_assets.totals.sums import Segment

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from uplift_assets.uplift.follow_up import FollowUp
    from uplift_assets.uplift.planning.plan import Plan
    from uplift_assets.uplift.policy.policy import Policy

_LOG = logging.getLogger("uplift_assets")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """The tables are plain pandas frames. Printing gives the verdict and the main numbers."""

    follow_ups: "dict[str, FollowUp]" = field(default_factory=dict)  # by model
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

    @property
    def advice(self) -> str | None:
        """What to do, in words that need no statistics."""
        return advice(self)

    def score(self, model: str | None = None, metric: str | None = None, **where: Any) -> Score:
        """One number of `metrics`, with its `low` and `high`. By default the verdict's metric, where that is read.

        `where` takes `budget`, `subsidy_rate`, `top`, `outcome`, `arm` and `segment`. With `against=MODEL` it is the
        paired difference, from `comparisons`.
        """
        return look_up(self, model, metric, Where(**where))

    def _asked(self, what: str, model: str | None) -> "FollowUp":
        if not self.follow_ups:
            raise InputError(f"A {what} needs an uplift study.")
        if model is not None and model not in self.follow_ups:
            known = [*self.study.models, *self.study.without_a_model]
            raise InputError(f"{model!r} is not a model of this result. {suggestion(model, known)}")
        return self.follow_ups[model or self.study.baseline]

    def policy(
        self,
        model: str,
        *,
        budget: float | Literal["best"] | None = None,
        total_budget: float | None = None,
        subsidy_rate: float | None = None,
        insist: bool = False,
    ) -> "Policy":
        """The rule that spends this much by measured cost. With no limit, the one that the verdict is about.

        `model` may also be `best_mix` or `flat`. A trial that failed a check gives none, unless you `insist`.
        """
        follow_up, limit = (
            self._asked("policy", model),
            _one_limit(self.study, model, budget, total_budget, subsidy_rate),
        )
        if self.failed_checks and not insist:
            raise InputError(
                f"The trial failed {listing(self.failed_checks)}, so a policy from it may miss its budget and its "
                "gain. Mend that first, or insist: `insist=True` in Python, `--insist` on the command line."
            )
        policy = follow_up.policy(model, limit)
        for note in policy.warnings or []:
            _LOG.warning(note)
        return policy.made_from(self.inputs)

    def plan(
        self,
        gain: float | None = None,
        power: float = 0.8,
        *,
        rows: float | None = None,
        days: float | None = None,
        model: str | None = None,
    ) -> "Plan":
        """The next trial: the rows that show a true `gain` over the baseline, or the least gain that a size shows."""
        from uplift_assets.uplift.planning.plan import Wish

        model = model or furthest_ahead(self)
        return self._asked("plan", model).plan(self, Wish(gain, power, rows, days, model))


def _one_limit(
    study: Study, model: str, budget: float | str | None, total: float | None, subsidy_rate: float | None
) -> Limit:
    limits = [] if subsidy_rate is None else [Limit("subsidy_rate", subsidy_rate)]
    if isinstance(budget, str) and budget != "best":
        raise InputError(f'A budget is a number or "best", not {budget!r}.')
    if budget is not None:
        limits.append(BEST if isinstance(budget, str) else Limit("budget", budget))
    if total is not None:
        if not study.decision.population:
            raise InputError("A total budget needs decision.population, the number of units that the money is for.")
        limits.append(Limit("budget", total / study.decision.population))
    if not limits and (usual := study.verdict_limit or (study.is_rule(model) and AS_IT_STANDS)):
        return usual
    if len(limits) != 1:
        raise InputError("A policy needs one limit: give a budget or a subsidy rate.")
    return limits[0]


def evaluate_totals(study: Study, segments: Iterable[Segment], inputs: list[str]) -> Evaluation:
    method = method_of(study)
    every, estimates = estimate_stretches(method, study, segments)
    study, follow_ups = study_of(study, every), dict[str, Any]()
    result = Result.of(study, every, estimates, decide(method, study, every, estimates))
    if follow_up := method.follow_up:
        for stretch, totals in every:
            follow_ups |= dict.fromkeys(stretch.measured, follow_up(stretch.study, totals))
    return Evaluation(**vars(result), follow_ups=follow_ups, inputs=inputs)
