"""A path of cost and gain as more and more is spent: each model's, and the two that need no model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.hull import hull_steps
from uplift_assets.stats.paths import Place, divide, first_exceeding, first_exceeding_each, running
from uplift_assets.study import Study
from uplift_assets.study.models import Points
from uplift_assets.study.settings import Limit
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.trial import Levels, Replicate, Trial


@dataclass(frozen=True)
class Position:
    """What a way of handing out arms costs and brings: per unit of the whole population, against control.

    The last axis of each array holds the replicates.
    """

    study: Study
    levels: Levels
    effects: dict[str, np.ndarray]  # by measure, each with its own sign
    cost: np.ndarray

    def level(self, measure: str) -> np.ndarray:
        return np.asarray(self.levels.control[measure] + self.effects[measure])

    def gain(self, outcome: str) -> np.ndarray:
        """More is better, where the objective is to be minimised too."""
        if outcome in self.study.data.ratios:
            top, bottom = self.study.data.ratios[outcome]
            in_control = divide(self.levels.control[top], self.levels.control[bottom])
            return np.asarray(divide(self.level(top), self.level(bottom)) - in_control)
        is_negated = outcome == self.study.objective and self.study.sign < 0
        return 0.0 - self.effects[outcome] if is_negated else self.effects[outcome]

    @property
    def net_gain(self) -> np.ndarray:
        assert self.study.decision.value
        return np.asarray(self.study.decision.value * self.gain(self.study.objective) - self.cost)

    @property
    def total_cost(self) -> np.ndarray:
        return np.asarray(self.levels.cost[0] + self.cost)

    @property
    def total_revenue(self) -> np.ndarray:
        assert self.study.summed_revenue
        return self.level(self.study.summed_revenue)

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Position":
        effects = {measure: change(effect) for measure, effect in self.effects.items()}
        return Position(self.study, self.levels, effects, change(self.cost))


@dataclass(frozen=True)
class Path(Position):
    """Arrays are points × replicates."""

    model: str
    usable: int  # how many points a budget may reach
    shares: np.ndarray  # points × arms: who gets what, in the estimate
    promised: Points | None = None
    thresholds: np.ndarray | None = None  # the lowest key taken at each point
    arms: list[int] | None = None  # without a model: the arm that everybody gets at each point

    def place(self, limit: Limit) -> Place:
        """Of a budget or a subsidy rate."""
        assert limit.at is not None
        point, fraction = self.places(limit.axis, np.array([limit.at]))
        return Place(point[0], fraction[0])

    def places(self, axis: str, limits: np.ndarray, replicates: slice = slice(None)) -> Place:
        """Of rising budgets or subsidy rates."""
        reach = (slice(self.usable), replicates)
        each = np.broadcast_to(limits[:, None], (len(limits), self.cost[reach].shape[1]))
        if axis == "budget":
            return first_exceeding_each(self.cost[reach], each)
        return first_exceeding_each(self.total_cost[reach], each, over=self.total_revenue[reach])

    def place_of_spend(self, spend: np.ndarray) -> Place:
        """A measured spend may fall under the cheapest arm's by chance."""
        return first_exceeding(self.cost[: self.usable], np.maximum(spend, self.cost[0]))

    def at(self, place: Place) -> Position:
        return self.mapped(place.read)


def model_path(trial: Trial, model: str, levels: Levels, replicate: Replicate, order: parts.Order) -> Path:
    """It starts with everybody in the cheapest arm, and the sums are of the steps from there."""
    study, start, all_sums = trial.study, trial.design.prices.cheapest, trial.totals.sums
    sums = all_sums[Key(order.name(parts.RAS), model)]
    steps, promised = sums.named(running(divide(replicate(sums), levels.weight))), None
    if study.estimate.estimator == "matched":
        steps = _matched(study, steps)
    if predicted := all_sums.get(Key(order.name(parts.PROMISED), model)):
        promised_steps = predicted.named(running(divide(replicate(predicted), levels.weight)))
        by_arm = levels.promised[model]._asdict()
        promised = Points(**{name: by_arm[name][start] - by_arm[name][0] + promised_steps[name] for name in by_arm})
    (moved,) = all_sums[Key(order.name(parts.ARM_MIX), model)].by_group
    shares = running(moved) / levels.weight[0]
    shares[:, start] += 1
    assert sums.thresholds is not None
    return Path(
        study=study,
        levels=levels,
        effects={name: levels.effects[name][start] + steps[parts.score(name)] for name in study.summed},
        cost=levels.extra_cost[start] + steps["cost"],
        model=model,
        usable=1 + (sums.positive_cuts if study.models[model].promises else len(sums.thresholds)),
        shares=np.clip(shares, 0, 1),
        promised=promised,
        thresholds=np.append(np.nan, sums.thresholds),
    )


def _matched(study: Study, sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The share treated, times a difference in means that is 0 while either group is empty."""
    measured = {}
    for name in [*map(parts.score, study.summed), "cost"]:
        control, treated = (divide(sums[f"{side}_{name}"], sums[f"{side}_rows"], 1e-12) for side in parts.SIDES)
        measured[name] = np.nan_to_num(sums["weight"] * (treated - control))
    return measured | {"cost": measured["cost"] + sums["fixed_cost"]}


def through_arms(design: Design, levels: Levels, name: str, arms: list[int]) -> Path:
    """Between two arms, each unit gets one of them at random."""
    effects = {measure: effect[arms] for measure, effect in levels.effects.items()}
    shares = np.eye(len(design.arms))[arms]
    return Path(design.study, levels, effects, levels.extra_cost[arms], name, len(arms), shares, arms=arms)


def every_arm(design: Design, levels: Levels) -> Path:
    """The cheapest first, as on every path."""
    arms = sorted(range(len(design.arms)), key=lambda arm: arm != design.prices.cheapest)
    return through_arms(design, levels, "flat", arms)


def flat_path(design: Design, levels: Levels) -> Path:
    """Through every arm in order of cost, and of arms with equal cost the best. The order is the estimate's."""
    study, start = design.study, design.prices.cheapest
    value, cost = study.sign * levels.effects[study.objective][:, 0], levels.extra_cost[:, 0]
    best_at_cost = {cost[arm]: arm for arm in sorted(range(len(cost)), key=lambda arm: (value[arm], -arm))}
    arms = [arm for _, arm in sorted(best_at_cost.items()) if arm != start or len(best_at_cost) == 1]
    return through_arms(design, levels, "flat", [start, *arms])


def best_mix_path(design: Design, levels: Levels) -> Path:
    """The rising upper hull of the arms' points. Its arms are the estimate's."""
    study, start = design.study, design.prices.cheapest
    steps = hull_steps(study.sign * levels.effects[study.objective][:, :1], levels.extra_cost[:, :1], start)
    return through_arms(design, levels, "best_mix", [start, *steps.target[steps.key > 0].tolist()])


def budget_range(design: Design, flat: Path) -> np.ndarray:
    """From the cheapest arm's cost to the dearest's; null where they cost the same."""
    width = flat.cost[-1] - flat.cost[0]
    return np.where(width > design.cost_tolerance, width, np.nan)
