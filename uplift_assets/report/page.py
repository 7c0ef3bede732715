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
from uplift_assets.report.layout import HALF_WIDTH, SLIDER, VERDICTS, Section, sections
from uplift_assets.report.slider import Slider, budget_slider
from uplift_assets.report.table import Table
from uplift_assets.results.result import Result

_FIGURE_BYTES = 2_400_000  # with plotly itself and the tables, under 8 MB
_THINNINGS = [(100, 1000), (50, 1000), (20, 1000), (20, 12), (12, 3)]  # points of a curve, variants of a chart


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("uplift_assets.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(name)


def _packed(values: np.ndarray) -> dict[str, str]:
    """plotly's typed arrays: a third the size of digits."""
    with np.errstate(over="ignore"):
        packed = {"dtype": "f4", "bdata": base64.b64encode(values.astype("<f4").tobytes()).decode()}
    return packed | ({"shape": ",".join(map(str, values.shape))} if values.ndim > 1 else {})


def _figures(blocks: Blocks, names: list[str], slider: Slider | None) -> tuple[dict[str, Any], str]:
    for points, most in _THINNINGS:
        canvas = Canvas(blocks.result, points, blocks.numbers)
        figures = {name: variants[:most] for name in names if (variants := CHARTS[name].variants(canvas))}
        data = {"figures": figures, "slider": slider and {"labels": slider.labels, "cells": slider.cells}}
        encoded = json.dumps(data, default=_packed, separators=(",", ":"))
        if len(encoded) < _FIGURE_BYTES:
            break
    return figures, encoded.replace("<", "\\u003c")  # no name can end the script element


def _filled(section: Section, held: set[str]) -> Section:
    """Without what this result lacks."""
    items: list[Table | str] = []
    for item in section.items:
        items += item.in_parts() if isinstance(item, Table) else {item} & held
    return section._replace(items=items)


def report_html(result: Result) -> str:
    blocks = Blocks(result)
    layout = sections(blocks)
    named = [item for section in layout for item in section.items if isinstance(item, str)]
    slider = budget_slider(Canvas(result, numbers=blocks.numbers), blocks.brief) if SLIDER in named else None
    figures, encoded = _figures(blocks, [name for name in named if name in CHARTS], slider)
    controls = {
        name: {key: list(dict.fromkeys(chosen[key] for chosen, _ in variants)) for key in variants[0][0]}
        for name, variants in figures.items()
    }
    held = {*figures, *(name for name, is_held in {SLIDER: slider, VERDICTS: blocks.notices()}.items() if is_held)}
    return _template("page.html").render(
        study=result.study,
        blocks=blocks,
        sections=[filled for section in layout if (filled := _filled(section, held)).items],
        half_width=HALF_WIDTH,
        slider=slider,
        charts=CHARTS,
        controls=controls,
        figures=encoded,
        plotly=get_plotlyjs(),
        version=VERSION,
    )


def notebook_html(result: Result) -> str:
    return _template("notebook.html").render(blocks=Blocks(result))
