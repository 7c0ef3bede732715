"""The steps that notebooks, the command and Dagster all take."""

import os
from collections.abc import Mapping
from datetime import date
from typing import Any

from uplift_assets.errors import InputError, counted
from uplift_assets.forecast.engine import evaluate_forecast
from uplift_assets.inputs.rows import Rows, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.results.assemble import Assembly, missing_days
from uplift_assets.results.evaluation import Evaluation
from uplift_assets.results.findings import Check, NothingToEvaluate
from uplift_assets.results.segments import find_segments
from uplift_assets.results.verdicts import ONE_LOOK, Looks
from uplift_assets.study import Study, StudyLike, limits
from uplift_assets.study.dates import Dates
from uplift_assets.uplift.engine import evaluate_uplift
from uplift_assets.warehouse.database import open_warehouse
from uplift_assets.warehouse.resources import Allowance


def evaluate(
    study: StudyLike,
    data: Any = None,
    *,
    predictions: Mapping[str, Any] | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
) -> Evaluation:
    """Evaluate a study: a path to a TOML file, a dict of the same shape, or a Study.

    `data` is a pandas, Polars or Arrow table, or a path, in place of `data.path`. `predictions` gives, by model, a
    table in place of its own file. `start` and `end` choose dates, both included. Raises InputError with every fault
    found in the study or its data.
    """
    study = Study.load(study)
    if isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        source = Source("`data`", [path if "://" in path else os.path.abspath(path)])
    else:
        source = Source("data.path", study.data.path) if data is None else Source("The frame", frame=data)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        return evaluate_rows(study, read_rows(warehouse, study, source, Dates.between(start, end), predictions))


def evaluate_rows(study: Study, rows: Rows, looks: Looks | None = ONE_LOOK) -> Evaluation:
    """From validated rows on. With `looks` None there is no verdict."""
    warehouse, dates = rows.warehouse, rows.dates
    segments = find_segments(warehouse, study)
    days = {day for (day,) in warehouse.rows("select distinct day from trial_rows")} if study.data.date else set()
    if len(days) > limits.DATES:
        raise InputError(
            f"data.date: {len(days):,} dates are over the limit of {limits.DATES:,}. Choose a shorter run."
        )
    evaluate_segment = evaluate_forecast if study.kind == "forecast" else evaluate_uplift
    try:
        findings = evaluate_segment(study, rows)
    except NothingToEvaluate as why:
        raise InputError(f"There are no rows on which the models can be compared: {why}.") from None
    assembly = Assembly(study, findings, looks)
    for name, condition in segments.items():
        try:
            assembly.add(name, evaluate_segment(study, rows, condition))
        except NothingToEvaluate as why:
            assembly.add_empty(name, str(why))
    checks = [
        Check("schema", "pass", f"All {counted(round(findings.rows / findings.coverage), 'row')} are valid.", 0, 0)
    ]
    if dates.first and dates.last:
        checks.append(missing_days(study, dates, days))
    return assembly.evaluation(Dates(min(days), max(days)) if days else dates, checks)
