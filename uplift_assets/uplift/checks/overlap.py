"""Rows with no chance of an arm show as weight that the arm's w/p cannot account for."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.results.checks import Check, Finding
from uplift_assets.results.words import percent
from uplift_assets.stats.resampling import Ratio, effective_count, t_quantile
from uplift_assets.uplift.parts import RANKED_TOTALS
from uplift_assets.uplift.trial import Trial

_MOST_STARVED = 0.01
_MOST_UNACCOUNTED = 0.05
_CURE = "Leave such rows out: nothing shows what that arm does for them."


def judge(trial: Trial) -> Iterator[Finding]:
    checks, arms = trial.study.checks, trial.design.arms
    weight = trial.by_group("weight").sum(axis=1, keepdims=True)
    starved = np.minimum(trial.by_group("starved_weight").sum(axis=0) / weight.sum(), 1)
    stands_for = Ratio.of(trial.by_group("ipw_weight"), weight)
    bound = t_quantile(checks.significance / (2 * len(arms)), effective_count(weight))
    error = np.sqrt(stands_for.variance / np.minimum(stands_for.estimate, 1))  # few rows understate their variance
    gap = np.abs(stands_for.estimate - 1)
    unaccounted = np.where(gap > bound * error, gap, 0)
    if starved.max() > _MOST_STARVED:
        detail = (
            f"{percent(starved.max())} of rows had under {percent(checks.overlap)} of the usual chance of arm "
            f"{arms[starved.argmax()]!r}. {_CURE}"
        )
        yield Finding("fail", detail, float(starved.max()), _MOST_STARVED)
    elif unaccounted.max() > _MOST_UNACCOUNTED:
        at = unaccounted.argmax()
        detail = (
            f"Weighted by 1/p, arm {arms[at]!r} stands for {percent(stands_for.estimate[at])} of the rows, not all. "
            "If p is not the chance of the very arm that each row got, correct it. Otherwise some rows had no chance "
            f"of that arm. {_CURE}"
        )
        yield Finding("fail", detail, float(unaccounted[at]), _MOST_UNACCOUNTED)
    else:
        yield Finding("pass", "Rows had a real chance of every arm.", float(starved.max()), _MOST_STARVED)


CHECK = Check(
    "overlap",
    "Did every kind of row have a chance of every arm?",
    on=RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.data.propensity or study.data.design == "observational",
    explains=("group_ratio", "leak"),
)
