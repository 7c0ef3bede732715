"""μ for a randomised trial: least squares within each arm, from sums of products gathered on one pass."""

from threading import Lock

import numpy as np

from uplift_assets.stats.compiled import kernel
from uplift_assets.totals.clients import client_column
from uplift_assets.uplift.batches import Batch, Stream
from uplift_assets.uplift.columns import Columns
from uplift_assets.uplift.estimators.scores import Predictor
from uplift_assets.uplift.estimators.wild import Fence, WildValues

ROWS_PER_REGRESSOR = 50
CLIENTS_PER_REGRESSOR = 20
_PLENTY_OF_GROUPS = 500
_FINE_GROUPS = 1024  # enough to count clients up to that many


@kernel
def _gather(
    pool: np.ndarray, lines: np.ndarray, centre: np.ndarray, rows: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """A line of ones and the centred lines asked for, on these rows, times the root of each row's weight."""
    picked = np.empty((len(lines) + 1, len(rows)))
    for at in range(len(rows)):
        picked[0, at] = np.sqrt(weight[rows[at]])
    for place, line in enumerate(lines):
        for at in range(len(rows)):
            picked[place + 1, at] = (pool[line, rows[at]] - centre[line]) * picked[0, at]
    return picked


@kernel
def _combine(into: np.ndarray, pool: np.ndarray, centre: np.ndarray, slopes: np.ndarray, levels: np.ndarray) -> None:
    for measure in range(into.shape[0]):
        for arm in range(into.shape[1]):
            fitted = into[measure, arm]
            fitted[:] = levels[measure, arm]
            for line in np.flatnonzero(slopes[measure, arm]):
                slope, middle, values = slopes[measure, arm, line], centre[line], pool[line]
                for i in range(len(fitted)):
                    fitted[i] += slope * (values[i] - middle)


def _regressors(columns: Columns, arms: set[int]) -> list[int]:
    """The covariates, and the adjusting models' predictions for these arms."""
    study = columns.study
    ranking = [name for name in study.models if not study.is_rule(name)]
    models = ranking[:1] if study.estimate.adjust_by is None else study.estimate.adjust_by
    lines = set(range(columns.covariates.start, columns.covariates.stop))
    for model in models:
        lines |= {by_arm.start + arm for by_arm in columns.predictions[model].values() for arm in arms}
    return sorted(line for line in lines if columns.names[line])


class LeastSquares:
    """Regressors are lines of a pool: the batch's numbers, then each measure's date and stratum means."""

    def __init__(self, stream: Stream, fences: list[Fence] | None = None) -> None:
        """Without `fences`, it watches for values that need them."""
        design, columns = stream.design, stream.columns
        arms, measures = len(design.arms), len(design.study.summed)
        self._stream, self._design, self._fences, self._lock = stream, design, fences or [], Lock()
        means = [found for by in ("date", "stratum") if (found := design.cell_means(by)) is not None]
        self._means = np.concatenate([np.empty((0, design.cell_count)), *means])
        self._width = len(columns.names) + len(self._means)
        self._mean_lines = np.arange(len(columns.names), self._width).reshape(-1, measures)
        self._regressors = [_regressors(columns, {arm, design.prices.cheapest}) for arm in range(arms)]
        self._watch = WildValues(stream, _regressors(columns, set(range(arms)))) if fences is None else None
        self._lines = [np.array([*range(measures), *own, *self._mean_lines.ravel()]) for own in self._regressors]
        self._products = [np.zeros((len(lines) + 1,) * 2) for lines in self._lines]
        self._centre, self._has_group = np.empty(0), np.zeros((arms, 2 * _FINE_GROUPS), bool)

    def _pool(self, batch: Batch) -> np.ndarray:
        if not (len(self._means) or self._fences):
            return batch.numbers
        pool = np.concatenate([batch.numbers, self._means.take(batch.cell, 1)])
        for fence in self._fences:
            fence.tame(pool)
        return pool

    def learn(self, batch: Batch) -> None:
        pool, ipw_weight = self._pool(batch), batch.weight / batch.propensity()
        if self._watch:
            self._watch.look_at(batch)
        if client_column(self._design.study):
            self._has_group[batch.arm, batch.groups_among(_FINE_GROUPS)] = True
        with self._lock:
            if not len(self._centre):  # any typical values will do: centring only saves precision
                self._centre = np.median(pool[:, :101], axis=1)
        for arm, lines in enumerate(self._lines):
            picked = _gather(pool, lines, self._centre, np.flatnonzero(batch.arm == arm).view(np.uint64), ipw_weight)
            products = picked @ picked.T
            with self._lock:
                self._products[arm] += products

    def _most_regressors(self) -> np.ndarray:
        """By arm. Where a few whole clients make up an arm, a fit would absorb the spread between them."""
        clients = self._has_group.sum(axis=1)
        is_clustered = clients < min(0.9 * self._has_group.any(axis=0).sum(), _PLENTY_OF_GROUPS)
        by_clients = np.where(is_clustered, clients / CLIENTS_PER_REGRESSOR, np.inf)
        return np.minimum(self._design.by_arm("row_count") / ROWS_PER_REGRESSOR, by_clients)

    def fit(self) -> Predictor:
        if self._watch and (fences := self._watch.fences()):
            tamed = LeastSquares(self._stream, fences)
            self._stream.run("Fitting again", tamed.learn)
            return tamed.fit()
        design, most = self._design, self._most_regressors()
        shape = (len(design.study.summed), len(design.arms))
        all_slopes, levels = np.zeros((*shape, self._width)), np.zeros(shape)
        for arm, products in enumerate(self._products):
            moments = products[1:, 1:] / products[0, 0]
            means = products[0, 1:] / products[0, 0]
            covariance = moments - np.outer(means, means)
            varies = np.diag(covariance) > 1e-11 * np.diag(moments)
            for measure, name in enumerate(design.study.summed):
                wanted = np.isin(self._lines[arm], [*self._regressors[arm], *self._mean_lines[:, measure]])
                used = np.flatnonzero(wanted & varies & (wanted.sum() <= most[arm]))
                scale = np.sqrt(np.diag(covariance)[used])
                correlation = covariance[np.ix_(used, used)] / np.outer(scale, scale)
                slopes = np.linalg.lstsq(correlation, covariance[used, measure] / scale, rcond=1e-9)[0] / scale
                all_slopes[measure, arm, self._lines[arm][used]] = slopes
                level = self._centre[measure] - design.score_offset(name) + means[measure]
                levels[measure, arm] = level - slopes @ means[used]
        return lambda batch, into: _combine(into, self._pool(batch), self._centre, all_slopes, levels)
