"""How steadily a challenger wins across periods."""

import numpy as np
import pandas as pd

from uplift_assets.results.findings import Metric
from uplift_assets.results.tables import Row, table_from_rows
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure

_KEYS = ["span", *Measure._fields]
_PAIR = ["model", "baseline", *_KEYS]


def history_sums(study: Study, traits: dict[str, Metric], metrics: pd.DataFrame) -> pd.DataFrame:
    """They add up over periods. `metrics` holds the main rows of some, with `span` and `date` columns."""
    metrics, same_period = metrics.dropna(subset="estimate"), [*_KEYS, "date", "rows"]
    old = metrics.loc[metrics["model"] == study.baseline, [*same_period, "estimate"]]
    paired = metrics[metrics["model"].isin(study.challengers)].merge(old, on=same_period, suffixes=("", "_old"))
    change = paired["estimate"] - paired["estimate_old"]
    gain = change * paired["metric"].map({name: metric.sign for name, metric in traits.items()}).astype(float)
    size = paired["estimate_old"].abs()
    # Compared without dividing, so that a baseline of 0 needs no special case.
    sums = {
        "periods": 1,
        "change": change,
        "judged": gain.notna(),
        "improves": gain > 0.1 * size,
        "holds": (gain > -0.05 * size) | (gain >= 0),
    }
    paired = paired.assign(baseline=study.baseline, **sums)
    return paired.groupby(_PAIR, dropna=False, as_index=False)[list(sums)].sum()


def history_table(sums: list[Row]) -> pd.DataFrame:
    if not sums:
        return table_from_rows("history", [])
    total = pd.DataFrame(sums).groupby(_PAIR, dropna=False, as_index=False).sum()
    judged = total["judged"].replace(0, np.nan)
    summary = total.assign(
        mean_difference=total["change"] / total["periods"],
        prio_10=total["improves"] / judged,
        prdu_5=total["holds"] / judged,
    )
    return table_from_rows("history", summary.astype(object).where(summary.notna(), None).to_dict("records"))
