"""Settings that are each valid but do not make sense together, in any kind of study."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from uplift_assets.errors import listing, suggestion
from uplift_assets.study import limits
from uplift_assets.study.labels import arm_key, name_key
from uplift_assets.study.settings import Settings

NO_MODEL = ("flat", "best_mix")


def repeats(setting: str, names: Iterable[str], key: Callable[[str], str] = name_key) -> Iterator[str]:
    names = list(names)
    counts = Counter(key(name) for name in names)
    if repeated := [name for name in names if counts[key(name)] > 1]:
        yield f"{setting} names the same thing twice: {listing(repeated)}. Keep one, or rename one."


def shared_faults(study: Settings) -> Iterator[str]:
    data, estimate, schedule = study.data, study.estimate, study.schedule
    if data.path and data.query:
        yield "data.path and data.query are both set. Keep one."
    if data.database and not data.query:
        yield "data.database needs data.query, the select to run on it."
    if data.driver and not data.database:
        yield "data.driver needs data.database, the address that it connects to."
    for setting in ("skip_dates", "matures_after"):
        if getattr(data, setting) and not data.date:
            yield f"data.{setting} needs data.date, the column that holds the date."
    for setting in ("outcomes", "covariates", "strata", "segments"):
        yield from repeats(f"data.{setting}", getattr(data, setting))
    yield from repeats("[models]", study.models)
    for name, model in study.models.items():
        if name in NO_MODEL:
            yield f"models.{name}: results use that name for a policy without a model. Rename the model."
        if model.path and not data.unit:
            yield f"models.{name}.path needs data.unit: files are joined on an id, never on a row's position."
        if model.is_long and not data.unit:
            yield f'models.{name}.layout = "long" needs data.unit, to gather each unit\'s rows.'
    if 0 < estimate.replicates < 20:
        yield "estimate.replicates is too small to give an interval. Use 20 or more (1000 is usual), or 0 for none."
    if estimate.cuts != "all" and estimate.replicates * estimate.cuts > limits.REPLICATES_TIMES_CUTS:
        yield f"estimate.replicates × estimate.cuts is over the limit of {limits.REPLICATES_TIMES_CUTS:,}. Lower one."
    if schedule.start and schedule.end and schedule.end < schedule.start:
        yield "schedule.end is before schedule.start."
    if schedule.keep_rows and study.decision.assign == "client":
        yield 'schedule.keep_rows would delete the first predictions that decision.assign = "client" needs. Remove it.'


def lifetime_faults(study: Settings) -> Iterator[str]:
    data = study.data
    lifetimes = {f"models.{name}": model for name, model in study.models.items()}
    promotions = {name: model.promoted for name, model in study.models.items() if model.promoted}
    for name, each in [*lifetimes.items(), *((f"arms.{label!r}", arm) for label, arm in study.arms.items())]:
        if each.lifetime and not data.date:
            yield f"{name}: since and until need data.date, the column that holds the date."
        if not each.lifetime.overlaps(each.lifetime):
            yield f"{name}: until is before since. Swap them."
    if (promotions or data.shares_since) and not data.date:
        yield "`promoted` and data.shares_since need data.date, the column that holds the date."
    for name, day in promotions.items():
        if day not in study.models[name].lifetime:
            yield f"models.{name}.promoted is {day}, when it is not live. Correct that, since or until."
    if len(set(promotions.values())) < len(promotions):
        yield f"Of {listing(promotions)}, two are promoted on one date. There is one baseline at a time."
    yield from repeats("[arms]", study.arms, arm_key)
    declared = [*study.cost.rates, *data.shares, *(label for each in data.shares_since.values() for label in each)]
    for label in study.arms:
        if arm_key(label) == arm_key(data.control or ""):
            yield f"arms.{label!r} is the control arm, which every day needs. Remove it, and use schedule.start or end."
        elif declared and arm_key(label) not in map(arm_key, declared):
            yield f"arms.{label!r} has no rate or share. {suggestion(label, dict.fromkeys(declared))}"
