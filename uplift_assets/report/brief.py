"""The first screen: what to do, what it earns and costs, how sure that is, and whether the data is sound."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from uplift_assets.errors import counted
from uplift_assets.report.numbers import Numbers
from uplift_assets.report.paired import RANKING_SCORES, paired
from uplift_assets.results import words
from uplift_assets.results.advice import Advice, advise, plain_name
from uplift_assets.results.concentration import TOPS
from uplift_assets.results.differences import Range
from uplift_assets.results.guardrails import allowed_text
from uplift_assets.results.money import Accounts, amount, for_whom
from uplift_assets.results.result import Result, furthest_ahead
from uplift_assets.results.stretches import lifetime_notes
from uplift_assets.results.tables import Row, records
from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS

_MOST_CHALLENGERS = 3
_SURENESS = {
    "better": "Sure enough to act on.",
    "worse": "Sure that it must not be shipped.",
    "no_useful_gain": "Sure that it is not worth a switch.",
    "undecided": "Not sure yet.",
}
_BOUNDS = {"holds": "Safe", "unsettled": "Not yet shown to be safe", "broken": "Broken"}


class Tile(NamedTuple):
    label: str
    number: str
    detail: str


class Line(NamedTuple):
    label: str
    text: str
    tone: str = "plain"  # or good, warn or bad


def _share(part: float, whole: float) -> str | None:
    """In per cent, where that means something."""
    return words.percent(float(f"{abs(part) / whole:.2g}")) if whole > 0 and 0 < abs(part) < 100 * whole else None


def _more_or_less(change: float) -> str:
    return "less" if change < 0 else "more"


def _in_totals(result: Result) -> Study:
    """With no population, totals are for as many units as the trial has."""
    study = result.study
    if study.decision.population or study.kind != "uplift":
        return study
    return study.model_copy(update={"decision": study.decision.model_copy(update={"population": result.rows})})


class Brief:
    def __init__(self, result: Result, numbers: Numbers) -> None:
        self._result, self._study, self._numbers = result, _in_totals(result), numbers
        self.advice = advise(replace(result, study=self._study)) or Advice(
            "none", "No verdict on these dates", None, ""
        )
        accounts, model, arm = Accounts(self._study, result.metrics), self.advice.model or "", self.advice.arm
        self._account = accounts.of_arm(arm) if arm else accounts.of(model, result.study.verdict_limit)
        self._whose = f"{arm!r} for everybody" if arm else plain_name(model)
        against = [row for row in records(result.verdicts) if row["baseline"] == result.study.baseline]
        self._leader = self.advice.model if self.advice.model in result.study.challengers else furthest_ahead(result)
        self._verdicts = sorted(against, key=lambda row: row["model"] != self._leader)
        self.is_withheld = bool(result.failed_checks)

    @property
    def tiles(self) -> list[Tile]:
        if self.is_withheld:
            return []
        return list(self._errors() if self._study.kind == "forecast" else self._money())

    @property
    def tiles_note(self) -> str:
        study, data = self._study, self._study.data
        if study.kind == "forecast":
            return f"Of {study.objective}, on {counted(self._result.rows, 'row')}."
        column = data.unit or (data.client if self._result.rows == self._result.clients else None)
        noun = re.sub(r"(?i)[_ ]?(id|uuid|key)$", "", column or "").replace("_", " ")
        unit = f"one {noun}, a row of the trial" if noun.lower() not in ("", "unit", "row") else "one row of the trial"
        size = "" if self._result.study.decision.population else ", as many as this trial has"
        return (
            f"With {self._whose}, for {study.decision.population:,.12g} units{size}, against "
            f"giving everybody {data.control!r}. A unit is {unit}."
        )

    def _money(self) -> Iterator[Tile]:
        study, currency, account = self._study, self._study.decision.currency, self._account
        if account is None or account.is_idle:
            return
        gain, spent, gained = account.gain.estimate, account.spent.estimate, words.gained(study)
        usual = self._numbers.range("flat", "control_mean", study.objective).estimate
        share = _share(gain, usual)
        detail = share and f"{share} {_more_or_less(gain * study.sign)} than with {study.data.control!r} for all"
        yield Tile("Earns", amount(study, account.gain, gained, signed=True), detail or "")

        if study.revenue == study.objective:
            share = _share(spent, usual + study.sign * gain)
            detail = share and f"{share} of the {study.objective}"
        else:
            detail = f"{words.money(study, words.digits(spent / gain))} for each one gained" if gain * spent > 0 else ""
        is_counted = study.cost == type(study.cost)()  # with no [cost], each treated unit costs 1
        cost = amount(study, account.spent._replace(estimate=abs(spent)), "units treated" if is_counted else currency)
        yield Tile("Saves" if spent < 0 else "Costs", cost, detail or "")

        if study.decision.value:
            share = _share(net := account.net_gain.estimate, spent)
            detail = share and f"a {'loss' if net < 0 else 'return'} of {share} on the spend"
            yield Tile("Nets", amount(study, account.net_gain, currency, signed=True), detail or "")

    def _errors(self) -> Iterator[Tile]:
        study = self._study
        metric = FORECAST_METRICS[study.decision.metric]
        for model in [study.baseline, *(row["model"] for row in self._verdicts[:2])]:
            value = self._numbers.range(model, *study.verdict_measure).estimate
            yield Tile(model, words.digits(value), f"{metric.in_words}, or {metric.label}")

    @property
    def lines(self) -> list[Line]:
        if self.is_withheld:
            return [*self._data()]
        found = [self._how_sure(row) for row in self._verdicts[:_MOST_CHALLENGERS]] or [*self._without_a_verdict()]
        found += [*self._cautions(), *self._guardrails(), *self._data()]
        return found + [Line("Dates", note) for note in lifetime_notes(self._study, self._result.dates)]

    def _without_a_verdict(self) -> Iterator[Line]:
        study, account = self._study, self._account
        if account and account.gain.low < account.gain.high:
            yield Line("How sure", f"Allowing for chance, the gain {self._between(account.gain)}.")
        if study.challengers:
            yield Line("Verdict", "In a scheduled study only the longest window carries one.")
        elif study.kind == "forecast":
            yield Line("Verdict", "There is no second model to compare with.")

    def _between(self, found: Range) -> str:
        low, high = (amount(self._study, Range(end, end, end), None, signed=True) for end in found[1:])
        return f"lies between {low} and {high}"

    def _difference(self, verdict: Row) -> str:
        study, found, model = self._study, Range.of(verdict), verdict["model"]
        size, way = found._replace(estimate=abs(found.estimate)), _more_or_less(found.estimate)
        rival, share = plain_name(verdict["baseline"]), None
        if verdict["rows"] > self._result.rows:
            scope = f", going by all days since {verdict['since']}"
        else:
            scope = ""
            share = _share(found.estimate, self._numbers.range(verdict["baseline"], *study.verdict_measure).estimate)
        if study.kind == "forecast":
            what, way = FORECAST_METRICS[verdict["metric"]].in_words, "lower" if found.estimate < 0 else "higher"
            by = amount(study, size, None) + (f" ({share})" if share else "")
            return f"The {what} of {model} is {by} {way} than that of {rival}{scope}"
        if verdict["metric"] == "net_gain":
            text = f"nets {amount(study, size, study.decision.currency)} {way}"
        else:
            text = f"gains {amount(study, size, words.gained(study))} {way}"
        if verdict["axis"] is None:
            scope = f" {for_whom(study)}, averaged over all budgets{scope}"
        elif share:
            scope = f", which is {share} {way}"
        return f"{model} {text} than {rival}{scope}"

    def _how_sure(self, verdict: Row) -> Line:
        found, word = Range.of(verdict), verdict["verdict"]
        least, most = sorted(self._study.verdict_sign * end for end in (found.low, found.high))
        min_gain, first = self._study.decision.min_gain, _SURENESS[word]
        is_plain = {
            "better": True,
            "worse": most < 0,
            "no_useful_gain": most < min_gain,
            "undecided": least <= min_gain <= most and least < most,
        }[word]
        if not is_plain:  # something other than the interval decides
            return Line("How sure", f"{first} {verdict['reason']}", "warn")
        asked = amount(self._study, Range(min_gain, min_gain, min_gain), None)
        if word == "undecided" and least > 0:
            first = f"It is better, but perhaps not by the {asked} asked for."
        elif word == "worse":
            first = f"Sure that {verdict['model']} is worse."
        elif word == "no_useful_gain":
            first = f"Sure that it gains less than the {asked} asked for."
        text = f"{first} {self._difference(verdict)}. Allowing for chance, the difference {self._between(found)}."
        if verdict["changed_to"] is not None:
            return Line("How sure", f"{text} But the latest days disagree with the earlier ones.", "warn")
        return Line("How sure", text, "good" if word == "better" else "plain")

    def _cautions(self) -> Iterator[Line]:
        """What speaks against a model that is shown to be better."""
        study, model = self._study, self._leader
        if not (model and self._verdicts and self._verdicts[0]["verdict"] == "better"):
            return
        others = [each for each in paired(study, self._numbers, model) if each.label not in RANKING_SCORES]
        against = [each for each in others if each.is_behind and (each.is_clear or study.kind == "forecast")]
        if against := [each for each in against if each.measure != study.verdict_measure]:
            said = "; ".join(f"on {each.label} it is {each.word}" for each in against)
            yield Line("But", f"Not every measure agrees: {said}.", "warn")
        for top in TOPS:
            share = self._numbers.range(model, "top_clients_share", study.objective, None, "largest_contributors", top)
            if share.estimate > 0.5 and top <= max(self._result.clients / 10, 1):
                who = f"{top} of the {self._result.clients:,} clients {'make' if top > 1 else 'makes'}"
                yield Line(
                    "But", f"It rests on a few clients: {who} {words.percent(share.estimate)} of the gain.", "warn"
                )
                return

    def _guardrails(self) -> Iterator[Line]:
        if self._study.kind == "uplift" and self._verdicts and not self._study.guardrails:
            yield Line("Guardrails", "None are set, so harm to other outcomes is not ruled out.")
        for row in records(self._result.guardrails):
            if row["model"] == self._leader:
                allowed = allowed_text(self._study.guardrails[row["outcome"]])
                each = "" if row["outcome"] in self._study.data.ratios else " per unit"
                text = f"with {row['model']}, {row['outcome']} changes by {Range.of(row)}{each}; it must be {allowed}"
                tone = {"holds": "good", "unsettled": "warn", "broken": "bad"}[row["bound"]]
                yield Line("Guardrail", f"{_BOUNDS[row['bound']]}: {text}.", tone)

    def _data(self) -> Iterator[Line]:
        checks = records(self._result.checks)
        failures = [row for row in checks if row["status"] == "fail"]
        warnings = [row for row in checks if row["status"] == "warn" and not failures]  # they may only follow from one
        for row in failures:
            yield Line("Data", f"The check {row['check']} failed. {row['detail']}", "bad")
        for row in {row["detail"]: row for row in warnings if row["detail"] not in self.advice.text}.values():
            yield Line("Data", f"A warning from the check {row['check']}. {row['detail']}", "warn")
        if self._study.data.design == "observational":
            text = "This was no randomised trial. The result assumes no hidden confounding: nothing but the covariates"
            yield Line("Data", f"{text} swayed both who got an arm and how they did.", "warn")
        elif not (failures or warnings):
            passed = sum(row["status"] == "pass" for row in checks)
            others = f", and {len(checks) - passed} could not be made" if passed < len(checks) else ""
            yield Line("Data", f"Sound, as far as can be seen: {counted(passed, 'check')} passed{others}.", "good")
