"""The difference where two sides would otherwise be read at unlike spends.

At a limit, a bare score spends all of it, while a model that promises stops where its ROI does. Over all budgets, every
model's curve goes on to the dearest arm, while `best_mix` stops where it gains no more, and a rule has only one spend.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import clipped_weights, difference, dot, first_exceeding
from uplift_assets.study.settings import AS_IT_STANDS, BEST, Limit
from uplift_assets.uplift.metrics.definition import Subject, metric
from uplift_assets.uplift.paths import Path, Position, budget_range
from uplift_assets.uplift.readings import Reader


@dataclass(frozen=True, kw_only=True)
class Pair(Subject):
    gain: np.ndarray
    rivals_gain: np.ndarray


@metric(Pair, better="higher", is_compared=False, is_per_unit=True)
def like_for_like(pair: Pair) -> np.ndarray:
    return difference(pair.gain, pair.rivals_gain)


def _at_the_smaller_spend(reader: Reader, pair: list[str], limit: Limit) -> list[Position]:
    paths = [reader.path(name, limit) for name in pair]
    spend = np.minimum(*(reader.place(path, limit).read(path.cost) for path in paths))
    return [path.at(path.place_of_spend(spend)) for path in paths]


def _at_the_rules_spend(reader: Reader, pair: list[str], rule: str) -> list[Position]:
    path = reader.path(rule)
    point = path.at(reader.place(path, AS_IT_STANDS))
    other = reader.path(pair[1] if rule == pair[0] else pair[0])
    return [point if name == rule else other.at(other.place_of_spend(point.cost)) for name in pair]


def _over_all_budgets(path: Path, flat: Path, width: np.ndarray, stop: np.ndarray) -> Position:
    """The mean, for a path that stops at its last usable point, or sooner once it has spent `stop`."""
    cost = path.cost[: path.usable] - flat.cost[0]
    weights, end = clipped_weights(cost, stop), first_exceeding(cost, stop)
    return path.mapped(lambda y: (dot(weights, y[: path.usable]) + (width - stop) * end.read(y[: path.usable])) / width)


def _alike(reader: Reader, model: str, rival: str) -> list[Position] | None:
    study, flat, pair = reader.study, reader.flat, [model, rival]
    limit, scores = study.verdict_limit, sum(map(study.is_bare_score, pair))
    if limit:
        is_forced = limit != BEST and scores == 1 and rival != "flat"
        return _at_the_smaller_spend(reader, pair, limit) if is_forced else None
    if rules := list(filter(study.is_rule, pair)):
        return _at_the_rules_spend(reader, pair, rules[0])
    if rival == "best_mix" and (best_mix := reader.path(rival)).cost[-1, 0] < flat.cost[-1, 0]:
        width = budget_range(reader.design, flat)
        stop = np.minimum(best_mix.cost[-1] - flat.cost[0], width) if scores else width
        return [_over_all_budgets(path, flat, width, stop) for path in (reader.path(model), best_mix)]
    return None


def read_like_for_like(reader: Reader) -> Iterator[Subject]:
    study = reader.study
    axis, at = study.verdict_limit or (None, None)
    for model in study.models:
        for rival in study.rivals(model):
            if positions := _alike(reader, model, rival):
                for outcome in study.reported:
                    own, other = (position.gain(outcome) for position in positions)
                    yield Pair(
                        model=model, baseline=rival, outcome=outcome, axis=axis, at=at, gain=own, rivals_gain=other
                    )
