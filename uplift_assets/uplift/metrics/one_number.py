"""One metric's estimate, without the curves and the other metrics that a whole evaluation reads."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.study import Study
from uplift_assets.totals.sums import SegmentTotals
from uplift_assets.uplift import parts
from uplift_assets.uplift.metrics.definition import Subject, statistics_of
from uplift_assets.uplift.metrics.estimate import READERS
from uplift_assets.uplift.metrics.limits import read_limit
from uplift_assets.uplift.metrics.one_arm import QiniCurve, top_share
from uplift_assets.uplift.metrics.resampled import Resampled
from uplift_assets.uplift.metrics.spending import all_budgets
from uplift_assets.uplift.trial import Trial

READ_AT_A_BUDGET = ["gain", "net_gain", "lift", "relative_lift", "roi"]
_BY_CURVE = {
    parts.RAS: [*READ_AT_A_BUDGET, "ras_gain", "ras_aucc", "ras_aucc_line"],
    parts.QINI: ["qini", "qini_area", "auuc", "auuc_area", "dini", "uplift_at"],
    parts.AUCC: ["aucc"],
    parts.NEIGHBOURS: ["mt_aucc"],
    parts.TOC: ["autoc"],
}
CURVE_OF = {metric: curve for curve, metrics in _BY_CURVE.items() for metric in metrics}


def _subjects(trial: Resampled, metric: str, top: float) -> Iterator[Subject]:
    reader, (model,) = trial.reader, trial.study.models
    if metric in READ_AT_A_BUDGET:
        yield from read_limit(reader, reader.path(model), trial.study.spending_limits[0])
    elif CURVE_OF[metric] == parts.RAS:
        yield from all_budgets(trial, reader.path(model), reader.flat)
    for key, sums in trial.trial.totals.sums.items():
        if key.part in READERS:
            whole = next(iter(READERS[key.part](trial, key, sums)))  # what follows are its parts and its drawings
            assert isinstance(whole, Subject)
            yield top_share(whole, top) if isinstance(whole, QiniCurve) and metric == "uplift_at" else whole


def one_number(study: Study, totals: SegmentTotals, metric: str, top: float) -> float:
    """Of the study's only model. Where each arm has its own, their mean."""
    subjects = _subjects(Resampled(Trial(study, totals)), metric, top)
    found = [each.values[0] for subject in subjects for each in statistics_of(subject, only=metric)]
    if not found:
        raise InputError(f"{metric!r} needs three or more arms, all of different cost.")
    return float(np.mean(found))
