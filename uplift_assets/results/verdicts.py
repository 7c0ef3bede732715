"""The decision: one metric, fixed beforehand, against each rival."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import counted
from uplift_assets.results import words
from uplift_assets.results.checking import check_findings, together
from uplift_assets.results.checks import Finding
from uplift_assets.results.concentration import dominant_clients
from uplift_assets.results.differences import Differences, Question, Range
from uplift_assets.results.estimates import Estimates
from uplift_assets.results.findings import LIKE_FOR_LIKE
from uplift_assets.results.guardrails import Guarded, guarded
from uplift_assets.results.method import Method
from uplift_assets.results.money import Accounts
from uplift_assets.results.running import Record, RunningDifferences
from uplift_assets.results.stretches import Summed
from uplift_assets.results.tables import Row, records, table_from_rows, totals_of
from uplift_assets.results.winning import winning_ranges
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.study.settings import AS_IT_STANDS

_PHRASES = {
    "better": "{model} beats {rival}",
    "worse": "{model} is worse than {rival}",
    "no_useful_gain": "{model} gains less than the {min_gain} asked for over {rival}",
    "undecided": "The data cannot yet tell whether {model} beats {rival}",
    "perhaps_too_little": "{model} beats {rival}, but perhaps not by the {min_gain} asked for",
    "unjudged": "There is no verdict on whether {model} beats {rival}",
    "unlike": "{model} and {rival} spend too differently for a verdict",
    "ahead": "{model} is ahead of {rival}",
}
_NO_TARGETING = "best_mix"


class Decision(NamedTuple):
    checks: pd.DataFrame
    verdicts: pd.DataFrame
    guardrails: pd.DataFrame


@dataclass(frozen=True)
class _Ruling:
    verdict: str
    clauses: list[str] = field(default_factory=list)
    data_needed: float | None = None


def checks_alone(method: Method, every: list[Summed]) -> Decision:
    return _decision(together(check_findings(method, every)), [], [])


def _decision(findings: dict[str, list[Finding]], verdicts: list[Row], guardrails: list[Row]) -> Decision:
    checks = [{"check": name, **finding._asdict()} for name, found in findings.items() for finding in found]
    return Decision(*map(table_from_rows, Decision._fields, (checks, verdicts, guardrails)))


def decide(
    method: Method, study: Study, every: list[Summed], estimates: Estimates, record: Record | None = None
) -> Decision:
    """With a record it is a running verdict, and otherwise one look."""
    by_stretch, judges = check_findings(method, every), dict[str, _Judge]()
    findings = together(by_stretch)
    for (stretch, totals), own in zip(every, by_stretch, strict=True):
        if record:
            differences: Differences = RunningDifferences(study, totals, estimates.comparisons, record)
        else:
            differences = Differences(study, totals, estimates.comparisons)
        judge = _Judge(
            study=study,
            differences=differences,
            findings=findings,
            doubts=[finding.doubt for each in own.values() for finding in each if finding.doubt],
            accounts=Accounts(study, estimates.metrics),
            wins=winning_ranges(estimates.curves),
            influence=records(estimates.influence),
            total_size=float(totals.sample.group_sizes.sum()),
            grows_by_the_day=method.grows_by_the_day(totals),
            shared_days=stretch.dates if judges else None,
        )
        judges |= dict.fromkeys(stretch.measured, judge)
    models = sorted(study.models, key=lambda name: name == study.baseline)
    verdicts = [judges[model].verdict(model, rival) for model in models for rival in study.rivals(model)]
    guardrails = [each.row() for model in study.challengers for each in judges[model].guardrails(model)]
    return _decision(findings, verdicts, guardrails)


@dataclass(frozen=True)
class _Judge:
    study: Study
    differences: Differences
    findings: dict[str, list[Finding]]
    doubts: list[str]
    accounts: Accounts
    wins: dict[tuple[str, str], tuple[float, float]]
    influence: list[Row]
    total_size: float
    grows_by_the_day: bool
    shared_days: Dates | None  # set where these models share fewer days with the baseline than it has

    def verdict(self, model: str, rival: str) -> Row:
        question = self.differences.question(model, rival)
        found, evidence = self.differences.range(question), self.differences.evidence(question)
        row = {"model": model, "baseline": rival, **self.study.verdict_measure._asdict(), **found._asdict()}
        row |= {"metric": question.metric} | totals_of(found._asdict(), self.study.decision.population)
        row |= {"since": evidence.since and str(evidence.since), "rows": evidence.rows}
        if why := self._why_withheld():
            return row | {"verdict": "withheld", "reason": f"No verdict on {model} against {rival}: {why}"}
        if obstacle := self._obstacle(question):
            ruling = _Ruling("undecided", [self._headline("unjudged", question), obstacle])
        else:
            special = self._turned_round(question) or self._forced_to_spend(question)
            ruling = special or self._behind_no_targeting(question) or self._plain(question)
            if rival == self.study.baseline:
                ruling = self._with_guardrails(question, ruling)
            row["changed_to"] = (latest := self.differences.changed_to(question)) and latest.estimate
            row["wins_from"], row["wins_to"] = self.wins.get((model, rival), (None, None))
        clauses = [*ruling.clauses, *self.differences.remarks(question), *self._spending(question, ruling)]
        clauses += self._concentration(question, ruling)
        if ruling.data_needed and evidence.days and self.grows_by_the_day:
            row["days_needed"] = float(np.ceil(evidence.days * (ruling.data_needed - 1)))
        return row | {"verdict": ruling.verdict, "data_needed": ruling.data_needed, "reason": "; ".join(clauses) + "."}

    def guardrails(self, model: str) -> list[Guarded]:
        question = self.differences.question(model, self.study.baseline)
        return guarded(self.differences, question, is_trusted=not (self._why_withheld() or self._obstacle(question)))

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

    def _obstacle(self, question: Question) -> str | None:
        """Why the interval cannot be acted on, if it cannot."""
        change, clients = self.differences.row(question), self.differences.ways[0].available
        found = self.differences.range(question)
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
        return next(iter(self.doubts), None)

    def _word(self, found: Range) -> str:
        low, high = sorted([self.study.verdict_sign * found.low, self.study.verdict_sign * found.high])
        if low > self.study.decision.min_gain:
            return "better"
        if high < 0:
            return "worse"
        return "no_useful_gain" if high < self.study.decision.min_gain else "undecided"

    def _word_on(self, question: Question) -> str:
        return self._word(self.differences.range(question))

    def _plain(self, question: Question) -> _Ruling:
        found, needed = self.differences.range(question), None
        verdict = self._word(found)
        is_ahead = min(self.study.verdict_sign * found.low, self.study.verdict_sign * found.high) > 0
        clauses = [self._headline("perhaps_too_little" if verdict == "undecided" and is_ahead else verdict, question)]
        if verdict == "undecided":
            needed = self.differences.data_needed(question, self.study.verdict_sign * self.study.decision.min_gain)
            clauses.append(_what_would_settle_it(needed) if found.low < found.high else self._why_equal(question))
        elif verdict == "better" and (other := self._against_no_targeting(question)) and other.low <= 0:
            clauses.append(f"it is not yet shown to beat {words.rival(_NO_TARGETING)}")
        return _Ruling(verdict, clauses + self._over_time(question, verdict), needed)

    def _turned_round(self, question: Question) -> _Ruling | None:
        """Old days do not speak for a model that has changed, and more days would not settle that."""
        latest, found = self.differences.changed_to(question), self.differences.range(question)
        if latest and (latest.estimate * found.estimate < 0 or self._word(found) == "undecided"):
            return _Ruling("undecided", [self._headline("undecided", question)])
        return None

    def _why_equal(self, question: Question) -> str:
        account = self.accounts.of(question.model, self.study.verdict_limit)
        if account and account.is_idle:
            cure = "no budget pays" if question.metric == "net_gain" else "give a budget above 0, or decision.value"
            return f"neither spends anything there: {cure}"
        return "the two give the same result on these rows"

    def _forced_to_spend(self, question: Question) -> _Ruling | None:
        """A bare score loses only if it also loses when it stops where its rival does, or ranks worse than chance."""
        fair = question._replace(metric=LIKE_FOR_LIKE)
        if question == fair or not self.differences.row(fair):
            return None
        is_challenger = self.study.is_bare_score(question.model)
        losing = ("worse", "no_useful_gain") if is_challenger else ("better",)
        score, other = (question.model, question.rival) if is_challenger else (question.rival, question.model)
        if self._word_on(question) not in losing or self._word_on(fair) in losing:
            return None
        if self._word_on(self.differences.question(score, "flat")) == "worse":
            return None
        clauses = [
            self._headline("unlike", question),
            f"{score}, a bare score, is made to spend what {words.rival(other)} leaves",
        ]
        if (alike := self.differences.range(fair)).estimate:
            clauses.append(f"stopped at the same spend, the difference is {alike}")
        return _Ruling("undecided", [*clauses, f"give {score} as an uplift, so that it can stop"])

    def _against_no_targeting(self, question: Question) -> Range | None:
        if _NO_TARGETING not in self.study.without_a_model or question.rival == _NO_TARGETING:
            return None
        other = self.differences.question(question.model, _NO_TARGETING)
        fair = other._replace(metric=LIKE_FOR_LIKE)
        # At a limit a bare score would really spend it all. With none, nobody says that it must.
        return self.differences.range(fair if not self.study.verdict_limit and self.differences.row(fair) else other)

    def _behind_no_targeting(self, question: Question) -> _Ruling | None:
        other = self._against_no_targeting(question)
        if self._word_on(question) != "better" or other is None or not other.estimate < 0:
            return None
        untargeted = self.differences.question(question.model, _NO_TARGETING)
        ahead = f"it is ahead of {question.rival} by {self.differences.range(question)}"
        if not other.high < 0:
            return _Ruling(
                "undecided", [self._headline("undecided", untargeted), f"so far it is behind, though {ahead}"]
            )
        if forced := self._forced_to_spend(untargeted):
            return replace(forced, clauses=[*forced.clauses, ahead])
        behind = f"{other} {self._quantity(untargeted)} against {words.rival(_NO_TARGETING)}"
        clauses = [f"{question.model} is worse than no targeting at all: {behind}"]
        return _Ruling("no_useful_gain", [*clauses, f"{ahead}, only because that is worse still"])

    def _with_guardrails(self, question: Question, ruling: _Ruling) -> _Ruling:
        bounds, clauses = self.guardrails(question.model), ruling.clauses
        if ruling.verdict == "better":
            clauses = [self._headline("ahead", question), *clauses[1:]]
        if broken := [str(each) for each in bounds if each.bound == "broken"]:
            first = f"{question.model} breaks a guardrail: against {words.rival(question.rival)}, {'; '.join(broken)}"
            return _Ruling(
                "worse", [first, f"its difference in {self._quantity(question)} is {self.differences.range(question)}"]
            )
        unsettled = [each for each in bounds if each.bound == "unsettled"]
        if ruling.verdict == "better" and unsettled:
            needed = max(self.differences.data_needed(each.question, each.nearest_end) for each in unsettled)
            doubts = [f"but its guardrail is not yet shown to hold: {each}" for each in unsettled]
            return _Ruling("undecided", [clauses[0], *doubts, _what_would_settle_it(needed), *clauses[1:]], needed)
        if ruling.verdict == "better" and bounds:
            return replace(ruling, clauses=[*ruling.clauses, f"its guardrail{'s hold' if bounds[1:] else ' holds'}"])
        return ruling

    def _spending(self, question: Question, ruling: _Ruling) -> list[str]:
        """What a winner spends for its gain, and what a rule does, since that need not be the limit."""
        study, limit = self.study, self.study.verdict_limit
        pair = [question.model, question.rival]
        named = pair if any(map(study.is_rule, pair)) else pair[: ruling.verdict == "better"]
        clauses = []
        for name in named:
            account, whole = self.accounts.of(name, limit), self.accounts.of(name, AS_IT_STANDS)
            is_cut = (
                account and whole and account.spent.estimate < whole.spent.estimate - 1e-9 * abs(whole.spent.estimate)
            )
            if account:
                clauses.append(f"{name}{', cut down at random to fit,' if is_cut else ''} {account}")
        if all(map(study.is_rule, pair)) and not study.decision.value:
            clauses.append("to weigh what each spends against what it gains, set decision.value")
        return clauses

    def _quantity(self, question: Question) -> str:
        rule = next(filter(self.study.is_rule, (question.model, question.rival)), None)
        quantity = words.verdict_quantity(self.study, rule)
        is_stopped = question.metric == LIKE_FOR_LIKE and not rule
        return f"{quantity}, each stopping where it expects no more gain" if is_stopped else quantity

    def _headline(self, phrase: str, question: Question) -> str:
        study, rival, found = self.study, words.rival(question.rival), self.differences.range(question)
        text = _PHRASES[phrase].format(model=question.model, rival=rival, min_gain=f"{study.decision.min_gain:g}")
        if phrase == "undecided" and study.decision.min_gain:
            text += f" by the {study.decision.min_gain:g} asked for"
        if np.isnan(found.estimate):
            return f"{question.model} cannot be compared with {rival}"
        text += f": {found} {self._quantity(question)}"
        if (evidence := self.differences.evidence(question)).is_pooled:
            text += f", over {counted(evidence.days, 'day')} since {evidence.since}"
        elif self.shared_days:
            text += f", on {self.shared_days}"
        allowed = [f"{count} challengers"] if (count := self.differences.challengers) > 1 else []
        if self.differences.is_daily:
            allowed.append("a look every day")
        if any(map(study.is_out_of_fold, (question.model, question.rival))):
            allowed.append("out-of-fold predictions")
        return f"{text}, allowing for {' and '.join(allowed)}" if allowed and np.isfinite(found.low) else text

    def _over_time(self, question: Question, verdict: str) -> list[str]:
        """Where resampling days or weeks gives another answer."""
        clauses = []
        for way in [] if self.differences.evidence(question).is_pooled else self.differences.ways[1:]:
            found = self.differences.range(question, way)
            if not np.isnan(found.low) and (other := self._word(found)) != verdict:
                low, high = (words.digits(end, found.high - found.low, signed=True) for end in (found.low, found.high))
                clauses.append(f"resampled by {way.name} it is {other.replace('_', ' ')} ({low} to {high})")
        return clauses

    def _concentration(self, question: Question, ruling: _Ruling) -> list[str]:
        asked, change = (question.model, question.rival, question.metric), self.differences.row(question)
        clients = [row for row in self.influence if (row["model"], row["baseline"], row["metric"]) == asked]
        if not (clients and change) or self.differences.evidence(question).is_pooled:
            return []
        return dominant_clients(self.study, clients, change, self.total_size, is_decided=ruling.verdict != "undecided")


def _what_would_settle_it(needed: float) -> str:
    if not needed <= 100:
        return "settling it would take over 100 times the data"
    return f"about {needed:.{1 if needed < 10 else 0}f} times the data would settle it four times in five"
