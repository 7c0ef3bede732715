"""What to do, in a few sentences that need no statistics."""

import math
from typing import Literal, NamedTuple

import pandas as pd

from uplift_assets.errors import counted, listing
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.money import Account, Accounts, amount
from uplift_assets.results.result import Result, model_to_deploy
from uplift_assets.results.tables import Row, main_rows, records, rows_of
from uplift_assets.study.settings import BEST, Limit

_NAMES = {"flat": "the same arm for everybody", "best_mix": "the best mix of arms with no model"}
_LONGEST_WAIT = 365  # days


class Advice(NamedTuple):
    action: Literal["ship", "keep", "wait", "stop", "mend", "none"]
    headline: str
    model: str | None  # the one whose figures matter
    text: str
    arm: str | None = None  # in place of a model

    def then(self, *sentences: str) -> "Advice":
        return self._replace(text=" ".join([self.text, *sentences]))


_SPEND_NOTHING = Advice("stop", "Spend nothing", None, "")


def advise(result: Result) -> Advice | None:
    """None where a result carries no verdict, as a single day's does in Dagster."""
    if failed := result.failed_checks:
        text = f"Mend the data before you act on it: the trial failed {listing(failed)}."
        return Advice("mend", "Mend the data first", None, text)
    if result.study.models and result.verdicts.empty:
        return None
    if len(doubts := result.checks.query("check == 'limits' and status == 'warn'")):
        text = f"Mend the limit before you act on it. {doubts['detail'].iloc[0]}"
        return Advice("mend", "Mend the limit first", None, text)
    return _Adviser(result).advise()


def advice(result: Result) -> str | None:
    found = advise(result)
    return found.text if found else None


def plain_name(model: str) -> str:
    return _NAMES.get(model, model)


class _Adviser:
    def __init__(self, result: Result) -> None:
        self.result, self.study, self.limit = result, result.study, result.study.verdict_limit
        self.metrics, self.accounts = main_rows(result.metrics), Accounts(result.study, result.metrics)
        self.verdicts = {(row["model"], row["baseline"]): row for row in records(result.verdicts)}

    def advise(self) -> Advice:
        study = self.study
        unread = rows_of(self.metrics, study.verdict_measure).query("estimate.isna()")["note"]
        if self.limit and len(unread):
            text = f"There is no answer at {words.place(study, *self.limit)}: {unread.iloc[0]}."
            return Advice("mend", "Mend the limit first", None, text)
        if not study.models:
            return self._best_mix(self.limit) if self.limit else self._best_arm()
        model, _ = model_to_deploy(study, self.result.decision)
        found = self._switch(model) if model in study.challengers else self._why_not_switch(self._keep())
        if found.action == "ship" and study.data.design == "observational":
            found = found._replace(action="wait", headline=f"{model} looks better: confirm it in a trial")
            found = found.then("But no arm was drawn at random here, so confirm that in a trial first.")
        return self._with_changes(found)

    def _with_changes(self, found: Advice) -> Advice:
        for model in self.study.challengers:
            verdict = self.verdicts[model, self.study.baseline]
            if verdict["changed_to"] is not None and not self.study.is_retired(model):
                now, overall = (words.digits(verdict[name], signed=True) for name in ("changed_to", "estimate"))
                found = found.then(
                    f"Find what has changed for {model}: its difference is {now} on the latest days, and {overall} "
                    f"over all days since {verdict['since']}."
                )
        return found

    def _switch(self, model: str) -> Advice:
        study, limit, baseline = self.study, self.limit, plain_name(self.study.baseline)
        account, old = self.accounts.of(model, limit), self.accounts.of(study.baseline, limit)
        ship = Advice("ship", f"Ship {model}", model, f"Switch to {model}.")
        if study.kind != "uplift":
            return ship
        if account is None:
            return ship.then("To see what it would earn, set decision.budgets or decision.value.")
        if account.is_idle:
            text = f"Spend nothing: that does better than {baseline}, and {model} has no budget that pays."
            return _SPEND_NOTHING._replace(text=text)
        where = f" at {words.place(study, *limit)}" if limit and not study.is_rule(model) else ""
        if account.loses_money or (old and account.net_gain.estimate < old.net_gain.estimate):
            less = "" if account.loses_money or not old else f" That nets less than {baseline}, which {old}."
            text = f"{model} beats {baseline}{where}, but it {account}.{less}"
            stop = Advice("stop", f"Do not ship {model}{where}", model, text)
            return stop.then("Do not run it there unless the gain is worth that.", *self._for_profit(model, account))
        is_net = limit == BEST
        unit = f"{study.decision.currency or ''} more".lstrip() if is_net else f"more {words.gained(study)}"
        verdict = self.verdicts[model, study.baseline]
        ahead = amount(study, Range.of(verdict), unit, interval=True)
        since = f", going by all days since {verdict['since']}" if verdict["rows"] > self.result.rows else ""
        compared = f"That {'nets' if is_net else 'gains'} {ahead} than {baseline}{since}."
        ship = ship._replace(text=f"Switch to {model}{where}: it {account}.")
        return ship.then(compared, *self._for_profit(model, account))

    def _keep(self) -> Advice:
        study, baseline, name = self.study, self.study.baseline, plain_name(self.study.baseline)
        account, untargeted = self.accounts.of(baseline, self.limit), self.accounts.of("best_mix", self.limit)
        if self._is_worse_than_no_targeting(baseline) and study.guardrails:
            text = f"Keep {baseline} for now. {plain_name('best_mix').capitalize()} would gain more, but may break a"
            keep = Advice("keep", f"Keep {baseline}", baseline, f"{text} guardrail.")
            return keep.then("To have an arm judged on the guardrails, add it as a model with `arm`.")
        if self._is_worse_than_no_targeting(baseline):
            does = f"which {untargeted}" if untargeted else "which does better"
            today = f": it {account}" if account else ""
            text = f"Stop using {baseline}{today}. Give {plain_name('best_mix')}, {does}."
            return Advice("stop", f"Stop using {baseline}", "best_mix", text)
        if account and account.is_idle and self.limit == BEST:
            return _SPEND_NOTHING._replace(text=f"Spend nothing: {name} has no budget that pays.")
        if account and account.loses_money:
            stop = Advice("stop", "Do not go on as now", baseline, f"Do not go on as now: {name} {account}.")
            return stop.then(*self._for_profit(baseline, account))
        first = f"Keep {baseline}" if baseline in study.models else f"Give {name}"
        keep = Advice("keep", first if baseline in study.models else "Use no model", baseline, f"{first}.")
        return (
            keep._replace(text=f"{first}: it {account}.").then(*self._for_profit(baseline, account))
            if account
            else keep
        )

    def _is_worse_than_no_targeting(self, model: str) -> bool:
        return bool(self.verdicts.get((model, "best_mix"), {}).get("verdict") == "worse")

    @property
    def _unguarded(self) -> str:
        return " The guardrails are not judged for that." if self.study.guardrails else ""

    def _for_profit(self, model: str, account: Account) -> list[str]:
        """Where another budget would clearly net more. A rule has none, so the choice is then among the arms."""
        study, is_rule = self.study, self.study.is_rule(model)
        if not study.decision.value:
            return ["Set decision.value to find a budget that pays."] if account.loses_money else []
        best = self.accounts.of("best_mix" if is_rule else model, BEST)
        if best is None or not (account.loses_money or best.net_gain.estimate > account.net_gain.high):
            return []
        if best.net_gain.estimate <= 0:
            return [f"For profit alone, spend nothing.{self._unguarded}"]
        return [f"{'The best arm for everybody' if is_rule else 'At its best budget it'} {best}.{self._unguarded}"]

    def _why_not_switch(self, keep: Advice) -> Advice:
        study, sentences = self.study, []
        for model, bounds in self.result.guardrails.groupby("model", sort=False):
            broken, unsettled = (bounds.loc[bounds["bound"] == each, "outcome"] for each in ("broken", "unsettled"))
            if len(broken):
                sentences.append(f"{model} breaks the guardrail on {listing(broken)}.")
            elif len(unsettled) and self.verdicts[model, study.baseline]["low"] > study.decision.min_gain:
                sentences.append(
                    f"{model} is ahead, but is not yet shown to keep the guardrail on {listing(unsettled)}."
                )
        live = [model for model in study.challengers if not study.is_retired(model)]
        hopeful = [model for model in live if not self._is_worse_than_no_targeting(model)]
        open_ones = [
            row for model in hopeful if (row := self.verdicts[model, study.baseline])["verdict"] == "undecided"
        ]
        within_reach = [row for row in open_ones if _is_within_reach(row)]
        if ahead := [row for row in within_reach if study.verdict_sign * row["estimate"] > study.decision.min_gain]:
            return _waiting(keep.then(*sentences), min(ahead, key=_more_rows))
        if live and not sentences:
            by = " by as much as is asked for" if study.decision.min_gain else ""
            unsettled = "No challenger is shown to be better, and none is far enough ahead to wait for."
            return keep.then(unsettled if open_ones else f"No challenger is better{by}.")
        return keep.then(*sentences)

    def _best_mix(self, limit: Limit) -> Advice:
        account = self.accounts.of("best_mix", limit)
        if account is None:
            return Advice("mend", "Mend the study first", None, 'To read a limit, put "ras" among estimate.curves.')
        if account.is_idle:
            why = "pays" if limit == BEST else "gains within that limit"
            return _SPEND_NOTHING._replace(text=f"Spend nothing: no arm {why}.")
        shares = self.metrics.query("model == 'best_mix' and metric == 'policy_share' and estimate > 0")
        mix = [row for row in records(shares) if (row["axis"], row["at"]) == limit]
        arms = " and ".join(f"{row['arm']!r} to {words.percent(row['estimate'])}" for row in mix)
        where = "For the most profit" if limit == BEST else f"At {words.place(self.study, *limit)}"
        text = f"{where} with no model, give {arms} of the units. That {account}."
        found = Advice("ship" if account.gain.low > 0 else "wait", f"Give {arms}", "best_mix", text)
        if account.loses_money:
            found = found._replace(action="stop", headline=f"No arm pays at {words.place(self.study, *limit)}")
        return found.then(*self._for_profit("best_mix", account))

    def _best_arm(self) -> Advice:
        study = self.study
        effects = self.metrics[(self.metrics["metric"] == "ate") & (self.metrics["outcome"] == study.objective)]
        best: Row = dict(effects.loc[effects["estimate"].idxmax()])
        if not best["estimate"] > 0:
            return Advice("keep", "Keep to control", None, f"Keep to control: no arm gains more {words.gained(study)}.")
        account = self.accounts.of_arm(best["arm"])
        text = f"Of the arms, {best['arm']!r} gains most: it {account}."
        found = Advice("keep", f"{best['arm']!r} gains most, but may not pay", None, text, best["arm"])
        if not (pd.isna(best["low"]) or best["low"] > 0):
            found = found._replace(action="wait", headline="No arm is shown to gain").then("That gain may be chance.")
        return found.then("To see which arm pays best, set decision.value.")


def _is_within_reach(verdict: Row) -> bool:
    return bool((verdict["data_needed"] or math.inf) <= 100 and (verdict["days_needed"] or 0) <= _LONGEST_WAIT)


def _more_rows(verdict: Row) -> float:
    return float(verdict["rows"] * (verdict["data_needed"] - 1))


def _roughly(count: float, noun: str) -> str:
    return counted(max(int(float(f"{count:.2g}")), 1), f"more {noun}")


def _waiting(keep: Advice, verdict: Row) -> Advice:
    rows, days = _roughly(_more_rows(verdict), "row"), verdict["days_needed"]
    wait = f"{_roughly(days, 'day')} ({rows})" if days else rows
    found = keep.then(f"Go on with the trial: about {wait} should settle whether {verdict['model']} is better.")
    if keep.action != "keep":
        return found
    return found._replace(
        action="wait", headline=f"Wait about {_roughly(days, 'day')}" if days else f"Wait for about {rows}"
    )
