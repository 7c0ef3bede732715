"""What is out of date, found by comparing the input and the study with the stamps in the store."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from uplift_assets.dates import ALL_DATES, Dates, days_between
from uplift_assets.pipeline.arrivals import find_arrivals
from uplift_assets.pipeline.spans import DAY, Day, Span, spans
from uplift_assets.pipeline.steps import HISTORY, history_stamp, inputs_digest, is_same, result_files, result_settings
from uplift_assets.pipeline.store import LAST_WRITTEN, ROWS, Store
from uplift_assets.pipeline.versions import digest, evaluating_version, reading_version
from uplift_assets.study import Study


@dataclass
class Work:
    """For one date."""

    rows: bool = False
    results: list[Span] = field(default_factory=list)
    wanted: str = ""  # a digest of what the work is to produce

    def __bool__(self) -> bool:
        return self.rows or bool(self.results)


@dataclass
class Plan:
    work: dict[Day, Work] = field(default_factory=dict)
    days: list[Day] = field(default_factory=list)  # all that were looked at
    missing: list[Day] = field(default_factory=list)
    outside: list[Day] = field(default_factory=list)  # have rows, but no partition
    faults: list[str] = field(default_factory=list)  # refusals that still stand
    held: list[tuple[Span, Day]] = field(default_factory=list)


def last_full_day(study: Study, *, scheduled: bool = False) -> date:
    """With `scheduled`, the last one that the schedule has had its turn at."""
    wait = timedelta(hours=study.schedule.hour, minutes=2) * scheduled
    yesterday = (datetime.now(ZoneInfo(study.data.timezone)) - wait).date() - timedelta(1)
    return min(yesterday, study.schedule.end or yesterday)


def make_plan(study: Study, dates: Dates = ALL_DATES, *, unattended: bool = False) -> Plan:
    """Covers these days, the days that their windows need, and later stored windows that hold them.

    Unattended, a result made under other settings is left, marked stale, until someone backfills.
    """
    store, plan = Store(study), Plan()
    arrivals = find_arrivals(study, store)
    stored = {span: store.days(span, LAST_WRITTEN) for span in spans(study)}
    refused = set(store.refused_days(ROWS))
    plan.days = [None]
    asked = plan.days
    if study.data.date:
        known = [day for days in (arrivals, refused, store.days(DAY, ROWS), *stored.values()) for day in days if day]
        first, last = study.schedule.start or date.min, last_full_day(study, scheduled=unattended)
        plan.outside = [*sorted(day for day in arrivals if day and day in dates and not first <= day <= last)]
        every = days_between(first, min(last, max([*known, dates.last or first])))
        within = [day for day in every if day in dates]
        reach, plan.days = timedelta(spans(study)[-1].length - 1), [*within]
        asked = [day for day in every if within and within[0] <= day <= within[-1] + reach]
    expected = {day: arrival.digest for day, arrival in arrivals.items()}
    plan.missing = [day for day in plan.days if day not in expected and day not in study.data.skip_dates]

    version, reading = evaluating_version(study), reading_version(study)
    chosen, needed = set(plan.days), set[Day]()
    for day in asked:
        for span in spans(study):
            days = span.days(study, day)
            if day in chosen or (day in stored[span] and chosen.intersection(days)):
                needed.update(days)
                inputs = {each: expected[each] for each in days if each in expected}
                _plan_result(plan, store, span, day, inputs, result_settings(study, span, day, version), unattended)
    failed = set()
    for day in needed:
        wanted, refusal = store.new_stamp(reading, expected.get(day, "")), store.refusal(ROWS, day)
        stamp = store.stamp(DAY, ROWS, day)
        if is_same(refusal, wanted) and day in expected:
            failed.add(day)
            plan.faults += refusal["faults"]
        elif refusal or (not is_same(stamp, wanted) if day in expected or day is None else stamp):
            plan.work.setdefault(day, Work()).rows = True
    for day, work in plan.work.items():
        held = [span for span in work.results if failed.intersection(span.days(study, day))]
        plan.held += [(span, day) for span in held if span != DAY]
        work.results = [span for span in work.results if span not in held]
        work.wanted = digest(work.wanted, day, reading, expected.get(day), work.rows)
    plan.work = {day: plan.work[day] for day in sorted(plan.work, key=str) if plan.work[day]}
    return plan


def _plan_result(
    plan: Plan, store: Store, span: Span, day: Day, inputs: dict[Day, str], settings: str, unattended: bool
) -> None:
    wanted, stamp = store.new_stamp(settings, inputs_digest(inputs)), store.stamp(span, LAST_WRITTEN, day)
    if not inputs:
        is_due = stamp is not None and span != DAY  # to withdraw it; a day's goes with its rows
    elif is_same(refusal := store.refusal(span.name, day), wanted):
        plan.faults += [f"{span.name} {day or ''}: {fault}" for fault in refusal["faults"]]
        is_due = False
    elif unattended:
        is_due = stamp is None or stamp["input"] != wanted["input"]
    else:
        is_due = not (is_same(stamp, wanted) and all(store.has(span, name, day) for name in result_files(store.study)))
    if is_due:
        work = plan.work.setdefault(day, Work())
        work.results.append(span)
        work.wanted = digest(work.wanted, wanted)


def history_due(study: Study) -> str | None:
    """A digest of what the history should cover, if it does not yet."""
    store = Store(study)
    wanted, results = history_stamp(study, store)
    is_due = study.data.date and results and not is_same(store.stamp(DAY, HISTORY, None), wanted)
    return digest(wanted) if is_due else None
