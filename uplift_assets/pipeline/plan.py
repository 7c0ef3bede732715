"""What is due: one pure function of the input and the store, which the sensor and `backfill` share."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum, auto
from typing import NamedTuple

from uplift_assets.pipeline.arrivals import Arrival
from uplift_assets.pipeline.digests import are_the_same_rows
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import REPORT, ROWS, VERDICT, Graph, Node
from uplift_assets.pipeline.inventory import DAMAGED, Held, Inventory
from uplift_assets.pipeline.provenance import SKIPPED, earlier_window, input_digest, own_input
from uplift_assets.pipeline.spans import DAY, Day, Span, day_name, is_daily
from uplift_assets.pipeline.store import Entry
from uplift_assets.study.dates import ALL_DATES, Dates, days_between


class Request(NamedTuple):
    last_full_day: date
    dates: Dates = ALL_DATES
    unattended: bool = False  # then a result made under other settings is left, stale, until someone backfills
    retry: bool = False  # then what was refused is due again even if it has not changed
    failed: Collection[Node] = ()  # as Dagster shows them. They are due even if what is stored is right


class Task(NamedTuple):
    """One run, which can start now."""

    day: Day
    nodes: list[Node]
    goal: str  # a digest of what it is to produce


@dataclass
class Plan:
    days: list[Day]  # all that were asked about
    tasks: list[Task] = field(default_factory=list)
    waiting: list[Node] = field(default_factory=list)  # for those tasks
    held: list[Node] = field(default_factory=list)  # for input to be corrected
    faults: list[str] = field(default_factory=list)  # refusals that still stand
    unreadable: list[str] = field(default_factory=list)  # faults of the source that no one day's run would show
    kept: list[Day] = field(default_factory=list)  # stored, but no longer in the input
    missing: list[Day] = field(default_factory=list)
    final: list[Day] = field(default_factory=list)  # whose rows were deleted under schedule.keep_rows
    outside: list[Day] = field(default_factory=list)  # have rows, but no partition
    stale: list[Day] = field(default_factory=list)  # have a verdict from other settings, which is left for a backfill
    history_goal: str | None = None  # set where the assets without partitions are due


class _State(Enum):
    CURRENT = auto()
    DUE = auto()
    WAITING = auto()
    HELD = auto()


class _Rows(NamedTuple):
    state: _State
    version: str | None = None  # None where there are no rows, or they are about to be read
    are_new: bool = False  # so the day's results are due too, without waiting to see
    lost: str | None = None  # why they cannot be read, although totals were made from them
    is_final: bool = False


class _Basis(NamedTuple):
    """The rows of all the days that a result rests on."""

    versions: dict[str, str]  # of each day that has rows
    input: str
    due: list[Day]
    is_held: bool
    is_final: bool
    has_rows: bool  # on its own days


def first_kept_rows(graph: Graph, stored: Inventory) -> date:
    """Under schedule.keep_rows, with the days that the oldest windows need."""
    keep, latest = graph.study.schedule.keep_rows, stored.latest(DAY, ROWS)
    return _days_back(latest, keep + graph.longest.length - 1) if keep and latest else date.min


def first_kept_report(graph: Graph, latest: Day) -> date:
    keep = graph.study.schedule.keep_reports
    return _days_back(latest, keep) if keep and latest else date.min


def _days_back(latest: date, days: int) -> date:
    return date.fromordinal(max(latest.toordinal() - days + 1, 1))


def make_plan(graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request) -> Plan:
    """Covers the days asked for, the days that their windows need, and later stored results that rest on them."""
    study = graph.study
    partitions = _partitions(graph, arrivals, stored, request)
    plan = Plan([day for day in partitions if day is None or day in request.dates])
    plan.outside = [*sorted(day for day in arrivals.keys() - set(partitions) if day and day in request.dates)]
    asked, planner = set(plan.days), _Planner(graph, arrivals, stored, request, plan)
    reports_from = first_kept_report(graph, max(filter(None, arrivals.keys() & set(partitions)), default=None))
    reports_from = max(reports_from, first_kept_report(graph, stored.latest(DAY, ROWS)))

    def rests_on_them(node: Node) -> bool:
        if Entry(node.span, "verdicts", node.day) not in stored.files or not asked:
            return False
        is_later = day_name(node.day) > day_name(plan.days[0])
        return (is_later and graph.is_on_the_long_run(node)) or not asked.isdisjoint(graph.days(node))

    for day in partitions:
        for span, assets in graph.assets.items():
            if day in asked and planner.is_settled(span, day):
                continue
            for node in (Node(span, name, day) for name in assets if name != ROWS):
                is_expired = node.asset == REPORT and day and day < reports_from
                if not is_expired and (day in asked or rests_on_them(node)):
                    planner.consider(node)
    days = [day for day in plan.days if day not in study.data.skip_dates and day not in arrivals]
    rows = {day: held for day in plan.days if (held := stored.files.get(Entry(DAY, ROWS, day)))}
    plan.kept = [day for day, held in rows.items() if held.is_kept or day in days]
    plan.missing = [day for day in days if day not in rows and not planner.rows(day).version]
    plan.final = [day for day in plan.days if planner.rows(day).is_final]
    plan.tasks = planner.tasks()
    plan.faults, plan.unreadable = list(dict.fromkeys(plan.faults)), list(dict.fromkeys(plan.unreadable))
    return plan


def _partitions(graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request) -> list[Day]:
    """Up to the last day that is asked for, delivered or stored."""
    schedule = graph.study.schedule
    if not schedule.start or not is_daily(graph.study):
        return [None]
    seen = {request.dates.last, *arrivals, *(entry.day for entry in stored.files)}
    seen |= {node.day for node in [*stored.refusals, *request.failed]}
    unripe = [day - timedelta(1) for day, arrival in arrivals.items() if day and not arrival.is_mature]
    last = min(
        *unripe, max(filter(None, seen), default=schedule.start), request.last_full_day, schedule.end or date.max
    )
    return [*days_between(schedule.start, last)]


class _Planner:
    """Works out each node's state once, parents first, and notes in the plan what waits, and why."""

    def __init__(self, graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request, plan: Plan):
        self._graph, self._arrivals, self._stored, self._request, self._plan = graph, arrivals, stored, request, plan
        self._rows: dict[Day, _Rows] = {}
        self._bases: dict[tuple[Span, Day, bool], _Basis] = {}
        self._long_runs: dict[Day, str | None] = {}
        self._states: dict[Node, _State] = {}
        self._first_kept = first_kept_rows(graph, stored)
        self._unreadable = [day for day, each in arrivals.items() if each.faults and not self._refusal_of_rows(day)]

    def _source(self, day: Day) -> str:
        return self._arrivals[day].digest if day in self._arrivals else ""

    def _refusal(self, node: Node, rows: str) -> list[str]:
        found = self._stored.refusals.get(node)
        is_same = found and found.settings == self._graph.recipe(node).digest and are_the_same_rows(found.input, rows)
        return found.faults if found and is_same else []

    def _refusal_of_rows(self, day: Day) -> list[str]:
        return self._refusal(Node(DAY, ROWS, day), self._source(day))

    def rows(self, day: Day) -> _Rows:
        if day not in self._rows:
            self._rows[day] = self._look_at_rows(day)
        return self._rows[day]

    def _look_at_rows(self, day: Day) -> _Rows:
        graph, files, arrival, node = self._graph, self._stored.files, self._arrivals.get(day), Node(DAY, ROWS, day)
        held, summed = (files.get(Entry(DAY, table, day)) for table in (ROWS, next(iter(graph.method.aggregates))))
        if day in graph.study.data.skip_dates:
            return _Rows(_State.DUE if node in self._request.failed else _State.CURRENT, SKIPPED)
        if day and day < self._first_kept and summed and not held:
            return _Rows(_State.CURRENT, summed.rows, is_final=True)
        if (faults := self._refusal_of_rows(day)) and not self._request.retry:
            self._plan.faults += faults
            return _Rows(_State.HELD)
        if arrival and day in self._unreadable and len(self._unreadable) > 1:
            self._plan.unreadable += arrival.faults
            return _Rows(_State.HELD)
        if arrival and not (held and are_the_same_rows(held.source, arrival.digest)):
            return _Rows(_State.DUE, are_new=not held or bool(held.source))
        if node in self._stored.refusals or node in self._request.failed:
            return _Rows(_State.DUE)
        if held:
            return (
                _Rows(_State.CURRENT, held.input) if held.settings == graph.recipe(node).digest else _Rows(_State.DUE)
            )
        lost = (
            f"The rows of {day_name(day)} are in neither the input nor the store, and are needed again. Deliver "
            "them, list the day in data.skip_dates, or delete it with `uplift-assets erase`."
        )
        return _Rows(_State.CURRENT, summed.rows, lost=lost) if summed and summed.rows else _Rows(_State.CURRENT)

    def _basis(self, node: Node) -> _Basis:
        graph = self._graph
        key = (node.span, node.day, graph.reads_earlier_days(graph.asset(node)))
        if key not in self._bases:
            rows = {day: self.rows(day) for day in graph.days(node)}
            versions = {day_name(day): each.version for day, each in rows.items() if each.version}
            self._bases[key] = _Basis(
                versions=versions,
                input=input_digest(versions),
                due=[day for day, each in rows.items() if each.state is _State.DUE],
                is_held=any(each.state is _State.HELD for each in rows.values()),
                is_final=any(each.is_final for each in rows.values()),
                has_rows=any(rows[day].version not in (None, SKIPPED) for day in graph.own_days(node.span, node.day)),
            )
        return self._bases[key]

    def _input(self, node: Node) -> str | None:
        """What its files should have been made from. None while an earlier window's `replicates` are to be made."""
        if not self._graph.is_on_the_long_run(node):
            return self._basis(node).input
        if node.day not in self._long_runs:
            earlier = self._graph.earlier_windows(node.day)
            states = [self.state(each) for each in earlier if not self._serves_the_long_run(each)]
            usable = {earlier_window(each.day): held.input for each in earlier if (held := self._usable(each))}
            is_settled = all(state in (_State.CURRENT, _State.HELD) for state in states)
            self._long_runs[node.day] = input_digest(self._basis(node).versions | usable) if is_settled else None
        return self._long_runs[node.day]

    def _usable(self, replicates: Node) -> Held | None:
        held = self._stored.files.get(Entry(*replicates))
        return held if held and held.question == self._graph.recipe(replicates).question else None

    def _serves_the_long_run(self, replicates: Node) -> bool:
        held, basis = self._usable(replicates), self._basis(replicates)
        return bool(held and held.input == basis.input and not basis.due)

    def _files(self, node: Node) -> list[Held | None]:
        return [self._stored.files.get(entry) for entry in self._graph.entries(node)]

    def is_settled(self, span: Span, day: Day) -> bool:
        """A quick way to see that all its assets are current, as nearly all of a long history's are."""
        graph, files = self._graph, self._stored.files
        if self._request.failed or graph.study.decision.assign == "client":
            return False
        basis = self._basis(last := Node(span, REPORT, day))
        if basis.due or basis.is_held or basis.is_final:
            return False
        for table, recipe, is_cache, is_running in graph.expected_files(span, day):
            held = files.get((span, table, day))  # type: ignore[call-overload]
            if is_cache and held != DAMAGED:
                continue
            # Settings first: asking for a running verdict's input makes its earlier windows due.
            if not held or held.settings != recipe or held.input != (self._input(last) if is_running else basis.input):
                return False
        return True

    def consider(self, node: Node) -> None:
        if self._basis(node).is_final:
            return
        if self._is_wanted(node):
            self.state(node)
        elif node.asset == VERDICT and self._is_stale(node):
            self._plan.stale.append(node.day)

    def _is_wanted(self, node: Node) -> bool:
        """For its own sake, and not only because a later asset needs it."""
        asset, files, basis = self._graph.asset(node), self._files(node), self._basis(node)
        if DAMAGED in files or node in self._request.failed:
            return True
        if asset.is_cache:
            return False
        is_read_by_windows = node.span == DAY and node.asset in self._graph.method.aggregates
        if not self._request.unattended or is_read_by_windows or not self._is_stale(node):
            return True
        is_unsettled = basis.due or basis.is_held
        return bool(is_unsettled) or any(held is None or own_input(held.input) != basis.input for held in files)

    def _is_stale(self, node: Node) -> bool:
        recipe = self._graph.recipe(node).digest
        return any(held and held.settings != recipe for held in self._files(node))

    def state(self, node: Node) -> _State:
        if node not in self._states:
            self._states[node] = state = self._look_at(node)
            if state in (_State.WAITING, _State.HELD):
                (self._plan.waiting if state == _State.WAITING else self._plan.held).append(node)
        return self._states[node]

    def _look_at(self, node: Node) -> _State:
        graph, basis = self._graph, self._basis(node)
        if basis.is_final:
            return _State.CURRENT
        if basis.is_held:
            return _State.HELD
        if not (basis.due or basis.has_rows):
            return _State.DUE if node in self._request.failed else _State.CURRENT
        # A day's new rows and their results share a run. Other days' rows have runs of their own, and rows that are
        # only read again may turn out the same.
        if basis.due and (basis.due != [node.day] or not self.rows(node.day).are_new):
            return _State.WAITING
        if (wanted := self._input(node)) is None:
            return _State.WAITING
        if not basis.due:
            if self._is_current(node, wanted) and node not in self._request.failed:
                return _State.CURRENT
            if (faults := self._refusal(node, wanted)) and not self._request.retry:
                self._plan.faults += [f"{node.span.name} {day_name(node.day)}: {fault}" for fault in faults]
                return _State.HELD
        states = set()
        for parent in graph.parents(node):
            if parent.asset != ROWS:
                state = self.state(parent)
                states.add(_State.WAITING if state == _State.DUE and parent.day != node.day else state)
            elif lost := self.rows(parent.day).lost:
                self._plan.faults.append(lost)
                states.add(_State.HELD)
        return next((state for state in (_State.HELD, _State.WAITING) if state in states), _State.DUE)

    def _is_current(self, node: Node, wanted: str) -> bool:
        recipe = self._graph.recipe(node).digest
        return all(held and (held.settings, held.input) == (recipe, wanted) for held in self._files(node))

    def tasks(self) -> list[Task]:
        by_day = {day: [Node(DAY, ROWS, day)] for day, rows in self._rows.items() if rows.state == _State.DUE}
        for node, state in list(self._states.items()):
            if state == _State.DUE:
                by_day.setdefault(node.day, []).append(node)
        tasks = []
        for day in sorted(by_day, key=day_name):
            goals = [(node, self._graph.recipe(node).digest, self._basis(node).input) for node in by_day[day]]
            tasks.append(Task(day, by_day[day], digest(goals, self._source(day), self._long_runs.get(day))))
        return tasks
