"""Reading a policy off a model's path."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.results import words
from uplift_assets.stats.cuts import SMALLEST_POSITIVE
from uplift_assets.study.models import Prices
from uplift_assets.study.settings import Limit
from uplift_assets.uplift.paths import Path, model_path
from uplift_assets.uplift.policy.policy import Policy
from uplift_assets.uplift.trial import Trial, estimate_only

_NOT_NEEDED_TO_ALLOCATE = {"path", "query", "database", "skip_dates", "segments", "shares", "propensity", "strata"}
_NOT_NEEDED_TO_ALLOCATE |= {"covariates", "design", "fold", "randomised_by", "block", "matures_after", "cap"}


@dataclass(frozen=True)
class PolicyCurve:
    """The estimate of a model's path, kept so that a policy can be read off at any budget."""

    path: Path
    arms: list[str]
    prices: Prices

    def policy_at(self, limit: Limit) -> Policy:
        study, path = self.path.study, self.path
        if not np.isfinite(limit.at):
            raise InputError(f"A {limit.axis.replace('_', ' ')} is a finite number, not {limit.at}.")
        if limit.axis == "subsidy_rate" and not study.revenue:
            raise InputError("A subsidy rate needs cost.revenue (or cost.per), the column that cost is a share of.")
        place = path.place(limit)
        point, fraction = int(place.point[0]), float(place.fraction[0])
        if np.isnan(fraction):
            raise InputError(f"The cheapest arm alone already exceeds the {words.place(*limit)}. Choose a higher one.")
        assert path.thresholds is not None
        # The last usable cut is open-ended: new units may have keys below any that the trial had.
        edges = path.thresholds[1 : path.usable].tolist() or [np.inf]
        edges[-1] = SMALLEST_POSITIVE if path.promised else -np.inf
        return Policy(
            format=2 if self.prices.cheapest else 1,
            model=path.model,
            axis=limit.axis,
            at=limit.at,
            upper=edges[point - 1] if point else None,
            lower=edges[min(point, len(edges) - 1)],
            fraction=fraction,
            expected_spend=place.read(path.cost)[0],
            expected_gain=place.read(path.gain(study.objective))[0],
            arms=self.arms,
            rates=self.prices.rates.tolist(),
            start=self.arms[self.prices.cheapest] if self.prices.cheapest else None,
            study=self._settings(),
        )

    def _settings(self) -> dict[str, Any]:
        study, model = self.path.study, self.path.model
        return {
            "name": study.name,
            "data": study.data.model_dump(exclude_defaults=True, exclude=_NOT_NEEDED_TO_ALLOCATE),
            "cost": study.cost.model_dump(exclude_defaults=True),
            "models": {model: study.models[model].model_dump(exclude_defaults=True, exclude={"path", "fitted"})},
            "decision": {"assign": study.decision.assign},
        }


def policy_curves(trial: Trial) -> dict[str, PolicyCurve]:
    design, levels = trial.design, trial.levels(estimate_only)
    paths = [model_path(trial, model, levels, estimate_only) for model in trial.ranked_models]
    return {path.model: PolicyCurve(path, design.arms, design.prices) for path in paths}
