"""The first screen: what to do, what it earns and costs, how sure that is, and whether the data is sound."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from uplift_assets.errors import counted
from uplift_assets.report.numbers import Numbers
from uplift_assets.report.paired import RANKING_SCORES, paired
from uplift_assets.report.tiles import NO_TILES, error_tiles, money_tiles, more_or_less, share_of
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
_HINTS = {"RMSE": ", which counts large misses for more,", "MAE": ", the average error,"}
_BOUNDS = {"holds": "Safe", "unsettled": "Not yet shown to be safe", "broken": "Broken"}


class Line(NamedTuple):
    label: str
    text: str
    tone: str = "plain"  # or good, warn or bad


def _in_totals(result: Result) -> Study:
    """With no population, totals are for as many units as the trial has."""
    study = result.study
    if study.decision.population or study.kind != "uplift":
        return study
    return study.model_copy(update={"decision": study.decision.model_copy(update={"population": result.rows})})


class Brief:
    def __init__(self, result: Result, numbers: Numbers) -> None:
        self._result, self.study, self._numbers = result, _in_totals(result), numbers
        self.advice = advise(replace(result, study=self.study)) or Advice("none", "No verdict on these dates", None, "")
        accounts, model, arm = Accounts(self.study, result.metrics), self.advice.model or "", self.advice.arm
        self._account = accounts.of_arm(arm) if arm else accounts.of(model, result.study.verdict_limit)
        against = [row for row in records(result.verdicts) if row["baseline"] == result.study.baseline]
        self.leader = self.advice.model if self.advice.model in result.study.challengers else furthest_ahead(result)
        self._verdicts = sorted(against, key=lambda row: row["model"] != self.leader)
        if self.advice.model == "best_mix" != result.study.baseline:  # it is why the baseline should go
            rows = result.verdicts.query("model == @result.study.baseline and baseline == 'best_mix'")
            self._verdicts = [*records(rows), *self._verdicts]
        self.is_withheld, self.tiles = bool(result.failed_checks), NO_TILES
        if result.study.kind == "forecast" and not self.is_withheld:
            self.tiles = error_tiles(result, numbers, [row["model"] for row in self._verdicts])
        elif self._account and not self._account.is_idle:
            whose = f"giving everybody {arm!r}" if arm else plain_name(model)
            self.tiles = money_tiles(result, numbers, self._account, whose)

    @property
    def lines(self) -> list[Line]:
        if self.is_withheld:
            return [*self._data()]
        found = [self._how_sure(row) for row in self._verdicts[:_MOST_CHALLENGERS]] or [*self._without_a_verdict()]
        found += [*self._cautions(), *self._profit(), *self._guardrails(), *self._data()]
        return found + [Line("Dates", note) for note in lifetime_notes(self.study, self._result.dates)]

    def _without_a_verdict(self) -> Iterator[Line]:
        study, account = self.study, self._account
        if account and account.gain.low < account.gain.high:
            yield Line("How sure", f"Allowing for chance, the gain {self._between(account.gain)}.")
        if study.challengers:
            yield Line("Verdict", "In a scheduled study only the longest window carries one.")
        elif study.kind == "forecast":
            yield Line("Verdict", "There is no second model to compare with.")

    def _between(self, found: Range) -> str:
        low, high = (amount(self.study, Range(end, end, end), None, signed=True) for end in found[1:])
        return f"lies between {low} and {high}"

    def _difference(self, verdict: Row) -> str:
        study, found, model = self.study, Range.of(verdict), verdict["model"]
        size, way = found._replace(estimate=abs(found.estimate)), more_or_less(found.estimate)
        rival, share = plain_name(verdict["baseline"]), None
        if verdict["rows"] > self._result.rows:
            scope = f", going by all days since {verdict['since']}"
        elif verdict["verdict"] == "undecided":  # a figure in per cent would get quoted
            scope = ""
        else:
            scope = ""
            share = share_of(found.estimate, self._numbers.range(verdict["baseline"], *study.verdict_measure).estimate)
        if study.kind == "forecast":
            what, way = FORECAST_METRICS[verdict["metric"]].in_words, "lower" if found.estimate < 0 else "higher"
            by = amount(study, size, None) + (f" ({share})" if share else "")
            return f"the {what} of {model} is {by} {way} than that of {rival}{scope}"
        if verdict["metric"] == "net_gain":
            text = f"nets {amount(study, size, study.decision.currency)} {way}"
        else:
            text = f"gains {amount(study, size, words.gained(study))} {way}"
        if verdict["axis"] is None:
            scope = f" {for_whom(study)}, averaged over all budgets{scope}"
        elif share:
            scope = f", which is {share} {way}"
        net = self._numbers.change(model, "net_gain", study.objective, None, verdict["axis"], verdict["at"])
        if share and verdict["metric"] == "gain" and verdict["baseline"] == study.baseline and abs(net.estimate) > 0:
            more = amount(study, net._replace(estimate=abs(net.estimate)), study.decision.currency)
            return f"{model} nets {more} {more_or_less(net.estimate)} than {rival}. It {text}{scope}"
        return f"{model} {text} than {rival}{scope}"

    def _how_sure(self, verdict: Row) -> Line:
        found, word = Range.of(verdict), verdict["verdict"]
        least, most = sorted(self.study.verdict_sign * end for end in (found.low, found.high))
        min_gain, first = self.study.decision.min_gain, _SURENESS[word]
        is_plain = {
            "better": True,
            "worse": most < 0,
            "no_useful_gain": most < min_gain,
            "undecided": least <= min_gain <= most and least < most,
        }[word]
        if not is_plain:  # something other than the interval decides
            return Line("How sure", f"{first} {verdict['reason']}", "warn")
        asked = amount(self.study, Range(min_gain, min_gain, min_gain), None)
        if word == "undecided" and least > 0:
            first = f"It is better, but perhaps not by the {asked} asked for."
        elif word == "worse":
            first = f"Sure that {verdict['model']} is worse."
        elif word == "no_useful_gain":
            first = f"Sure that it gains less than the {asked} asked for."
        if word == "better" and self.study.data.design == "observational":
            first = "More than chance, but it was no trial: see Data."
        elif word == "better" and self.advice.action == "stop":
            first = "It does gain more, but not enough for its cost."
        seen = f"{'So far' if word == 'undecided' else 'Here'} {self._difference(verdict)}"
        text = f"{first} {seen}. Allowing for chance, the difference {self._between(found)}."
        if verdict["changed_to"] is not None:
            return Line("How sure", f"{text} But the latest days disagree with the earlier ones.", "warn")
        return Line("How sure", text, "good" if word == "better" else "plain")

    def _cautions(self) -> Iterator[Line]:
        """What speaks against a model that is shown to be better."""
        study, model = self.study, self.leader
        if not (model and any((row["model"], row["verdict"]) == (model, "better") for row in self._verdicts)):
            return
        others = [each for each in paired(study, self._numbers, model) if each.label not in RANKING_SCORES]
        against = [each for each in others if each.is_behind and (each.is_clear or study.kind == "forecast")]
        if against := [each for each in against if each.measure != study.verdict_measure]:
            said = "; ".join(f"on {each.label}{_HINTS.get(each.label, '')} it is {each.word}" for each in against)
            yield Line("But", f"Not every measure agrees: {said}.", "warn")
        for top in TOPS:
            share = self._numbers.range(model, "top_clients_share", study.objective, None, "largest_contributors", top)
            if share.estimate > 0.5 and top <= max(self._result.clients / 10, 1):
                who = f"{top} of the {self._result.clients:,} clients {'make' if top > 1 else 'makes'}"
                yield Line(
                    "But", f"It rests on a few clients: {who} {words.percent(share.estimate)} of the gain.", "warn"
                )
                return

    def _profit(self) -> Iterator[Line]:
        if self._account and self.tiles.tiles and not (self.study.decision.value or self._account.loses_money):
            gained = words.gained(self.study)
            yield Line("Profit", f"Not known, as the study does not say what each {gained} is worth (decision.value).")

    def _guardrails(self) -> Iterator[Line]:
        if self.study.kind == "uplift" and not self.study.guardrails:
            yield Line("Guardrails", "None are set, so it may harm something else, such as retention, unseen.")
        for row in records(self._result.guardrails):
            if row["model"] == self.leader:
                allowed = allowed_text(self.study.guardrails[row["outcome"]])
                each = "" if row["outcome"] in self.study.data.ratios else " per unit"
                text = f"with {row['model']}, {row['outcome']} changes by {Range.of(row)}{each}; it must be {allowed}"
                tone = {"holds": "good", "unsettled": "warn", "broken": "bad"}[row["bound"]]
                yield Line("Guardrail", f"{_BOUNDS[row['bound']]}: {text}.", tone)

    def _data(self) -> Iterator[Line]:
        checks = records(self._result.checks)
        failures = [row for row in checks if row["status"] == "fail"]
        warnings = [row for row in checks if row["status"] == "warn" and not failures]  # they may only follow from one
        for row in failures:
            yield Line("Data", f"The check {row['check']} failed. {row['detail']}", "bad")
        if self.study.data.design == "observational":
            text = "This was no randomised trial, so those who were treated may have differed to begin with. The result"
            yield Line("Data", f"{text} holds only if the study allows for every such difference.", "warn")
        elif not failures:
            passed = counted(sum(row["status"] == "pass" for row in checks), "check")
            unmade = ", ".join(dict.fromkeys(row["check"] for row in checks if row["status"] == "not_assessable"))
            text = f"{'No check failed, and' if warnings else 'Sound, as far as can be seen:'} {passed} passed"
            yield Line(
                "Data",
                f"{text} ({unmade} could not be made)." if unmade else f"{text}.",
                "plain" if warnings else "good",
            )
        for detail in dict.fromkeys(row["detail"] for row in warnings if row["detail"] not in self.advice.text):
            yield Line("Warning", detail, "warn")
