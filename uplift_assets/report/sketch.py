"""The RAS curves as a small SVG, for the Dagster UI: plotly cannot make a picture without a browser."""

from html import escape

import numpy as np

from uplift_assets.report.canvas import Canvas
from uplift_assets.report.summary import printable
from uplift_assets.results.findings import by_limit
from uplift_assets.results.result import Result
from uplift_assets.results.words import digits

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 470, 30, 290


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "#1f2429") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(printable(text))}</text>'


def ras_svg(result: Result) -> str | None:
    canvas, study, curve = Canvas(result, 60), result.study, by_limit("gain", "budget")
    curves = {m: p for m in [*study.models, "flat", "best_mix"] if (p := canvas.points(curve, m, study.objective))}
    if not curves:
        return None
    xs = np.concatenate([points["x"] for points in curves.values()])
    ys = np.concatenate([points[name] for points in curves.values() for name in ("y", "low", "high")])
    x_range, y_range = (np.nanmin(xs), np.nanmax(xs)), (np.nanmin(ys), np.nanmax(ys))

    def path(x: np.ndarray, y: np.ndarray) -> str:
        across, up = np.interp(x, x_range, (_LEFT, _RIGHT)), np.interp(y, y_range, (_BOTTOM, _TOP))
        return " ".join(f"{a:.0f},{b:.1f}" for a, b in zip(across, up, strict=True) if np.isfinite(a + b))

    parts = [f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#8a8a8a"/>']
    for at, (model, points) in enumerate(curves.items()):
        x, (colour, dash) = points["x"], canvas.pen(model)
        if model in study.models:
            band = path(np.append(x, x[::-1]), np.append(points["low"], points["high"][::-1]))
            parts.append(f'<polygon points="{band}" fill="{colour}" opacity="0.15"/>')
        dashes = "" if dash == "solid" else ' stroke-dasharray="5 4"'
        parts.append(
            f'<polyline points="{path(x, points["y"])}" fill="none" stroke="{colour}" stroke-width="2"{dashes}/>'
        )
        parts.append(_text(_RIGHT + 12, _TOP + 10 + min(18, 280 / len(curves)) * at, model[:20], colour=colour))
    for share in (0, 0.5, 1):
        x_at, y_at = _LEFT + share * (_RIGHT - _LEFT), _BOTTOM + share * (_TOP - _BOTTOM)
        parts.append(_text(x_at, _BOTTOM + 16, digits(np.interp(share, (0, 1), x_range)), "middle"))
        parts.append(_text(_LEFT - 6, y_at + 4, digits(np.interp(share, (0, 1), y_range)), "end"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 34, "extra cost per unit", "middle"))
    parts.append(_text(8, 16, f"gain in {study.objective} per unit"))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="334" font-family="sans-serif" font-size="12">'
        f'<rect width="620" height="334" fill="white"/>{"".join(parts)}</svg>'
    )
