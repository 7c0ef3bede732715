"""The rule that a model's curve stands for at a budget, as it is saved."""

from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uplift_assets.stats.hull import hull_steps
from uplift_assets.study import limits
from uplift_assets.study.models import Points, Prices

_Value = TypeVar("_Value")
IfAny = Annotated[_Value | None, Field(exclude_if=lambda value: not value and value != 0)]


class Choice(NamedTuple):
    """For each row."""

    arm: np.ndarray
    roi: np.ndarray  # of its last step taken, or else of the first that it could take


class Rule(BaseModel):
    """Steps whose ROI is at least `upper` are taken; those from `lower` up to it, for `fraction` of the clients."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    format: Literal[1, 2] = 1  # only 2 has the keys that may be left out
    model: str
    axis: Literal["budget", "subsidy_rate", "best", "baseline", "rule"]
    at: float
    upper: float | None  # None: no step is taken for everybody
    lower: float
    fraction: float = Field(ge=0, le=1)
    mix: IfAny[tuple[str, str]] = None  # with no model: `fraction` of the clients get the second arm
    expected_spend: float  # per unit, as the trial measured
    spend_low: IfAny[float] = None
    spend_high: IfAny[float] = None
    expected_gain: float
    gain_low: IfAny[float] = None
    gain_high: IfAny[float] = None
    expected_net_gain: IfAny[float] = None
    net_gain_low: IfAny[float] = None
    net_gain_high: IfAny[float] = None
    expected_shares: IfAny[list[float]] = None  # by arm
    warnings: IfAny[list[str]] = None
    arms: list[str] = Field(min_length=2, max_length=limits.ARMS)
    rates: list[float]
    fixed: IfAny[list[float]] = None
    revenue_share: IfAny[float] = None  # of the predicted revenue, taken off each cost
    start: IfAny[str] = None  # the cheapest arm, if not control
    study: dict[str, Any]  # the settings that say where the predictions are

    @property
    def prices(self) -> Prices:
        fixed = np.array(self.fixed) if self.fixed else np.zeros(len(self.arms))
        return Prices(np.array(self.rates), fixed, self.arms.index(self.start) if self.start else 0)

    @property
    def is_coherent(self) -> bool:
        named = {*(self.mix or ()), *filter(None, [self.start])}
        by_arm = filter(None, [self.rates, self.fixed, self.expected_shares])
        has_model = self.mix or self.model in self.study.get("models", {})
        return bool(self.rates and has_model) and named <= set(self.arms) and {*map(len, by_arm)} == {len(self.arms)}

    def choose_at_random(self, draw: np.ndarray) -> Choice:
        assert self.mix
        first, second = map(self.arms.index, self.mix)
        return Choice(np.where(draw < self.fraction, second, first), np.full(len(draw), np.nan))

    def choose(self, points: Points, draw: np.ndarray) -> Choice:
        """From each row's predictions, and its client's draw from 0 to 1."""
        steps = hull_steps(*points, self.prices.cheapest)
        taken = (steps.key >= self.lower) & (draw[steps.row] < self.fraction)
        if self.upper is not None:
            taken |= steps.key >= self.upper
        last = np.zeros(len(draw), np.intp)  # a row's steps come in order, so its last one taken gives its arm
        np.maximum.at(last, steps.row[taken], np.flatnonzero(taken) + 1)
        first_key = np.full(len(draw), np.nan)
        np.fmax.at(first_key, steps.row, steps.key)
        arm = np.append(np.uint8(self.prices.cheapest), steps.target)[last]
        return Choice(arm, np.where(last > 0, np.append(np.nan, steps.key)[last], first_key))
