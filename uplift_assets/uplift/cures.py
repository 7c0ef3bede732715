"""What to do about dates or strata that lack an arm. Each cure is one that leads to a verdict."""

import numpy as np

from uplift_assets.errors import listing
from uplift_assets.study import Study

_EXPECTED_ROWS = 8  # a cell that lacks an arm of which it should have this many did not miss it by chance


def cure_for_missing_arms(
    study: Study, arms: list[str], dates: np.ndarray, strata: np.ndarray, rows: np.ndarray
) -> str | None:
    """`rows` is cells × arms. None if no arm is missing from a cell by more than chance."""
    expected = rows.sum(axis=1, keepdims=True) * rows.sum(axis=0) / rows.sum()
    is_missing = (rows == 0) & (expected >= _EXPECTED_ROWS)
    if not is_missing.any() or study.data.randomised_by == "date":
        return None
    days, day_of_cell = np.unique(dates, return_inverse=True)
    by_day = np.zeros((len(days), len(arms)))
    np.add.at(by_day, day_of_cell, rows)
    arms_by_day = np.count_nonzero(by_day, axis=1)
    if len(days) > 1 and np.mean(arms_by_day == 1) > 0.9 and (by_day[: len(days) // 2].sum(axis=0) > 0).all():
        return 'whole dates got one arm, as in a switchback trial: set data.randomised_by = "date"'
    if arms_by_day.max() == 1 and len(days) > 1:
        return "run the arms side by side: a comparison of before and after is no trial"
    if (whole := np.flatnonzero(arms_by_day == len(arms))).size and len(whole) < len(days):
        lacking = listing(np.array(arms)[(by_day == 0).any(axis=0)])
        if whole[-1] - whole[0] + 1 == len(whole):
            first, last = days[whole[0]], days[whole[-1]]
            return (
                f"{lacking} ran beside the others only from {first} to {last}: evaluate those dates, with "
                f"--from {first} --to {last} (start and end in Python, schedule.start in Dagster)"
            )
        gaps = listing(days[arms_by_day < len(arms)])
        return f"{lacking} did not run every day: list the dates {gaps} in data.skip_dates"
    if study.data.strata and np.mean(np.count_nonzero(rows, axis=1) == 1) > 0.9:
        return "whole strata got one arm, so they were randomised: move that column from data.strata to data.client"
    places = listing(dict.fromkeys(strata[is_missing.any(axis=1)])) if study.data.strata else "those dates"
    return f"leave out the rows of {places}: nothing shows what the missing arm does there"
