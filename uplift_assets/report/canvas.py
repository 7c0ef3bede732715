"""A result's curves, ready to draw, and each model's and arm's colour."""

from typing import Any

import numpy as np

from uplift_assets.report.marks import SHADE, Figure, Points, line
from uplift_assets.report.numbers import Numbers
from uplift_assets.results.result import Result, furthest_ahead

# Okabe and Ito's colours, which colour-blind readers can tell apart; later models repeat them with dashes.
_MODEL_COLOURS = ["#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288"]
_DASHES = ["solid", "longdash", "dashdot"]
_NO_MODEL = {"flat": ("#444444", "dash"), "best_mix": ("#8a8a8a", "dot")}
_VIRIDIS = np.array([[122, 209, 81], [34, 168, 132], [42, 120, 142], [62, 74, 137], [68, 1, 84]])
_KEYS = ["curve", "model", "outcome", "arm", "baseline"]


class Canvas:
    def __init__(self, result: Result, most_points: int = 2000, numbers: Numbers | None = None) -> None:
        self.result, self.study, self._most_points = result, result.study, most_points
        curves = result.curves[result.curves["segment"] == "all"]
        self._numbers = {name: curves[name].to_numpy() for name in ("x", "y", "low", "high", "subsidy_rate")}
        groups = curves[_KEYS].fillna("").groupby(_KEYS, sort=False).indices
        self._rows = dict(sorted(groups.items(), key=lambda group: group[1][0]))
        self.numbers = numbers or Numbers(result)
        self.treated = self.numbers.arms

    def points(
        self, curve: str, model: str, outcome: str = "", arm: str = "", baseline: str = "", *, whole: bool = False
    ) -> Points:
        """Thinned evenly if there are too many, but never at the study's limits. Empty if there is no such curve."""
        rows = self._rows.get((curve, model, outcome, arm, baseline))
        if rows is None or not len(rows):
            return {}
        if len(rows) > self._most_points and not whole:
            is_kept = np.isin(self._numbers["x"][rows], self.limits("budget") + self.limits("subsidy_rate"))
            is_kept[np.linspace(0, len(rows) - 1, self._most_points).round().astype(int)] = True
            rows = rows[is_kept]
        return {name: values[rows] for name, values in self._numbers.items()}

    def arms_of(self, curve: str, model: str) -> list[str]:
        return list(dict.fromkeys(key[3] for key in self._rows if key[:2] == (curve, model)))

    def pen(self, model: str) -> tuple[str, str]:
        if model in _NO_MODEL:
            return _NO_MODEL[model]
        turn, at = divmod(list(self.study.models).index(model), len(_MODEL_COLOURS))
        return _MODEL_COLOURS[at], _DASHES[turn]

    def arm_colour(self, arm: str) -> str:
        if arm not in self.treated:
            return "#b0b0b0"
        depth = self.treated.index(arm) / max(len(self.treated) - 1, 1)
        stops = np.linspace(0, 1, len(_VIRIDIS))
        return "#" + "".join(f"{round(np.interp(depth, stops, channel)):02x}" for channel in _VIRIDIS.T)

    def model_line(self, model: str, points: Points, *, band: bool = True, **extra: Any) -> list[Figure]:
        shade = min(SHADE, 2 * SHADE / max(len(self.study.models), 1))  # many bands must not hide the lines
        return line(model, points, *self.pen(model), shade=shade if band else 0, **extra)

    @property
    def challengers_first(self) -> list[str]:
        leader = furthest_ahead(self.result)
        return sorted(self.study.models, key=lambda model: (model != leader, model == self.study.baseline))

    def gain_title(self, outcome: str) -> str:
        is_avoided = self.study.sign < 0 and outcome == self.study.objective
        return f"{outcome} avoided per unit" if is_avoided else f"extra {outcome} per unit"

    def limits(self, axis: str) -> list[float]:
        return [at for kind, at in self.study.spending_limits if kind == axis and at is not None]
