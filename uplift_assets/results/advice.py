"""What to do, in a sentence or two that need no statistics."""

import math

import pandas as pd

from uplift_assets.errors import counted, listing
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.money import Accounts, amount, for_whom
from uplift_assets.results.result import Result, model_to_deploy
from uplift_assets.results.tables import Row, main_rows, records
from uplift_assets.study import Study
from uplift_assets.study.settings import BEST


def advice(result: Result) -> str | None:
    """None where a result carries no verdict, as a single day's does in Dagster."""
    study, accounts = result.study, Accounts(result.study, result.metrics)
    verdicts = {row["model"]: row for row in records(result.verdicts) if row["baseline"] == study.baseline}
    if result.failed_checks:
        return f"Mend the data before you act on it: the trial failed {listing(result.failed_checks)}."
    if not study.models:
        return _read_out(result, accounts)
    if not verdicts:
        return None
    model, _ = model_to_deploy(study, result.decision)
    if model in verdicts:
        return _switch(study, accounts, verdicts[model])
    return _keep(result, accounts, list(verdicts.values()))


def _switch(study: Study, accounts: Accounts, verdict: Row) -> str:
    model, limit, baseline = verdict["model"], study.verdict_limit, _name(study.baseline)
    account = accounts.of(model, limit)
    if study.kind != "uplift":
        return f"Switch to {model}."
    if account is None:
        return f"Switch to {model}. To see what it would earn, set decision.budgets or decision.value."
    if not account.spent.estimate and not account.gain.estimate:
        return f"Stop {baseline} and spend nothing: no budget of {model}'s does better than that."
    where = f" at {words.place(study, *limit)}" if limit and not study.is_rule(model) else ""
    if account.loses_money:
        return f"{model} beats {baseline}, but do not run it{where}: it {account}.{_instead(study, accounts, model)}"
    unit = f"{study.decision.currency or ''} more".lstrip()
    ahead = amount(study, Range.of(verdict), unit if limit == BEST else f"more {words.gained(study)}", interval=True)
    text = (
        f"Switch to {model}{where}: it {account}. That {'nets' if limit == BEST else 'gains'} {ahead} than {baseline}."
    )
    best = accounts.of(model, BEST)
    if best and best.net_gain.estimate > account.net_gain.high:
        return f"{text} At its best budget it {best}."
    return text


def _keep(result: Result, accounts: Accounts, verdicts: list[Row]) -> str:
    study, account = result.study, accounts.of(result.study.baseline, result.study.verdict_limit)
    open_ones = [row for row in verdicts if row["verdict"] == "undecided"]
    needs = [row["data_needed"] for row in open_ones if (row["data_needed"] or math.inf) <= 100]
    if needs:
        why = f"no challenger is shown to be better yet, and {_more_data(result, min(needs))} should settle it"
    else:
        why = "this trial does not show that any challenger is better" if open_ones else "no challenger is better"
    if account and account.loses_money:
        loss = f"Do not go on as now: {_name(study.baseline)} {account}."
        return f"{loss}{_instead(study, accounts, study.baseline)} {why[0].upper()}{why[1:]}."
    keep = f"Keep {study.baseline}" if study.baseline in study.models else "Use no model"
    return f"{keep}{' for now, and go on with the trial' if needs else ''}: {why}."


def _more_data(result: Result, times: float) -> str:
    rows = float(f"{result.rows * (times - 1):.2g}")
    return f"about {counted(max(int(rows), 1), 'more row')}"


def _instead(study: Study, accounts: Accounts, model: str) -> str:
    """What to do about a loss. A rule has no other budget, so the choice is then among the arms."""
    is_rule = study.is_rule(model)
    best = accounts.of("best_mix" if is_rule else model, BEST)
    if best is None:
        return " Set decision.value to find a budget that pays."
    if best.net_gain.estimate <= 0:
        return " Spend nothing, unless another model is shown to pay."
    return f" The best arm for everybody {best}." if is_rule else f" At its best budget it {best}."


def _read_out(result: Result, accounts: Accounts) -> str | None:
    study, limit = result.study, result.study.verdict_limit
    if limit and (account := accounts.of("best_mix", limit)):
        shares = main_rows(result.metrics).query("model == 'best_mix' and metric == 'policy_share' and estimate > 0")
        mix = [row for row in records(shares) if (row["axis"], row["at"]) == limit]
        arms = " and ".join(f"{row['arm']!r} to {words.percent(row['estimate'])}" for row in mix)
        text = f"With no model, the best at {words.place(study, *limit)} is to give {arms} of the units."
        return f"{text} That {account}.{_instead(study, accounts, 'best_mix') if account.loses_money else ''}"
    effects = main_rows(result.metrics).query("metric == 'ate' and outcome == @study.objective")
    best = effects.loc[effects["estimate"].idxmax()]
    if pd.isna(best["low"]):
        return None
    gain = amount(study, Range.of(dict(best)), words.gained(study), interval=True, signed=True)
    cure = "To see whether that pays, set decision.value."
    return f"Of the arms, {best['arm']!r} gains most: {gain} {for_whom(study)}. {cure}"


def _name(model: str) -> str:
    return {"flat": "the same arm for everybody", "best_mix": "the best use of no model"}.get(model, model)
