"""Lines, dots and axes, in the look that all figures share. Figures are plain plotly dicts."""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

Figure = dict[str, Any]
Points = dict[str, np.ndarray]
Variants = Iterator[tuple[dict[str, str], Figure]]

GREY, SHADE = "#8a8a8a", 0.14
PERCENT = {"tickformat": ".3~%", "hoverformat": ".3~%"}
_TITLE_WIDTH = 32  # letters that fit along an axis on a phone


def plain(text: object) -> str:
    """plotly reads tags and entities in any label."""
    return html.escape(str(text), quote=False)


def wrapped(text: str, width: int) -> str:
    """On several lines, so that nothing is cut."""
    is_wide = any(unicodedata.east_asian_width(letter) == "W" for letter in text)
    width = width * 2 // 3 if is_wide else width
    lines = re.findall(rf".{{1,{width}}}(?:$|(?<=[ _=/]))|.{{{width}}}", text, re.DOTALL)
    return "<br>".join(plain(each.strip()) for each in lines)


def hover(points: Points, along: str = "y") -> Figure:
    """The value with its interval, where it has one."""
    if "low" not in points or not np.isfinite(points["low"]).any():
        return {}
    value = f"%{{{along}:.4~g}} (%{{customdata[0]:.4~g}} to %{{customdata[1]:.4~g}})"
    where = " at %{x}" if along == "y" else ""
    return {"customdata": np.column_stack([points["low"], points["high"]]), "hovertemplate": value + where}


def line(
    name: str, points: Points, colour: str, dash: str = "solid", *, shade: float = SHADE, **extra: Any
) -> list[Figure]:
    """A line over its band."""
    if not points:
        return []
    shared = {"type": "scatter", "mode": "lines", "legendgroup": plain(name)}
    own = {"name": plain(name), "x": points["x"], "y": points["y"], "line": {"color": colour, "dash": dash, "width": 2}}
    traces = [shared | own | hover(points) | extra]
    if shade and (known := np.isfinite(points["low"] + points["high"] + points["x"])).any():
        x, (red, green, blue) = points["x"][known], bytes.fromhex(colour[1:])
        outline = {"x": np.append(x, x[::-1]), "y": np.append(points["low"][known], points["high"][known][::-1])}
        fill = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},{shade:.3f})", "line": {"width": 0}}
        traces.insert(0, shared | outline | fill | {"hoverinfo": "skip", "showlegend": False})
    return traces


def whiskers(points: Points, along: str) -> Figure:
    above, below = points["high"] - points[along], points[along] - points["low"]
    return {"type": "data", "array": above, "arrayminus": below, "thickness": 1.2, "width": 3}


def dots(name: str, points: Points, colour: str, along: str = "y", **marker: Any) -> Figure:
    """With whiskers along one axis."""
    trace: Figure = {"type": "scatter", "mode": "markers", "name": plain(name), "x": points["x"], "y": points["y"]}
    trace |= {"marker": {"color": colour, "size": 8, **marker}, "cliponaxis": False}
    return trace | {f"error_{along}": whiskers(points, along) | {"color": colour}} | hover(points, along)


def rule(axis: str, at: float, name: str | None = None) -> Figure:
    """A line across the figure at a value of one axis. Its name goes in the legend."""
    other = "y" if axis == "x" else "x"
    shape = {"type": "line", f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    legend = {"name": plain(name), "showlegend": True} if name else {}
    return shape | {"line": {"color": "#555555", "width": 1}} | legend


def figure(traces: list[Figure], x_title: str, y_title: str, **layout: Any) -> Figure:
    """`xaxis` and `yaxis` in `layout` add to the usual axes."""
    usual = {"gridcolor": "#ececec", "zerolinecolor": "#b5b5b5", "automargin": True}
    usual |= {"exponentformat": "SI", "hoverformat": ".4~g", "ticklabelstandoff": 5}
    axes = {
        name: {"title": {"text": wrapped(title, _TITLE_WIDTH), "standoff": 8}} | usual | layout.pop(name, {})
        for name, title in (("xaxis", x_title), ("yaxis", y_title))
    }
    look = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2429"},
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 24, "t": 16, "b": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": 60},
        "height": 360,
    }
    return {"data": traces, "layout": look | axes | layout}
