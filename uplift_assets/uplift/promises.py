"""What a model predicted, beside what the trial measured."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uplift_assets.uplift.design import Design
from uplift_assets.uplift.trial import Levels


class Promise(NamedTuple):
    outcome: str
    where: str
    promised: np.ndarray
    measured: np.ndarray


def promises_by_arm(design: Design, levels: Levels, model: str) -> Iterator[Promise]:
    """For the objective, and for cost where that is predicted."""
    study, (value, cost) = design.study, levels.promised[model]
    gains = study.sign * levels.effects[study.uncapped(study.objective)]
    for at, arm in enumerate(design.arms[1:], 1):
        yield Promise(study.objective, arm, value[at] - value[0], gains[at])
        if study.summed_basis:
            name = "cost of arm" if study.objective == "cost" else "cost"
            yield Promise(name, arm, cost[at] - cost[0], levels.extra_cost[at])
