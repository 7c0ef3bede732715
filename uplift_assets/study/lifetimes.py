"""Models and arms come and go: the study as it stood on some dates, and the days that each pair of models shares."""

from datetime import date, timedelta
from typing import NamedTuple

from uplift_assets.errors import InputError
from uplift_assets.study.dates import Dates
from uplift_assets.study.labels import arm_key
from uplift_assets.study.models import Model
from uplift_assets.study.study import Study


class Stretch(NamedTuple):
    """Days on which some models and the baseline were all live. They are evaluated together."""

    study: Study  # with every model that was live on all of these days
    dates: Dates
    measured: list[str]  # those whose results come from here, since they share no other day with the baseline


def changes(study: Study) -> list[date]:
    """The days on which the study is not what it was the day before."""
    lifetimes = [*study.models.values(), *study.arms.values()]
    days = [each.since for each in lifetimes] + [each.until and each.until + timedelta(1) for each in lifetimes]
    days += [*(model.promoted for model in study.models.values()), *study.data.shares_since]
    return sorted(set(filter(None, days)))


def _baseline_on(study: Study, day: date) -> str | None:
    """None where no model is live."""
    live = [name for name, model in study.models.items() if day in model.lifetime]
    promotions = {since: name for name in live if (since := study.models[name].promoted) and since <= day}
    if promotions:
        return promotions[max(promotions)]
    if study.decision.baseline in (*live, *study.without_a_model):
        return study.decision.baseline
    return next(iter(live), None)


def usable_dates(study: Study, dates: Dates) -> Dates:
    """From the day on which the last day's baseline and arms were all live. Both ends must be given."""
    assert dates.first and dates.last
    baseline = study.models.get(_baseline_on(study, dates.last) or "")
    starts = [dates.first, baseline and baseline.since, *(arm.since for arm in study.arms.values())]
    if not _can_leave_an_arm_out(study, dates):
        starts += [arm.until + timedelta(1) for arm in study.arms.values() if arm.until]
    return Dates(max(day for day in starts if day and day <= dates.last), dates.last)


def _can_leave_an_arm_out(study: Study, dates: Dates) -> bool:
    """The other arms' rows are still a trial if their shares can be worked out, and no rule names the missing arm."""
    has_rule = any(model.is_rule and model.lifetime.overlaps(dates) for model in study.models.values())
    return not (study.data.propensity or study.data.design == "observational" or has_rule)


def as_of(study: Study, dates: Dates) -> Study:
    """With the models that were live on any of these dates, and the baseline and arms of the last.

    Nothing that happens later leaves a trace in its settings, so it changes no result of these dates.
    """
    if not (changes(study) and (last := dates.last)):
        return study
    dates = usable_dates(study, dates)
    models = {
        name: model.model_copy(update={"until": None if last in model.lifetime else model.until, "promoted": None})
        for name, model in study.models.items()
        if model.lifetime.overlaps(dates)
    }
    if study.models and not (models or study.without_a_model):
        raise InputError(f"No model is live on {dates}. Correct `since` or `until`, or set schedule.start and end.")
    baseline = _baseline_on(study, last)
    is_default = baseline == next(iter(models), None) and baseline != study.decision.baseline
    decision = study.decision.model_copy(update={"baseline": None if is_default else baseline})
    return _with_arms_of(_with_models(study, models).model_copy(update={"decision": decision}), dates)


def _with_models(study: Study, models: dict[str, Model]) -> Study:
    adjust_by = study.estimate.adjust_by and [name for name in study.estimate.adjust_by if name in models]
    if study.estimate.adjust_by and not adjust_by:
        adjust_by = None
    estimate = study.estimate.model_copy(update={"adjust_by": adjust_by})
    return study.model_copy(update={"models": models, "estimate": estimate})


def _with_arms_of(study: Study, dates: Dates) -> Study:
    assert dates.first and dates.last
    idle = [label for label, arm in study.arms.items() if dates.last not in arm.lifetime]
    idle_keys = set(map(arm_key, idle))

    def live(by_arm: dict[str, float]) -> dict[str, float]:
        return {label: value for label, value in by_arm.items() if arm_key(label) not in idle_keys}

    def shares_on(day: date) -> dict[str, float]:
        declared = study.data.shares_on(day)
        if live(declared) == declared:
            return declared
        return {label: round(share / sum(live(declared).values()), 12) for label, share in live(declared).items()}

    later = {day: shares_on(day) for day in study.data.shares_since if dates.first < day <= dates.last}
    fixed = live(study.cost.fixed_by_arm) if study.cost.fixed_by_arm else study.cost.fixed
    changed = study.model_copy(
        update={
            "data": study.data.model_copy(update={"shares": shares_on(dates.first), "shares_since": later}),
            "cost": study.cost.model_copy(update={"rates": live(study.cost.rates), "fixed": fixed}),
            "decision": study.decision.model_copy(update={"arm_mix": live(study.decision.arm_mix)}),
        }
    )
    changed._idle_arms = idle
    changed._stopped_arms = [label for label in idle if study.arms[label].lifetime.overlaps(dates)]
    return changed


def stretches(study: Study, dates: Dates) -> list[Stretch]:
    """The baseline's own comes first. Both ends of the dates must be given, unless nothing comes or goes."""
    if not (changes(study) and dates.last):
        return [Stretch(study, dates, [*study.models, *study.without_a_model])]
    study, dates = as_of(study, dates), usable_dates(study, dates)
    lived = {name: dates.within(model.lifetime) for name, model in study.models.items()}
    baselines = lived.get(study.baseline) or max(lived.values(), key=lambda days: len(days.each), default=dates)
    shared = {baselines: [*study.without_a_model]}
    for name, days in lived.items():
        if study.baseline not in lived:
            shared.setdefault(days, []).append(name)
        elif days.overlaps(baselines):
            shared.setdefault(days.within(baselines), []).append(name)
    return [Stretch(_throughout(study, days), days, measured) for days, measured in shared.items()]


def is_uniform(study: Study, dates: Dates) -> bool:
    """Whether every one of these days has the same models and arms."""
    first, *others = stretches(study, dates)
    return not (others or first.study.stopped_arms) and first.dates == dates


def _throughout(study: Study, dates: Dates) -> Study:
    return narrowed(study, [name for name, model in study.models.items() if dates.within(model.lifetime) == dates])


def narrowed(study: Study, models: list[str]) -> Study:
    """With only these models, and the same baseline."""
    fewer = _with_models(study, {name: model for name, model in study.models.items() if name in models})
    fewer._elsewhere = [name for name in study.all_models if name not in models]
    return fewer
