"""Each chart, as a series of variants: what the reader chose, and the figure for it."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from uplift_assets.report.canvas import GREY, Canvas, Figure, Points, figure, line, plain, rule, whiskers
from uplift_assets.results import words
from uplift_assets.results.findings import WHOLE_BAND
from uplift_assets.results.tables import verdict_comparisons
from uplift_assets.stats.paths import divide

Variants = Iterator[tuple[dict[str, str], Figure]]
_COST = "extra cost per unit"
_PERCENT = {"tickformat": ".3~%", "hoverformat": ".3~%"}


def _gain_title(canvas: Canvas, outcome: str) -> str:
    is_avoided = canvas.study.sign < 0 and outcome == canvas.study.objective
    return f"{outcome} avoided per unit" if is_avoided else f"extra {outcome} per unit"


def _limit_rules(canvas: Canvas, axis: str, widest: float) -> list[Figure]:
    limits = [at for kind, at in canvas.study.spending_limits if kind == axis and at is not None and at <= widest]
    return [
        rule("x", at, "" if place else f" {words.place(canvas.study, axis, at)}") for place, at in enumerate(limits)
    ]


def _shown(points: Points, against: str, show: str) -> Points:
    if points and show == "ROI":
        # The first few units spent give a ratio that is all noise.
        cost = np.where(points["x"] > 0.03 * points["x"].max(), points["x"], 0)
        points = points | {name: divide(points[name], cost) for name in ("y", "low", "high")}
    return points | {"x": points["subsidy_rate"]} if points and against == "subsidy rate" else points


def _ras_points(canvas: Canvas, model: str, outcome: str, against: str) -> Points:
    in_own_order = canvas.points("ras_at_rate", model, outcome) if against == "subsidy rate" else {}
    return in_own_order or canvas.points("ras", model, outcome)


def ras(canvas: Canvas) -> Variants:
    study = canvas.study
    axes = ["cost", "subsidy rate"] if study.revenue else ["cost"]
    if study.decision.subsidy_rates:
        axes.reverse()
    for outcome, against, show in itertools.product(study.data.outcomes, axes, ["gain", "ROI"]):
        traces = [
            trace
            for model in [*study.models, *(["flat"] if show == "ROI" else ["flat", "best_mix"])]
            for trace in canvas.model_line(
                model, _shown(_ras_points(canvas, model, outcome, against), against, show), band=model in study.models
            )
        ]
        arms = {arm: _shown(canvas.points("arms", "flat", outcome, arm), against, show) for arm in canvas.treated}
        if arms := {arm: point for arm, point in arms.items() if point}:
            x, y, low, high = (np.concatenate([p[name] for p in arms.values()]) for name in ("x", "y", "low", "high"))
            marks: Figure = {
                "mode": "markers+text",
                "text": [plain(arm) for arm in arms],
                "textposition": ["top left" if at == x.max() else "bottom right" for at in x],
            }
            marks |= {"error_y": whiskers(y, low, high) | {"color": GREY}, "showlegend": False, "cliponaxis": False}
            traces += canvas.model_line("flat", {"x": x, "y": y}, band=False, marker={"color": "#444444"}, **marks)
        is_rate = against == "subsidy rate"
        widest = max((np.nan_to_num(trace["x"]).max() for trace in traces), default=0)
        yield (
            {"outcome": outcome, "against": against, "show": show},
            figure(
                traces,
                "subsidy rate" if is_rate else _COST,
                _gain_title(canvas, outcome).replace("per unit", "per unit spent" if show == "ROI" else "per unit"),
                xaxis=_PERCENT if is_rate else {},
                shapes=_limit_rules(canvas, "subsidy_rate" if is_rate else "budget", widest),
                height=440,
            ),
        )


def net_gain(canvas: Canvas) -> Variants:
    study = canvas.study
    traces = [
        trace
        for model in [*study.models, "flat"]
        for trace in canvas.model_line(model, canvas.points("net_gain", model, study.objective), band=model != "flat")
    ]
    rules = _limit_rules(canvas, "budget", max((trace["x"].max() for trace in traces), default=0))
    yield {}, figure(traces, _COST, "net gain per unit", shapes=rules)


def difference(canvas: Canvas) -> Variants:
    study = canvas.study
    for baseline in dict.fromkeys([study.baseline, "flat", "best_mix"]):
        curves = {model: canvas.points(WHOLE_BAND, model, study.objective, "", baseline) for model in study.models}
        traces = [trace for model, points in curves.items() for trace in canvas.model_line(model, points, mode="lines")]
        rules = _limit_rules(canvas, "budget", max((trace["x"].max() for trace in traces), default=0))
        title = f"difference in {_gain_title(canvas, study.objective)}"
        yield {"against": baseline}, figure(traces, f"budget ({_COST})", title, shapes=rules)


def arm_mix(canvas: Canvas) -> Variants:
    for model in _challengers_first(canvas):
        traces = []
        for arm in reversed(canvas.arms_of("arm_mix", model)):
            points, colour = canvas.points("arm_mix", model, "", arm), canvas.arm_colour(arm)
            # Measured cost can step backwards, which a stack cannot.
            _, rising = np.unique(np.maximum.accumulate(points["x"])[::-1], return_index=True)
            points = {"x": np.maximum.accumulate(points["x"])[::-1][rising], "y": points["y"][::-1][rising]}
            traces += line(arm, points, colour, shade=0, stackgroup="arms", fillcolor=colour)
            traces[-1]["line"] = {"color": "white", "width": 0.5}
        yield {"model": model}, figure(traces, _COST, "share of units", yaxis=_PERCENT | {"range": [0, 1]})


def promised(canvas: Canvas) -> Variants:
    outcome = canvas.study.objective
    for model in _challengers_first(canvas):
        colour = canvas.pen(model)[0]
        if traces := line("promised", canvas.points("promised", model, outcome), colour, "dot", shade=0):
            traces += line("measured", canvas.points("ras", model, outcome), colour)
        yield {"model": model}, figure(traces, _COST, _gain_title(canvas, outcome))


def _challengers_first(canvas: Canvas) -> list[str]:
    return sorted(canvas.study.models, key=lambda model: model == canvas.study.baseline)


def per_arm(canvas: Canvas, curve: str, x_title: str, y_title: str) -> Variants:
    outcome = canvas.study.objective
    for arm in [""] if curve == "mt_aucc" else canvas.treated:
        curves = {model: canvas.points(curve, model, outcome, arm) for model in canvas.study.models}
        traces = [trace for model, points in curves.items() for trace in canvas.model_line(model, points)]
        if traces and curve != "toc":
            chord = {name: traces[-1][name][[0, -1]] for name in "xy"}
            traces += line("random order", chord, GREY, "dot", shade=0)
        axis = _PERCENT if x_title.startswith("share") else {}
        yield {"arm": arm} if arm else {}, figure(traces, x_title, y_title.format(outcome), xaxis=axis)


def deciles(canvas: Canvas) -> Variants:
    outcome = canvas.study.objective
    for arm in canvas.treated:
        traces = [
            {"type": "bar", "name": plain(model), "x": np.round(10 * points["x"]), "y": points["y"]}
            | {
                "marker": {"color": canvas.pen(model)[0]},
                "error_y": whiskers(points["y"], points["low"], points["high"]),
            }
            for model in canvas.study.models
            if (points := canvas.points("decile", model, outcome, arm))
        ]
        title = "tenth of the ranking, best first"
        yield {"arm": arm}, figure(traces, title, _gain_title(canvas, outcome), xaxis={"dtick": 1})


def group_ratio(canvas: Canvas) -> Variants:
    for model in _challengers_first(canvas):
        arms = canvas.arms_of("group_ratio", model)
        traces = [
            trace
            for arm in arms
            for trace in line(
                arm, canvas.points("group_ratio", model, "", arm), canvas.arm_colour(arm), shade=0.3 / len(arms)
            )
        ]
        titles = "place in the ROI ranking, best first", "arm's share, over its usual share"
        yield {"model": model}, figure(traces, *titles, xaxis=_PERCENT, shapes=[rule("y", 1)])


def _by_category(traces: list[Figure], labels: list[str], x_title: str, **layout: object) -> Figure:
    """One row for each label, top down. Rows are numbers, so that labels such as 007 stay as they are."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": [plain(_short(label)) for label in labels]}
    axis = ticks | {"range": [len(labels) - 0.5, -0.5], "zeroline": False, "showgrid": False}
    return figure(traces, x_title, "", yaxis=axis, height=130 + max(26, 14 * len(traces)) * len(labels), **layout)


def _short(label: str) -> str:
    return label if len(label) <= 28 else label[:27] + "…"


def concentration(canvas: Canvas) -> Variants:
    for model, rows in canvas.result.influence.groupby("model", sort=False):
        rows = rows.head(10)
        bars: Figure = {
            "type": "bar",
            "orientation": "h",
            "name": plain(model),
            "marker": {"color": canvas.pen(model)[0]},
        }
        bars |= {"x": rows["share"].to_numpy(), "y": np.arange(len(rows)), "hoverinfo": "x"}
        bars |= {"text": rows["share"].map(words.percent).tolist(), "textposition": "outside", "cliponaxis": False}
        labels = [f"client {rank}" for rank in range(1, len(rows) + 1)]
        # Always up to 100%, so that a small share looks small.
        axis = _PERCENT | {"range": [min(rows["share"].min(), 0) * 1.2 - 0.2, max(rows["share"].max() * 1.2, 1)]}
        if rows["share"].notna().any():
            yield {"model": model}, _by_category([bars], labels, "share of the net difference", xaxis=axis)


def _forest(canvas: Canvas, rows: pd.DataFrame, labels: pd.Series) -> Figure:
    names, models = list(dict.fromkeys(labels)), list(dict.fromkeys(rows["model"]))
    traces = []
    for at, model in enumerate(models):
        own = rows[rows["model"] == model]
        estimate, low, high = (own[name].to_numpy() for name in ("estimate", "low", "high"))
        y = np.array([names.index(label) for label in labels[own.index]]) + 0.7 * ((at + 0.5) / len(models) - 0.5)
        dots = {
            "type": "scatter",
            "mode": "markers",
            "name": plain(model),
            "x": estimate,
            "y": y,
            "hoverinfo": "x+name",
        }
        traces.append(dots | {"marker": {"color": canvas.pen(model)[0]}, "error_x": whiskers(estimate, low, high)})
    title = f"difference from {_short(canvas.study.baseline)}"
    return _by_category(traces, names, title, xaxis={"rangemode": "tozero"}, shapes=[rule("x", 0)])


def intervals(canvas: Canvas) -> Variants:
    rows = verdict_comparisons(canvas.study, canvas.result.comparisons)
    rows = rows[(rows["segment"] == "all") & rows["low"].notna()]
    yield {}, _forest(canvas, rows, "drawing " + rows["resample"] + "s")


def segments(canvas: Canvas) -> Variants:
    rows = verdict_comparisons(canvas.study, canvas.result.comparisons)
    rows = rows[rows["resample"] == "client"]
    if rows["segment"].nunique() > 1:
        yield {}, _forest(canvas, rows, rows["segment"])


def trend(canvas: Canvas) -> Variants:
    study, days = canvas.study, canvas.result.trend.pivot(index="date", columns="model", values="estimate")
    if len(days) < 2:
        return
    levels = days.filter(list(dict.fromkeys([*study.models, study.baseline])))  # with no limit, a rule has no value
    changes = days.filter(study.challengers).sub(days[study.baseline], axis=0)
    for show, table in ((f"difference from {study.baseline}", changes), ("each model", levels)):
        mode = "lines+markers" if len(days) < 60 else "lines"
        traces = [
            trace
            for model, values in table.items()
            for trace in canvas.model_line(
                model, {"x": days.index.tolist(), "y": values.to_numpy()}, band=False, mode=mode
            )
        ]
        axes = {"xaxis": {"type": "date", "hoverformat": "%Y-%m-%d"}, "yaxis": {"rangemode": "tozero"}}
        yield {"show": show}, figure(traces, "", words.verdict_quantity(study), **axes)
