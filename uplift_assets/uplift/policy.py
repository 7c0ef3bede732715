"""The rule that a model's curve stands for at a budget, in a form that can be saved and deployed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uplift_assets.errors import InputError
from uplift_assets.files.decoding import as_text
from uplift_assets.stats.cuts import SMALLEST_POSITIVE
from uplift_assets.stats.hull import hull_steps
from uplift_assets.study import Study, limits
from uplift_assets.uplift.levels import Levels
from uplift_assets.uplift.ranking import Reading
from uplift_assets.uplift.spending import Path

if TYPE_CHECKING:
    import pandas as pd

_NOT_NEEDED_TO_ALLOCATE = {"path", "query", "database", "skip_dates", "segments", "shares", "propensity", "strata"}
_NOT_NEEDED_TO_ALLOCATE |= {"covariates", "design", "fold"}


class Policy(BaseModel):
    """Steps whose ROI is at least `upper` are taken; those from `lower` up to it, for `fraction` of the clients."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    format: Literal[1] = 1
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
    study: dict[str, Any]  # the settings that say where the predictions are

    def save(self, path: str | os.PathLike[str]) -> None:
        from uplift_assets.files.atomic import replacing

        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        try:
            with FilePath(path).open("rb") as binary:
                policy = cls.model_validate_json(as_text(binary).read())
        except (OSError, UnicodeError, ValidationError) as error:
            raise InputError(f"{path} is not a saved policy: {' '.join(str(error).split())[:200]}") from None
        if policy.model not in Study.load(policy.study).models or len(policy.rates) != len(policy.arms):
            raise InputError(f"{path}: the policy's model, arms and rates do not agree. Save it again.")
        return policy

    def allocate(self, units: Any) -> "pd.DataFrame":
        """The columns `unit` and `arm`, for a frame or path of units with this model's predictions."""
        from uplift_assets.uplift.allocation import allocate_to_frame

        return allocate_to_frame(self, units)

    def allocate_to(self, units: Any, path: str | os.PathLike[str]) -> dict[str, int]:
        """The same, streamed to a CSV or Parquet file. Returns how many units got each arm."""
        from uplift_assets.uplift.allocation import allocate_to_file

        return allocate_to_file(self, units, path)

    def choose(self, points: np.ndarray, luck: np.ndarray) -> np.ndarray:
        """Each row's arm, from its predicted (value, cost) points and its client's draw from 0 to 1."""
        steps = hull_steps(*points)
        taken = (steps.key >= self.lower) & (luck[steps.row] < self.fraction)
        if self.upper is not None:
            taken |= steps.key >= self.upper
        last = np.zeros(len(luck), np.intp)  # a row's steps come in order, so its last one taken gives its arm
        np.maximum.at(last, steps.row[taken], np.flatnonzero(taken) + 1)
        return np.append(np.uint8(0), steps.target)[last]


@dataclass(frozen=True)
class PolicyCurve:
    """The estimate of a model's path, kept so that a policy can be read off at any budget."""

    study: Study
    arms: list[str]
    rates: list[float]
    path: Path
    levels: Levels
    thresholds: np.ndarray

    @classmethod
    def of(cls, reading: Reading, path: Path, thresholds: np.ndarray) -> "PolicyCurve":
        design, levels = reading.design, reading.levels
        path = Path(path.model, path.measured[..., :1].copy(), path.usable)
        levels = replace(levels, outcomes=levels.outcomes[..., :1], cost=levels.cost[..., :1])
        return cls(design.study, design.arms.labels, design.rates.tolist(), path, levels, thresholds)

    def policy_at(self, axis: Any, at: float) -> Policy:
        study, path = self.study, self.path
        if not 0 <= at < np.inf:
            raise InputError(f"A {axis.replace('_', ' ')} is a number from 0 up, not {at}.")
        if axis == "subsidy_rate" and not study.revenue:
            raise InputError("A subsidy rate needs cost.revenue (or cost.per), the column that cost is a share of.")
        place = path.place(study, self.levels, axis, at)
        point, fraction = int(place.point[0]), float(place.fraction[0])
        if np.isnan(fraction):
            raise InputError(f"Control alone already exceeds a subsidy rate of {at:g}. Choose a higher one.")
        # The last usable bin is open-ended: new units may have keys below any that the trial had.
        edges = self.thresholds[: path.usable - 1].tolist() or [np.inf]
        edges[-1] = -np.inf if not study.models[path.model].promises else SMALLEST_POSITIVE
        return Policy(
            model=path.model,
            axis=axis,
            at=at,
            upper=edges[point - 1] if point else None,
            lower=edges[min(point, len(edges) - 1)],
            fraction=fraction,
            expected_spend=place.read(path.cost)[0],
            expected_gain=place.read(path.gain(study, 0))[0],
            arms=self.arms,
            rates=self.rates,
            study=dict(self._settings()),
        )

    def _settings(self) -> Iterator[tuple[str, Any]]:
        study, model = self.study, self.path.model
        yield "name", study.name
        yield "data", study.data.model_dump(exclude_defaults=True, exclude=_NOT_NEEDED_TO_ALLOCATE)
        yield "cost", study.cost.model_dump(exclude_defaults=True)
        yield "models", {model: study.models[model].model_dump(exclude_defaults=True, exclude={"path"})}
        yield "decision", {"assign": study.decision.assign}
