"""Bringing a study's store up to date."""

from dataclasses import dataclass

from uplift_assets.errors import InputError, counted, listing, refuse
from uplift_assets.inputs.files import list_files
from uplift_assets.pipeline.arrivals import with_start
from uplift_assets.pipeline.plan import history_due, make_plan
from uplift_assets.pipeline.spans import Day, spans
from uplift_assets.pipeline.store import LAST_WRITTEN, REPORT, Store
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates


@dataclass(frozen=True)
class Backfilled:
    lines: list[str]  # what was done, for people
    errors: list[str]  # of runs that failed for another reason than their input


def backfill(study: Study, dates: Dates = ALL_DATES) -> Backfilled:
    """Every day that can run does, and then refused input raises InputError."""
    if dates and not study.data.date:
        raise InputError("Choosing dates needs data.date, the column that holds the date.")
    if not study.data.query and not list_files(study, study.data.path):
        raise InputError(f"data.path: no file is at {listing(study.data.path)}. Paths are relative to the study file.")
    study = with_start(study)
    plan = after = make_plan(study, dates, retry=True)
    errors = []
    if plan.work or history_due(study):
        from uplift_assets.pipeline.runs import run_plan  # with nothing to do, Dagster is never loaded

        errors = run_plan(study, plan)
        after = make_plan(study, dates)
    held = [f"{counted(len(after.held), 'window')} held until the input is corrected."] * bool(after.held)
    refuse(after.faults + held * bool(after.faults))
    outside = f"Not evaluated, being outside [schedule] or not yet over: {listing(plan.outside)}."
    if len(plan.missing) == len(plan.days):
        raise InputError(f"The input has no rows for {dates}. {outside * bool(plan.outside)}".strip())
    ran, skipped = len(plan.work), len(set(plan.days) - set(plan.work) - set(plan.missing))
    lines = [f"Materialized {counted(ran, 'partition')}; {skipped:,} already up to date."]
    lines += [f"No rows for {listing(plan.missing)}."] * bool(plan.missing) + [outside] * bool(plan.outside)
    return Backfilled(lines + _latest(study, plan.days), (errors or ["Some work is still due."]) * bool(after.work))


def _latest(study: Study, days: list[Day]) -> list[str]:
    store, span = Store(study), spans(study)[-1]
    stored = store.days(span, LAST_WRITTEN)
    for day in [day for day in days if day in stored][-1:]:
        verdicts, checks = store.read(span, "verdicts", day), store.read(span, "checks", day)
        return [
            "",
            *[f"{span.dates(study, day)}:"] * bool(day),
            *(f"{r.verdict.upper()}: {r.reason}" for r in verdicts.itertuples() if r.baseline == study.baseline),
            *(f"{r.check} ({r.status}): {r.detail}" for r in checks.itertuples() if r.status in ("fail", "warn")),
            "",
            f"Report: {store.url(span, REPORT, day)}",
        ]
    return []
