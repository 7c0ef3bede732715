"""A forecast study's totals, as its estimates and checks read them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from uplift_assets.errors import counted
from uplift_assets.results.words import digits
from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS, ForecastMetric
from uplift_assets.totals.sums import Key, SegmentTotals

DAY_TOTALS = "day_totals"
LOSSES = Key("losses")


def loss_column(loss: str, model: str) -> str:
    return f"loss:{loss}:{model}"


def metrics_given(study: Study) -> dict[str, ForecastMetric]:
    return {
        name: each for name, each in FORECAST_METRICS.items() if not each.classifies or name == study.decision.metric
    }


@dataclass(frozen=True)
class Coverage:
    """Which rows each model skipped."""

    study: Study
    day_totals: pa.Table

    def _sum(self, column: str, where: np.ndarray) -> float:
        return float(self.day_totals[column].to_numpy()[where].sum())

    def _has(self, model: str) -> np.ndarray:
        return np.asarray(self.day_totals[f"has:{model}"].to_numpy())

    @property
    def rows(self) -> int:
        return int(self.day_totals["row_count"].to_numpy().sum())

    @property
    def used(self) -> int:
        return int(self._sum("row_count", self.day_totals["complete"].to_numpy()))

    def predicted_by(self, model: str) -> int:
        return int(self._sum("row_count", self._has(model)))

    def on_missed(self, model: str, column: str) -> float:
        """A sum over the rows that the baseline predicted and this model did not."""
        return self._sum(column, self._has(self.study.baseline) & ~self._has(model))

    def baseline_error_on_missed(self, model: str) -> float:
        missed = self.on_missed(model, "row_count")
        return self.on_missed(model, loss_column("absolute", self.study.baseline)) / missed if missed else np.nan

    def gaps(self) -> Iterator[str]:
        for model in self.study.models:
            if missed := self.rows - self.predicted_by(model):
                error = self.baseline_error_on_missed(model)
                there = f", where {self.study.baseline}'s MAE is {digits(error)}" if np.isfinite(error) else ""
                yield f"{model} lacks a prediction for {counted(missed, 'row')}{there}: score them"


class Comparison:
    def __init__(self, study: Study, totals: SegmentTotals) -> None:
        self.study, self.totals, self.scope = study, totals, totals.scope
        self.coverage = Coverage(study, totals.tables[DAY_TOTALS])
        self.losses = totals.sums[LOSSES]

    def sums_of(self, model: str, replicates: np.ndarray) -> Mapping[str, np.ndarray]:
        """What a metric is given, from the losses' one cut × quantities × replicates."""
        named = {name: values[0] for name, values in self.losses.named(replicates).items()}
        sums = {"rows": named["rows_used"], "clients": named["clients"]}
        for loss in {loss for metric in metrics_given(self.study).values() for loss in metric.losses}:
            sums[loss] = named[loss_column(loss, model)]
            sums[f"client_{loss}"] = named[f"client_{loss_column(loss, model)}"]
        return sums
