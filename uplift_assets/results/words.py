"""Numbers and measures as people read them."""

import math
from typing import Any

import pandas as pd

from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS

_RIVALS = {"flat": "flat (the same arm for everybody)", "best_mix": "best_mix (the best without a model)"}


def digits(value: Any, beside: float | None = None, *, signed: bool = False) -> str:
    """To three significant digits of its interval's width (`beside`), or else of itself."""
    if pd.isna(value):
        return "–"
    sign = "+" if signed and value else ""
    if value == 0 or math.isinf(value):
        return f"{value + 0:{sign}g}"
    scale = beside if beside and beside > abs(value) * 1e-6 else abs(value)
    places = 2 - math.floor(math.log10(scale))
    if places > 8 or abs(value) >= 1e12:
        return f"{value:{sign}.2e}".replace("-", "−")
    return f"{value:{sign},.{max(places, 0)}f}".replace("-", "−")


def percent(share: float) -> str:
    """Never rounds to all or nothing what is not."""
    if pd.isna(share):
        return "–"
    if 0.999 < share < 1:
        return f"{math.floor(share * 1e4) / 100:g}%"
    return (f"{100 * share:,.0f}%" if abs(share) >= 1 else f"{100 * share:.3g}%").replace("-", "−")


def with_interval(estimate: float, low: float, high: float, *, signed: bool = False) -> str:
    width = None if pd.isna(high - low) else high - low
    value, *ends = (digits(number, width, signed=signed) for number in (estimate, low, high))
    return f"{value} ({ends[0]} to {ends[1]})" if width and width > 1e-9 * abs(estimate) else value


def money(study: Study, amount: str) -> str:
    return f"{amount} {study.decision.currency}" if study.decision.currency else amount


def place(study: Study, axis: Any, at: Any) -> str:
    if axis == "subsidy_rate":
        return f"subsidy rate {percent(at)}"
    if axis != "budget":
        return {"best": "the best budget", "baseline": f"{study.baseline}'s spend", "rule": "its own spend"}[axis]
    for total in study.decision.total_budgets:
        if at == total / (study.decision.population or 1):
            return f"a total budget of {money(study, f'{total:,.12g}')}"
    return f"budget {at:g}"


def gained(study: Study) -> str:
    """What a gain is counted in."""
    outcome = f"capped {study.objective}" if study.objective in study.data.cap else study.objective
    return f"{outcome} avoided" if study.sign < 0 else outcome


def verdict_quantity(study: Study, rule: str | None = None) -> str:
    """The verdict's metric in the user's units. `rule` is one of the two sides, if either is a rule."""
    measure = study.verdict_measure
    if study.kind == "forecast":
        return FORECAST_METRICS[measure.metric].label
    if measure.metric == "net_gain":
        where = f"at the best budget, with {rule} as it stands" if rule else "each at its best budget"
        return f"{study.decision.currency or ''} net gain per unit, {where}".lstrip()
    if rule and measure.axis is None:
        return f"{gained(study)} per unit at {rule}'s spend"
    where = f"at {place(study, measure.axis, measure.at)}" if measure.axis else "on average over all budgets"
    return f"{gained(study)} per unit {where}"


def rival(name: str) -> str:
    return _RIVALS.get(name, name)
