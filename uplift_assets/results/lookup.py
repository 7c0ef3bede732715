"""One number out of a result's tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.results.result import Result
from uplift_assets.study.labels import arm_key
from uplift_assets.study.settings import BEST, Limit
from uplift_assets.totals.sums import ALL


class Score(float):
    """An estimate that also has its interval."""

    low: float
    high: float


class Where(NamedTuple):
    against: str | None = None
    budget: float | str | None = None
    subsidy_rate: float | None = None
    top: float | None = None
    outcome: str | None = None
    arm: Any = None
    segment: str = ALL

    @property
    def place(self) -> tuple[str, float | None] | None:
        given = [(axis, at) for axis in ("budget", "subsidy_rate", "top") if (at := getattr(self, axis)) is not None]
        if given[1:]:
            raise InputError("Give only one of budget, subsidy_rate and top.")
        return BEST if self.budget == "best" else next(iter(given), None)


def _having(rows: pd.DataFrame, column: str, wanted: str) -> pd.DataFrame:
    if not (rows[column] == wanted).any():
        raise InputError(
            f"This result has no {column} {wanted!r} there. {suggestion(wanted, rows[column].dropna().unique())}"
        )
    return rows[rows[column] == wanted]


def _at(rows: pd.DataFrame, place: tuple[str, float | None] | None, usual: Limit | None) -> pd.DataFrame:
    held = list(dict.fromkeys(zip(rows["axis"].fillna(""), rows["at"].fillna(np.inf), strict=True)))
    if place is None and len(held) == 1:
        return rows
    axis, at = place or usual or ("", None)
    if (wanted := (axis, np.inf if at is None else at)) not in held:
        known = [axis if at == np.inf else f"{axis} = {at:g}" for axis, at in held if axis]
        cure = f"It is read at {listing(known)}; list others under [decision]." if known else "It takes none."
        problem = "was not read there" if place else "needs a budget, subsidy_rate or top"
        raise InputError(f"{rows['metric'].iloc[0]!r} {problem}. {cure}")
    return rows[(rows["axis"].fillna("") == wanted[0]) & (rows["at"].fillna(np.inf) == wanted[1])]


def _of_arm(rows: pd.DataFrame, arm: Any) -> pd.DataFrame:
    if arm is None and (len(rows) == 1 or rows["arm"].isna().any()):
        return rows if len(rows) == 1 else rows[rows["arm"].isna()]
    chosen = rows[[pd.notna(label) and arm_key(label) == arm_key(str(arm)) for label in rows["arm"]]]
    if chosen.empty:
        known = listing(rows["arm"].dropna())
        raise InputError(f"Set `arm` to one of {known}." if known else "This metric is of all arms together.")
    return chosen


def look_up(result: Result, model: str | None, metric: str | None, where: Where) -> Score:
    study, place = result.study, where.place
    rows = result.metrics if where.against is None else result.comparisons
    if metric is None:
        at_a_place = {"best": "net_gain", "top": "uplift_at"}.get(place[0], "gain") if place else None
        metric = at_a_place or study.verdict_measure.metric
    rows = _having(_having(rows[rows["resample"] == "client"], "metric", metric), "segment", where.segment)
    if model is None:
        own = [name for name in study.models if name in set(rows["model"]) and name != where.against]
        if len(own := own or list(rows["model"].unique())) > 1:
            raise InputError(f"Say which model: {listing(own)}.")
        model = own[0]
    rows = _having(rows, "model", model)
    if where.against is not None:
        rows = _having(rows, "baseline", where.against)
    if where.outcome or rows["outcome"].nunique() > 1:
        rows = _having(rows, "outcome", where.outcome or study.objective)
    row = _of_arm(_at(rows, place, study.verdict_limit), where.arm).iloc[0]
    found = Score(row["estimate"])
    found.low, found.high = float(row["low"]), float(row["high"])
    return found
