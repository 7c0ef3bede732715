"""Every forecast metric, for every model and replicate."""

import numpy as np

from uplift_assets.forecast.comparison import Comparison, metrics_given
from uplift_assets.results.findings import Findings, Metric, Statistic, bootstrap_of
from uplift_assets.stats.resampling import Resampler
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.settings import Measure

METRICS = {name: Metric(each.better, is_per_client=each.is_per_client) for name, each in FORECAST_METRICS.items()}
METRICS["coverage"] = Metric("higher", is_compared=False)
METRICS["baseline_error_on_missed"] = Metric(None, is_compared=False)


def estimate(comparison: Comparison) -> Findings:
    study, coverage, losses = comparison.study, comparison.coverage, comparison.losses
    resampler = Resampler(bootstrap_of(study), comparison.totals.sample)
    replicates = resampler.every_way(losses.by_group, losses.by_day)
    statistics = []

    def add(model: str, metric: str, values: np.ndarray | float, if_null: str | None = None) -> None:
        statistics.append(Statistic(model, Measure(metric, study.objective), np.atleast_1d(values), if_null))

    for model in study.models:
        sums = comparison.sums_of(model, replicates)
        for name, metric in metrics_given(study).items():
            add(model, name, metric.compute(sums), metric.if_null)
    for model in study.models:
        add(model, "coverage", coverage.predicted_by(model) / coverage.rows)
    for model in study.challengers:
        add(model, "baseline_error_on_missed", coverage.baseline_error_on_missed(model), "the model missed no row")
    return Findings(resampler, statistics, curves=[])
