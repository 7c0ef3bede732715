"""What each model does at each position of the page's budget slider."""

from typing import NamedTuple

import numpy as np

from uplift_assets.report.brief import Brief
from uplift_assets.report.canvas import Canvas
from uplift_assets.report.table import Table
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.findings import by_limit
from uplift_assets.results.money import amount, for_whom
from uplift_assets.study import Study
from uplift_assets.study.settings import BEST


class Slider(NamedTuple):
    labels: list[str]
    cells: list[list[list[str]]]  # by position, model and column
    start: int
    table: Table  # as at the start


def _label(study: Study, axis: str, at: float) -> str:
    if axis != "budget":
        return f"subsidy rate {words.percent(at)}"
    in_all = amount(study, Range(at, at, at), study.decision.currency)
    return f"budget {in_all}, which is {words.digits(at)} per unit"


def _start(canvas: Canvas, model: str | None, grid: np.ndarray) -> int:
    """Where the verdict is read, or as near as the slider goes."""
    study, limit = canvas.study, canvas.study.verdict_limit
    if limit is None:
        return len(grid) // 2 if study.models else len(grid) - 1
    model = model or study.baseline
    at = canvas.numbers.range(model, "spent", None, None, *limit).estimate if limit.at is None else limit.at
    return int(np.abs(grid - np.nan_to_num(at)).argmin())


def budget_slider(canvas: Canvas, brief: Brief) -> Slider | None:
    """In the same totals as the first screen."""
    study, objective = brief.study, canvas.study.objective
    axis = "subsidy_rate" if study.decision.subsidy_rates else "budget"
    columns = {"spends": ("spent", ""), f"gains, in {words.gained(study)}": ("gain", objective)}
    columns |= {"nets": ("net_gain", objective)} if study.decision.value else {}
    curves = {
        model: [
            canvas.points(by_limit(metric, axis), model, outcome, whole=True) for metric, outcome in columns.values()
        ]
        for model in [*study.models, "best_mix"]
    }
    if not all(curves["best_mix"]):
        return None
    grid = curves["best_mix"][0]["x"]

    def text(points: dict[str, np.ndarray], at: int) -> str:
        if not points or len(points["x"]) != len(grid) or points["x"][at] != grid[at]:  # it was live on other days
            return "–"
        found = Range(points["y"][at], points["low"][at], points["high"][at])
        return amount(study, found, None, interval=True)

    cells = [[[text(points, at) for points in own] for own in curves.values()] for at in range(len(grid))]
    start, currency = _start(canvas, brief.advice.model, grid), study.decision.currency
    rows = [[model, *numbers] for model, numbers in zip(curves, cells[start], strict=True)]
    note = (
        f"{for_whom(study).capitalize()}{f', with money in {currency}' if currency else ''}, against giving everybody "
        f"control. In brackets: the {words.percent(study.estimate.confidence)} interval. A model stops spending where "
        "it expects no more gain. best_mix uses no model: it gives the best arms at random."
    )
    if study.verdict_limit == BEST:
        note += " The best-looking budget here is partly luck. The first screen allows for that, so it differs."
    table = Table("Try another budget", ["model", *columns], rows, note=note)
    return Slider([_label(study, axis, at) for at in grid], cells, start, table)
