"""What the next trial is to show, and how noisy this one found it."""

import math
from typing import NamedTuple

from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from uplift_assets.errors import InputError, suggestion
from uplift_assets.results import words
from uplift_assets.results.differences import Differences, Question
from uplift_assets.results.guardrails import guarded
from uplift_assets.results.result import Result
from uplift_assets.results.tables import main_rows
from uplift_assets.uplift.planning.arm_shares import ArmNoise, noise_of_difference, noise_of_effects
from uplift_assets.uplift.trial import Trial


class Target(NamedTuple):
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


def difference_to_show(trial: Trial, differences: Differences, model: str | None) -> Target:
    study = trial.study
    if model is None:
        raise InputError(f"No challenger of {study.baseline!r} is live, so there is nothing to show. Add one.")
    if model not in study.challengers:
        raise InputError(f"{model!r} is not a challenger of {study.baseline!r}. {suggestion(model, study.challengers)}")
    question = differences.question(model, study.baseline)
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
    return Target(
        claim=f"{question.model} beats {study.baseline}",
        quantity=words.verdict_quantity(study, rule),
        estimate=differences.range(question).estimate,
        std_error=std_error,
        critical_value=differences.critical_value(question),
        least=study.decision.min_gain,
        noise=noise_of_difference(trial, question.model, question.rival),
        guardrails=rooms,
        notes=notes,
    )


def _std_error(differences: Differences, question: Question) -> float:
    """As the verdict's own interval has it."""
    found = differences.range(question)
    return (found.high - found.low) / 2 / differences.critical_value(question)


def effect_to_show(trial: Trial, result: Result) -> Target:
    """With no model: the effect of whichever arm is hardest to see."""
    study = trial.study
    effects = main_rows(result.metrics).query("metric == 'ate' and outcome == @study.objective")
    if not effects["std_error"].max() > 0:
        raise InputError(f"{study.objective} does not vary within an arm, so there is no noise to plan for.")
    return Target(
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
