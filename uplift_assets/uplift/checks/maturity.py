"""Whether outcomes were still coming in on the latest dates.

An arm that only makes people act sooner then seems to win. It shows in either of two ways: the level falls at the
very end, or a gap opens there as control falls behind.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from uplift_assets.errors import counted
from uplift_assets.results.checks import Check, Finding
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.trial import Trial

_PACES = np.array([0.5, 1, 2, 4])  # days in which a shortfall shrinks by a factor of e
# What a sound level may do, as standard deviations of its log.
_DAYS_SHOCK, _DAILY_DRIFT, _DAILY_TREND, _WEEKDAY, _WEEKEND = 0.07, 0.02, 0.05, 0.10, 0.30
_PRIOR_DATES = 8  # those sizes count for so many dates; rougher data widens them
_FEWEST_DATES = 3


class _Stretch(NamedTuple):
    """Both are groups × dates × (control, treated)."""

    outcome: np.ndarray
    weight: np.ndarray

    def on(self, dates: np.ndarray) -> "_Stretch":
        return _Stretch(self.outcome[:, dates], self.weight[:, dates])


def _thirds(trial: Trial, model: str | None) -> list[_Stretch]:
    sums = trial.totals.sums[Key(parts.RECENT, model)]

    def both_sides(third: str, what: str) -> np.ndarray:
        return trial.groups.as_drawn(np.stack([sums[parts.recent(third, side, what)] for side in parts.SIDES], axis=-1))

    return [_Stretch(both_sides(third, "outcome"), both_sides(third, "weight")) for third in parts.THIRDS]


def _level_falls(outcome: np.ndarray, weight: np.ndarray, age: np.ndarray, weekday: np.ndarray) -> float:
    """A p-value, by generalised least squares of the log level on a fall at the end."""
    totals = outcome.sum(axis=0)
    if len(age) <= _FEWEST_DATES or totals.min() < 0 or np.median(totals) == 0:
        return np.nan
    totals = np.maximum(totals, outcome[outcome > 0].min() / 2)  # half an event, where there was none
    level, influence = np.log(totals / weight.sum(axis=0)), outcome / totals - weight / weight.sum(axis=0)
    sampling = influence.T @ influence + np.diag(np.where(outcome.any(axis=0), 0, 2.0))
    sound = (
        _DAYS_SHOCK**2 * np.eye(len(age))
        + _DAILY_DRIFT**2 * np.minimum.outer(age, age)
        + _DAILY_TREND**2 * np.outer(age, age)
        + _WEEKDAY**2 * np.equal.outer(weekday, weekday)
        + _WEEKEND**2 * np.outer(weekday >= 5, weekday >= 5)
    )
    shapes = -np.exp(-age / _PACES[:, None])
    covariance = sampling + sound + 1e4  # and any overall level
    weighted_level = np.linalg.solve(covariance, level - level.mean())
    information = np.einsum("sd,ds->s", shapes, np.linalg.solve(covariance, shapes.T))
    z, freedom = np.max(shapes @ weighted_level / np.sqrt(information)), len(age) - 2 + _PRIOR_DATES
    roughness = max(((level - level.mean()) @ weighted_level - z**2 + _PRIOR_DATES) / freedom, 1)
    return float(stdtr(freedom, -z / np.sqrt(roughness)))


def _gap_opens(stretch: _Stretch, age: np.ndarray) -> float:
    """A p-value for: towards the end control falls, and the effect grows both absolutely and relatively."""
    has_both = stretch.weight.sum(axis=0).all(axis=1)
    (outcome, weight), lateness = stretch.on(has_both), np.exp(-age[has_both] / 6)
    if len(lateness) < _FEWEST_DATES or outcome.sum(axis=(0, 1)).min() <= 0:
        return np.nan
    means = outcome.sum(axis=0) / weight.sum(axis=0)
    influence = (outcome - means * weight) / weight.sum(axis=0)
    precision = 1 / (weight**2 / weight.sum(axis=0) ** 2).sum(axis=(0, 2))
    precision /= precision.sum()
    lateness -= precision @ lateness
    slope, effect = precision * lateness / (precision @ lateness**2), np.array([-1, 1])
    contrasts = np.array([[-1, 0], effect, effect / (precision @ means)]).T
    with np.errstate(all="ignore"):
        z = slope @ means @ contrasts / np.sqrt(((slope @ influence @ contrasts) ** 2).sum(axis=0))
        gap, freedom = means @ effect, len(lateness) - 2 + _PRIOR_DATES
        off_the_line = precision @ (gap - precision @ gap - lateness * (slope @ gap)) ** 2
        scatter = off_the_line / (precision @ ((influence @ effect) ** 2).sum(axis=0))
    return float(stdtr(freedom, -z.min() / np.sqrt(max((len(lateness) * scatter + _PRIOR_DATES) / freedom, 1))))


def judge(trial: Trial) -> Iterator[Finding]:
    study, days = trial.study, trial.design.recent_days
    by_model = [_thirds(trial, key.model) for key in trial.totals.sums if key.part == parts.RECENT]
    if not by_model:
        yield Finding("not_assessable", f"It needs {_FEWEST_DATES} dates with both control and treated rows.")
        return
    age, weekday = np.array([((days[-1] - day).days, day.weekday()) for day in days]).T
    stretches, alpha = [third for thirds in by_model for third in thirds], study.checks.significance / 2

    everybody = _Stretch(*(np.sum(each, axis=(0, -1)) for each in zip(*by_model[0], strict=True)))

    def p_values(left_out: int) -> tuple[float, float]:
        """Of a fall and of a gap, without so many of the latest days."""
        kept = age >= left_out
        gaps = [_gap_opens(each.on(kept), age[kept] - left_out) for each in stretches]
        falls = _level_falls(*everybody.on(kept), age[kept] - left_out, weekday[kept])
        return falls, float(np.fmin.reduce(gaps)) * len(stretches)

    falls, opens = p_values(0)
    least = float(np.fmin(falls, opens))
    if not least < alpha:
        yield Finding("pass", f"{study.objective} does not fall away on the latest dates.", least, alpha)
        return
    seen = f"{study.objective} falls away" if falls < alpha else "Control falls behind"
    if study.data.matures_after is not None or study.events.within_days is not None:
        detail = f"{seen} on the latest dates, although they count as mature. Make sure that their outcomes are all in."
        yield Finding("warn", detail, least, alpha)
        return
    immature = 1
    while np.fmin(*p_values(immature)) < 0.05:
        immature += 1
    detail = (
        f"{seen} on the latest dates, as if outcomes were still coming in. Set data.matures_after to the days that an "
        f"outcome takes; it shows on the last {counted(immature, 'day')}. If they are all in, and it was a holiday, "
        "set it to 0."
    )
    yield Finding("fail", detail, least, alpha)


CHECK = Check(
    "maturity",
    "Are the outcomes of the latest dates all in?",
    on=parts.RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.data.date,
)
