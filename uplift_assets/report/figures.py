"""The figures that the report and `result.plot` share, each with how to read it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.report.canvas import Canvas
from uplift_assets.report.charts import money, ranking, steadiness
from uplift_assets.report.marks import Figure, Variants
from uplift_assets.results.result import Result

if TYPE_CHECKING:
    import plotly.graph_objects


class Chart(NamedTuple):
    title: str
    how_to_read: str
    draw: Callable[[Canvas], Variants]

    def variants(self, canvas: Canvas) -> list[tuple[dict[str, str], Figure]]:
        return [(choices, figure) for choices, figure in self.draw(canvas) if figure["data"]]


def _per_arm(curve: str, x_title: str, y_title: str) -> Callable[[Canvas], Variants]:
    return partial(ranking.per_arm, curve=curve, x_title=x_title, y_title=y_title)


_SHARE = "share of rows, best first"
CHARTS = {
    "ras": Chart(
        "What each model earns as the budget grows",
        "Higher is better. Each round point gives everybody that one arm, and a model earns its keep above them. "
        "flat moves everybody from arm to arm, and best_mix is the best that can be done with no model.",
        money.gain,
    ),
    "net_gain": Chart(
        "What is left after the cost",
        "Above zero it pays. A line's top is partly luck, so the diamond, which allows for that, lies under it.",
        money.net_gain,
    ),
    "difference": Chart(
        "The difference along the budget",
        "Where the whole band is above zero, the model wins at that budget. This band holds at all budgets "
        "together, so it is wider than the interval at any one of them.",
        money.difference,
    ),
    "arm_mix": Chart(
        "Who gets which arm",
        "Read upwards from your budget to see the mix of arms that the model would hand out.",
        money.arm_mix,
    ),
    "promised": Chart(
        "Promised against measured",
        "A dotted line above the solid one means that the model promises more than it delivers.",
        money.promised,
    ),
    "intervals": Chart(
        "How sure the difference is",
        "A bar that crosses zero settles nothing. The verdict's is wider than a plain interval, to keep false wins "
        "rare over all its challengers and looks. A wider one by day or week points to shocks that hit everybody.",
        steadiness.intervals,
    ),
    "concentration": Chart(
        "Does it rest on a few clients?",
        "A bar near 100% means that one client makes the whole difference.",
        steadiness.concentration,
    ),
    "segments": Chart(
        "In each segment",
        "The verdict's difference for each segment alone, with plain intervals. "
        "Among many segments, one will stand out by chance.",
        steadiness.segments,
    ),
    "trend": Chart(
        "Day by day",
        "Single days are noisy: look for a gap that opens or closes over time.",
        steadiness.trend,
    ),
    "steps": Chart(
        "RAS curve",
        "Every step in order of predicted ROI, also those at which a model would stop. RAS gain is its mean over flat.",
        ranking.every_step,
    ),
    "qini": Chart(
        "Qini curve",
        "The further it bows above the dotted line, the better the model finds those whom this arm moves.",
        _per_arm("qini", _SHARE, "extra {} among the treated"),
    ),
    "uplift": Chart(
        "Uplift curve",
        "The Qini curve, scaled as if every row so far had been treated.",
        _per_arm("uplift", _SHARE, "extra {} if all were treated"),
    ),
    "aucc": Chart(
        "Cost curve",
        "Rows in order of predicted ROI. A steep start means that the first money is well spent.",
        _per_arm("aucc", "extra cost among the treated", "extra {} among the treated"),
    ),
    "decile": Chart(
        "Uplift by decile",
        "A good model's bars fall from left to right.",
        ranking.deciles,
    ),
    "toc": Chart(
        "Targeting curve (TOC)",
        "How much more than average the top of the ranking responds. Above zero is better than random.",
        _per_arm("toc", _SHARE, "effect on {}, over the average"),
    ),
    "mt_aucc": Chart(
        "Cost curve over all arms (MT-AUCC)",
        "Steps between neighbouring arms in order of predicted ROI. Above the dotted line is better than random.",
        _per_arm("mt_aucc", "extra cost per unit", "extra {} per unit"),
    ),
    "group_ratio": Chart(
        "Was the trial random along the ranking?",
        "Every line should wander around 1. A slope or a bulge means that the arm depended on what the model sees.",
        ranking.group_ratio,
    ),
}


def plot(result: Result, name: str | None, choices: dict[str, str]) -> "plotly.graph_objects.Figure":
    from plotly.graph_objects import Figure as PlotlyFigure

    name = name or ("ras" if result.study.kind == "uplift" else "intervals")
    if name not in CHARTS:
        raise InputError(f"There is no figure {name!r}. {suggestion(name, CHARTS)}")
    canvas = Canvas(result)
    variants = CHARTS[name].variants(canvas)
    if not variants:
        held = [other for other, chart in CHARTS.items() if chart.variants(canvas)]
        raise InputError(f"This result has nothing to draw for {name!r}. It has {listing(held, 20)}.")
    for key, value in choices.items():
        if key not in variants[0][0]:
            raise InputError(f"{name!r} has no choice of {key!r}. It has {listing(variants[0][0]) or 'none'}.")
        offered = dict.fromkeys(chosen[key] for chosen, _ in variants)
        variants = [(chosen, figure) for chosen, figure in variants if chosen[key] == str(value)]
        if not variants:
            raise InputError(f"{name!r} has no {key} {value!r}. {suggestion(str(value), offered)}")
    return PlotlyFigure(variants[0][1])
