"""Reading any model's path at any limit. Metrics, checks, policies and plans all do it here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uplift_assets.stats.paths import Place, divide
from uplift_assets.study.settings import AS_IT_STANDS, AT_BASELINE, BEST, Limit
from uplift_assets.uplift import parts
from uplift_assets.uplift.best_budget import best_place, unflattered
from uplift_assets.uplift.paths import Path, Position, best_mix_path, every_arm, flat_path, model_path, through_arms
from uplift_assets.uplift.trial import Replicate, Trial

EXCEEDED = "the cheapest arm alone already exceeds this limit"
NEEDS_REPLICATES = "the best budget is picked on some clients and measured on others, which needs estimate.replicates"


@dataclass(frozen=True)
class Reading:
    path: Path
    place: Place
    within_limit: Position  # each replicate finds the limit again
    deployed: Position  # each keeps the estimate's threshold, as a policy does
    if_null: str | None = None

    @property
    def arm_shares(self) -> np.ndarray:
        return self.place.held(self.path.shares.shape[1]).read(self.path.shares)


class Reader:
    def __init__(self, trial: Trial, replicate: Replicate, draws: int = 0) -> None:
        """`draws` of the replicates, after the estimate, are random."""
        self.trial, self.study, self.design = trial, trial.study, trial.design
        self._replicate, self._draws, self.levels = replicate, draws, trial.levels(replicate)

    @cached_property
    def flat(self) -> Path:
        return flat_path(self.design, self.levels)

    def order(self, model: str, limit: Limit | None) -> parts.Order:
        return parts.Order(self.study.rate_in_order(model, limit))

    def path(self, model: str, limit: Limit | None = None) -> Path:
        """The one that is followed to this limit."""
        if model == "flat":
            return self.flat
        if model == "best_mix":
            return best_mix_path(self.design, self.levels)
        return model_path(self.trial, model, self.levels, self._replicate, self.order(model, limit))

    @cached_property
    def _baseline_spend(self) -> np.ndarray:
        return np.asarray(self.path(self.study.baseline).cost[-1])

    def place(self, path: Path, limit: Limit) -> Place:
        is_own_spend = limit == AT_BASELINE and path.model == self.study.baseline
        if self.study.is_rule(path.model) and (is_own_spend or limit in (BEST, AS_IT_STANDS)):
            return Place.at(len(path.cost) - 1, path.cost.shape[1])
        if limit == AT_BASELINE:
            return path.place_of_spend(self._baseline_spend)
        return best_place(path) if limit == BEST else path.place(limit)

    def read(self, path: Path, limit: Limit) -> Reading:
        place = self.place(path, limit)
        if limit != BEST or self.study.is_rule(path.model):
            why = EXCEEDED if np.isnan(place.fraction[0]) else None
            return Reading(path, place, path.at(place), path.at(place.held(len(place.point))), why)
        if not self.trial.is_by_group:
            unknown = path.at(place).mapped(lambda values: values * np.nan)
            return Reading(path, place, unknown, unknown, NEEDS_REPLICATES)
        left_out = Reader(self.trial, self.trial.jackknife)
        if path.arms:  # the arms on the path were themselves picked from all
            candidates, jackknifed = (every_arm(self.design, each.levels) for each in (self, left_out))
        else:
            candidates, jackknifed = path, left_out.path(path.model)
        position = unflattered(path, candidates, jackknifed, self._draws)
        return Reading(path, place, position, position)

    def under_overall_policy(self, overall: Reading, limit: Limit) -> Reading:
        """A segment's rows, given the arms that the policy of all rows gives them."""
        model = overall.path.model
        if overall.path.arms:
            path = through_arms(self.design, self.levels, model, overall.path.arms)
        else:
            order = self.order(model, limit)._replace(is_overall=True)
            path = model_path(self.trial, model, self.levels, self._replicate, order)
        place = overall.place.held(path.cost.shape[1])
        own, lucky = path.at(place), overall.path.at(overall.place)
        # What was taken off the best budget for its luck is shared out as the spend is.
        part = divide(own.cost[:1] - path.cost[0, 0], lucky.cost[:1] - overall.path.cost[0, 0], otherwise=1)
        effects = {
            name: values + part * (overall.deployed.effects[name][0] - lucky.effects[name][0])
            for name, values in own.effects.items()
        }
        position = Position(self.study, self.levels, effects, own.cost + part * (overall.deployed.cost - lucky.cost)[0])
        return Reading(path, place, position, position, overall.if_null)
