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
from uplift_assets.uplift.design import Design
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
        revenue = self.study.summed_revenue
        assert revenue
        return np.asarray(self.levels.control[revenue] + self.effects[revenue])

    def place(self, limit: Limit) -> Place:
        if limit.axis == "budget":
            return first_exceeding(self.cost[: self.usable], limit.at)
        return first_exceeding((self.total_cost - limit.at * self.total_revenue)[: self.usable], 0.0)


def model_path(trial: Trial, model: str, levels: Levels, replicate: Replicate) -> Path:
    """It starts with everybody in the cheapest arm, and the sums are of the steps from there."""
    study, sums, start = trial.study, trial.totals.sums[Key(parts.RAS, model)], trial.design.prices.cheapest
    steps, promised = sums.named(running(divide(replicate(sums), levels.weight))), None
    if study.estimate.estimator == "matched":
        steps = _matched(study, steps)
    if study.models[model].promises:
        predicted = trial.totals.sums[Key(parts.PROMISED, model)]
        promised_steps = predicted.named(running(divide(replicate(predicted), levels.weight)))
        by_arm = levels.promised[model]._asdict()
        promised = Points(**{name: by_arm[name][start] - by_arm[name][0] + promised_steps[name] for name in by_arm})
    assert sums.thresholds is not None
    return Path(
        study=study,
        levels=levels,
        model=model,
        effects={name: levels.effects[name][start] + steps[parts.score(name)] for name in study.summed},
        cost=levels.extra_cost[start] + steps["cost"],
        usable=1 + (sums.positive_cuts if promised else len(sums.thresholds)),
        promised=promised,
        thresholds=np.append(np.nan, sums.thresholds),
    )


def _matched(study: Study, sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The share treated, times a difference in means that is 0 while either group is empty."""
    measured = {}
    for name in [*map(parts.score, study.summed), "cost"]:
        control, treated = (divide(sums[f"{side}_{name}"], sums[f"{side}_rows"], 1e-12) for side in parts.SIDES)
        measured[name] = np.nan_to_num(sums["weight"] * (treated - control))
    return measured if study.summed_basis else measured | {"cost": sums["fixed_cost"]}


def _through(study: Study, levels: Levels, name: str, arms: list[int]) -> Path:
    effects = {measure: effect[arms] for measure, effect in levels.effects.items()}
    return Path(study, levels, name, effects, levels.extra_cost[arms], len(arms), arms=arms)


def flat_path(design: Design, levels: Levels) -> Path:
    """Through every arm in order of cost, and of arms with equal cost the best. The order is the estimate's."""
    study, start = design.study, design.prices.cheapest
    value, cost = study.sign * levels.effects[study.objective][:, 0], levels.extra_cost[:, 0]
    best_at_cost = {cost[arm]: arm for arm in sorted(range(len(cost)), key=lambda arm: (value[arm], -arm))}
    arms = [arm for _, arm in sorted(best_at_cost.items()) if arm != start or len(best_at_cost) == 1]
    return _through(study, levels, "flat", [start, *arms])


def best_mix_path(design: Design, levels: Levels) -> Path:
    """The rising upper hull of the arms' points. Its arms are the estimate's."""
    study, start = design.study, design.prices.cheapest
    steps = hull_steps(study.sign * levels.effects[study.objective][:, :1], levels.extra_cost[:, :1], start)
    return _through(study, levels, "best_mix", [start, *steps.target[steps.key > 0]])


def budget_range(design: Design, flat: Path) -> np.ndarray:
    """From the cheapest arm's cost to the dearest's; null where they cost the same."""
    width = flat.cost[-1] - flat.cost[0]
    return np.where(width > design.cost_tolerance, width, np.nan)
