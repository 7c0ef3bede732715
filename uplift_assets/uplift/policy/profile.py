"""Who gets which arm."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.errors import InputError, listing
from uplift_assets.uplift.policy.allocation import allocations, by_column
from uplift_assets.uplift.policy.rule import Rule

_MOST_VALUES, _BANDS = 20, 5
_OWN_COLUMNS = {"arm", "units", "share"}


def profile(rule: Rule, units: Any, by: Sequence[str]) -> pd.DataFrame:
    by = list(dict.fromkeys(by))
    if clashes := _OWN_COLUMNS.intersection(by):
        raise InputError(f"A profile has its own column {listing(clashes)}. Rename yours.")
    keys = [*map(by_column, by), "arm"]
    counted = [
        pa.table(batch).group_by(keys).aggregate([([], "count_all")]).to_pandas()
        for batch in allocations(rule, units, by)
    ]
    if not counted:
        return pd.DataFrame(columns=[*by, "arm", "units", "share"])
    counts = pd.concat(counted, ignore_index=True)[[*keys, "count_all"]].set_axis([*by, "arm", "units"], axis=1)
    for name in by:
        counts[name] = _in_order(counts[name], counts["units"])
    counts["arm"] = pd.Categorical(counts["arm"], rule.arms)
    table = counts.groupby([*by, "arm"], observed=True, as_index=False)["units"].sum()
    everybody = table.groupby(by, observed=True)["units"].transform("sum") if by else table["units"].sum()
    return table.assign(share=table["units"] / everybody).astype(dict.fromkeys([*by, "arm"], "str"))


def _in_order(values: pd.Series, units: pd.Series) -> pd.Categorical:
    """Numbers sort as numbers, and many of them are put in bands of about as many units. An empty cell is ""."""
    numbers, values = pd.to_numeric(values, errors="coerce"), values.fillna("")
    if not np.isfinite(numbers[values != ""]).all():
        return pd.Categorical(values)
    by_number = units.groupby(numbers).sum()
    if len(by_number) > _MOST_VALUES:
        band = ((by_number.cumsum() - by_number / 2) * _BANDS // by_number.sum()).astype(int)
        ends = by_number.index.to_series().groupby(band).agg(["min", "max"])
        names = {
            at: f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}" for at, low, high in ends.itertuples()
        }
        values = numbers.map(band.map(names)).fillna("")
    return pd.Categorical(values, values[numbers.sort_values().index].unique())
