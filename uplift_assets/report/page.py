"""report.html: one file that needs no network."""

import base64
import json
from functools import cache
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from uplift_assets.files.release import VERSION
from uplift_assets.report.blocks import Blocks
from uplift_assets.report.canvas import Canvas
from uplift_assets.report.figures import CHARTS
from uplift_assets.results.result import Result

_FIGURE_BYTES = 2_400_000  # with plotly itself and the tables, under 8 MB
_THINNINGS = [(240, 1000), (60, 1000), (20, 1000), (20, 12), (12, 3)]  # points of a curve, variants of a chart


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("uplift_assets.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(name)


def _packed(values: np.ndarray) -> dict[str, str]:
    """plotly's typed arrays: a third the size of digits."""
    with np.errstate(over="ignore"):
        return {"dtype": "f4", "bdata": base64.b64encode(values.astype("<f4").tobytes()).decode()}


def _figures(result: Result) -> tuple[dict[str, Any], str]:
    for points, most in _THINNINGS:
        canvas = Canvas(result, points)
        figures = {name: variants[:most] for name, chart in CHARTS.items() if (variants := chart.variants(canvas))}
        encoded = json.dumps(figures, default=_packed, separators=(",", ":"))
        if len(encoded) < _FIGURE_BYTES:
            break
    return figures, encoded.replace("<", "\\u003c")  # no name can end the script element


def report_html(result: Result) -> str:
    figures, encoded = _figures(result)
    controls = {
        name: {key: list(dict.fromkeys(chosen[key] for chosen, _ in variants)) for key in variants[0][0]}
        for name, variants in figures.items()
    }
    return _template("page.html").render(
        study=result.study,
        blocks=Blocks(result),
        charts=CHARTS,
        controls=controls,
        figures=encoded,
        plotly=get_plotlyjs(),
        version=VERSION,
    )


def notebook_html(result: Result) -> str:
    return _template("notebook.html").render(study=result.study, blocks=Blocks(result))
