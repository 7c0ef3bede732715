"""The kinds of study: which settings are their own, which must agree, and what the verdict is about."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from uplift_assets.errors import listing, suggestion
from uplift_assets.study.decisions import decision_faults
from uplift_assets.study.labels import arm_key, name_key
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.rules import NO_MODEL, repeats
from uplift_assets.study.sections import Events
from uplift_assets.study.settings import BEST, Measure, Settings


class Kind(NamedTuple):
    own_settings: dict[str, str]  # by section, the keys that no other kind takes
    faults: Callable[[Settings], Iterator[str]]
    verdict_measure: Callable[[Settings], Measure]
    without_a_model: tuple[str, ...] = ()  # what every model is also compared with
    needed_for_totals: tuple[str, ...] = ()  # settings that other kinds need only later


def _uplift_faults(study: Settings) -> Iterator[str]:
    data = study.data
    needed = {
        "arm": "the column that holds each row's arm",
        "control": "the label of the control arm",
        "outcomes": "the outcome columns, the objective first",
    }
    yield from (f"data.{key} is missing. Give {what}." for key, what in needed.items() if not getattr(data, key))
    yield from _assignment_faults(study)
    yield from _cost_faults(study)
    yield from _event_faults(study)
    yield from decision_faults(study)
    for name in data.cap:
        if name not in data.outcomes:
            yield f"data.cap names {name!r}, which is not an outcome. {suggestion(name, data.outcomes)}"
    if study.decision.assign == "client" and not data.client:
        yield 'decision.assign = "client" needs data.client.'
    if study.decision.arm_mix and not any(study.decision.arm_mix.values()):
        yield "decision.arm_mix needs an arm with a weight above 0."
    for name in study.estimate.adjust_by or []:
        if name not in study.models:
            yield f"estimate.adjust_by {name!r} is not a model. {suggestion(name, study.models)}"
    if data.outcomes:
        for name, model in study.models.items():
            yield from (f"models.{name}{fault}" for fault in model.faults(study.goal))


def _assignment_faults(study: Settings) -> Iterator[str]:
    data = study.data
    if sum(map(bool, [data.shares, data.propensity, data.design == "observational"])) > 1:
        yield 'Keep one of data.shares, data.propensity and design = "observational": each sets the chance of an arm.'
    if data.propensity_of and not data.propensity:
        yield "data.propensity_of needs data.propensity, the column that it describes."
    if data.shares_since and not data.shares:
        yield "data.shares_since needs data.shares, those before its first date."
    declared = {"data.shares": data.shares} | {f"data.shares_since.{d}": each for d, each in data.shares_since.items()}
    for setting, shares in declared.items():
        if shares and abs(sum(shares.values()) - 1) > 0.011:
            yield f"{setting} add up to {sum(shares.values()):g}, not 1. Give every arm's share, control included."
        yield from repeats(setting, shares, arm_key)
    for day, shares in data.shares_since.items():
        idle = {arm_key(label) for label, arm in study.arms.items() if day not in arm.lifetime}
        if lacking := [each for each in data.shares if arm_key(each) not in {*idle, *map(arm_key, shares)}]:
            yield f"data.shares_since.{day} lacks {listing(lacking)}. Give its share, or its `until` under [arms]."
        new = {arm_key(label) for label, arm in study.arms.items() if arm.since}
        if extra := [each for each in shares if arm_key(each) not in {*new, *map(arm_key, data.shares)}]:
            yield f"data.shares_since.{day} has {listing(extra)}, and data.shares not. Give its `since` under [arms]."
    if data.design == "observational" and not (data.covariates or data.strata):
        yield 'design = "observational" needs data.covariates: everything that decided who got which arm.'
    after_treatment = {name_key(name) for name in [*study.measures, data.arm or ""]}
    for setting in ("covariates", "strata"):
        if leaked := [name for name in getattr(data, setting) if name_key(name) in after_treatment]:
            yield f"data.{setting} must be known before the treatment, which {listing(leaked)} is not. Remove it."
    if data.randomised_by in ("client", "date") and not getattr(data, data.randomised_by):
        yield f'data.randomised_by = "{data.randomised_by}" needs data.{data.randomised_by}.'
    if data.block and data.randomised_by != "date":
        yield 'data.block is for dates that were drawn in blocks. Set data.randomised_by = "date", or remove it.'
    if data.randomised_by == "date" and study.decision.assign == "client":
        yield 'decision.assign = "client" cannot be measured where whole dates were randomised. Remove it.'


def _event_faults(study: Settings) -> Iterator[str]:
    events, data = study.events, study.data
    if events == Events():
        return
    if not events.outcomes:
        yield "[events] needs sum or count, the outcomes to make of the events."
    yield from repeats("[events]", events.outcomes)
    if data.outcomes and (unused := [name for name in events.outcomes if name not in study.measures]):
        yield f"[events] makes {listing(unused)}, which the study does not use. Add it to data.outcomes, or remove it."
    if not (getattr(data, events.on) if events.on else data.client or data.unit):
        yield f"[events] needs data.{events.on or 'client or data.unit'}, the id on which events are joined."
    if events.date and not data.date:
        yield "events.date needs data.date, the date on which each row got its arm."
    if (events.within_days is not None or events.quiet_dates) and not events.date:
        yield "events.within_days and events.quiet_dates need events.date, the column that holds each event's date."


def _cost_faults(study: Settings) -> Iterator[str]:
    cost = study.cost
    yield from repeats("cost.rates", cost.rates, arm_key)
    if len({name_key(name) for name in study.data.outcomes}) == len(study.data.outcomes):
        yield from repeats("[cost] with data.outcomes", study.measures)
    if cost.column and (cost.rates or cost.per):
        yield "cost.column replaces cost.rates and cost.per. Keep one way of giving the cost."
    yield from repeats("cost.fixed", cost.fixed_by_arm, arm_key)
    if cost.per and not cost.rates:
        yield "cost.per needs cost.rates, the rate of each arm."
    if study.decision.subsidy_rates and not study.revenue:
        yield "decision.subsidy_rates needs cost.revenue (or cost.per), the column that cost is a share of."


def _uplift_measure(study: Settings) -> Measure:
    limit = study.verdict_limit
    if limit is None:
        return Measure("ras_gain", study.objective)
    return Measure("net_gain" if limit == BEST else "gain", study.objective, axis=limit.axis, at=limit.at)


def _forecast_faults(study: Settings) -> Iterator[str]:
    metric = study.decision.metric
    if not study.models:
        yield "[models] is missing. A forecast study needs at least one [models.NAME]."
    for section in ("guardrails", "arms"):
        if getattr(study, section):
            yield f'[{section}] is only for kind = "uplift". Remove it, or set kind at the top.'
    if not study.data.actual:
        yield "data.actual is missing. Name the column that holds the true value."
    if study.data.known_clients and not study.data.client:
        yield "data.known_clients needs data.client, the column that holds the client."
    if metric not in FORECAST_METRICS:
        yield f"decision.metric cannot be {metric!r}. {suggestion(metric, FORECAST_METRICS)}"
    elif study.decision.threshold is not None and not FORECAST_METRICS[metric].classifies:
        yield 'decision.threshold is only for metric = "f1".'
    for name, model in study.models.items():
        if not model.predictions():
            yield f"models.{name}.prediction is missing. Name the column that holds its forecast."


KINDS = {
    "uplift": Kind(
        own_settings={
            "data": "arm control outcomes goal weight shares propensity propensity_of strata covariates "
            "design fold randomised_by block cap ratios shares_since",
            "events": "path sum count date within_days quiet_dates id on",
            "cost": "rates per column fixed revenue",
            "decision": "subsidy_rates budgets total_budgets population value currency assign arm_mix",
            "estimate": "estimator adjust_by curves cuts",
        },
        faults=_uplift_faults,
        verdict_measure=_uplift_measure,
        without_a_model=NO_MODEL,
    ),
    "forecast": Kind(
        own_settings={"data": "actual known_clients", "decision": "metric threshold"},
        faults=_forecast_faults,
        verdict_measure=lambda study: Measure(study.decision.metric, study.objective),
        needed_for_totals=("decision.baseline",),  # it decides which clients are followed
    ),
}


def misplaced_settings(study: Settings) -> Iterator[str]:
    cure = "Remove it, or set kind at the top."
    for name, kind in KINDS.items():
        if name == study.kind:
            continue
        for section_name, keys in kind.own_settings.items():
            section = getattr(study, section_name)
            for key in keys.split():
                if getattr(section, key) != type(section).model_fields[key].default:
                    yield f'{section_name}.{key} is only for kind = "{name}". {cure}'
    for name, model in study.models.items():
        if model.study_kind != study.kind:
            for prediction in model.predictions():
                yield f'models.{name}.{prediction.setting} is only for kind = "{model.study_kind}". {cure}'
