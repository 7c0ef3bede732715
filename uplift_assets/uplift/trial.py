"""A trial's totals, as its estimates, checks and policies read them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import divide
from uplift_assets.stats.resampling import jackknife
from uplift_assets.study import Study
from uplift_assets.study.models import Points
from uplift_assets.totals.sums import Key, SegmentTotals, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design

Replicate = Callable[[Sums], np.ndarray]  # gives cuts × quantities × replicates, the estimate first


def estimate_only(sums: Sums) -> np.ndarray:
    return np.asarray(sums.by_group.sum(axis=0)[..., None])


def has_client_audit(study: Study) -> bool:
    """Where an id may have several rows, and nothing says that arms were drawn for something else."""
    data = study.data
    may_repeat = data.client or (data.unit and data.date)
    return bool(may_repeat) and data.randomised_by in (None, "client") and data.design == "randomised"


def grows_by_the_day(totals: SegmentTotals) -> bool:
    """Not where clients keep their arm and come back: more days of the same clients add less."""
    if parts.CLIENT_SUMMARY not in totals.tables or len(totals.scope.days) < 2:
        return True
    (clients,) = totals.tables[parts.CLIENT_SUMMARY].to_pylist()
    come_back = clients["with_several_rows"] > clients["all_clients"] / 10
    return not (come_back and clients["in_several_arms"] < clients["with_several_rows"] / 10)


@dataclass(frozen=True)
class Levels:
    """The mean if everybody got each arm. Arrays are arms × replicates."""

    weight: np.ndarray  # of everybody, by replicate alone
    arm_weight: np.ndarray  # Σw of the arm's own rows
    ipw_weight: np.ndarray  # their Σw/p
    control: dict[str, np.ndarray]  # by measure: control's level, by replicate alone
    effects: dict[str, np.ndarray]  # by measure, against control
    cost: np.ndarray
    promised: dict[str, Points]  # by model

    @property
    def extra_cost(self) -> np.ndarray:
        return np.asarray(self.cost - self.cost[0])


def design_of(study: Study, totals: SegmentTotals) -> Design:
    scope = totals.scope
    return Design(study, scope.arms, scope.absent_arms, totals.tables[parts.ARM_TOTALS], scope.cheapest_arm)


class Trial:
    def __init__(self, study: Study, totals: SegmentTotals) -> None:
        self.study, self.totals, self.scope, self.groups = study, totals, totals.scope, totals.groups
        self.design = design_of(study, totals)
        self.level_sums = totals.sums[parts.LEVELS]

    @property
    def ranked_models(self) -> list[str]:
        """Those with a RAS curve: all of them, unless `estimate.curves` leaves it out."""
        return [model for model in self.study.models if Key(parts.RAS, model) in self.totals.sums]

    @property
    def is_by_group(self) -> bool:
        """Without replicates, the rankings are summed for everybody together."""
        return bool(self.study.estimate.replicates)

    def by_group(self, quantity: str) -> np.ndarray:
        """Independent groups × arms, of one of the level sums."""
        return self.groups.as_drawn(self.level_sums[quantity])

    def jackknife(self, sums: Sums) -> np.ndarray:
        return jackknife(self.groups.as_drawn(sums.by_group))

    def levels(self, replicate: Replicate) -> Levels:
        study, design = self.study, self.design
        sums = self.level_sums.named(replicate(self.level_sums))
        weight = sums["weight"].sum(axis=0)
        over = sums["ipw_weight"] if study.estimate.estimator == "matched" else weight
        centred = {name: divide(sums[parts.score(name)], over) for name in study.summed}
        basis = study.summed_basis
        basis_level = centred[basis] + design.score_offset(basis) if basis else np.ones_like(weight)
        return Levels(
            weight=weight,
            arm_weight=sums["weight"],
            ipw_weight=sums["ipw_weight"],
            control={name: means[0] + design.score_offset(name) for name, means in centred.items()},
            effects={name: means - means[0] for name, means in centred.items()},
            cost=design.rates[:, None] * basis_level + design.fixed_costs[:, None],
            promised={
                name: Points(*(divide(sums[parts.promised(what, name)], weight) for what in Points._fields))
                for name in study.models
                if parts.promised("value", name) in sums
            },
        )
