"""How steadily a challenger wins across periods."""

import numpy as np
import pandas as pd

from uplift_assets.results.findings import Metric
from uplift_assets.results.tables import table_from_rows
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure

_KEYS = ["span", *Measure._fields]


def history_table(study: Study, traits: dict[str, Metric], metrics: pd.DataFrame) -> pd.DataFrame:
    """`metrics` holds the main rows of many periods, with `span` and `date` columns."""
    metrics = metrics.dropna(subset="estimate")
    old = metrics.loc[metrics["model"] == study.baseline, [*_KEYS, "date", "estimate"]]
    paired = metrics[metrics["model"].isin(study.challengers)].merge(old, on=[*_KEYS, "date"], suffixes=("", "_old"))
    change = paired["estimate"] - paired["estimate_old"]
    gain = change * paired["metric"].map({name: metric.sign for name, metric in traits.items()}).astype(float)
    size = paired["estimate_old"].abs()
    # Compared without dividing, so that a baseline of 0 needs no special case.
    paired = paired.assign(
        change=change,
        improves=np.where(gain.isna(), np.nan, gain > 0.1 * size),
        holds=np.where(gain.isna(), np.nan, (gain > -0.05 * size) | (gain >= 0)),
    )
    summary = paired.groupby(["model", *_KEYS], dropna=False, as_index=False).agg(
        periods=("change", "size"),
        mean_difference=("change", "mean"),
        prio_10=("improves", "mean"),
        prdu_5=("holds", "mean"),
    )
    rows = summary.assign(baseline=study.baseline).astype(object).where(lambda table: table.notna(), None)
    return table_from_rows("history", rows.to_dict("records"))
