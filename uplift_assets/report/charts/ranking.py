"""How well each model ranks, and whether the trial was random along its ranking."""

import numpy as np

from uplift_assets.report.canvas import Canvas
from uplift_assets.report.charts.money import COST
from uplift_assets.report.marks import GREY, PERCENT, Variants, figure, hover, line, plain, rule, whiskers


def every_step(canvas: Canvas) -> Variants:
    study = canvas.study
    traces = [
        trace
        for model in [*(name for name in study.models if not study.is_rule(name)), "flat"]
        for trace in canvas.model_line(model, canvas.points("ras", model, study.objective), band=model != "flat")
    ]
    if len(traces) > 1:
        yield {}, figure(traces, COST, canvas.gain_title(study.objective))


def per_arm(canvas: Canvas, curve: str, x_title: str, y_title: str) -> Variants:
    outcome = canvas.study.objective
    for arm in [""] if curve == "mt_aucc" else canvas.treated:
        curves = {model: canvas.points(curve, model, outcome, arm) for model in canvas.study.models}
        traces = [trace for model, points in curves.items() for trace in canvas.model_line(model, points)]
        if traces and curve != "toc":
            chord = {name: traces[-1][name][[0, -1]] for name in "xy"}
            traces += line("random order", chord, GREY, "dot", shade=0)
        axis = PERCENT if x_title.startswith("share") else {}
        yield {"arm": arm} if arm else {}, figure(traces, x_title, y_title.format(outcome), xaxis=axis)


def deciles(canvas: Canvas) -> Variants:
    outcome = canvas.study.objective
    for arm in canvas.treated:
        traces = [
            {"type": "bar", "name": plain(model), "x": np.round(10 * points["x"]), "y": points["y"]}
            | {"marker": {"color": canvas.pen(model)[0]}, "error_y": whiskers(points, "y"), **hover(points)}
            for model in canvas.study.models
            if (points := canvas.points("decile", model, outcome, arm))
        ]
        title = "tenth of the ranking, best first"
        yield {"arm": arm}, figure(traces, title, canvas.gain_title(outcome), xaxis={"dtick": 1})


def group_ratio(canvas: Canvas) -> Variants:
    for model in canvas.challengers_first:
        arms = canvas.arms_of("group_ratio", model)
        traces = [
            trace
            for arm in arms
            for trace in line(
                arm, canvas.points("group_ratio", model, "", arm), canvas.arm_colour(arm), shade=0.3 / len(arms)
            )
        ]
        titles = "place in the ranking, best first", "arm's share, over its usual one"
        yield {"model": model}, figure(traces, *titles, xaxis=PERCENT, shapes=[rule("y", 1)])
