"""Every uplift metric and curve, for every model and replicate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from uplift_assets.results.findings import Curve, Findings, Statistic
from uplift_assets.study.settings import Measure
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.checks.enough_data import too_thin
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.metrics.cost_curves import read_aucc, read_neighbours
from uplift_assets.uplift.metrics.definition import METRICS, statistics_of
from uplift_assets.uplift.metrics.effects import read_effects
from uplift_assets.uplift.metrics.group_ratio import read_balance
from uplift_assets.uplift.metrics.one_arm import read_qini, read_toc
from uplift_assets.uplift.metrics.resampled import Finds, Resampled
from uplift_assets.uplift.metrics.spending import read_spending
from uplift_assets.uplift.trial import Trial
from uplift_assets.warehouse.resources import Allowance, one_blas_thread

READERS = {
    parts.NEIGHBOURS: read_neighbours,
    parts.QINI: read_qini,
    parts.TOC: read_toc,
    parts.AUCC: read_aucc,
    parts.BALANCE: read_balance,
}


def _measured(read: Callable[[], Iterable[Finds]]) -> list[Statistic | Curve]:
    return [each for found in read() for each in ([found] if isinstance(found, Curve) else statistics_of(found))]


def estimate(trial: Trial) -> Findings:
    def read_part(key: Key) -> Iterable[Finds]:
        return READERS[key.part](resampled, key, trial.totals.sums[key])

    with one_blas_thread():
        resampled = Resampled(trial)
        jobs: list[Callable[[], Iterable[Finds]]] = [partial(read, resampled) for read in (read_effects, read_spending)]
        jobs += [partial(read_part, key) for key in trial.totals.sums if key.part in READERS]
        found = [each for part in Allowance.of(trial.study.resources).map(_measured, jobs) for each in part]
    statistics = [each for each in found if isinstance(each, Statistic)]
    statistics += list(_means_over_arms(trial.design, statistics))
    return Findings(
        resampled.resampler, statistics, [each for each in found if isinstance(each, Curve)], too_thin(trial)
    )


def _means_over_arms(design: Design, statistics: list[Statistic]) -> Iterator[Statistic]:
    """Weighted by `arm_mix`, if the study gives one."""
    mix = design.study.decision.arm_mix
    weights = dict(zip(design.arms, design.per_arm(mix, default=0 if mix else 1), strict=True))
    by_measure: dict[tuple[str, Measure], dict[str, Statistic]] = defaultdict(dict)
    for statistic in statistics:
        arm = statistic.measure.arm
        if arm and weights[arm] and statistic.model != "flat" and METRICS[statistic.measure.metric].is_averaged:
            by_measure[statistic.model, statistic.measure._replace(arm=None)][arm] = statistic
    for (model, measure), by_arm in by_measure.items():
        each = list(by_arm.values())
        mean = np.average([part.values for part in each], axis=0, weights=[weights[arm] for arm in by_arm])
        divisors = [part.divisor for part in each if part.divisor is not None]
        shakiest = max(divisors, key=lambda total: np.count_nonzero(np.sign(total) != np.sign(total[0])), default=None)
        yield Statistic(model, measure, mean, each[0].if_null, shakiest)
