"""The decision: one metric, fixed beforehand, against each rival."""

from typing import NamedTuple

import numpy as np

from uplift_assets.errors import counted
from uplift_assets.results import words
from uplift_assets.results.estimates import Row
from uplift_assets.results.findings import Findings, Statistic, improvement_sign
from uplift_assets.stats.looks import tail_per_look
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, Resampling, t_quantile
from uplift_assets.study import Study

_PHRASES = {
    "better": "{model} beats {rival}",
    "worse": "{model} is worse than {rival}",
    "no_useful_gain": "{model} gains less than the {min_gain} asked for over {rival}",
    "undecided": "The data cannot yet tell whether {model} beats {rival}",
}


class Looks(NamedTuple):
    """A verdict that is looked at on so many days running, each time on a trailing window."""

    window: int = 1
    days: int = 1


ONE_LOOK = Looks()


def _bounds(study: Study, way: Resampling, values: np.ndarray, looks: Looks) -> tuple[float, float]:
    """The interval, stretched for several challengers and looks: its far quantiles would be too noisy to read."""
    usual = (1 - study.estimate.confidence) / 2
    strict = tail_per_look(usual / len(study.challengers), *looks)
    stretch = t_quantile(strict, way.effective) / t_quantile(usual, way.effective)
    estimate, (low, high) = values[0], way.bounds(values)
    return float(low - (stretch - 1) * max(estimate - low, 0)), float(high + (stretch - 1) * max(high - estimate, 0))


def _decide(bounds: tuple[float, float], sign: float, min_gain: float) -> str:
    low, high = sorted(sign * end for end in bounds)
    if low > min_gain:
        return "better"
    return "worse" if high < 0 else "no_useful_gain" if high < min_gain else "undecided"


def _data_needed(estimate: float, bounds: tuple[float, float], target: float) -> float:
    """An interval narrows with the square root of the data. This assumes that the estimate stays put."""
    reach = estimate - bounds[0] if estimate > target else bounds[1] - estimate
    return (reach / (estimate - target)) ** 2 if estimate != target else np.inf


def _obstacle(study: Study, findings: Findings, change: Statistic, bounds: tuple[float, float]) -> str | None:
    """Why the interval cannot be acted on, if it cannot."""
    clients = findings.slots.clients
    if np.isnan(change.values[0]):
        return change.if_null or "the metric is undefined on these rows"
    if not study.estimate.replicates:
        return "intervals are off (estimate.replicates = 0)"
    if clients < FEWEST_FOR_VERDICT:
        return f"{counted(clients, 'client')} cannot support a verdict, which needs {FEWEST_FOR_VERDICT}"
    if np.isnan(bounds[0]):
        return f"in too many resamples {change.if_null or 'the metric is undefined'}"
    return findings.too_thin


def verdict_row(
    study: Study, findings: Findings, baseline: str, change: Statistic, looks: Looks, concentration: str | None
) -> Row:
    measure, estimate, min_gain = change.measure, float(change.values[0]), study.decision.min_gain
    sign, (by_client, *over_time) = improvement_sign(measure.metric), findings.resampler.ways
    bounds = _bounds(study, by_client, change.values, looks) if np.isfinite(estimate) else (np.nan, np.nan)
    row = {"model": change.model, "baseline": baseline, **measure._asdict(), "estimate": estimate}
    row |= {"low": bounds[0], "high": bounds[1]}
    if failed := list(dict.fromkeys(check.check for check in findings.checks if check.status == "fail")):
        reason = f"No verdict on {change.model} against {baseline}: the {' and '.join(failed)} check"
        return row | {"verdict": "withheld", "reason": f"{reason}{'s' * (len(failed) > 1)} failed."}
    obstacle = _obstacle(study, findings, change, bounds)
    verdict = "undecided" if obstacle else _decide(bounds, sign, min_gain)
    clauses = [obstacle]
    if verdict == "undecided" and not obstacle:
        needed = row["data_needed"] = _data_needed(estimate, bounds, sign * min_gain)
        if bounds[0] == bounds[1]:
            clauses.append("the two give the same result on these rows")
        else:
            multiple = "over 100" if needed > 100 else f"about {max(needed, 1.1):.{int(needed < 10)}f}"
            clauses.append(f"settling it would take {multiple} times the data")
    for way in over_time if not obstacle else []:
        ends = _bounds(study, way, change.values, looks)
        if not np.isnan(ends[0]) and (other := _decide(ends, sign, min_gain)) != verdict:
            low, high = (words.digits(end, ends[1] - ends[0], signed=True) for end in ends)
            clauses.append(f"resampled by {way.name} it is {other.replace('_', ' ')} ({low} to {high})")
    # Any client can hold half of a difference that is lost in noise; that is worth saying only among few.
    clauses.append(concentration if verdict != "undecided" or by_client.effective < 30 else None)
    head = _PHRASES[verdict].format(model=change.model, rival=words.rival(baseline), min_gain=f"{min_gain:g}")
    if np.isfinite(estimate):
        head += f": {words.with_interval(estimate, *bounds, signed=True)} {words.verdict_quantity(study)}"
        allowed = [f"{len(study.challengers)} challengers"] * (len(study.challengers) > 1)
        allowed += [f"{looks.days} daily looks"] * (looks.days > 1)
        head += f", allowing for {' and '.join(allowed)}" * bool(allowed and np.isfinite(bounds[0]))
    return row | {"verdict": verdict, "reason": "; ".join(filter(None, [head, *clauses])) + "."}
