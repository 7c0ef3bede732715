"""Bringing a study's store up to date."""

from dataclasses import dataclass, field
from datetime import timedelta

from uplift_assets.errors import DiskError, InputError, counted, listing, refuse
from uplift_assets.errors.secrets import redacted
from uplift_assets.pipeline.arrivals import no_files, with_start
from uplift_assets.pipeline.due import kept_note, last_full_day, what_is_due
from uplift_assets.pipeline.graph import POLICY, REPORT, Graph
from uplift_assets.pipeline.plan import Plan
from uplift_assets.pipeline.polling import poll
from uplift_assets.pipeline.spans import DAY, Day, is_daily
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.warehouse.progress import progress

_MOST_ROUNDS = 7  # four do, unless the input keeps changing


@dataclass(frozen=True)
class Backfilled:
    lines: list[str]  # what was done, for people
    errors: list[str]  # of runs that failed for another reason than their input


@dataclass
class _Outcome:
    plan: Plan  # what is still due
    ran: set[Day] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)


def backfill(study: Study, dates: Dates = ALL_DATES) -> Backfilled:
    """Every day that can run does, and then refused input raises InputError."""
    if dates and not is_daily(study):
        raise InputError("Choosing dates needs a study with a partition for each day: one with data.date.")
    graph = Graph(with_start(study))
    outcome = _run_all(graph, dates)
    plan = outcome.plan
    faults = plan.unreadable + plan.faults
    if windows := {(node.span, node.day) for node in plan.held if node.span != DAY}:
        faults.append(f"{counted(len(windows), 'window')} held until the input is corrected.")
    if (gone := no_files(study)) and _lacks_a_day(graph.study, plan, dates):
        faults += [gone, *kept_note(plan)]
    refuse(faults + outcome.errors if faults else [])
    notes = [f"No rows for {listing(plan.missing)}."] if plan.missing else []
    if plan.outside:
        notes.append(f"Not evaluated, being outside [schedule] or not yet over or mature: {listing(plan.outside)}.")
    if plan.final and (last := plan.final[-1]):
        notes.append(
            f"Rows up to {last} were deleted under schedule.keep_rows, so their results are final, as are the windows "
            f"that end by {last + timedelta(graph.longest.length - 1)}. No correction changes those, or their part "
            "in the running verdict."
        )
    if len(plan.missing) == len(plan.days):
        raise InputError(" ".join([f"The input has no rows for {dates}.", *notes[1:]]))
    unfinished = {task.day for task in plan.tasks} | {node.day for node in plan.waiting}
    untouched = set(plan.days) - outcome.ran - unfinished - set(plan.missing) - set(study.data.skip_dates)
    counts = (
        f"Materialized {counted(len(outcome.ran - unfinished), 'partition')}; {len(untouched):,} already up to date"
    )
    lines = [f"{counts}; {len(unfinished):,} not finished." if unfinished else f"{counts}.", *notes, *kept_note(plan)]
    if unfinished or plan.history_goal:
        return Backfilled(lines, outcome.errors or ["The input changed while this ran. Run it again."])
    return Backfilled(lines + _latest(graph, plan.days), [])


def _lacks_a_day(study: Study, plan: Plan, dates: Dates) -> bool:
    """With every day in the store, archived input is no fault. Otherwise its folder may not be mounted."""
    last = min(filter(None, [last_full_day(study), study.schedule.end, dates.last]))
    return not plan.kept or (plan.days[-1] is not None and plan.kept[-1] != last)


def _run_all(graph: Graph, dates: Dates) -> _Outcome:
    """Days come first, and then the windows that waited for them. No task is tried twice."""
    try:
        if graph.study.data.query:
            poll(graph, Store(graph.study), Dates(dates.first and dates.first - timedelta(graph.longest.length - 1)))
        outcome = _Outcome(what_is_due(graph, dates, retry=True))
    except DiskError:
        raise
    except InputError as error:
        raise InputError(*error.faults, "Nothing stored has changed.") from None
    if not (outcome.plan.tasks or outcome.plan.history_goal):
        return outcome
    from uplift_assets.pipeline.runs import Failure, open_runs  # with nothing to do, Dagster is never loaded

    def note(failures: list[Failure]) -> None:
        for failure in failures:
            if failure.cause == "disk":
                raise DiskError(failure.message)
            if failure.cause != "input":  # the store remembers that, and the plan reports it
                outcome.errors.append(f"{failure.step}: {failure.message}")

    tried: set[str] = set()
    crashed: set[Day] = set()
    expected = len(outcome.plan.tasks) + len({node.day for node in outcome.plan.waiting})
    with open_runs(graph.study, expected) as runs:
        for _ in range(_MOST_ROUNDS):
            tasks = [task for task in outcome.plan.tasks if task.goal not in tried and task.day not in crashed]
            if not tasks:
                break
            with progress("Then what waited" if tried else "Backfilling", len(tasks), " runs", in_logs=True) as advance:
                for task, failures in zip(tasks, runs.evaluate(tasks), strict=True):
                    note(failures)
                    tried.add(task.goal)
                    if any(failure.cause == "crash" for failure in failures):
                        crashed.add(task.day)
                    outcome.ran.add(task.day)
                    advance(1)
            outcome.plan = what_is_due(graph, dates, failed=runs.failed())
        if outcome.plan.history_goal:
            note(failures := runs.history())
            outcome.plan.history_goal = outcome.plan.history_goal if failures else None
    return outcome


def _latest(graph: Graph, days: list[Day]) -> list[str]:
    study, store, span = graph.study, Store(graph.study), graph.longest
    stored = set(store.days(span, "verdicts"))
    for day in [day for day in days if day in stored][-1:]:
        verdicts, checks = (store.read(Entry(span, table, day)) for table in ("verdicts", "checks"))
        lines = ["", f"{span.dates(study, day)}:"] if day else [""]
        baseline = graph.study_on(span, day).baseline
        provenance = store.provenance(Entry(span, "verdicts", day))
        if provenance and provenance.about.get("advice"):
            lines.append(f"WHAT TO DO: {provenance.about['advice']}")
        lines += [f"{r.verdict.upper()}: {r.reason}" for r in verdicts.itertuples() if r.baseline == baseline]
        said, concerns = " ".join(lines), checks[checks["status"].isin(["fail", "warn"])]
        lines += [f"{r.check} ({r.status}): {r.detail}" for r in concerns.itertuples() if r.detail not in said]
        lines.append("")
        if policy := store.provenance(Entry(span, POLICY, day)):
            lines += filter(None, [policy.about.get("says")])
        for table in (POLICY, REPORT):
            if day in store.days(span, table):
                lines.append(f"{table.capitalize()}: {redacted(store.url(Entry(span, table, day).name))}")
        return lines
    return []
