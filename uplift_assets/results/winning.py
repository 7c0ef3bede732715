"""The budgets at which a model is shown to win, by the band that holds at all of them together."""

from itertools import groupby

import numpy as np
import pandas as pd

from uplift_assets.results.findings import WHOLE_BAND
from uplift_assets.totals.sums import ALL


def winning_ranges(curves: pd.DataFrame) -> dict[tuple[str, str], tuple[float, float]]:
    """By model and rival: the longest run of budgets at which the whole band is above 0."""
    bands, ranges = curves[(curves["curve"] == WHOLE_BAND) & (curves["segment"] == ALL)], {}
    budgets, wins = bands["x"].to_numpy(), bands["low"].to_numpy() > 0
    for pair, rows in bands.groupby(["model", "baseline"]).indices.items():
        if runs := [list(run) for is_win, run in groupby(np.sort(rows), wins.__getitem__) if is_win]:
            longest = max(runs, key=len)
            ranges[pair] = (float(budgets[longest[0]]), float(budgets[longest[-1]]))
    return ranges
