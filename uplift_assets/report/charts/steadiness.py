"""How sure a difference is, and whether it holds across clients, segments and days."""

import numpy as np
import pandas as pd

from uplift_assets.report.canvas import Canvas
from uplift_assets.report.marks import PERCENT, Figure, Variants, dots, figure, plain, rule, wrapped
from uplift_assets.results import words
from uplift_assets.results.tables import rows_of

_LABEL_WIDTH, _LINE_HEIGHT = 17, 17


def _by_category(traces: list[Figure], labels: list[str], x_title: str, **layout: object) -> Figure:
    """One row for each label, top down. Rows are numbers, so that labels such as 007 stay as they are."""
    texts = [wrapped(label, _LABEL_WIDTH) for label in labels]
    axis = {"tickvals": list(range(len(labels))), "ticktext": texts, "range": [len(labels) - 0.5, -0.5]}
    lines = max((text.count("<br>") + 1 for text in texts), default=1)
    height = 110 + max(_LINE_HEIGHT * lines + 10, 14 * len(traces)) * len(labels)
    return figure(traces, x_title, "", yaxis=axis | {"zeroline": False, "showgrid": False}, height=height, **layout)


def concentration(canvas: Canvas) -> Variants:
    for model, rows in canvas.result.influence.groupby("model", sort=False):
        shares = rows["share"].head(10)
        bars: Figure = {"type": "bar", "orientation": "h", "name": plain(model), "hoverinfo": "x"}
        bars |= {"x": shares.to_numpy(), "y": np.arange(len(shares)), "marker": {"color": canvas.pen(model)[0]}}
        labels = [f"client {rank}: {words.percent(share)}" for rank, share in enumerate(shares, 1)]
        # Always up to 100%, so that a small share looks small.
        axis = PERCENT | {"range": [min(shares.min(), 0) * 1.1, max(shares.max() * 1.1, 1)]}
        if shares.notna().any():
            yield {"model": model}, _by_category([bars], labels, "share of the difference", xaxis=axis)


def _forest(canvas: Canvas, rows: pd.DataFrame) -> Figure:
    """A row of the chart for each `label`."""
    names, models = list(dict.fromkeys(rows["label"])), list(dict.fromkeys(rows["model"]))
    traces = []
    for at, model in enumerate(models):
        own = rows[rows["model"] == model]
        y = np.array([names.index(label) for label in own["label"]]) + 0.7 * ((at + 0.5) / len(models) - 0.5)
        points = {"x": own["estimate"].to_numpy(), "y": y, "low": own["low"].to_numpy(), "high": own["high"].to_numpy()}
        traces.append(dots(model, points, canvas.pen(model)[0], along="x"))
    return _by_category(traces, names, "difference", xaxis={"rangemode": "tozero"}, shapes=[rule("x", 0)])


def _verdicts(canvas: Canvas) -> pd.DataFrame:
    return canvas.result.verdicts[canvas.result.verdicts["baseline"] == canvas.study.baseline]


def _differences(canvas: Canvas) -> pd.DataFrame:
    """From the baseline, on what each challenger's verdict is about."""
    study, rows = canvas.study, canvas.result.comparisons
    rows, metrics = rows[rows["baseline"] == study.baseline], _verdicts(canvas).set_index("model")["metric"]
    measure = study.verdict_measure
    each = [
        rows_of(rows[rows["model"] == model], measure._replace(metric=metrics.get(model, measure.metric)))
        for model in study.challengers
    ]
    return pd.concat(each) if each else rows[:0]


def intervals(canvas: Canvas) -> Variants:
    rows, level = _differences(canvas), words.percent(canvas.study.estimate.confidence)
    rows = rows[rows["segment"] == "all"]
    both = [_verdicts(canvas).assign(label="the verdict"), rows.assign(label=f"plain {level}, by " + rows["resample"])]
    if both := [
        each.loc[each["low"].notna(), ["label", "model", "estimate", "low", "high"]] for each in both if len(each)
    ]:
        yield {}, _forest(canvas, pd.concat(both))


def segments(canvas: Canvas) -> Variants:
    rows = _differences(canvas).query("resample == 'client'")
    if rows["segment"].nunique() > 1:
        yield {}, _forest(canvas, rows.assign(label=rows["segment"]))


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
        dates: Figure = {"type": "date", "hoverformat": "%Y-%m-%d", "tickformat": "%e %b"}
        dates |= {"dtick": 86_400_000} if len(days) < 6 else {}  # or there would be ticks within a day
        title = words.verdict_quantity(study)
        yield {"show": show}, figure(traces, "", title, xaxis=dates, yaxis={"rangemode": "tozero"})
