"""The rule that a model's curve stands for at a budget, as it is saved."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uplift_assets.stats.hull import hull_steps
from uplift_assets.study import limits
from uplift_assets.study.models import Points, Prices


class Rule(BaseModel):
    """Steps whose ROI is at least `upper` are taken; those from `lower` up to it, for `fraction` of the clients."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    format: Literal[1, 2] = 1  # 2 has `start`
    model: str
    axis: Literal["budget", "subsidy_rate"]
    at: float
    upper: float | None  # None: no step is taken for everybody
    lower: float
    fraction: float = Field(ge=0, le=1)
    expected_spend: float  # per unit, as the trial measured
    expected_gain: float
    arms: list[str] = Field(min_length=2, max_length=limits.ARMS)
    rates: list[float]
    start: str | None = Field(default=None, exclude_if=lambda start: start is None)  # the cheapest arm, if not control
    study: dict[str, Any]  # the settings that say where the predictions are

    @property
    def prices(self) -> Prices:
        return Prices(np.array(self.rates), self.arms.index(self.start) if self.start else 0)

    def choose(self, points: Points, draw: np.ndarray) -> np.ndarray:
        """Each row's arm, from its predictions and its client's draw from 0 to 1."""
        steps = hull_steps(*points, self.prices.cheapest)
        taken = (steps.key >= self.lower) & (draw[steps.row] < self.fraction)
        if self.upper is not None:
            taken |= steps.key >= self.upper
        last = np.zeros(len(draw), np.intp)  # a row's steps come in order, so its last one taken gives its arm
        np.maximum.at(last, steps.row[taken], np.flatnonzero(taken) + 1)
        return np.asarray(np.append(np.uint8(self.prices.cheapest), steps.target)[last])
