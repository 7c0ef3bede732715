"""Which rows each forecast model skipped, and whether skipping them could explain its gain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.errors import counted
from uplift_assets.results.findings import Check, Measure, Statistic, improvement_sign
from uplift_assets.results.words import digits, unmatched_notes
from uplift_assets.stats.paths import divide
from uplift_assets.study import Study


@dataclass(frozen=True)
class Coverage:
    study: Study
    totals: dict[str, np.ndarray]  # a line for each pattern of which models have a prediction

    def _has(self, model: str) -> np.ndarray:
        return self.totals[f"has_{list(self.study.models).index(model)}"]

    def _sum(self, column: str, lines: np.ndarray) -> np.ndarray:
        return self.totals[column][lines].sum(keepdims=True)

    def _missed(self, model: str) -> np.ndarray:
        """Rows that the baseline predicted and this model did not."""
        return self._has(self.study.baseline) & ~self._has(model)

    @property
    def rows(self) -> int:
        return int(self.totals["row_count"].sum())

    @property
    def used(self) -> int:
        return int(self._sum("row_count", np.all([self._has(model) for model in self.study.models], axis=0))[0])

    @property
    def share(self) -> float:
        return self.used / self.rows

    def _error_on_missed(self, model: str) -> np.ndarray:
        return divide(self._sum("absolute", self._missed(model)), self._sum("row_count", self._missed(model)))

    def statistics(self) -> Iterator[Statistic]:
        outcome = self.study.objective
        for model in self.study.models:
            yield Statistic(model, Measure("coverage", outcome), self._sum("row_count", self._has(model)) / self.rows)
        for model in self.study.challengers:
            measure = Measure("baseline_error_on_missed", outcome)
            yield Statistic(model, measure, self._error_on_missed(model), "the model missed no row")

    def losses(self) -> Iterator[str]:
        for model in self.study.models:
            if missed := int(self._sum("row_count", ~self._has(model))[0]):
                error = self._error_on_missed(model)[0]
                there = f", where {self.study.baseline}'s MAE is {digits(error)}" if np.isfinite(error) else ""
                yield f"{model} lacks a prediction for {counted(missed, 'row')}{there}: score them"

    def check(self, metrics: list[Statistic], sums: dict[str, float], unmatched: dict[str, int]) -> Check:
        study, limit, metric = self.study, self.study.checks.coverage, self.study.decision.metric
        estimates = {
            statistic.model: statistic.values[0] for statistic in metrics if statistic.measure.metric == metric
        }
        loss, places = loss_of(metric), {model: at for at, model in enumerate(study.models)}
        doubts = []
        for model in study.challengers:
            claims_a_gain = improvement_sign(metric) * (estimates[model] - estimates[study.baseline]) > 0
            gain = sums[f"{loss}_{places[study.baseline]}"] - sums[f"{loss}_{places[model]}"]
            skipped = self._sum(loss, self._missed(model))[0]
            if claims_a_gain and skipped > max(gain, 0):
                doubts.append(
                    f"{study.baseline}'s summed error on the rows that {model} skipped, {digits(skipped)}, is more "
                    f"than all that {model} gains on the rest, {digits(gain)}"
                )
        notes = [f"{self.used:,} of {counted(self.rows, 'row')} have every prediction", *self.losses(), *doubts]
        detail = "; ".join(notes + unmatched_notes(unmatched)) + "."
        return Check("coverage", "fail" if doubts or self.share < limit else "pass", detail, self.share, limit)


def loss_of(metric: str) -> str:
    """The summed error that a metric rests on."""
    return {"rmse": "squared", "f1": "mistake"}.get(metric, "absolute")
