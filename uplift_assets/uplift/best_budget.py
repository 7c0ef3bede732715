"""The point of a path with the highest net gain, and what it is worth once the luck that picked it is taken off."""

import numpy as np

from uplift_assets.stats.paths import Place
from uplift_assets.stats.picking import cross_validated_maximum, highest
from uplift_assets.uplift.paths import Path, Position


def best_place(path: Path) -> Place:
    """The estimate's, in every replicate."""
    return Place.at(int(highest(path.net_gain[: path.usable, 0])), path.cost.shape[1])


def _by_group(left_out: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each group's part in a mean, from the jackknife's columns: the mean, then the mean without each group."""
    totals = np.nan_to_num(left_out * weight / weight[0])
    return np.asarray(totals[..., :1] - totals[..., 1:])


def unflattered(path: Path, candidates: Path, jackknifed: Path, draws: int) -> Position:
    """`path` at its best place, with the net gain that cross-validation gives.

    `candidates` has all the points that could have been picked, and `jackknifed` the same with each group left out.
    The first `draws` replicates are random, and each follows the pick of one training set.
    """
    picked, weight = path.at(best_place(path)), jackknifed.levels.weight
    point = int(best_place(candidates).point[0])
    net = _by_group(jackknifed.net_gain[: candidates.usable], weight)
    luck = net - net.sum(axis=1, keepdims=True) * (1 - weight[1:] / weight[0])
    if point == 0 or not luck[point].any():  # nothing is handed out, so nothing was lucky
        return picked
    honest = cross_validated_maximum(net, point, path.study.estimate.seed)
    all_net, drawn = candidates.net_gain, np.arange(1, 1 + draws)
    picks = np.resize(honest.picks, draws)
    wanted = picked.net_gain - picked.net_gain[0] + honest.total
    departures = all_net[picks, drawn] - all_net[picks, 0]
    # What was taken off for luck is as uncertain as it is large, which resampling cannot see.
    taken_off, std_error = picked.net_gain[0] - honest.total, np.sqrt((luck[honest.picks] ** 2).sum(axis=1).mean())
    wanted[drawn] = honest.total + departures * np.hypot(1, taken_off / std_error)

    def corrected(values: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """Cost and each outcome were as lucky as they go together with the net gain."""
        slope = _by_group(left_out[point], weight) @ luck[point] / (net[point] @ luck[point])
        return np.asarray(values + slope * (wanted - picked.net_gain))

    effects = {name: corrected(values, jackknifed.effects[name]) for name, values in picked.effects.items()}
    return Position(path.study, path.levels, effects, corrected(picked.cost, jackknifed.cost))
