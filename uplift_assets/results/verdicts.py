"""The decision: one metric, fixed beforehand, against each rival."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uplift_assets.errors import counted
from uplift_assets.results import words
from uplift_assets.results.checks import Finding, valid_rows
from uplift_assets.results.concentration import dominant_clients
from uplift_assets.results.estimates import Estimates
from uplift_assets.results.findings import LIKE_FOR_LIKE, bootstrap_of, decisive_measure
from uplift_assets.results.method import Method
from uplift_assets.results.tables import Row, records, table_from_rows
from uplift_assets.stats.looks import tail_per_look
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, Way, t_quantile, ways_to_draw
from uplift_assets.study import Study
from uplift_assets.study.settings import Measure
from uplift_assets.totals.sums import ALL, SegmentTotals

_PHRASES = {
    "better": "{model} beats {rival}",
    "worse": "{model} is worse than {rival}",
    "no_useful_gain": "{model} gains less than the {min_gain} asked for over {rival}",
    "undecided": "The data cannot yet tell whether {model} beats {rival}",
}
_NO_TARGETING = "best_mix"
POWER = 0.8


class Looks(NamedTuple):
    """A verdict that is looked at on so many days running, each time on a trailing window."""

    window: int = 1
    days: int = 1


ONE_LOOK = Looks()


class Decision(NamedTuple):
    checks: pd.DataFrame
    verdicts: pd.DataFrame


class _Question(NamedTuple):
    model: str
    rival: str
    metric: str


class _Range(NamedTuple):
    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return words.with_interval(*self, signed=True)


def decide(method: Method, study: Study, totals: SegmentTotals, estimates: Estimates, looks: Looks | None) -> Decision:
    """With `looks` None there are checks, but no verdict."""
    findings = {"schema": [valid_rows(totals.scope)], **method.judge(study, totals)}
    checks = [{"check": name, **finding._asdict()} for name, found in findings.items() for finding in found]
    verdicts = []
    if looks:
        measure, table = study.verdict_measure, estimates.comparisons
        rows = records(table[(table["segment"] == ALL) & table["metric"].isin([measure.metric, LIKE_FOR_LIKE])])
        judge = _Judge(
            study=study,
            sign=method.metrics[measure.metric].sign,
            looks=looks,
            ways=ways_to_draw(bootstrap_of(study), totals.sample),
            findings=findings,
            changes={
                (_Question(row["model"], row["baseline"], row["metric"]), row["resample"]): row
                for row in rows
                if Measure(*(row[name] for name in Measure._fields))._replace(metric=measure.metric) == measure
            },
            influence=records(estimates.influence),
            total_size=float(totals.sample.group_sizes.sum()),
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
    changes: dict[tuple[_Question, str], Row]  # by way of resampling
    influence: list[Row]
    total_size: float

    def verdict(self, model: str, rival: str) -> Row:
        question = self._question(model, rival)
        found = self._range(question)
        row = {"model": model, "baseline": rival, **self.study.verdict_measure._asdict(), **found._asdict()}
        row["metric"] = question.metric
        if why := self._why_withheld():
            return row | {"verdict": "withheld", "reason": f"No verdict on {model} against {rival}: {why}"}
        if obstacle := self._obstacle(question, found):
            verdict, clauses = "undecided", [self._headline("undecided", question, found), obstacle]
        elif overruled := self._forced_to_spend(question, found) or self._worse_than_no_targeting(question, found):
            verdict, clauses = overruled
        else:
            verdict = self._word(found)
            clauses = [self._headline(verdict, question, found)]
            if verdict == "undecided":
                row["data_needed"] = self._data_needed(found)
                clauses.append(_what_would_settle_it(found, row["data_needed"]))
            elif verdict == "better" and (other := self._against_no_targeting(question)) and other.low <= 0:
                clauses.append(f"it is not yet shown to beat {words.rival(_NO_TARGETING)}")
            clauses += self._over_time(question, verdict)
        clauses += self._concentration(question, verdict)
        return row | {"verdict": verdict, "reason": "; ".join(clauses) + "."}

    def _why_withheld(self) -> str | None:
        """The checks that failed of themselves, and the first one's cause and cure."""
        causes = {
            name: failures[0].detail
            for name, findings in self.findings.items()
            if (failures := [each for each in findings if each.status == "fail" and not each.cause])
        }
        if not causes:
            return None
        which = f"{' and '.join(causes)} {'check' if len(causes) == 1 else 'checks'}"
        return f"the {which} failed. {next(iter(causes.values()))}"

    def _question(self, model: str, rival: str) -> _Question:
        measure = self.study.verdict_measure
        compared = {measure._replace(metric=q.metric) for q, _ in self.changes if (q.model, q.rival) == (model, rival)}
        return _Question(model, rival, decisive_measure(self.study, model, rival, compared).metric)

    def _tail(self) -> float:
        """The chance of a false `better` that one challenger may have at one look."""
        return tail_per_look((1 - self.study.estimate.confidence) / 2 / len(self.study.challengers), *self.looks)

    def _range(self, question: _Question, way: Way | None = None) -> _Range:
        """The interval, stretched for several challengers and looks: its far quantiles would be too noisy to read."""
        way = way or self.ways[0]
        change = self.changes.get((question, way.name), {})
        estimate, low, high = (np.nan if change.get(name) is None else change[name] for name in _Range._fields)
        usual = (1 - self.study.estimate.confidence) / 2
        extra = t_quantile(self._tail(), way.effective) / t_quantile(usual, way.effective) - 1
        return _Range(estimate, low - extra * max(estimate - low, 0), high + extra * max(high - estimate, 0))

    def _word(self, found: _Range) -> str:
        low, high = sorted([self.sign * found.low, self.sign * found.high])
        if low > self.study.decision.min_gain:
            return "better"
        if high < 0:
            return "worse"
        return "no_useful_gain" if high < self.study.decision.min_gain else "undecided"

    def _obstacle(self, question: _Question, found: _Range) -> str | None:
        """Why the interval cannot be acted on, if it cannot."""
        change, clients = self.changes.get((question, "client")), self.ways[0].available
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

    def _forced_to_spend(self, question: _Question, found: _Range) -> tuple[str, list[str]] | None:
        """A bare score loses only if it also loses when it stops where its rival does."""
        fair = question._replace(metric=LIKE_FOR_LIKE)
        if question == fair or (fair, "client") not in self.changes:
            return None
        is_challenger = self.study.is_bare_score(question.model)
        losing = ("worse", "no_useful_gain") if is_challenger else ("better",)
        alike = self._range(fair)
        if self._word(found) not in losing or self._word(alike) in losing:
            return None
        score, other = (question.model, question.rival) if is_challenger else (question.rival, question.model)
        clauses = [
            self._headline("undecided", question, found),
            f"{score}, a bare score, is made to spend what {words.rival(other)} leaves",
        ]
        if alike.estimate:
            clauses.append(f"stopped at the same spend, the difference is {alike}")
        return "undecided", [*clauses, f"give {score} as an uplift, so that it can stop"]

    def _against_no_targeting(self, question: _Question) -> _Range | None:
        if _NO_TARGETING not in self.study.without_a_model or question.rival == _NO_TARGETING:
            return None
        other = self._question(question.model, _NO_TARGETING)
        fair = other._replace(metric=LIKE_FOR_LIKE)
        # At a limit a bare score would really spend it all. With none, nobody says that it must.
        return self._range(fair if not self.study.spending_limits and (fair, "client") in self.changes else other)

    def _worse_than_no_targeting(self, question: _Question, found: _Range) -> tuple[str, list[str]] | None:
        other = self._against_no_targeting(question)
        if self._word(found) != "better" or other is None or not other.estimate < 0:
            return None
        if not other.high < 0:
            return "undecided", [
                self._headline("undecided", self._question(question.model, _NO_TARGETING), other),
                f"so far it is behind, although it is ahead of {question.rival} by {found}",
            ]
        if forced := self._forced_to_spend(self._question(question.model, _NO_TARGETING), other):
            headline, *why = forced[1]
            return "undecided", [headline, *why, f"it is ahead of {question.rival} by {found}"]
        return "no_useful_gain", [
            f"{question.model} is worse than no targeting at all: {other} {words.verdict_quantity(self.study)} against "
            f"{words.rival(_NO_TARGETING)}",
            f"it is ahead of {question.rival} by {found}, only because that is worse still",
        ]

    def _data_needed(self, found: _Range) -> float:
        """For a chance of POWER to settle it, if the estimate is the truth. Margins shrink with the data's root."""
        target = self.sign * self.study.decision.min_gain
        if found.estimate == target:
            return np.inf
        margin = found.estimate - found.low if found.estimate > target else found.high - found.estimate
        for_power = 1 + ndtri(POWER) / t_quantile(self._tail(), self.ways[0].effective)
        return float((for_power * margin / (found.estimate - target)) ** 2)

    def _headline(self, verdict: str, question: _Question, found: _Range) -> str:
        study, rival = self.study, words.rival(question.rival)
        text = _PHRASES[verdict].format(model=question.model, rival=rival, min_gain=f"{study.decision.min_gain:g}")
        if verdict == "undecided" and study.decision.min_gain:
            text += f" by the {study.decision.min_gain:g} asked for"
        if np.isnan(found.estimate):
            return f"{question.model} cannot be compared with {rival}"
        text += f": {found} {words.verdict_quantity(study)}"
        if question.metric == LIKE_FOR_LIKE:
            text += ", each stopping where it expects no more gain"
        counts = {"challengers": len(study.challengers), "daily looks": self.looks.days}
        allowed = [f"{count} {what}" for what, count in counts.items() if count > 1]
        if any(map(study.is_out_of_fold, (question.model, question.rival))):
            allowed.append("out-of-fold predictions")
        return f"{text}, allowing for {' and '.join(allowed)}" if allowed and np.isfinite(found.low) else text

    def _over_time(self, question: _Question, verdict: str) -> list[str]:
        """Where resampling days or weeks gives another answer."""
        clauses = []
        for way in self.ways[1:]:
            found = self._range(question, way)
            if not np.isnan(found.low) and (other := self._word(found)) != verdict:
                low, high = (words.digits(end, found.high - found.low, signed=True) for end in (found.low, found.high))
                clauses.append(f"resampled by {way.name} it is {other.replace('_', ' ')} ({low} to {high})")
        return clauses

    def _concentration(self, question: _Question, verdict: str) -> list[str]:
        clients = [row for row in self.influence if (row["model"], row["baseline"], row["metric"]) == question]
        if not clients:
            return []
        change = self.changes[question, "client"]
        return dominant_clients(self.study, clients, change, self.total_size, is_decided=verdict != "undecided")


def _what_would_settle_it(found: _Range, needed: float) -> str:
    if found.low == found.high:
        return "the two give the same result on these rows"
    if needed > 100:
        return "settling it would take over 100 times the data"
    return f"about {needed:.{1 if needed < 10 else 0}f} times the data would settle it four times in five"
