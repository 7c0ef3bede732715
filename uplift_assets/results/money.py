"""What a policy spends, gains and nets, in words. Whatever announces a policy says it with these."""

from dataclasses import dataclass

import pandas as pd

from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.tables import main_rows, records
from uplift_assets.study import Study
from uplift_assets.study.settings import AS_IT_STANDS, Limit

_OF_A_MODEL, _OF_AN_ARM = ["spent", "gain", "net_gain"], ["arm_cost", "ate", "arm_net_gain"]


def amount(study: Study, per_unit: Range, unit: str | None, *, interval: bool = False, signed: bool = False) -> str:
    """As a total, where the study has a population."""
    estimate, low, high = (number * (study.decision.population or 1) for number in per_unit)
    text = words.digits(estimate, signed=signed)
    if study.decision.population:  # no more digits than were kept
        text, *ends = (words.digits(float(f"{each:.3g}"), signed=signed) for each in (estimate, low, high))
        text += f" ({ends[0]} to {ends[1]})" if interval and high - low > 1e-9 * abs(estimate) else ""
    elif interval:
        text = words.with_interval(estimate, low, high, signed=signed)
    value, bracket, rest = text.partition(" (")
    return f"{value} {unit}{bracket}{rest}" if unit else text


def for_whom(study: Study) -> str:
    population = study.decision.population
    return f"on {population:,.12g} units" if population else "per unit"


@dataclass(frozen=True)
class Account:
    """Per unit, against giving everybody control."""

    study: Study
    spent: Range
    gain: Range
    net_gain: Range  # null without decision.value

    @property
    def loses_money(self) -> bool:
        """Revenue is worth at most itself, so a gain in it that is under the spend is a loss at any margin."""
        study = self.study
        if study.decision.value:
            return self.net_gain.estimate < 0
        is_revenue = study.revenue == study.objective and study.sign > 0
        return is_revenue and self.spent.estimate > max(self.gain.estimate, 0)

    @property
    def is_idle(self) -> bool:
        return not (self.spent.estimate or self.gain.estimate)

    @property
    def may_lose_money(self) -> bool:
        return self.net_gain.low < 0

    def __str__(self) -> str:
        """Continues a sentence that starts with the policy's name."""
        study, currency = self.study, self.study.decision.currency
        if self.is_idle:
            return "spends nothing and gains nothing"
        cost, gain = (each._replace(estimate=abs(each.estimate)) for each in (self.spent, self.gain))
        spends = f"{'saves' if self.spent.estimate < 0 else 'spends'} {amount(study, cost, currency)}"
        gains = "and gives up" if self.gain.estimate < 0 else "and gains" if self.spent.estimate < 0 else "to gain"
        text = f"{spends} {gains} {amount(study, gain, words.gained(study))} {for_whom(study)}"
        if not study.decision.value:
            return f"{text}, so it loses money" if self.loses_money else text
        text += f", which nets {amount(study, self.net_gain, currency, interval=True, signed=True)}"
        if self.loses_money:
            return f"{text}, so it {'loses' if self.net_gain.high < 0 else 'probably loses'} money"
        return f"{text}, so it may lose money" if self.may_lose_money else text


class Accounts:
    def __init__(self, study: Study, metrics: pd.DataFrame) -> None:
        rows = main_rows(metrics)
        found = records(rows[rows["metric"].isin(_OF_A_MODEL + _OF_AN_ARM) & ~rows["outcome"].isin(study.reported[1:])])
        self._study, self._rows = study, {(r["model"], r["metric"], r["axis"], r["at"]): r for r in found}
        self._by_arm = {(r["arm"], r["metric"]): r for r in found}

    def of_arm(self, arm: str) -> Account:
        """Given to everybody."""
        return Account(self._study, *(Range.of(self._by_arm.get((arm, metric), {})) for metric in _OF_AN_ARM))

    def of(self, model: str, limit: Limit | None) -> Account | None:
        """With no limit, only a rule has one."""
        spent, gain, net_gain = (
            Range.of(self._rows.get((model, metric, *(limit or AS_IT_STANDS)), {})) for metric in _OF_A_MODEL
        )
        return None if pd.isna(gain.estimate) else Account(self._study, spent, gain, net_gain)
