"""Settings that are each valid but do not make sense together."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from uplift_assets import limits
from uplift_assets.errors import listing, suggestion
from uplift_assets.labels import arm_key, name_key
from uplift_assets.study.sections import Model, Section

if TYPE_CHECKING:
    from uplift_assets.study import Study

NO_MODEL = ("flat", "best_mix")
_ONLY_FOR = {
    "uplift": {
        "data": "arm control outcomes goal weight shares propensity strata covariates design fold",
        "cost": "rates per column revenue",
        "models": "predicted uplift score layout",
        "decision": "subsidy_rates budgets assign arm_mix",
        "estimate": "estimator adjust_by curves cuts",
    },
    "forecast": {"data": "actual known_clients", "models": "prediction", "decision": "metric threshold"},
}


def contradictions(study: "Study") -> Iterator[str]:
    yield from _other_kinds_settings(study)
    yield from _shared(study)
    yield from _forecast(study) if study.kind == "forecast" else _uplift(study)


def _other_kinds_settings(study: "Study") -> Iterator[str]:
    other = "forecast" if study.kind == "uplift" else "uplift"
    for name, keys in _ONLY_FOR[other].items():
        sections: list[Section] = list(study.models.values()) if name == "models" else [getattr(study, name)]
        for section in sections:
            for key in keys.split():
                if getattr(section, key) != type(section).model_fields[key].default:
                    yield f'{name}.{key} is only for kind = "{other}". Remove it, or set kind at the top.'


def _repeats(setting: str, names: Iterable[str], key: Callable[[str], str] = name_key) -> Iterator[str]:
    names = list(names)
    counts = Counter(key(name) for name in names)
    if repeated := [name for name in names if counts[key(name)] > 1]:
        yield f"{setting} names the same thing twice: {listing(repeated)}. Keep one, or rename one."


def _shared(study: "Study") -> Iterator[str]:
    data, estimate, schedule = study.data, study.estimate, study.schedule
    if data.path and data.query:
        yield "data.path and data.query are both set. Keep one."
    if data.database and not data.query:
        yield "data.database needs data.query, the select to run on it."
    if data.skip_dates and not data.date:
        yield "data.skip_dates needs data.date, the column that holds the date."
    for setting in ("outcomes", "covariates", "strata", "segments"):
        yield from _repeats(f"data.{setting}", getattr(data, setting))
    yield from _repeats("[models]", study.models)
    for name, model in study.models.items():
        if name in NO_MODEL:
            yield f"models.{name}: results use that name for a policy without a model. Rename the model."
        if model.path and not data.unit:
            yield f"models.{name}.path needs data.unit: files are joined on an id, never on a row's position."
    baselines = [*study.models, *(NO_MODEL if study.kind == "uplift" else ())]
    if study.decision.baseline not in (None, *baselines):
        yield f"decision.baseline {study.baseline!r} is not a model. {suggestion(study.baseline, baselines)}"
    if 0 < estimate.replicates < 20:
        yield "estimate.replicates is too small to give an interval. Use 20 or more (1000 is usual), or 0 for none."
    cuts = estimate.cuts if study.kind == "uplift" and estimate.cuts != "all" else 0
    if estimate.replicates * cuts > limits.REPLICATES_TIMES_CUTS:
        yield f"estimate.replicates × estimate.cuts is over the limit of {limits.REPLICATES_TIMES_CUTS:,}. Lower one."
    if schedule.start and schedule.end and schedule.end < schedule.start:
        yield "schedule.end is before schedule.start."


def _forecast(study: "Study") -> Iterator[str]:
    if not study.data.actual:
        yield "data.actual is missing. Name the column that holds the true value."
    if study.data.known_clients and not study.data.client:
        yield "data.known_clients needs data.client, the column that holds the client."
    if study.decision.threshold is not None and study.decision.metric != "f1":
        yield 'decision.threshold is only for metric = "f1".'
    for name, model in study.models.items():
        if not model.prediction:
            yield f"models.{name}.prediction is missing. Name the column that holds its forecast."


def _uplift(study: "Study") -> Iterator[str]:
    data = study.data
    needed = {
        "arm": "the column that holds each row's arm",
        "control": "the label of the control arm",
        "outcomes": "the outcome columns, the objective first",
    }
    yield from (f"data.{key} is missing. Give {what}." for key, what in needed.items() if not getattr(data, key))
    yield from _assignment(study)
    yield from _cost(study)
    if study.decision.assign == "client" and not data.client:
        yield 'decision.assign = "client" needs data.client.'
    if study.decision.arm_mix and not any(study.decision.arm_mix.values()):
        yield "decision.arm_mix needs an arm with a weight above 0."
    for name in study.estimate.adjust_by or []:
        if name not in study.models:
            yield f"estimate.adjust_by {name!r} is not a model. {suggestion(name, study.models)}"
    if data.outcomes:
        for name, model in study.models.items():
            yield from (f"models.{name}{fault}" for fault in _model(study, model))


def _assignment(study: "Study") -> Iterator[str]:
    data = study.data
    if bool(data.shares) + bool(data.propensity) + (data.design == "observational") > 1:
        yield 'Keep one of data.shares, data.propensity and design = "observational": each sets the chance of an arm.'
    if data.shares and abs(sum(data.shares.values()) - 1) > 0.011:
        yield f"data.shares add up to {sum(data.shares.values()):g}, not 1. Give every arm's share, control included."
    if data.design == "observational" and not (data.covariates or data.strata):
        yield 'design = "observational" needs data.covariates: everything that decided who got which arm.'
    if leaked := [name for name in data.covariates if name in study.measures or name == data.arm]:
        yield f"data.covariates must be known before the treatment, which {listing(leaked)} is not. Remove it."
    yield from _repeats("data.shares", data.shares, arm_key)


def _cost(study: "Study") -> Iterator[str]:
    cost = study.cost
    yield from _repeats("cost.rates", cost.rates, arm_key)
    if cost.column and (cost.rates or cost.per):
        yield "cost.column replaces cost.rates and cost.per. Keep one way of giving the cost."
    if cost.per and not cost.rates:
        yield "cost.per needs cost.rates, the rate of each arm."
    if study.decision.subsidy_rates and not study.revenue:
        yield "decision.subsidy_rates needs cost.revenue (or cost.per), the column that cost is a share of."


def _model(study: "Study", model: Model) -> Iterator[str]:
    targets, cost = {**model.predicted, **model.uplift}, study.cost
    if model.layout == "long" and not study.data.unit:
        yield '.layout = "long" needs data.unit, to gather each unit\'s rows.'
    if model.score:
        if targets or model.layout == "long":
            yield ".score is a bare ranking, and takes no predicted, uplift or layout beside it."
        return
    for target in targets:
        if target not in study.measures:
            yield f" predicts {target!r}, which is not an outcome. {suggestion(target, study.measures)}"
        if target in model.predicted and target in model.uplift:
            yield f" has both predicted.{target} and uplift.{target}. Keep one."
    if study.objective not in targets:
        yield f" must predict the objective: give predicted.{study.objective}, uplift.{study.objective} or score."
    if cost.per and cost.per not in model.predicted:
        yield f" needs predicted.{cost.per}: cost is a rate × that level, which an uplift alone does not give."
    if cost.column and cost.column not in targets:
        yield f" must predict the logged cost: give predicted.{cost.column} or uplift.{cost.column}."
    for target, column in targets.items():
        if model.layout == "long" and "{arm}" in column:
            yield f': with layout = "long", {column!r} must be one plain column name, without {{arm}}.'
        if model.layout == "wide" and target in model.predicted and "{arm}" not in column:
            yield f'.predicted.{target} needs a column for each arm, as in "{column}_{{arm}}".'
        if column.count("{arm}") > 1:
            yield f": {column!r} may hold {{arm}} only once."
