"""Whether a challenger keeps each side outcome within its bounds."""

from typing import Literal, NamedTuple

import numpy as np

from uplift_assets.results.differences import Differences, Question, Range
from uplift_assets.results.tables import Row
from uplift_assets.study.sections import Guardrail


class Guarded(NamedTuple):
    question: Question
    bounds: Guardrail
    change: Range
    is_trusted: bool  # whether the interval may be acted on

    @property
    def allowed(self) -> tuple[float, float]:
        least, most = self.bounds.min, self.bounds.max
        return -np.inf if least is None else least, np.inf if most is None else most

    @property
    def bound(self) -> Literal["holds", "broken", "unsettled"]:
        """All must hold for a `better`, so having several needs no wider interval."""
        least, most = self.allowed
        if self.is_trusted and least <= self.change.low and self.change.high <= most:
            return "holds"
        return "broken" if self.is_trusted and (self.change.high < least or self.change.low > most) else "unsettled"

    @property
    def nearest_end(self) -> float:
        return min(self.allowed, key=lambda end: abs(end - self.change.estimate))

    def row(self) -> Row:
        names = {"model": self.question.model, "baseline": self.question.rival, "outcome": self.question.outcome}
        return names | self.bounds.model_dump() | self.change._asdict() | {"bound": self.bound}

    def __str__(self) -> str:
        return f"{self.question.outcome} changes by {self.change}, and must stay {allowed_text(self.bounds)}"


def allowed_text(bounds: Guardrail) -> str:
    ends = {"at least": bounds.min, "at most": bounds.max}
    return " and ".join(f"{name} {end:g}".replace("-", "−") for name, end in ends.items() if end is not None)


def guarded(differences: Differences, question: Question, *, is_trusted: bool) -> list[Guarded]:
    return [
        Guarded(question.about(outcome), bounds, differences.range(question.about(outcome)), is_trusted)
        for outcome, bounds in differences.study.guardrails.items()
    ]
