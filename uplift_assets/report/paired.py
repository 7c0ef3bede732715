"""Every measure's paired difference from the baseline, and which of them speak against the verdict."""

from typing import NamedTuple

import numpy as np

from uplift_assets.report.numbers import Numbers
from uplift_assets.report.table import MOST_ROWS, Table, cell
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.settings import Measure

RANKING_SCORES = {
    "Qini": "qini",
    "AUUC": "auuc",
    "Dini": "dini",
    "AUCC": "aucc",
    "AUTOC": "autoc",
    "MT-AUCC": "mt_aucc",
}


class Paired(NamedTuple):
    label: str
    measure: Measure
    change: Range
    sign: float  # times the change, it gives the improvement

    @property
    def is_behind(self) -> bool:
        return bool(self.sign * self.change.estimate < 0)

    @property
    def is_clear(self) -> bool:
        return bool(self.change.low * self.change.high > 0)

    @property
    def word(self) -> str:
        if not self.change.estimate:
            return "level"
        return f"{'behind' if self.is_behind else 'ahead'}{'' if self.is_clear else ', within chance'}"


def _measures(study: Study) -> dict[str, Measure]:
    if study.kind == "forecast":
        return {metric.label: Measure(name, study.objective) for name, metric in FORECAST_METRICS.items()}
    found = {}
    for limit in study.readings:
        for label, metric in (("gain", "gain"), ("net gain", "net_gain")):
            found[f"{label} at {words.place(study, *limit)}"] = Measure(metric, study.objective, None, *limit)
    overall = {"RAS gain": "ras_gain", **RANKING_SCORES}
    return found | {label: Measure(metric, study.objective) for label, metric in overall.items()}


def paired(study: Study, numbers: Numbers, model: str) -> list[Paired]:
    found = []
    for label, measure in _measures(study).items():
        is_an_error = study.kind == "forecast" and FORECAST_METRICS[measure.metric].better == "lower"
        if np.isfinite((change := numbers.change(model, *measure)).estimate):
            found.append(Paired(label, measure, change, -1 if is_an_error else 1))
    return found


def paired_table(study: Study, numbers: Numbers) -> Table:
    rows = [
        [model, each.label, each.word, cell(each.change, signed=True)]
        for model in study.challengers
        for each in paired(study, numbers, model)
    ]
    note = f"With plain {words.percent(study.estimate.confidence)} intervals. The verdict rests on only one of them."
    header = ["model", "measure", "it is", "difference"]
    return Table(f"Every measure, against {study.baseline}", header, rows[:MOST_ROWS], 3, note)
