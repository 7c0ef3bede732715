"""The size, length, cost and arm shares of the next trial, from the noise of this one."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uplift_assets.errors import InputError, counted, listing
from uplift_assets.results import words
from uplift_assets.results.differences import Differences
from uplift_assets.results.result import Result
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT
from uplift_assets.uplift import parts
from uplift_assets.uplift.checks.enough_data import too_thin
from uplift_assets.uplift.planning.targets import Target, difference_to_show, effect_to_show
from uplift_assets.uplift.trial import Trial, estimate_only, grows_by_the_day

_ROUGH = 0.35  # the variance is then worth fewer than ten equal draws
_SPARE = 1.5  # over the least that `enough_data` takes, so that chance seldom leaves a trial short of it


class Wish(NamedTuple):
    """What is asked for. Of the gain, the rows and the days, at most one is given."""

    gain: float | None = None
    power: float = 0.8
    rows: float | None = None
    days: float | None = None
    model: str | None = None


@dataclass(frozen=True, repr=False)
class Plan:
    """A trial like this one, of `rows`, shows a true `gain` with the chance `power`."""

    claim: str  # what is to be shown
    quantity: str  # what the gain is counted in
    gain: float
    power: float
    rows: int
    clients: int
    days: int | None  # with those that outcomes take to mature; None where days cannot be counted
    cost: float  # of all its arms, beyond giving everybody control
    shares: dict[str, float]  # those that need the fewest rows
    rows_with_shares: int
    cost_with_shares: float
    currency: str | None = None
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        currency = f" {self.currency}" if self.currency else ""
        length = f", about {counted(self.days, 'day')}" if self.days else ""
        shares = ", ".join(f"{arm!r} {share:.0%}" for arm, share in self.shares.items())
        other = f"With shares of {shares} it takes {counted(self.rows_with_shares, 'row')}"
        saves_rows = self.rows_with_shares < 0.97 * self.rows
        lines = [
            f"Run {counted(self.rows, 'row')} ({counted(self.clients, 'client')}{length}) for a chance of "
            f"{words.percent(self.power)} to show that {self.claim}, if the true gain is {words.digits(self.gain)} "
            f"{self.quantity}. Their arms cost {words.digits(self.cost)}{currency}.",
            f"{other}, which cost {words.digits(self.cost_with_shares)}{currency}."
            if saves_rows
            else "Other shares of the arms would save next to no rows.",
        ]
        return "\n".join([*lines, *self.notes])


def plan(trial: Trial, result: Result, wish: Wish) -> Plan:
    study, design = trial.study, trial.design
    _refuse(trial, result, wish)
    differences = Differences(study, trial.totals, result.comparisons)
    target = difference_to_show(trial, differences, wish.model) if study.models else effect_to_show(trial, result)
    measured_error = target.std_error
    target = target._replace(std_error=target.std_error * math.sqrt(_allowance(target.noise.roughness)))
    gain, times, notes = _size(trial, target, wish)
    if target.noise.roughness > _ROUGH:
        notes.append("A few large values make most of the noise, so this size is rough. data.cap limits such values.")
    days, why_no_days = _days(trial, times)
    now, best = design.by_arm("weight") / design.by_arm("weight").sum(), target.noise.best_shares()
    rows, costs = math.ceil(round(times * design.rows, 6)), trial.levels(estimate_only).extra_cost[:, 0]
    fewer = max(times * target.noise.variance_ratio(now, best, measured_error), _least_size(trial, best / now))
    if fewer >= times:
        best, fewer = now, times
    weight = design.by_arm("weight").sum()
    return Plan(
        claim=target.claim,
        quantity=target.quantity,
        gain=gain,
        power=wish.power,
        rows=rows,
        clients=math.ceil(round(times * trial.groups.clients, 6)),
        days=days,
        cost=float(times * weight * now @ costs),
        shares=dict(zip(design.arms, best.tolist(), strict=True)),
        rows_with_shares=math.ceil(round(fewer * design.rows, 6)),
        cost_with_shares=float(fewer * weight * best @ costs),
        currency=study.decision.currency,
        notes=[*notes, *target.notes, *filter(None, [why_no_days])],
    )


def _allowance(roughness: float) -> float:
    """Times the variance. Most trials lack the rare large values, and the rougher they are, the more they lack."""
    return min(1 + 30 * roughness**3, 4)


def _refuse(trial: Trial, result: Result, wish: Wish) -> None:
    sizes = {name: size for name in ("gain", "rows", "days") if (size := getattr(wish, name)) is not None}
    if len(sizes) > 1:
        raise InputError(f"Give one of {listing(sizes)}: a plan works out the others.")
    for name, size in sizes.items():
        if not (isinstance(size, int | float | np.number) and 0 < size < math.inf):
            raise InputError(f"A plan's {name} is a number above 0, not {size!r}.")
    if not 0.5 <= wish.power < 1:
        raise InputError(f"A plan's power is from 0.5 to under 1, such as 0.8, not {wish.power!r}.")
    if result.failed_checks:
        raise InputError(
            f"The trial failed {listing(result.failed_checks)}, so its noise is no guide. Mend that first."
        )
    if not trial.is_by_group or parts.RAS not in trial.study.estimate.curves:
        raise InputError('A plan needs intervals: estimate.replicates above 0, and "ras" among estimate.curves.')
    if thin := too_thin(trial):
        raise InputError(f"There is no plan, since {thin}.")


def _size(trial: Trial, target: Target, wish: Wish) -> tuple[float, float, list[str]]:
    """The gain, how many times this trial's data it takes, and what there is to say of that."""
    gain, least_size = wish.gain or target.estimate, _least_size(trial, np.ones(1))
    if wish.gain and gain <= target.least:
        raise InputError(f"A gain of {gain:g} is not above decision.min_gain, so no trial can show it. Give more.")
    if wish.rows or wish.days:
        times, needed = _times_of(trial, wish), max(least_size / _SPARE, target.size(math.inf, wish.power))
        if times <= needed:
            why = "show the guardrails" if needed > least_size / _SPARE else "give a verdict at all"
            days = f", or about {counted(_days(trial, needed)[0] or 0, 'day')}," if wish.days else ""
            raise InputError(f"It takes over {math.ceil(needed * trial.design.rows):,} rows{days} to {why}. Give more.")
        return target.smallest_gain(times, wish.power), times, []
    if gain <= target.least:
        times = max(target.size(math.inf, wish.power**0.5), 1)
        return target.smallest_gain(times, wish.power), times, ["This trial's estimate shows no gain to plan for."]
    times = target.size(gain, wish.power)
    notes = [] if wish.gain else ["That gain is this trial's estimate. If the truth is smaller, more rows are needed."]
    if times < least_size:
        notes.append("So large a gain per unit needs next to no rows, but fewer would be too thin for a verdict.")
    return float(gain), max(times, least_size), notes


def _least_size(trial: Trial, change_of_shares: np.ndarray) -> float:
    """The least multiple of this trial in which every arm has enough clients and events."""
    design = trial.design
    events = np.minimum(design.by_arm("not_zero"), design.by_arm("not_one"))
    clients = np.minimum(design.by_arm("row_count"), trial.groups.clients * design.by_arm("row_count") / design.rows)
    needs = np.maximum(trial.study.checks.enough_data / np.maximum(events, 1), FEWEST_FOR_VERDICT / clients)
    return float(_SPARE * (needs / change_of_shares).max())


def _times_of(trial: Trial, wish: Wish) -> float:
    if not wish.days:
        return (wish.rows or trial.design.rows) / trial.design.rows
    if why := _days(trial, 1)[1]:
        raise InputError(f"{why} Give rows.")
    if (running := wish.days - trial.study.days_to_mature) <= 0:
        raise InputError(f"Outcomes alone take {trial.study.days_to_mature} days to mature. Give more days.")
    return running / len(trial.design.days)


def _days(trial: Trial, times: float) -> tuple[int | None, str | None]:
    """How long so many times the data takes, or why that is not known."""
    if not (days := len(trial.design.days)):
        return None, "Days cannot be counted without data.date."
    if not grows_by_the_day(trial.totals):
        return None, (
            f"Clients keep their arm and come back, so it takes more clients, each seen for {counted(days, 'day')} "
            "as here. More days of the same clients add less."
        )
    return math.ceil(round(times * days, 6)) + trial.study.days_to_mature, None
