"""What is out of date, found by comparing the input and the study with the stamps in the store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

from uplift_assets.pipeline.arrivals import find_arrivals
from uplift_assets.pipeline.spans import DAY, Day, Span, spans
from uplift_assets.pipeline.steps import HISTORY, history_stamp, inputs_digest, is_same, result_files, result_settings
from uplift_assets.pipeline.store import LAST_WRITTEN, ROWS, Stamp, Store
from uplift_assets.pipeline.versions import digest, evaluating_version, reading_version
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates, days_between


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

    def add(self, day: Day, wanted: Stamp) -> Work:
        work = self.work.setdefault(day, Work())
        work.wanted = digest(work.wanted, day, wanted)
        return work


def last_full_day(study: Study, *, scheduled: bool = False) -> date:
    """With `scheduled`, the last one that the schedule has had its turn at."""
    wait = timedelta(hours=study.schedule.hour, minutes=2) * scheduled
    yesterday = (datetime.now(ZoneInfo(study.data.timezone)) - wait).date() - timedelta(1)
    return min(yesterday, study.schedule.end or yesterday)


def make_plan(study: Study, dates: Dates = ALL_DATES, *, unattended: bool = False, retry: bool = False) -> Plan:
    """Covers these days, the days that their windows need, and later stored windows that hold them.

    Unattended, a result made under other settings is left, marked stale, until someone backfills. With `retry`, what
    was refused is due again even if it has not changed.
    """
    planner = _Planner(study, unattended, retry)
    plan = planner.plan
    if study.data.date:
        planner.choose_days(dates)
    plan.missing = [day for day in plan.days if day not in planner.expected and day not in study.data.skip_dates]
    results = list(planner.results())
    needed = {each for span, day in results for each in span.days(study, day)}
    failed = {day for day in sorted(needed, key=str) if not planner.plan_rows(day)}
    for span, day in results:
        if wanted := planner.result_due(span, day):
            if failed.isdisjoint(span.days(study, day)):
                plan.add(day, wanted).results.append(span)
            elif span != DAY:
                plan.held.append((span, day))
    plan.work = {day: plan.work[day] for day in sorted(plan.work, key=str)}
    return plan


class _Planner:
    def __init__(self, study: Study, unattended: bool, retry: bool) -> None:
        self.study, self.store, self.plan = study, Store(study), Plan(days=[None])
        self.expected = {day: arrival.digest for day, arrival in find_arrivals(study, self.store).items()}
        self._stored = {span: self.store.days(span, LAST_WRITTEN) for span in spans(study)}
        self._reading, self._evaluating = reading_version(study), evaluating_version(study)
        self._unattended, self._retry = unattended, retry
        self._partitions: list[Day] = [None]

    def choose_days(self, dates: Dates) -> None:
        """Partitions run to the last day that is asked for, delivered or stored."""
        seen = [self.expected, self.store.refused_days(ROWS), self.store.days(DAY, ROWS), *self._stored.values()]
        first, last = self.study.schedule.start or date.min, last_full_day(self.study, scheduled=self._unattended)
        latest = max([dates.last or first, *(day for days in seen for day in days if day)])
        self._partitions = [*days_between(first, min(last, latest))]
        self.plan.days = [day for day in self._partitions if day and day in dates]
        self.plan.outside = [*sorted(d for d in self.expected if d and d in dates and not first <= d <= last)]

    def results(self) -> Iterator[tuple[Span, Day]]:
        chosen = set(self.plan.days)
        for day, (span, stored) in product(self._partitions, self._stored.items()):
            if day in chosen or (day in stored and chosen.intersection(span.days(self.study, day))):
                yield span, day

    def _still_refused(self, refusal: Stamp | None, wanted: Stamp) -> list[str]:
        return refusal["faults"] if refusal and is_same(refusal, wanted) and not self._retry else []

    def plan_rows(self, day: Day) -> bool:
        """False if the day's input stands refused."""
        wanted = self.store.new_stamp(self._reading, self.expected.get(day, ""))
        refusal, stamp = self.store.refusal(ROWS, day), self.store.stamp(DAY, ROWS, day)
        has_input = day in self.expected or day is None
        if has_input and (faults := self._still_refused(refusal, wanted)):
            self.plan.faults += faults
            return False
        if refusal or (not is_same(stamp, wanted) if has_input else stamp):
            self.plan.add(day, wanted).rows = True
        return True

    def result_due(self, span: Span, day: Day) -> Stamp | None:
        study, store = self.study, self.store
        inputs = {each: self.expected[each] for each in span.days(study, day) if each in self.expected}
        wanted = store.new_stamp(result_settings(study, span, day, self._evaluating), inputs_digest(inputs))
        stamp = store.stamp(span, LAST_WRITTEN, day)
        if not inputs:
            is_due = stamp is not None and span != DAY  # to withdraw it; a day's goes with its rows
        elif faults := self._still_refused(store.refusal(span.name, day), wanted):
            self.plan.faults += [f"{span.name} {day or ''}: {fault}" for fault in faults]
            is_due = False
        elif self._unattended:
            is_due = stamp is None or stamp["input"] != wanted["input"]
        else:
            is_due = not (is_same(stamp, wanted) and all(store.has(span, name, day) for name in result_files(study)))
        return wanted if is_due else None


def history_due(study: Study) -> str | None:
    """A digest of what the history should cover, if it does not yet."""
    store = Store(study)
    wanted, results = history_stamp(study, store)
    is_due = study.data.date and results and not is_same(store.stamp(DAY, HISTORY, None), wanted)
    return digest(wanted) if is_due else None
