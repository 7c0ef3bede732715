"""The difference where one side is made to spend money that the other may leave.

At a limit, a bare score spends all of it, while a model that promises stops where its ROI does. Over all budgets, every
model's curve goes on to the dearest arm, while `best_mix` stops where it gains no more.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import clipped_weights, difference, dot, first_exceeding
from uplift_assets.study.settings import Limit
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.metrics.definition import Subject, metric
from uplift_assets.uplift.paths import Path, budget_range


@dataclass(frozen=True, kw_only=True)
class Pair(Subject):
    gain: np.ndarray
    rivals_gain: np.ndarray


@metric(Pair, better="higher", is_compared=False)
def like_for_like(pair: Pair) -> np.ndarray:
    return difference(pair.gain, pair.rivals_gain)


def _at_the_smaller_spend(pair: list[Path], limit: Limit) -> list[np.ndarray]:
    spend = np.minimum(*(path.place(limit).read(path.cost) for path in pair))
    return [first_exceeding(path.cost[: path.usable], spend).read(path.gain(path.study.objective)) for path in pair]


def _mean_gain(path: Path, flat: Path, width: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Over all budgets, for a path that stops at its last usable point, or sooner once it has spent `stop`."""
    cost, gain = path.cost[: path.usable] - flat.cost[0], path.gain(path.study.objective)[: path.usable]
    afterwards = (width - stop) * first_exceeding(cost, stop).read(gain)
    return np.asarray((dot(clipped_weights(cost, stop), gain) + afterwards) / width)


def read_like_for_like(design: Design, paths: dict[str, Path]) -> Iterator[Subject]:
    study, flat, best_mix = design.study, paths["flat"], paths["best_mix"]
    limit = next(iter(study.spending_limits), None)
    for model in study.models:
        for rival in study.rivals(model):
            scores = [name for name in (model, rival) if study.is_bare_score(name)]
            if limit and len(scores) == 1 and rival != "flat":
                own, other = _at_the_smaller_spend([paths[model], paths[rival]], limit)
            elif not limit and rival == "best_mix" and best_mix.cost[-1, 0] < flat.cost[-1, 0]:
                width = budget_range(design, flat)
                stop = np.minimum(best_mix.cost[-1] - flat.cost[0], width) if scores else width
                own, other = (_mean_gain(path, flat, width, stop) for path in (paths[model], best_mix))
            else:
                continue
            axis, at = limit or (None, None)
            yield Pair(
                model=model, baseline=rival, outcome=study.objective, axis=axis, at=at, gain=own, rivals_gain=other
            )
