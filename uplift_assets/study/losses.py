"""The forecast metrics. Each is a function of losses summed over rows, which sql/macros/losses.sql defines."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from uplift_assets.stats.paths import divide

Sums = Mapping[str, np.ndarray]  # `rows`, `clients`, each loss, and `client_` + each loss: the sum of clients' means


class ForecastMetric(NamedTuple):
    label: str
    in_words: str
    losses: list[str]  # clients' influence and skipped rows are judged by the first
    compute: Callable[[Sums], np.ndarray]
    better: Literal["higher", "lower"] = "lower"
    is_per_client: bool = False
    classifies: bool = False  # needs 0 or 1 and a threshold, so it is given only when it is the verdict's metric
    if_null: str | None = None


FORECAST_METRICS = {
    "mae": ForecastMetric("MAE", "average error", ["absolute"], lambda sums: divide(sums["absolute"], sums["rows"])),
    "mae_per_client": ForecastMetric(
        "MAE per client",
        "average error per client",
        ["absolute"],
        lambda sums: divide(sums["client_absolute"], sums["clients"]),
        is_per_client=True,
    ),
    "rmse": ForecastMetric(
        "RMSE",
        "error with large misses weighted up",
        ["squared"],
        lambda sums: np.sqrt(np.abs(divide(sums["squared"], sums["rows"]))),
    ),
    "f1": ForecastMetric(
        "F1",
        "score for finding the positives",
        ["mistake", "hit"],
        lambda sums: divide(2 * sums["hit"], 2 * sums["hit"] + sums["mistake"]),
        better="higher",
        classifies=True,
        if_null="no row is positive, in fact or as predicted",
    ),
}
