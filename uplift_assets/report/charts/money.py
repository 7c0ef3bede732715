"""What the money buys. These are drawn from the curves by limit, so at a study's limits they are its tables."""

import itertools

import numpy as np

from uplift_assets.report.canvas import Canvas
from uplift_assets.report.marks import PERCENT, Figure, Points, Variants, dots, figure, line, rule, wrapped
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.findings import WHOLE_BAND, by_limit
from uplift_assets.study.settings import AS_IT_STANDS, BEST

COST = "extra cost per unit"
_BUDGET = f"budget ({COST})"


def _limit_rules(canvas: Canvas, axis: str, traces: list[Figure]) -> list[Figure]:
    widest = max((np.nan_to_num(trace["x"]).max() for trace in traces), default=0)
    limits = [at for at in canvas.limits(axis) if at <= widest]
    name = words.place(canvas.study, axis, limits[0]) if len(limits) == 1 else f"the study's {axis.replace('_', ' ')}s"
    return [rule("x", at, None if place else name) for place, at in enumerate(limits)]


def _lines(canvas: Canvas, metric: str, axis: str, outcome: str) -> list[Figure]:
    study, traces = canvas.study, []
    for model in [*study.models, *study.without_a_model]:
        points = canvas.points(by_limit(metric, axis), model, outcome)
        if points and metric == "roi":  # the first few units spent give a band that would dwarf the rest
            is_early = (points["x"] < 0.05 * points["x"].max()) & ~np.isin(points["x"], canvas.limits(axis))
            points = {name: values[~is_early] for name, values in points.items()}
        traces += canvas.model_line(model, points, band=model in study.models and not study.is_rule(model))
    return traces


def _point(x: float, y: Range) -> Points:
    return {"x": np.array([x]), "y": np.array([y.estimate]), "low": np.array([y.low]), "high": np.array([y.high])}


def _arms(canvas: Canvas, metric: str, axis: str, outcome: str) -> list[Figure]:
    """Each arm, given to everybody. The page hides a label that has no room, and the legend still names it."""
    places = {arm: canvas.points("arms", "flat", canvas.study.objective, arm) for arm in canvas.treated}
    along = {arm: point["x" if axis == "budget" else "subsidy_rate"][0] for arm, point in places.items() if point}
    traces = []
    for arm, x in along.items():
        y = canvas.numbers.range("flat", metric, outcome, arm)
        label = {"text": [wrapped(arm, 18)], "mode": "markers+text"}
        label["textposition"] = "top left" if x > max(along.values()) / 2 else "bottom right"
        traces += [dots(arm, _point(x, y), canvas.arm_colour(arm)) | label] if np.isfinite(y.estimate) else []
    return traces


def _own_points(canvas: Canvas, metric: str, axis: str, outcome: str) -> list[Figure]:
    """Each rule as it stands, and for the net gain each model at its best budget."""
    study, traces = canvas.study, []
    for model in study.models:
        limit = AS_IT_STANDS if study.is_rule(model) else BEST
        x = canvas.numbers.range(model, "spent", None, None, *limit).estimate
        if axis != "budget" and (path := canvas.points("ras", model, study.objective)):
            x = path["subsidy_rate"][-1]
        y = canvas.numbers.range(model, metric, outcome, None, *limit)
        if np.isfinite(y.estimate) and (study.is_rule(model) or metric == "net_gain"):
            name = f"{model} {'as it stands' if study.is_rule(model) else 'at its best budget'}"
            traces.append(dots(name, _point(x, y), canvas.pen(model)[0], symbol="diamond", size=11))
    return traces


def gain(canvas: Canvas) -> Variants:
    study = canvas.study
    axes = {"cost": "budget"} | ({"subsidy rate": "subsidy_rate"} if study.revenue else {})
    choices = reversed(axes) if study.decision.subsidy_rates else axes
    for outcome, against, show in itertools.product(study.data.outcomes, choices, ["gain", "ROI"]):
        axis, (metric, of_an_arm) = axes[against], ("gain", "ate") if show == "gain" else ("roi", "arm_roi")
        traces = _lines(canvas, metric, axis, outcome)
        traces += _own_points(canvas, metric, axis, outcome) + _arms(canvas, of_an_arm, axis, outcome)
        y_title = canvas.gain_title(outcome) + (" spent" if show == "ROI" else "")
        layout = {"shapes": _limit_rules(canvas, axis, traces), "xaxis": {} if axis == "budget" else PERCENT}
        drawn = figure(traces, _BUDGET if axis == "budget" else against, y_title, **layout)
        yield {"outcome": outcome, "against": against, "show": show}, drawn


def net_gain(canvas: Canvas) -> Variants:
    asked = ("net_gain", "budget", canvas.study.objective)
    traces = _lines(canvas, *asked) + _own_points(canvas, *asked)
    yield {}, figure(traces, _BUDGET, "net gain per unit", shapes=_limit_rules(canvas, "budget", traces))


def difference(canvas: Canvas) -> Variants:
    study = canvas.study
    for baseline in dict.fromkeys([study.baseline, *study.without_a_model]):
        curves = {model: canvas.points(WHOLE_BAND, model, study.objective, "", baseline) for model in study.models}
        traces = [trace for model, points in curves.items() for trace in canvas.model_line(model, points)]
        title = f"difference in {canvas.gain_title(study.objective)}"
        yield {"against": baseline}, figure(traces, _BUDGET, title, shapes=_limit_rules(canvas, "budget", traces))


def arm_mix(canvas: Canvas) -> Variants:
    curve = by_limit("policy_share", "budget")
    for model in canvas.challengers_first:
        traces = []
        for arm in reversed(canvas.arms_of(curve, model)):
            points, colour = canvas.points(curve, model, "", arm), canvas.arm_colour(arm)
            traces += line(arm, points, colour, shade=0, stackgroup="arms", fillcolor=colour)
            traces[-1]["line"] = {"color": "white", "width": 0.5}
        layout = {"yaxis": PERCENT | {"range": [0, 1]}, "shapes": _limit_rules(canvas, "budget", traces)}
        yield {"model": model}, figure(traces, _BUDGET, "share of units", **layout)


def promised(canvas: Canvas) -> Variants:
    outcome = canvas.study.objective
    for model in canvas.challengers_first:
        colour = canvas.pen(model)[0]
        if traces := line("promised", canvas.points("promised", model, outcome), colour, "dot", shade=0):
            traces += line("measured", canvas.points("ras", model, outcome), colour)
        yield {"model": model}, figure(traces, COST, canvas.gain_title(outcome))
