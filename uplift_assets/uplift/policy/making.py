"""Reading a policy off a model's path."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.results import words
from uplift_assets.results.differences import Question, Range
from uplift_assets.results.findings import widening
from uplift_assets.results.guardrails import Guarded
from uplift_assets.results.money import Account
from uplift_assets.stats.cuts import SMALLEST_POSITIVE
from uplift_assets.study import Study
from uplift_assets.study.settings import AS_IT_STANDS, BEST, Limit
from uplift_assets.uplift.checks.limits import doubt_about
from uplift_assets.uplift.metrics.resampled import Resampled
from uplift_assets.uplift.policy.policy import Policy
from uplift_assets.uplift.readings import Reading
from uplift_assets.uplift.trial import Trial

_NOT_NEEDED_TO_ALLOCATE = {"path", "query", "database", "skip_dates", "segments", "shares", "propensity", "strata"}
_NOT_NEEDED_TO_ALLOCATE |= {"covariates", "design", "fold", "randomised_by", "block", "matures_after", "ratios"}
_NOT_NEEDED_TO_ALLOCATE |= {"shares_since", "driver"}
_NOT_NEEDED_OF_A_MODEL = {"path", "fitted", "since", "until", "promoted"}


def make_policy(trial: Trial, model: str, limit: Limit) -> Policy:
    study, design = trial.study, trial.design
    _refuse_what_cannot_be_read(study, limit)
    resampled = Resampled(trial)
    reading = resampled.reader.read(resampled.reader.path(model, limit), limit)
    if reading.if_null:
        raise InputError(f"There is no policy at {words.place(study, *limit)}: {reading.if_null}.")
    account, prices = _account(resampled, reading), design.prices
    notes = [f"This policy {account}."] if account.loses_money or account.may_lose_money else []
    return Policy(
        format=2,
        model=model,
        axis=limit.axis,
        at=account.spent.estimate if limit.at is None else limit.at,
        **_thresholds(study, reading, design.arms),
        fraction=float(reading.place.fraction[0]),
        **_measured("spend", account.spent),
        **_measured("gain", account.gain),
        **_measured("net_gain", account.net_gain),
        expected_shares=reading.arm_shares.tolist(),
        warnings=[*notes, *filter(None, [doubt_about(trial, limit)]), *_harms(resampled, reading, limit)],
        arms=design.arms,
        rates=prices.rates.tolist(),
        fixed=prices.fixed.tolist() if prices.fixed.any() else None,
        revenue_share=study.rate_in_order(model, limit) or None,
        start=design.arms[prices.cheapest] if prices.cheapest else None,
        study=_settings(study, model),
    )


def _refuse_what_cannot_be_read(study: Study, limit: Limit) -> None:
    if limit.at is not None and not np.isfinite(limit.at):
        raise InputError(f"A {limit.axis.replace('_', ' ')} is a finite number, not {limit.at}.")
    if limit.axis == "subsidy_rate" and not study.revenue:
        raise InputError("A subsidy rate needs cost.revenue (or cost.per), the column that cost is a share of.")
    if limit == BEST and not study.decision.value:
        raise InputError(
            f"The best budget needs decision.value: what one {study.objective} is worth in cost's currency."
        )


def _with_interval(trial: Resampled, values: np.ndarray, *models: str) -> Range:
    low, high = trial.resampler.clients.bounds(values)
    return Range(values[0], float(low), float(high)).widened(widening(trial.study, *models))


def _account(trial: Resampled, reading: Reading) -> Account:
    study, position, model = trial.study, reading.deployed, reading.path.model
    spent, gain = (_with_interval(trial, values, model) for values in (position.cost, position.gain(study.objective)))
    net_gain = _with_interval(trial, position.net_gain, model) if study.decision.value else Range.of({})
    return Account(study, spent, gain, net_gain)


def _harms(trial: Resampled, reading: Reading, limit: Limit) -> Iterator[str]:
    """The guardrails at this policy's own limit. A baseline that is a rule would go on as it stands."""
    study, reader, model = trial.study, trial.reader, reading.path.model
    if not study.guardrails or model == study.baseline:
        return
    if study.is_rule(study.baseline) and limit != study.verdict_limit:
        limit = AS_IT_STANDS
    elif limit == AS_IT_STANDS:
        limit = Limit("budget", float(reading.deployed.cost[0]))
    baseline = reader.read(reader.path(study.baseline, limit), limit).within_limit
    for outcome, bounds in study.guardrails.items():
        change = _with_interval(
            trial, reading.within_limit.gain(outcome) - baseline.gain(outcome), model, study.baseline
        )
        found = Guarded(Question(model, study.baseline, "gain", outcome), bounds, change, is_trusted=True)
        if found.bound != "holds":
            state = "breaks" if found.bound == "broken" else "is not shown to keep"
            yield f"It {state} a guardrail: against {study.baseline}, {found}."


def _measured(name: str, found: Range) -> dict[str, Any]:
    numbers = {f"expected_{name}": found.estimate, f"{name}_low": found.low, f"{name}_high": found.high}
    return {key: float(number) for key, number in numbers.items() if not np.isnan(number)}


def _thresholds(study: Study, reading: Reading, labels: list[str]) -> dict[str, Any]:
    path, point = reading.path, int(reading.place.point[0])
    if path.arms:
        pair = [path.arms[point], path.arms[min(point + 1, len(path.arms) - 1)]]
        return {"upper": None, "lower": np.inf, "mix": [labels[arm] for arm in pair]}
    assert path.thresholds is not None
    # The last usable cut is open-ended: new units may have keys below any that the trial had.
    edges = path.thresholds[1 : path.usable].tolist() or [np.inf]
    edges[-1] = SMALLEST_POSITIVE if study.models[path.model].promises else -np.inf
    return {"upper": edges[point - 1] if point else None, "lower": edges[min(point, len(edges) - 1)]}


def _settings(study: Study, model: str) -> dict[str, Any]:
    own = {name: settings for name, settings in study.models.items() if name == model}
    return {
        "name": study.name,
        "data": study.data.model_dump(exclude_defaults=True, exclude=_NOT_NEEDED_TO_ALLOCATE),
        "cost": study.cost.model_dump(exclude_defaults=True),
        "models": {
            name: each.model_dump(exclude_defaults=True, exclude=_NOT_NEEDED_OF_A_MODEL) for name, each in own.items()
        },
        "decision": {"assign": study.decision.assign}
        | study.decision.model_dump(include={"value", "population", "currency"}, exclude_none=True),
    }
