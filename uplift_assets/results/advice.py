"""What to do, in a few sentences that need no statistics."""

import math

import pandas as pd

from uplift_assets.errors import counted, listing
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.money import Account, Accounts, amount
from uplift_assets.results.result import Result, model_to_deploy
from uplift_assets.results.tables import Row, main_rows, records, rows_of
from uplift_assets.study.settings import BEST, Limit

_NAMES = {"flat": "the same arm for everybody", "best_mix": "the best mix of arms with no model"}


def advice(result: Result) -> str | None:
    """None where a result carries no verdict, as a single day's does in Dagster."""
    if result.failed_checks:
        return f"Mend the data before you act on it: the trial failed {listing(result.failed_checks)}."
    if result.study.models and result.verdicts.empty:
        return None
    if len(doubts := result.checks.query("check == 'limits' and status == 'warn'")):
        return f"Mend the limit before you act on it. {doubts['detail'].iloc[0]}"
    return " ".join(_Adviser(result).sentences())


def _name(model: str) -> str:
    return _NAMES.get(model, model)


class _Adviser:
    def __init__(self, result: Result) -> None:
        self.result, self.study, self.limit = result, result.study, result.study.verdict_limit
        self.metrics, self.accounts = main_rows(result.metrics), Accounts(result.study, result.metrics)
        self.verdicts = {(row["model"], row["baseline"]): row for row in records(result.verdicts)}

    def sentences(self) -> list[str]:
        study = self.study
        unread = rows_of(self.metrics, study.verdict_measure).query("estimate.isna()")["note"]
        if self.limit and len(unread):
            return [f"There is no answer at {words.place(study, *self.limit)}: {unread.iloc[0]}."]
        if not study.models:
            return self._best_mix(self.limit) if self.limit else self._best_arm()
        model, _ = model_to_deploy(study, self.result.decision)
        return self._switch(model) if model in study.challengers else [*self._keep(), *self._why_not_switch()]

    def _switch(self, model: str) -> list[str]:
        study, limit, baseline = self.study, self.limit, _name(self.study.baseline)
        account, old = self.accounts.of(model, limit), self.accounts.of(study.baseline, limit)
        if study.kind != "uplift":
            return [f"Switch to {model}."]
        if account is None:
            return [f"Switch to {model}. To see what it would earn, set decision.budgets or decision.value."]
        if account.is_idle:
            return [f"Spend nothing: that does better than {baseline}, and {model} has no budget that pays."]
        where = f" at {words.place(study, *limit)}" if limit and not study.is_rule(model) else ""
        if account.loses_money or (old and account.net_gain.estimate < old.net_gain.estimate):
            less = "" if account.loses_money or not old else f" That nets less than {baseline}, which {old}."
            first = f"{model} beats {baseline}{where}, but it {account}.{less}"
            return [first, "Do not run it there unless the gain is worth that.", *self._for_profit(model, account)]
        is_net = limit == BEST
        unit = f"{study.decision.currency or ''} more".lstrip() if is_net else f"more {words.gained(study)}"
        ahead = amount(study, Range.of(self.verdicts[model, study.baseline]), unit, interval=True)
        compared = f"That {'nets' if is_net else 'gains'} {ahead} than {baseline}."
        return [f"Switch to {model}{where}: it {account}.", compared, *self._for_profit(model, account)]

    def _keep(self) -> list[str]:
        study, baseline = self.study, self.study.baseline
        account, untargeted = self.accounts.of(baseline, self.limit), self.accounts.of("best_mix", self.limit)
        if self._is_worse_than_no_targeting(baseline):
            does = f"which {untargeted}" if untargeted else "which does better"
            today = f" {baseline} {account}." if account else ""
            return [f"Stop using {baseline}.{today} Give {_name('best_mix')}, {does}.{self._unguarded}"]
        if account and account.is_idle and self.limit == BEST:
            return [f"Spend nothing: {_name(baseline)} has no budget that pays."]
        if account and account.loses_money:
            return [f"Do not go on as now: {_name(baseline)} {account}.", *self._for_profit(baseline, account)]
        keep = f"Keep {baseline}" if baseline in study.models else f"Give {_name(baseline)}"
        return [f"{keep}: it {account}.", *self._for_profit(baseline, account)] if account else [f"{keep}."]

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

    def _why_not_switch(self) -> list[str]:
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
        if more := [
            row["rows"] * (row["data_needed"] - 1) for row in open_ones if (row["data_needed"] or math.inf) <= 100
        ]:
            rows = max(int(float(f"{min(more):.2g}")), 1)
            return [*sentences, f"Go on with the trial: about {counted(rows, 'more row')} should settle it."]
        if not live:
            return sentences
        return sentences or [f"No challenger is {'shown to be ' if open_ones else ''}better."]

    def _best_mix(self, limit: Limit) -> list[str]:
        account = self.accounts.of("best_mix", limit)
        if account is None:
            return ['To read a limit, put "ras" among estimate.curves.']
        if account.is_idle:
            return [f"Spend nothing: no arm {'pays' if limit == BEST else 'gains within that limit'}."]
        shares = self.metrics.query("model == 'best_mix' and metric == 'policy_share' and estimate > 0")
        mix = [row for row in records(shares) if (row["axis"], row["at"]) == limit]
        arms = " and ".join(f"{row['arm']!r} to {words.percent(row['estimate'])}" for row in mix)
        where = "For the most profit" if limit == BEST else f"At {words.place(self.study, *limit)}"
        text = f"{where} with no model, give {arms} of the units. That {account}."
        return [text, *self._for_profit("best_mix", account)]

    def _best_arm(self) -> list[str]:
        study = self.study
        effects = self.metrics[(self.metrics["metric"] == "ate") & (self.metrics["outcome"] == study.objective)]
        best: Row = dict(effects.loc[effects["estimate"].idxmax()])
        if not best["estimate"] > 0:
            return [f"Keep to control: no arm gains more {words.gained(study)}."]
        (cost,) = records(self.metrics[(self.metrics["metric"] == "arm_cost") & (self.metrics["arm"] == best["arm"])])
        account = Account(study, Range.of(cost), Range.of(best), Range.of({}))
        doubt = [] if pd.isna(best["low"]) or best["low"] > 0 else ["That gain may be chance."]
        text = f"Of the arms, {best['arm']!r} gains most: it {account}."
        return [text, *doubt, "To see which arm pays best, set decision.value."]
