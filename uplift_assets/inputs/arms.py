"""Which arms a trial has, and whether the study and the predictions agree with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from uplift_assets.errors import Fault, InputError, counted, listing
from uplift_assets.inputs.contract import Breach, describe
from uplift_assets.inputs.fields import nearest_name, prediction_name
from uplift_assets.inputs.tables import Table
from uplift_assets.inputs.typed import no_column
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import MISSING, arm_key, lookalikes, tidy_label
from uplift_assets.study.models import ANY_ARM
from uplift_assets.warehouse.database import Warehouse, literal

_SPELLINGS_PER_ARM = 10


@dataclass(frozen=True)
class Arms:
    """Control first, then by rate and name."""

    labels: list[str]
    spellings: dict[str, int]  # as found in the rows, to the arm's place in `labels`
    absent: list[str]  # named by the study, but with no rows
    rows: Counter[int] = field(default_factory=Counter)  # by place in `labels`

    def __len__(self) -> int:
        return len(self.labels)

    def values(self, by_label: dict[str, float], default: float = 0.0) -> list[float]:
        by_key = {arm_key(label): value for label, value in by_label.items()}
        return [by_key.get(arm_key(label), default) for label in self.labels]


def count_spellings(warehouse: Warehouse, view: str, column: str | None, where: str) -> dict[str, int]:
    most = limits.ARMS * _SPELLINGS_PER_ARM
    # Looking at the head first refuses a column of ids before grouping all of it.
    for rows in (f"(select arm from {view} limit 5000)", view):
        counts = dict(warehouse.rows(f"select arm, count(*) from {rows} where arm is not null group by 1 limit {most}"))
        if len(counts) == most or len({arm_key(label) for label in counts}) > limits.ARMS:
            problem = f"{where}, column {column!r}: more than the limit of {limits.ARMS} arms"
            cure = "If it is a dose, put it in a few bands. If it is an id, name the treatment's column in data.arm."
            raise InputError(Fault(f"{problem}, such as {listing(sorted(counts)[:4])}. {cure}", f"{problem}. {cure}"))
    return counts


def lookalike_faults(table: Table, counts: dict[str, int]) -> Iterator[str]:
    """One file may write 0.1 where another writes 0.10, but a file that writes both may mean two arms."""
    if not lookalikes(counts):
        return
    for file, spellings in table.warehouse.rows(
        f"select source_file, list(distinct arm) from {table.unfiltered(located=True)} "
        f"where ({table.condition}) and arm is not null group by source_file order by source_file"
    ):
        if labels := lookalikes(spellings):
            yield (
                f"{file}, column {table.fields['arm'].source!r}: {listing(labels)} are the same number. If they are "
                f"one arm, write it one way. If not, give them names that are not numbers, such as 'v{labels[0]}'."
            )


def _declared(study: Study) -> dict[str, str]:
    labels = [
        *study.decision.arm_mix,
        *study.data.shares,
        *study.cost.fixed_by_arm,
        *study.cost.rates,
        study.data.control or "",
    ]
    return {arm_key(label): tidy_label(label) for label in labels}


def live_counts(study: Study, counts: dict[str, int]) -> dict[str, int]:
    idle = set(map(arm_key, study.idle_arms))
    return {spelling: count for spelling, count in counts.items() if arm_key(spelling) not in idle}


def _untimely_arm_faults(study: Study, table: Table, counts: dict[str, int]) -> Iterator[str]:
    if "day" not in table.fields:
        return
    for label, arm in study.arms.items():
        for spelling in (each for each in counts if arm_key(each) == arm_key(label)):
            outside = (
                f"arm = ? and day not between {literal(arm.since or date.min)} and {literal(arm.until or date.max)}"
            )
            ((count,),) = table.warehouse.rows(f"select count(*) from {table.view} where {outside}", spelling)
            if count:
                cure = f"It is live for {arm.lifetime}. Correct its since or until under [arms], or the rows."
                yield describe(
                    table, Breach("arm", "an arm that is not live on that date", cure), count, outside, spelling
                )


def find_arms(study: Study, counts: dict[str, int]) -> Arms:
    declared, control = _declared(study), arm_key(study.data.control or "")
    rates = {arm_key(label): rate for label, rate in study.cost.rates.items()}
    listed = [
        {arm_key(label) for label in table} | {control} for table in (study.cost.rates, study.data.shares) if table
    ]
    labels: dict[str, str] = {}
    for spelling, _ in Counter(dict(sorted(live_counts(study, counts).items()))).most_common():
        key = arm_key(spelling)
        if all(key in known for known in listed) and (key in declared or key not in MISSING):
            labels.setdefault(key, declared.get(key, tidy_label(spelling)))
    keys = sorted(labels, key=lambda key: (key != control, rates.get(key, 0), key))
    spellings = {spelling: keys.index(arm_key(spelling)) for spelling in counts if arm_key(spelling) in labels}
    absent = [label for key, label in declared.items() if key not in labels]
    arms = Arms([labels[key] for key in keys], spellings, absent)
    for spelling, place in spellings.items():
        arms.rows[place] += counts[spelling]
    return arms


def arm_faults(study: Study, table: Table, counts: dict[str, int], arms: Arms, all_dates: bool) -> Iterator[str]:
    yield from _untimely_arm_faults(study, table, counts)
    counts = live_counts(study, counts)
    data, found = study.data, sorted({tidy_label(spelling) for spelling in counts})
    where, control = f"{table.name}, column {data.arm!r}", arm_key(data.control or "")
    for spelling in sorted(counts.keys() - arms.spellings.keys()):
        breach = Breach("arm", "empty", "Fill these in, or remove the rows.")
        if arm_key(spelling) not in MISSING:
            lists = [name for name, given in (("cost.rates", study.cost.rates), ("data.shares", data.shares)) if given]
            hint = nearest_name(spelling, _declared(study).values())
            breach = Breach("arm", "an unknown arm", f"Add it to {' and '.join(lists)}, or correct it. {hint}")
        yield describe(table, breach, counts[spelling], "arm = ?", spelling)
    yield from lookalike_faults(table, counts)
    if not arms.labels or arm_key(arms.labels[0]) != control:
        yield f"{where}: no row has the control arm {data.control!r}. The arms are {listing(found)}; set data.control."
    elif len(found) == 1:
        yield f"{where}: every row is in the control arm, so there is nothing to compare it with."
    if data.propensity_of == "treatment" and len(arms) > 2:
        yield 'data.propensity_of = "treatment" is for two arms. With more, give the chance of the arm that a row got.'
    if data.shares and control not in map(arm_key, data.shares):
        yield f"data.shares lacks the control arm {data.control!r}. Give every arm's share."
    # A short run of dates may lack a small arm by chance; the coverage check reports that.
    if all_dates and (absent := [label for label in arms.absent if arm_key(label) != control]):
        yield f"{where}: the study names {listing(absent)}, but no row has that arm. The arms are {listing(found)}."


def prediction_columns(study: Study, model: str, arms: Arms) -> dict[str, list[str | None]]:
    """For each thing that a model predicts, its column under each arm. Control has no uplift or score."""
    spec = study.models[model]
    keys = [arm_key(label) for label in arms.labels]
    columns: dict[str, list[str | None]] = {}
    for prediction in spec.predictions():
        is_per_arm = ANY_ARM in prediction.column or spec.is_long or spec.is_rule
        names = [prediction_name(model, prediction.target, key if is_per_arm else "") for key in keys]
        columns[prediction.target] = [names[0] if prediction.includes_control else None, *names[1:]]
    return columns


def prediction_faults(study: Study, model: str, arms: Arms, columns: list[str], table: Table) -> Iterator[str]:
    spec = study.models[model]
    if spec.is_rule:  # `rule_faults` judges its arms
        return
    header = [name for part in table.parts for name in part.part.header if name]
    for prediction in spec.predictions():
        source, names = prediction.column, prediction_columns(study, model, arms)[prediction.target]
        setting = f"models.{model}.{prediction.setting}"
        if spec.most_treated_arms and len(arms) - 1 > spec.most_treated_arms:
            yield f"{setting} ranks for one treated arm, not {len(arms) - 1}. Give predicted or uplift."
        elif len(set(names[1:])) < len(names[1:]):
            yield (
                f"{setting} is one column, but the treated arms are {listing(arms.labels[1:])}. "
                f'Give one for each arm, as in "{source}_{{arm}}", or correct the labels.'
            )
        for place, (label, name) in enumerate(zip(arms.labels, names, strict=True)):
            if name and name not in columns and spec.is_long:
                yield f"{table.name} has no rows for the arm {label!r} (models.{model}). Add them."
            elif name and name not in columns:
                column = source.replace(ANY_ARM, label)
                where = f", which {study.data.arm!r} gives to {counted(arms.rows[place], 'row')}" if arms.rows else ""
                problem = f"{table.name} has no column {column!r} (models.{model}) for the arm {label!r}{where}"
                yield no_column(problem, column, header)
