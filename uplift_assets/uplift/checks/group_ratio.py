"""Whether who got which arm looks random along each model's ranking: no slope, and no bulge in any stretch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uplift_assets.results.checks import Check, Finding, why_it_passes
from uplift_assets.results.words import percent
from uplift_assets.stats.paths import divide
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, Ratio, effective_count, t_quantile
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.balance import Balance
from uplift_assets.uplift.hints import if_only_buyers, if_scored_again
from uplift_assets.uplift.trial import Trial


class _Departure(NamedTuple):
    """From a flat share, relative to the usual one, by arm."""

    position: float | None  # None for the slope
    size: np.ndarray
    std_error: np.ndarray


def _departures(trial: Trial, balance: Balance) -> list[_Departure]:
    """Each stretch's, then the slope."""
    weight = trial.groups.as_drawn(balance.weight)
    shares = Ratio.of(trial.groups.as_drawn(balance.ipw_weight), weight[..., None])
    widths = weight.sum(axis=0) / weight.sum()
    overall = widths @ shares.estimate
    contrasts = np.vstack([np.eye(len(widths)) - widths, balance.slope_weights])
    variance = ((contrasts @ shares.influence) ** 2).sum(axis=0)
    # A stretch that drew few of an arm by chance also understates its own variance.
    usual = np.mean(shares.variance * widths[:, None], axis=0) * (1 / widths[:, None] - 1)
    variance[: len(widths)] = np.maximum(variance[: len(widths)], usual)
    sizes, errors = divide(contrasts @ shares.estimate, overall), divide(np.sqrt(variance), overall)
    return [_Departure(*each) for each in zip([*balance.position, None], sizes, errors, strict=True)]


def _judge_model(trial: Trial, model: str) -> Finding:
    study, design, limit = trial.study, trial.design, trial.study.checks.group_ratio
    bands = trial.totals.sums[Key(parts.BALANCE, model)]
    all_steps, first_steps = Balance.of(design, bands), Balance.of(design, bands, ("first",))
    if all_steps.is_one_tie:
        return Finding("not_assessable", "The ranking is one large tie.", None, limit, model)
    if trial.groups.clients < FEWEST_FOR_VERDICT:
        return Finding("not_assessable", "There are too few clients.", None, limit, model)
    departures = _departures(trial, all_steps)
    steepest = float(np.nanmax(np.abs(departures[-1].size)))
    if len(design.arms) > 2 and not first_steps.is_one_tie:  # a row's many steps blur a drift between rows
        departures += _departures(trial, first_steps)

    effective = effective_count(trial.groups.as_drawn(all_steps.weight.sum(axis=1)))
    slopes = sum(each.position is None for each in departures)
    surprise = np.zeros((len(departures), len(design.arms)))
    for row, each in zip(surprise, departures, strict=True):
        # Half of the false alarms go to the slopes, and half to the many stretches.
        tests = 2 * (slopes if each.position is None else len(departures) - slopes) * len(design.arms)
        bound = t_quantile(study.checks.significance / (2 * tests * len(study.models)), effective)
        ratio = np.nan_to_num(divide(np.abs(each.size), each.std_error * bound, otherwise=np.inf))
        row[:] = np.where(np.abs(each.size) > limit, ratio, 0)
    if surprise.max() <= 1:
        detail = f"Along {model}'s ranking the steepest slope is {percent(steepest)}. {why_it_passes(steepest, limit)}"
        return Finding("pass", detail, steepest, limit, model)

    worst, arm = np.unravel_index(surprise.argmax(), surprise.shape)
    size, position = float(departures[worst].size[arm]), departures[worst].position
    seen = f"{'rises' if size > 0 else 'falls'} by {percent(abs(size))} from the top of {model}'s ranking to its end"
    if position is not None:
        seen = f"is {percent(abs(size))} too {'high' if size > 0 else 'low'} at {position:.0%} of {model}'s ranking"
    detail = (
        f"The share of arm {design.arms[arm]!r} {seen}. Either assignment was not random (add what it depended "
        "on as data.strata, data.propensity or, without a trial, data.covariates), or the model was fitted on these "
        "rows or on features measured after the treatment."
        f"{if_scored_again(trial)}{if_only_buyers(trial)}"
    )
    return Finding("fail", detail, abs(size), limit, model)


def judge(trial: Trial) -> Iterator[Finding]:
    if not trial.ranked_models:
        yield Finding("not_assessable", 'It needs "ras" among estimate.curves.')
    for model in trial.ranked_models:
        yield _judge_model(trial, model)


CHECK = Check(
    "group_ratio",
    "Is each arm's share flat along the ranking?",
    on=parts.RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.models,
)
