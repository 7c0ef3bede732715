"""The size, length, cost and arm shares of the next trial, from the noise of this one."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from uplift_assets.errors import InputError, counted, listing, suggestion
from uplift_assets.results import words
from uplift_assets.results.differences import Differences, Looks, Question
from uplift_assets.results.guardrails import guarded
from uplift_assets.results.result import Result
from uplift_assets.results.tables import main_rows
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT
from uplift_assets.uplift import parts
from uplift_assets.uplift.arm_shares import ArmNoise, noise_of_difference, noise_of_effects
from uplift_assets.uplift.checks.enough_data import too_thin
from uplift_assets.uplift.trial import Trial, estimate_only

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
        lines = [
            f"Run {counted(self.rows, 'row')} ({counted(self.clients, 'client')}{length}) for a chance of "
            f"{words.percent(self.power)} to show that {self.claim}, if the true gain is {words.digits(self.gain)} "
            f"{self.quantity}. Their arms cost {words.digits(self.cost)}{currency}.",
            f"{other}, which cost {words.digits(self.cost_with_shares)}{currency}."
            if self.rows_with_shares < 0.97 * self.rows
            else "Other shares of the arms would save next to no rows.",
        ]
        return "\n".join([*lines, *self.notes])


class _Target(NamedTuple):
    """The difference that the next trial is to show, as this one measures it."""

    claim: str
    quantity: str
    estimate: float
    std_error: float
    critical_value: float
    least: float  # what it must exceed
    noise: ArmNoise
    guardrails: list[tuple[float, float]]  # for each bound: the room that there is, and its standard error
    notes: list[str]

    def power(self, gain: float, times: float) -> float:
        """With so many times the data. Guardrails count as independent of the gain."""
        rooms = [(gain - self.least, self.std_error), *self.guardrails]
        return math.prod(ndtr(room * math.sqrt(times) / error - self.critical_value) for room, error in rooms)

    def size(self, gain: float, power: float) -> float:
        if gain == math.inf and not self.guardrails:
            return 0
        return math.exp(brentq(lambda log: self.power(gain, math.exp(log)) - power, -500, 500))

    def smallest_gain(self, times: float, power: float) -> float:
        left = power / self.power(math.inf, times)
        return float(self.least + (self.critical_value + ndtri(left)) * self.std_error / math.sqrt(times))


def plan(trial: Trial, result: Result, looks: Looks, wish: Wish) -> Plan:
    study, design = trial.study, trial.design
    _refuse(trial, result, wish)
    differences = Differences(study, trial.totals.sample, result.comparisons, looks)
    target = _difference(trial, differences, wish.model) if study.models else _effect(trial, result)
    measured_error = target.std_error
    # A trial that lacks the rare large values understates its noise, and most trials do.
    target = target._replace(std_error=target.std_error * math.sqrt(1 + target.noise.roughness))
    gain, times, notes = _size(trial, target, wish)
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


def _difference(trial: Trial, differences: Differences, model: str | None) -> _Target:
    """By default, of the challenger that is furthest ahead."""
    study = trial.study
    if model is not None and model not in study.challengers:
        raise InputError(f"{model!r} is not a challenger of {study.baseline!r}. {suggestion(model, study.challengers)}")
    questions = [differences.question(name, study.baseline) for name in ([model] if model else study.challengers)]
    question = max(questions, key=lambda each: np.nan_to_num(differences.range(each).estimate, nan=-np.inf))
    if not (std_error := _std_error(differences, question)) > 0:
        raise InputError(
            f"{question.model} and {study.baseline} give the same result here, or none, so this trial says nothing of "
            "the noise between them. Choose a budget at which they differ."
        )
    rooms, notes = [], []
    for each in guarded(differences, question, is_trusted=True):
        (least, most), error = each.allowed, _std_error(differences, each.question)
        may_be_none = each.change.low <= 0 <= each.change.high and least < 0 < most
        change = 0.0 if may_be_none else each.change.estimate
        if not (least < change < most or each.bound == "holds"):
            raise InputError(
                f"So far {question.model} is beyond a guardrail, so no size is likely to give `better`: {each}. "
                "To plan for the gain alone, remove it."
            )
        if error > 0:
            rooms.append((min(change - least, most - change), error))
            taken = "does not change" if may_be_none else f"changes by {words.digits(change, signed=True)}"
            notes.append(f"That also shows the guardrail on {each.question.outcome}, if it {taken}.")
    rule = next(filter(study.is_rule, (question.model, question.rival)), None)
    return _Target(
        claim=f"{question.model} beats {study.baseline}",
        quantity=words.verdict_quantity(study, rule),
        estimate=differences.range(question).estimate,
        std_error=std_error,
        critical_value=differences.critical_value,
        least=study.decision.min_gain,
        noise=noise_of_difference(trial, question.model, question.rival),
        guardrails=rooms,
        notes=notes,
    )


def _std_error(differences: Differences, question: Question) -> float:
    """As the verdict's own interval has it."""
    found = differences.range(question)
    return (found.high - found.low) / 2 / differences.critical_value


def _effect(trial: Trial, result: Result) -> _Target:
    """With no model: the effect of whichever arm is hardest to see."""
    study = trial.study
    effects = main_rows(result.metrics).query("metric == 'ate' and outcome == @study.objective")
    return _Target(
        claim="an arm beats control",
        quantity=f"{words.gained(study)} per unit",
        estimate=effects["estimate"].max(),
        std_error=effects["std_error"].max(),
        critical_value=float(ndtri((1 + study.estimate.confidence) / 2)),
        least=study.decision.min_gain,
        noise=noise_of_effects(trial),
        guardrails=[],
        notes=[],
    )


def _size(trial: Trial, target: _Target, wish: Wish) -> tuple[float, float, list[str]]:
    """The gain, how many times this trial's data it takes, and what there is to say of that."""
    gain, least_size = wish.gain or target.estimate, _least_size(trial, np.ones(1))
    if wish.gain and gain <= target.least:
        raise InputError(f"A gain of {gain:g} is not above decision.min_gain, so no trial can show it. Give more.")
    if wish.rows or wish.days:
        times, needed = _times_of(trial, wish), max(least_size / _SPARE, target.size(math.inf, wish.power))
        if times <= needed:
            why = "show the guardrails" if needed > least_size / _SPARE else "give a verdict at all"
            raise InputError(f"It takes over {math.ceil(needed * trial.design.rows):,} rows to {why}. Give more.")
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
    days, summary = len(trial.design.days), trial.totals.tables.get(parts.CLIENT_SUMMARY)
    if not days:
        return None, "Days cannot be counted without data.date."
    if summary and days > 1:
        (clients,) = summary.to_pylist()
        come_back = clients["with_several_rows"] > clients["all_clients"] / 10
        if come_back and clients["in_several_arms"] < clients["with_several_rows"] / 10:
            return None, (
                f"Clients keep their arm and come back, so it takes more clients, each seen for {counted(days, 'day')} "
                "as here. More days of the same clients add less."
            )
    return math.ceil(round(times * days, 6)) + trial.study.days_to_mature, None
