"""The marks that fitting on the evaluated rows leaves in a model's predictions."""

from threading import Lock

import numpy as np
from scipy.special import ndtri

from uplift_assets.stats.compiled import kernel
from uplift_assets.stats.ranks import MID_RANKS, Ranks
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.scores import Scored
from uplift_assets.uplift.estimators.wild import QUANTILES, Fence

_NORMAL_SCORES = ndtri(MID_RANKS)
_SHAPES = np.stack([_NORMAL_SCORES, _NORMAL_SCORES**2, _NORMAL_SCORES**3], axis=1)  # tilt, bulge and skew


@kernel
def _add_residuals(
    sums: np.ndarray, group: np.ndarray, arm: np.ndarray, y: np.ndarray, value: np.ndarray, fence: np.ndarray
) -> None:
    """A row with a prediction outside the fence is passed over: one placeholder would drown every mark."""
    least, centre, most = fence[0], fence[1], fence[2]
    for i in range(len(arm)):
        own, everyone, is_wild = value[arm[i], i] - centre[arm[i]], 0.0, False
        for k in range(len(centre)):
            everyone += value[k, i] - centre[k]
            is_wild |= not least[k] <= value[k, i] <= most[k]
        if is_wild:
            continue
        residual, into = y[i] - value[arm[i], i], sums[group[i], arm[i]]
        into[0] += residual
        into[1] += residual * (everyone - own)
        into[2] += residual * own


@kernel
def _add_contrasts(
    sums: np.ndarray,
    group: np.ndarray,
    arm: np.ndarray,
    weight: np.ndarray,
    propensity: np.ndarray,
    shares: np.ndarray,
    places: np.ndarray,
    features: np.ndarray,
) -> None:
    """A row's own arm's feature, times share / p, less the mean of all arms' features: 0 on average in a trial."""
    for i in range(len(arm)):
        for feature in range(features.shape[2]):
            term = shares[arm[i]] / propensity[i] * features[arm[i], places[arm[i], i], feature]
            for k in range(len(shares)):
                term -= shares[k] * features[k, places[k, i], feature]
            if abs(term) > 1e-9:  # where it is 0 but for rounding, the rounding has a bias
                sums[group[i], 0, feature] += weight[i] * term


class _Features:
    """Shapes of the normal scores of each arm's ranks, centred."""

    def __init__(self, sample: np.ndarray, shapes: np.ndarray) -> None:
        self._ranks = [Ranks.of(line) for line in sample]
        self.table = np.stack([shapes - shapes[places].mean(axis=0) for places in self.places(sample)])

    def places(self, lines: np.ndarray) -> np.ndarray:
        return np.stack([ranks.places(line) for ranks, line in zip(self._ranks, lines, strict=True)])


def _gaps(value: np.ndarray) -> np.ndarray:
    return np.asarray(value - value.mean(axis=0))


def _fence(sample: np.ndarray, rows: int) -> np.ndarray:
    """By arm: the least prediction that is believed, the mean of those that are, and the most."""
    fences = [Fence.around(0, np.quantile(line, QUANTILES).tolist(), rows) for line in sample]
    tame = [line[(line >= each.least) & (line <= each.most)] for line, each in zip(sample, fences, strict=True)]
    return np.array([[each.least for each in fences], [line.mean() for line in tame], [each.most for each in fences]])


class LeakAudit:
    def __init__(self, design: Design, model: str, sample: np.ndarray, groups: int) -> None:
        study = design.study
        self._model, self._sign, self._lock = model, study.sign, Lock()
        self._shares, self._fence = design.by_arm("weight") / design.by_arm("weight").sum(), _fence(sample, design.rows)
        # A model may have been fitted with the cap or without it. Each is a line of a batch's measures.
        self._outcomes = {parts.RESIDUALS: 0}
        if study.objective in study.data.cap:
            self._outcomes[parts.UNCAPPED_RESIDUALS] = study.summed.index(study.uncapped(study.objective))
        self._gaps, self._levels = _Features(_gaps(sample), _SHAPES), None
        self.sums = {Key(parts.ARM_IN_GAPS, model): Sums.zeros(["tilt", "bulge", "skew"], groups, 1)}
        if study.models[model].predicts_level(study.objective):
            self._levels = _Features(sample, _SHAPES[:, [1]])
            self.sums[Key(parts.ARM_IN_LEVELS, model)] = Sums.zeros(["spread"], groups, 1)
            quantities = ["residual", "residual_by_others", "residual_by_own"]
            for part in self._outcomes:
                self.sums[Key(part, model)] = Sums.zeros(quantities, groups, len(design.arms))

    def add(self, scored: Scored) -> None:
        batch, value = scored.batch, scored.batch.points(self._model).value
        sums = {key.part: each.by_group for key, each in self.sums.items()}
        rows = (batch.group, batch.arm, batch.weight, scored.propensity, self._shares)
        gaps = self._gaps.places(_gaps(value))
        levels = self._levels.places(value) if self._levels else None
        with self._lock:
            _add_contrasts(sums[parts.ARM_IN_GAPS], *rows, gaps, self._gaps.table)
            if self._levels:
                _add_contrasts(sums[parts.ARM_IN_LEVELS], *rows, levels, self._levels.table)
                for part, line in self._outcomes.items():
                    outcome = self._sign * batch.measures[line]
                    _add_residuals(sums[part], batch.group, batch.arm, outcome, value, self._fence)
