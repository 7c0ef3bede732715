"""A result's curves, ready to draw, and the look that all figures share. Figures are plain plotly dicts."""

import html
from typing import Any

import numpy as np

from uplift_assets.results.result import Result

Figure = dict[str, Any]
Points = dict[str, np.ndarray]

# Okabe and Ito's colours, which colour-blind readers can tell apart; later models repeat them with dashes.
_MODEL_COLOURS = ["#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288"]
_DASHES = ["solid", "longdash", "dashdot"]
_NO_MODEL = {"flat": ("#444444", "dash"), "best_mix": ("#8a8a8a", "dot")}
_VIRIDIS = np.array([[122, 209, 81], [34, 168, 132], [42, 120, 142], [62, 74, 137], [68, 1, 84]])
_KEYS = ["curve", "model", "outcome", "arm", "baseline"]
_SHADE = 0.14
GREY = "#8a8a8a"


def plain(text: object) -> str:
    """plotly reads tags and entities in any label."""
    return html.escape(str(text), quote=False)


class Canvas:
    def __init__(self, result: Result, most_points: int = 2000) -> None:
        self.result, self.study, self._most_points = result, result.study, most_points
        curves = result.curves[result.curves["segment"] == "all"]
        self._numbers = {name: curves[name].to_numpy() for name in ("x", "y", "low", "high", "subsidy_rate")}
        groups = curves[_KEYS].fillna("").groupby(_KEYS, sort=False).indices
        self._rows = dict(sorted(groups.items(), key=lambda group: group[1][0]))
        effects = result.metrics.loc[result.metrics["metric"] == "ate", "arm"]
        self.treated = list(dict.fromkeys(effects))

    def points(self, curve: str, model: str, outcome: str = "", arm: str = "", baseline: str = "") -> Points:
        """Thinned evenly if there are too many; empty if there is no such curve."""
        rows = self._rows.get((curve, model, outcome, arm, baseline))
        if rows is None or not len(rows):
            return {}
        if len(rows) > self._most_points:
            rows = rows[np.linspace(0, len(rows) - 1, self._most_points).round().astype(int)]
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
        shade = min(_SHADE, 2 * _SHADE / max(len(self.study.models), 1))  # many bands must not hide the lines
        if self.study.is_rule(model) and points and "mode" not in extra:
            return self._rule_point(model, points)
        return line(model, points, *self.pen(model), shade=shade if band else 0, **extra)

    def _rule_point(self, model: str, points: Points) -> list[Figure]:
        end = {name: values[-1:] for name, values in points.items()}
        colour = self.pen(model)[0]
        marker = {"color": colour, "size": 11, "symbol": "diamond"}
        bars = whiskers(end["y"], end["low"], end["high"]) | {"color": colour}
        return line(model, end, colour, shade=0, mode="markers", marker=marker, error_y=bars, cliponaxis=False)


def line(
    name: str, points: Points, colour: str, dash: str = "solid", *, shade: float = _SHADE, **extra: Any
) -> list[Figure]:
    """A line over its band."""
    if not points:
        return []
    shared = {"type": "scatter", "mode": "lines", "legendgroup": plain(name)}
    traces = [
        shared
        | {"name": plain(name), "x": points["x"], "y": points["y"], "line": {"color": colour, "dash": dash, "width": 2}}
        | extra
    ]
    if shade and (known := np.isfinite(points["low"] + points["high"] + points["x"])).any():
        x, (red, green, blue) = points["x"][known], bytes.fromhex(colour[1:])
        outline = {"x": np.append(x, x[::-1]), "y": np.append(points["low"][known], points["high"][known][::-1])}
        fill = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},{shade:.3f})", "line": {"width": 0}}
        traces.insert(0, shared | outline | fill | {"hoverinfo": "skip", "showlegend": False})
    return traces


def whiskers(estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> Figure:
    return {"type": "data", "array": high - estimate, "arrayminus": estimate - low, "thickness": 1.2, "width": 3}


def rule(axis: str, at: float, label: str = "") -> Figure:
    """A line across the figure at a value of one axis."""
    other = "y" if axis == "x" else "x"
    shape = {"type": "line", f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    text = {"text": plain(label), "textposition": "end", "textangle": 0, "yanchor": "top", "xanchor": "left"}
    return shape | {"line": {"color": "#555555", "width": 1}, "label": text | {"font": {"size": 11}}}


def figure(traces: list[Figure], x_title: str, y_title: str, **layout: Any) -> Figure:
    """`xaxis` and `yaxis` in `layout` add to the usual axes."""
    axes = {
        name: {"title": {"text": plain(title)}, "gridcolor": "#ececec", "zerolinecolor": "#b5b5b5", "automargin": True}
        | {"exponentformat": "SI", "hoverformat": ".4~g"}
        | layout.pop(name, {})
        for name, title in (("xaxis", x_title), ("yaxis", y_title))
    }
    look = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2429"},
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": 40},
        "height": 400,
    }
    return {"data": traces, "layout": look | axes | layout}
