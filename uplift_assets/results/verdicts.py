"""The decision: one metric, fixed beforehand, against each rival."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import counted
from uplift_assets.results import words
from uplift_assets.results.checks import Finding, valid_rows
from uplift_assets.results.estimates import Estimates
from uplift_assets.results.findings import bootstrap_of
from uplift_assets.results.method import Method
from uplift_assets.results.tables import Row, records, rows_of, table_from_rows
from uplift_assets.stats.looks import tail_per_look
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, Way, t_quantile, ways_to_draw
from uplift_assets.study import Study
from uplift_assets.totals.sums import ALL, SegmentTotals

_PHRASES = {
    "better": "{model} beats {rival}",
    "worse": "{model} is worse than {rival}",
    "no_useful_gain": "{model} gains less than the {min_gain} asked for over {rival}",
    "undecided": "The data cannot yet tell whether {model} beats {rival}",
}
_FEW_CLIENTS = 30


class Looks(NamedTuple):
    """A verdict that is looked at on so many days running, each time on a trailing window."""

    window: int = 1
    days: int = 1


ONE_LOOK = Looks()


class Decision(NamedTuple):
    checks: pd.DataFrame
    verdicts: pd.DataFrame


class _Range(NamedTuple):
    estimate: float
    low: float
    high: float


def decide(method: Method, study: Study, totals: SegmentTotals, estimates: Estimates, looks: Looks | None) -> Decision:
    """With `looks` None there are checks, but no verdict."""
    findings = {"schema": [valid_rows(totals.scope)], **method.judge(study, totals)}
    checks = [{"check": name, **finding._asdict()} for name, found in findings.items() for finding in found]
    verdicts = []
    if looks:
        measure = study.verdict_measure
        changes = records(rows_of(estimates.comparisons[estimates.comparisons["segment"] == ALL], measure))
        judge = _Judge(
            study=study,
            sign=method.metrics[measure.metric].sign,
            looks=looks,
            ways=ways_to_draw(bootstrap_of(study), totals.sample),
            findings=findings,
            changes={(row["model"], row["baseline"], row["resample"]): row for row in changes},
            influence=records(estimates.influence),
        )
        for model in sorted(study.models, key=lambda name: name == study.baseline):
            verdicts += [judge.verdict(model, rival) for rival in study.rivals(model)]
    return Decision(table_from_rows("checks", checks), table_from_rows("verdicts", verdicts))


@dataclass(frozen=True)
class _Judge:
    study: Study
    sign: float  # times a difference, it gives the improvement
    looks: Looks
    ways: list[Way]
    findings: dict[str, list[Finding]]
    changes: dict[tuple[str, str, str], Row]  # by model, rival and way of resampling
    influence: list[Row]

    def verdict(self, model: str, rival: str) -> Row:
        found = self._range(model, rival, self.ways[0])
        row = {"model": model, "baseline": rival, **self.study.verdict_measure._asdict(), **found._asdict()}
        if failed := [name for name, each in self.findings.items() if any(f.status == "fail" for f in each)]:
            which = f"{' and '.join(failed)} {'check' if len(failed) == 1 else 'checks'}"
            return row | {
                "verdict": "withheld",
                "reason": f"No verdict on {model} against {rival}: the {which} failed.",
            }
        obstacle = self._obstacle(model, rival, found)
        verdict = "undecided" if obstacle else self._word(found)
        clauses = [self._headline(verdict, model, rival, found)]
        if obstacle:
            clauses.append(obstacle)
        else:
            if verdict == "undecided":
                row["data_needed"] = _data_needed(found, self.sign * self.study.decision.min_gain)
                clauses.append(_what_would_settle_it(found, row["data_needed"]))
            clauses += self._over_time(model, rival, verdict)
        # Any client can hold half of a difference that is lost in noise; that is worth saying only among few.
        if verdict != "undecided" or self.ways[0].effective < _FEW_CLIENTS:
            clauses += self._concentration(model, rival)
        return row | {"verdict": verdict, "reason": "; ".join(clauses) + "."}

    def _range(self, model: str, rival: str, way: Way) -> _Range:
        """The interval, stretched for several challengers and looks: its far quantiles would be too noisy to read."""
        change = self.changes.get((model, rival, way.name), {})
        estimate, low, high = (np.nan if change.get(name) is None else change[name] for name in _Range._fields)
        usual = (1 - self.study.estimate.confidence) / 2
        strict = tail_per_look(usual / len(self.study.challengers), *self.looks)
        extra = t_quantile(strict, way.effective) / t_quantile(usual, way.effective) - 1
        return _Range(estimate, low - extra * max(estimate - low, 0), high + extra * max(high - estimate, 0))

    def _word(self, found: _Range) -> str:
        low, high = sorted([self.sign * found.low, self.sign * found.high])
        if low > self.study.decision.min_gain:
            return "better"
        if high < 0:
            return "worse"
        return "no_useful_gain" if high < self.study.decision.min_gain else "undecided"

    def _obstacle(self, model: str, rival: str, found: _Range) -> str | None:
        """Why the interval cannot be acted on, if it cannot."""
        change, clients = self.changes.get((model, rival, "client")), self.ways[0].available
        if change is None:
            return 'estimate.curves leaves out "ras"'
        if np.isnan(found.estimate):
            return str(change["note"])
        if not self.study.estimate.replicates:
            return "intervals are off (estimate.replicates = 0)"
        if clients < FEWEST_FOR_VERDICT:
            return f"{counted(clients, 'client')} cannot support a verdict, which needs {FEWEST_FOR_VERDICT}"
        if np.isnan(found.low):
            return str(change["note"])
        return next((finding.doubt for each in self.findings.values() for finding in each if finding.doubt), None)

    def _headline(self, verdict: str, model: str, rival: str, found: _Range) -> str:
        study = self.study
        text = _PHRASES[verdict].format(model=model, rival=words.rival(rival), min_gain=f"{study.decision.min_gain:g}")
        if np.isnan(found.estimate):
            return text
        text += f": {words.with_interval(*found, signed=True)} {words.verdict_quantity(study)}"
        counts = {"challengers": len(study.challengers), "daily looks": self.looks.days}
        allowed = [f"{count} {what}" for what, count in counts.items() if count > 1]
        return f"{text}, allowing for {' and '.join(allowed)}" if allowed and np.isfinite(found.low) else text

    def _over_time(self, model: str, rival: str, verdict: str) -> list[str]:
        """Where resampling days or weeks gives another answer."""
        clauses = []
        for way in self.ways[1:]:
            found = self._range(model, rival, way)
            if not np.isnan(found.low) and (other := self._word(found)) != verdict:
                low, high = (words.digits(end, found.high - found.low, signed=True) for end in (found.low, found.high))
                clauses.append(f"resampled by {way.name} it is {other.replace('_', ' ')} ({low} to {high})")
        return clauses

    def _concentration(self, model: str, rival: str) -> list[str]:
        """Clients are named by their rank in `influence`, since a reason gets passed around."""
        clients = [row for row in self.influence if (row["model"], row["baseline"]) == (model, rival)]
        rank, top = max(
            enumerate(clients, 1), key=lambda ranked: np.nan_to_num(ranked[1]["share"] or 0), default=(0, {})
        )
        if not (top.get("share") or 0) > 0.5:
            return []
        return [
            f"one client (number {rank} in the influence table) accounts for {words.percent(top['share'])} of the "
            f"difference, which is {words.digits(top['without'], signed=True)} without it"
        ]


def _data_needed(found: _Range, target: float) -> float:
    """An interval narrows with the square root of the data. This assumes that the estimate stays put."""
    if found.estimate == target:
        return np.inf
    margin = found.estimate - found.low if found.estimate > target else found.high - found.estimate
    return (margin / (found.estimate - target)) ** 2


def _what_would_settle_it(found: _Range, needed: float) -> str:
    if found.low == found.high:
        return "the two give the same result on these rows"
    if needed > 100:
        return "settling it would take over 100 times the data"
    return f"settling it would take about {max(needed, 1.1):.{1 if needed < 10 else 0}f} times the data"
