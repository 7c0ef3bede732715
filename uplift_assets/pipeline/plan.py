"""What is due: one pure function of the input and the store, which the sensor and `backfill` share."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum, auto
from typing import NamedTuple

from uplift_assets.pipeline.arrivals import Arrival
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import HISTORY, ROWS, VERDICT, Graph, Node
from uplift_assets.pipeline.inventory import DAMAGED, Held, Inventory
from uplift_assets.pipeline.provenance import SKIPPED, input_digest
from uplift_assets.pipeline.spans import DAY, Day, day_name, is_daily
from uplift_assets.pipeline.store import Entry
from uplift_assets.study.dates import ALL_DATES, Dates, days_between


class Request(NamedTuple):
    last_full_day: date
    dates: Dates = ALL_DATES
    unattended: bool = False  # then a result made under other settings is left, stale, until someone backfills
    retry: bool = False  # then what was refused is due again even if it has not changed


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
    outside: list[Day] = field(default_factory=list)  # have rows, but no partition
    stale: list[Day] = field(default_factory=list)  # have a verdict from other settings, which is left for a backfill
    history_goal: str | None = None  # set where `history` is due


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


def make_plan(graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request) -> Plan:
    """Covers the days asked for, the days that their windows need, and later stored windows that hold them."""
    study = graph.study
    partitions = _partitions(graph, arrivals, stored, request)
    plan = Plan([day for day in partitions if day is None or day in request.dates])
    plan.outside = [*sorted(day for day in arrivals.keys() - set(partitions) if day and day in request.dates)]
    asked = set(plan.days)
    nodes = [
        node
        for day in partitions
        for span, assets in graph.assets.items()
        for node in (Node(span, name, day) for name in assets if name != ROWS)
        if day in asked or (Entry(span, "verdicts", day) in stored.files and asked.intersection(graph.days(node)))
    ]
    planner = _Planner(graph, arrivals, stored, request, plan)
    for node in nodes:
        if planner.is_wanted(node):
            planner.state(node)
        elif node.asset == VERDICT and planner.is_stale(node) and node.day not in plan.stale:
            plan.stale.append(node.day)
    days = [day for day in plan.days if day not in study.data.skip_dates and day not in arrivals]
    rows = {day: held for day in plan.days if (held := stored.files.get(Entry(DAY, ROWS, day)))}
    plan.kept = [day for day, held in rows.items() if day in days or held.is_kept]
    plan.missing = [day for day in days if day not in plan.kept and not planner.rows(day).version]
    plan.tasks = planner.tasks()
    plan.faults, plan.unreadable = list(dict.fromkeys(plan.faults)), list(dict.fromkeys(plan.unreadable))
    plan.history_goal = None if plan.tasks else _history_goal(graph, stored)
    return plan


def _partitions(graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request) -> list[Day]:
    """Up to the last day that is asked for, delivered or stored."""
    schedule = graph.study.schedule
    if not schedule.start or not is_daily(graph.study):
        return [None]
    seen = [request.dates.last, *arrivals, *(entry.day for entry in stored.files), *(n.day for n in stored.refusals)]
    unripe = [day - timedelta(1) for day, arrival in arrivals.items() if day and not arrival.is_mature]
    last = min(
        *unripe, max(filter(None, seen), default=schedule.start), request.last_full_day, schedule.end or date.max
    )
    return [*days_between(schedule.start, last)]


def history_parents(graph: Graph, stored: Inventory) -> dict[Entry, Held]:
    """Scores that were made under other settings cannot be averaged with today's."""
    return {
        entry: held
        for entry, held in sorted(stored.files.items(), key=lambda each: each[0].name)
        if entry.table == "metrics" and entry.day and held.settings == graph.recipe(entry.span, "scores").digest
    }


def history_input(parents: dict[Entry, Held]) -> str:
    return digest({entry.name: held for entry, held in parents.items()})


def _history_goal(graph: Graph, stored: Inventory) -> str | None:
    parents = history_parents(graph, stored)
    if not is_daily(graph.study) or not parents:
        return None
    wanted = Held(graph.history_recipe, history_input(parents))
    return None if stored.files.get(Entry(DAY, HISTORY, None)) == wanted else digest(wanted)


class _Planner:
    """Works out each node's state once, parents first, and notes in the plan what waits, and why."""

    def __init__(self, graph: Graph, arrivals: dict[Day, Arrival], stored: Inventory, request: Request, plan: Plan):
        self._graph, self._arrivals, self._stored, self._request, self._plan = graph, arrivals, stored, request, plan
        self._rows: dict[Day, _Rows] = {}
        self._states: dict[Node, _State] = {}
        self._unreadable = [day for day, each in arrivals.items() if each.faults and not self._refusal_of_rows(day)]

    def _source(self, day: Day) -> str:
        return self._arrivals[day].digest if day in self._arrivals else ""

    def _refusal(self, node: Node, rows: str) -> list[str]:
        found = self._stored.refusals.get(node)
        is_same = found and (found.settings, found.input) == (self._graph.recipe(node.span, node.asset).digest, rows)
        return found.faults if found and is_same else []

    def _refusal_of_rows(self, day: Day) -> list[str]:
        return self._refusal(Node(DAY, ROWS, day), self._source(day))

    def rows(self, day: Day) -> _Rows:
        if day not in self._rows:
            self._rows[day] = self._look_at_rows(day)
        return self._rows[day]

    def _look_at_rows(self, day: Day) -> _Rows:
        graph, files, arrival = self._graph, self._stored.files, self._arrivals.get(day)
        held, was_refused = files.get(Entry(DAY, ROWS, day)), Node(DAY, ROWS, day) in self._stored.refusals
        if day in graph.study.data.skip_dates:
            return _Rows(_State.CURRENT, SKIPPED)
        if (faults := self._refusal_of_rows(day)) and not self._request.retry:
            self._plan.faults += faults
            return _Rows(_State.HELD)
        if arrival and day in self._unreadable and len(self._unreadable) > 1:
            self._plan.unreadable += arrival.faults
            return _Rows(_State.HELD)
        if arrival and (not held or held.source != arrival.digest):
            return _Rows(_State.DUE, are_new=not held or bool(held.source))
        if was_refused or (held and held.settings != graph.recipe(DAY, ROWS).digest):
            return _Rows(_State.DUE)
        if held:
            return _Rows(_State.CURRENT, held.input)
        summed = files.get(Entry(DAY, next(iter(graph.method.aggregates)), day))
        lost = (
            f"The rows of {day_name(day)} are in neither the input nor the store, and are needed again. Deliver "
            "them, list the day in data.skip_dates, or delete it with `uplift-assets erase`."
        )
        return _Rows(_State.CURRENT, summed.rows, lost=lost) if summed and summed.rows else _Rows(_State.CURRENT)

    def _days(self, node: Node) -> dict[str, str]:
        """The version of each day that has rows."""
        return {day_name(day): version for day in self._graph.days(node) if (version := self.rows(day).version)}

    def _files(self, node: Node) -> list[Held | None]:
        return [self._stored.files.get(entry) for entry in self._graph.entries(node)]

    def is_wanted(self, node: Node) -> bool:
        """For its own sake, and not only because a later asset needs it."""
        asset, files = self._graph.asset(node), self._files(node)
        if DAMAGED in files:
            return True
        if asset.is_cache:
            return False
        is_read_by_windows = node.span == DAY and node.asset in self._graph.method.aggregates
        if not self._request.unattended or is_read_by_windows:
            return True
        is_unsettled = any(self.rows(day).state != _State.CURRENT for day in self._graph.days(node))
        rows = input_digest(self._days(node))
        return is_unsettled or any(held is None or held.input != rows for held in files)

    def is_stale(self, node: Node) -> bool:
        recipe = self._graph.recipe(node.span, node.asset).digest
        return any(held and held.settings != recipe for held in self._files(node))

    def state(self, node: Node) -> _State:
        if node not in self._states:
            self._states[node] = state = self._look_at(node)
            if state in (_State.WAITING, _State.HELD):
                (self._plan.waiting if state == _State.WAITING else self._plan.held).append(node)
        return self._states[node]

    def _look_at(self, node: Node) -> _State:
        graph, days = self._graph, self._days(node)
        rows = {day: self.rows(day) for day in graph.days(node)}
        if any(each.state == _State.HELD for each in rows.values()):
            return _State.HELD
        if due := [day for day, each in rows.items() if each.state == _State.DUE]:
            # A day's new rows and their results share a run. Other days' rows have runs of their own, and rows that
            # are only read again may turn out the same.
            if due != [node.day] or not rows[node.day].are_new:
                return _State.WAITING
        elif not self._has_rows(node) or self._is_current(node, days):
            return _State.CURRENT
        elif (faults := self._refusal(node, input_digest(days))) and not self._request.retry:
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

    def _has_rows(self, node: Node) -> bool:
        return any(self.rows(day).version not in (None, SKIPPED) for day in node.span.days(self._graph.study, node.day))

    def _is_current(self, node: Node, days: dict[str, str]) -> bool:
        wanted = (self._graph.recipe(node.span, node.asset).digest, input_digest(days))
        return all(held and (held.settings, held.input) == wanted for held in self._files(node))

    def tasks(self) -> list[Task]:
        by_day = {day: [Node(DAY, ROWS, day)] for day, rows in self._rows.items() if rows.state == _State.DUE}
        for node, state in self._states.items():
            if state == _State.DUE:
                by_day.setdefault(node.day, []).append(node)
        tasks = []
        for day in sorted(by_day, key=day_name):
            goals = [(node, self._graph.recipe(node.span, node.asset).digest, self._days(node)) for node in by_day[day]]
            tasks.append(Task(day, by_day[day], digest(goals, self._source(day))))
        return tasks
