"""Whether the budgets and subsidy rates can mean what the user takes them for."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.results import words
from uplift_assets.results.checks import Check, Finding
from uplift_assets.study.settings import Limit
from uplift_assets.uplift.parts import RANKED_TOTALS
from uplift_assets.uplift.paths import every_arm
from uplift_assets.uplift.trial import Trial, estimate_only

_FAR_BEYOND = 2  # times the dearest arm's cost
_LARGEST_COUNT = 30


def doubt_about(trial: Trial, limit: Limit) -> str | None:
    study, design = trial.study, trial.design
    arms, place = every_arm(design, trial.levels(estimate_only)), words.place(study, *limit)
    if limit.axis == "budget" and limit.at and limit.at > _FAR_BEYOND * (dearest := max(arms.cost.max(), 0)):
        return (
            f"The limit of {place} is far beyond what can be spent: giving everybody the dearest arm costs "
            f"{words.digits(dearest)} per unit. Budgets are per unit; for a sum of money, set decision.population and "
            "decision.total_budgets."
        )
    if limit.axis != "subsidy_rate":
        return None
    ends = np.concatenate([design[f"{end}:{study.summed_revenue}"] for end in ("least", "most")])
    is_count = (ends % 1 == 0).all() and ends.min() >= 0 and ends.max() <= _LARGEST_COUNT
    if is_count or ((arms.total_cost >= arms.total_revenue) & (arms.total_cost > 0))[1:].all():
        seen = f"it runs from {ends.min():g} to {ends.max():g}" if is_count else "every arm costs more than all of it"
        return (
            f"The {place} is a share of {study.revenue!r}, which does not look like money: {seen}. Name the revenue in "
            "cost.revenue, or set a budget."
        )
    if limit.at and limit.at > _FAR_BEYOND * (highest := np.nanmax(arms.total_cost / arms.total_revenue)):
        return (
            f"The {place} is far beyond what can be spent: the dearest arm's is {words.percent(highest)}. "
            "Write 5% as 0.05."
        )
    return None


def judge(trial: Trial) -> Iterator[Finding]:
    doubts = [doubt for limit in trial.study.spending_limits if (doubt := doubt_about(trial, limit))]
    yield Finding("warn", " ".join(doubts)) if doubts else Finding("pass", "Every limit is within reach of the arms.")


CHECK = Check(
    "limits",
    "Are the budgets within reach, and is a subsidy rate a share of money?",
    on=RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.spending_limits,
)
