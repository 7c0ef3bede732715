"""One forecast comparison: errors summed by client and by day in SQL, and metrics as functions of those sums."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.forecast.coverage import Coverage, loss_of
from uplift_assets.inputs.fields import prediction_name
from uplift_assets.inputs.rows import Rows
from uplift_assets.results.clients import client_column, find_slots, sum_by_client
from uplift_assets.results.findings import Findings, Measure, NothingToEvaluate, Statistic
from uplift_assets.stats.paths import divide
from uplift_assets.stats.resampling import GROUPS, Resampler
from uplift_assets.study import Study
from uplift_assets.study.models import SCORE
from uplift_assets.warehouse.database import Warehouse, quoted


def _threshold(study: Study) -> float:
    return 0.5 if study.decision.threshold is None else study.decision.threshold


def _define_rows(warehouse: Warehouse, study: Study, condition: str) -> None:
    """`forecast_rows` has every row; `forecast_errors` those that every model predicted."""
    held = warehouse.column_names("trial_rows")
    names = {model: prediction_name(model, SCORE) for model in study.models}
    sources = {model: quoted(name) if name in held else "null::double" for model, name in names.items()}
    client = client_column(study) or "'row ' || row_number() over ()"
    columns = [f"{client} as client", f"{'day' if study.data.date else 'null::date'} as day", "actual"]
    columns.append(f"nullif({sources[study.baseline]}, 'nan'::double) as baseline")
    errors = ["client", "day"]
    for at, source in enumerate(sources.values()):
        columns += [f"{source} as p_{at}", f"coalesce(isfinite({source}), false) as has_{at}"]
        errors += [f"abs(p_{at} - actual) as absolute_{at}", f"(p_{at} - actual) * (p_{at} - actual) as squared_{at}"]
        if study.decision.metric == "f1":
            positive = f"(p_{at} >= {_threshold(study)!r}::double)::integer"
            errors += [f"{positive} * actual as hit_{at}", f"abs({positive} - actual) as mistake_{at}"]
    warehouse.define("forecast_rows", f"select {', '.join(columns)} from trial_rows where {condition}")
    complete = " and ".join(f"has_{at}" for at in range(len(sources)))
    warehouse.define("forecast_errors", f"select {', '.join(errors)} from forecast_rows where {complete}")


def _stakes(study: Study) -> Iterator[str]:
    """Clients are named by size, and by how much they add to each challenger's gain or take from it."""
    loss = loss_of(study.decision.metric)
    per = " / row_count" * (study.decision.metric == "mae_per_client")
    places = {model: at for at, model in enumerate(study.models)}
    yield "row_count"
    for model in study.challengers:
        for sign in "+-":
            yield f"{sign}({loss}_{places[model]} - {loss}_{places[study.baseline]}){per}"


def _metrics(study: Study, sums: dict[str, np.ndarray]) -> Iterator[Statistic]:
    for at, model in enumerate(study.models):
        values = {
            "mae": divide(sums[f"absolute_{at}"], sums["row_count"]),
            "mae_per_client": divide(sums[f"client_absolute_{at}"], sums["client_count"]),
            "rmse": np.sqrt(np.abs(divide(sums[f"squared_{at}"], sums["row_count"]))),
        }
        if study.decision.metric == "f1":
            values["f1"] = divide(2 * sums[f"hit_{at}"], 2 * sums[f"hit_{at}"] + sums[f"mistake_{at}"])
        for metric, replicates in values.items():
            why = "no row is positive, in fact or as predicted" if metric == "f1" else None
            yield Statistic(model, Measure(metric, study.objective), replicates, why)


def evaluate_forecast(study: Study, rows: Rows, condition: str = "true") -> Findings:
    warehouse = rows.warehouse
    _define_rows(warehouse, study, condition)
    coverage = Coverage(study, warehouse.columns("forecast_coverage", threshold=_threshold(study)))
    if not coverage.used:
        raise NothingToEvaluate("; ".join(coverage.losses()) or "there are no such rows")
    sum_by_client(warehouse, "forecast_client_totals", "forecast_errors", coverage.used)
    slots = find_slots(warehouse, "forecast_client_totals", list(_stakes(study)))
    totals = warehouse.columns(
        "forecast_slot_totals", named=slots.hashes.tolist(), first_named=slots.first_named, groups=GROUPS
    )
    names = [name for name in totals if name != "slot"]
    by_slot, by_day, days = np.zeros((len(slots), len(names))), np.zeros((0, len(names))), []
    by_slot[totals["slot"]] = np.column_stack([totals[name] for name in names])
    if study.data.date:
        totals = warehouse.columns("forecast_day_totals")
        by_day, days = np.column_stack([totals[name] for name in names]), totals["day"].astype("datetime64[D]").tolist()
    size = names.index("row_count")
    resampler = Resampler(study.estimate, slots, by_slot[:, size], days, by_day[:, size])
    sums = dict(zip(names, resampler.every_way(by_slot, by_day), strict=True))
    findings = Findings(coverage.used, coverage.share, resampler, slots, by_slot[:, size])
    findings.statistics = list(_metrics(study, sums))
    findings.checks = [coverage.check(findings.statistics, {name: sums[name][0] for name in names}, rows.unmatched)]
    findings.statistics += coverage.statistics()
    return findings
