"""A path of cost and gain as more and more is spent: each model's, and the two that need no model."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.hull import hull_steps
from uplift_assets.stats.paths import Place, divide, first_exceeding, running
from uplift_assets.study import Study
from uplift_assets.study.models import Points
from uplift_assets.study.settings import Limit
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.trial import Levels, Replicate, Trial


@dataclass(frozen=True)
class Path:
    """Per unit of the whole population, against control. Arrays are points × replicates."""

    study: Study
    levels: Levels
    model: str
    effects: dict[str, np.ndarray]  # by measure, each with its own sign
    cost: np.ndarray
    usable: int  # how many points a budget may reach
    promised: Points | None = None
    thresholds: np.ndarray | None = None  # the lowest key taken at each point
    arms: list[int] | None = None  # without a model: the arm that everybody gets at each point

    def gain(self, outcome: str) -> np.ndarray:
        """More is better, where the objective is to be minimised too."""
        is_negated = outcome == self.study.objective and self.study.sign < 0
        return 0.0 - self.effects[outcome] if is_negated else self.effects[outcome]

    @property
    def total_cost(self) -> np.ndarray:
        return np.asarray(self.levels.cost[0] + self.cost)

    @property
    def total_revenue(self) -> np.ndarray:
        assert self.study.revenue
        return np.asarray(self.levels.control[self.study.revenue] + self.effects[self.study.revenue])

    def place(self, limit: Limit) -> Place:
        if limit.axis == "budget":
            return first_exceeding(self.cost[: self.usable], limit.at)
        return first_exceeding((self.total_cost - limit.at * self.total_revenue)[: self.usable], 0.0)


def model_path(trial: Trial, model: str, levels: Levels, replicate: Replicate) -> Path:
    study, sums, promised = trial.study, trial.totals.sums[Key(parts.RAS, model)], None
    measured = sums.named(running(divide(replicate(sums), levels.weight)))
    if study.estimate.estimator == "matched":
        measured = _matched(study, measured)
    if study.models[model].promises:
        predicted = trial.totals.sums[Key(parts.PROMISED, model)]
        promised = Points(**predicted.named(running(divide(replicate(predicted), levels.weight))))
    assert sums.thresholds is not None
    return Path(
        study=study,
        levels=levels,
        model=model,
        effects={name: measured[parts.score(name)] for name in study.measures},
        cost=measured["cost"],
        usable=1 + (sums.positive_cuts if promised else len(sums.thresholds)),
        promised=promised,
        thresholds=np.append(np.nan, sums.thresholds),
    )


def _matched(study: Study, sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The share treated, times a difference in means that is 0 while either group is empty."""
    measured = {}
    for name in [*map(parts.score, study.measures), "cost"]:
        control, treated = (divide(sums[f"{side}_{name}"], sums[f"{side}_rows"], 1e-12) for side in parts.SIDES)
        measured[name] = np.nan_to_num(sums["weight"] * (treated - control))
    return measured if study.cost.basis else measured | {"cost": sums["fixed_cost"]}


def _through(study: Study, levels: Levels, name: str, arms: list[int]) -> Path:
    effects = {measure: effect[arms] for measure, effect in levels.effects.items()}
    return Path(study, levels, name, effects, levels.extra_cost[arms], len(arms), arms=arms)


def flat_path(study: Study, levels: Levels) -> Path:
    """Through every arm in order of cost, and of arms with equal cost the best. The order is the estimate's."""
    value, cost = study.sign * levels.effects[study.objective][:, 0], levels.extra_cost[:, 0]
    best_at_cost = {cost[arm]: arm for arm in sorted(range(len(cost)), key=lambda arm: (value[arm], -arm))}
    arms = [arm for _, arm in sorted(best_at_cost.items()) if arm or len(best_at_cost) == 1]
    return _through(study, levels, "flat", [0, *arms])


def best_mix_path(study: Study, levels: Levels) -> Path:
    """The rising upper hull of the arms' points. Its arms are the estimate's."""
    steps = hull_steps(study.sign * levels.effects[study.objective][:, :1], levels.extra_cost[:, :1])
    return _through(study, levels, "best_mix", [0, *steps.target[steps.key > 0]])
