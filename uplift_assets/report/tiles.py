"""The two or three figures that stand out on the first screen."""

import re
from typing import NamedTuple

from uplift_assets.errors import counted
from uplift_assets.report.numbers import Numbers
from uplift_assets.results import words
from uplift_assets.results.differences import Range
from uplift_assets.results.money import Account, amount
from uplift_assets.results.result import Result
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.sections import Cost


class Tile(NamedTuple):
    label: str
    number: str
    detail: str


class Tiles(NamedTuple):
    caption: str
    tiles: list[Tile]


NO_TILES = Tiles("", [])


def share_of(part: float, whole: float) -> str | None:
    """In per cent, where that means something."""
    return words.percent(float(f"{abs(part) / whole:.2g}")) if whole > 0 and 0 < abs(part) < 100 * whole else None


def more_or_less(change: float) -> str:
    return "less" if change < 0 else "more"


def _unit(result: Result) -> str:
    data = result.study.data
    column = data.unit or (data.client if result.rows == result.clients else None)
    noun = re.sub(r"(?i)[_ ]?(id|uuid|key)$", "", column or "").replace("_", " ")
    return "one row of the data" if noun.lower() in ("", "unit", "row") else f"one {noun}"


def _gain(account: Account, usual: float) -> Tile:
    study, gain, details = account.study, account.gain.estimate, []
    if share := share_of(gain, usual):
        details.append(f"{share} {more_or_less(gain * study.sign)} {study.objective}")
    if value := study.decision.value:
        worth = amount(study, Range(*(value * each for each in account.gain)), study.decision.currency)
        details.append(f"worth {worth}, at {value:g} each")
    return Tile("Gains", amount(study, account.gain, words.gained(study), signed=True), ", ".join(details))


def _cost(account: Account, usual: float) -> Tile:
    study, gain, spent = account.study, account.gain.estimate, account.spent.estimate
    unit, detail = "units treated" if study.cost == Cost() else study.decision.currency, ""
    if study.revenue == study.objective and (share := share_of(spent, usual + study.sign * gain)):
        detail = f"{share} of all {study.objective}, extra or not"
    elif gain > 0 < spent:
        detail = " ".join(filter(None, [words.digits(spent / gain), unit, f"for each {words.gained(study)}"]))
    return Tile(
        "Saves" if spent < 0 else "Costs", amount(study, account.spent._replace(estimate=abs(spent)), unit), detail
    )


def _net(account: Account) -> Tile:
    study, net = account.study, account.net_gain
    share = share_of(net.estimate, account.spent.estimate)
    detail = f"a {'loss' if net.estimate < 0 else 'return'} of {share} on the cost" if share else ""
    if net.low < 0 < net.high:
        detail = "within chance of 0: it could be a gain or a loss"
    return Tile("Nets", amount(study, net, study.decision.currency, signed=True), detail)


def money_tiles(result: Result, numbers: Numbers, account: Account, whose: str) -> Tiles:
    study = account.study
    usual = numbers.range("flat", "control_mean", study.objective).estimate
    size = "" if result.study.decision.population else ", as many as the data has"
    caption = (
        f"What {whose} does, against giving everybody {study.data.control!r}, for {study.decision.population:,.12g} "
        f"units{size}. A unit is {_unit(result)}."
    )
    return Tiles(
        caption, [_gain(account, usual), _cost(account, usual), *([_net(account)] if study.decision.value else [])]
    )


def error_tiles(result: Result, numbers: Numbers, challengers: list[str]) -> Tiles:
    study = result.study
    metric = FORECAST_METRICS[study.decision.metric]
    tiles = [
        Tile(model, words.digits(numbers.range(model, *study.verdict_measure).estimate), role)
        for model, role in [(study.baseline, "the baseline"), *((each, "a challenger") for each in challengers[:2])]
    ]
    caption = f"Each model's {metric.in_words} ({metric.label}) in forecasting {study.objective}"
    return Tiles(f"{caption}, on {counted(result.rows, 'row')}. {metric.better.capitalize()} is better.", tiles)
