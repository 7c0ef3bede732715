"""Replicates to the rows of `metrics`, `comparisons` and `curves`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.results.findings import Curve, Findings, Statistic, rivals
from uplift_assets.results.tables import table_from_columns
from uplift_assets.stats.paths import difference
from uplift_assets.stats.resampling import FEWEST_FOR_INTERVAL, FEWEST_FOR_VERDICT, Resampling
from uplift_assets.study import Study

Row = dict[str, Any]
Pair = tuple[str | None, Statistic]  # a baseline, if the statistic is a difference from one
_NOT_COMPARED = ("coverage", "top_clients_share", "baseline_error_on_missed", "group_ratio_slope")


def differences(study: Study, statistics: list[Statistic]) -> Iterator[Pair]:
    known = {(statistic.model, statistic.measure): statistic for statistic in statistics}
    for new in statistics:
        if new.model in study.models and new.measure.metric not in _NOT_COMPARED:
            for rival in rivals(study, new.model):
                if old := known.get((rival, new.measure)):
                    change = difference(new.values, old.values)
                    yield rival, Statistic(new.model, new.measure, change, new.if_null, new.divisor)


def estimate_rows(study: Study, segment: str, findings: Findings, pairs: list[Pair]) -> Iterator[Row]:
    shared = {
        "segment": segment,
        "rows": findings.rows,
        "clients": findings.slots.clients,
        "coverage": findings.coverage,
    }
    versions = {name: model.version for name, model in study.models.items()}
    for way in findings.resampler.ways:
        by_client = way.name == "client"
        if not by_client and not study.estimate.replicates:
            continue
        # Only some statistics are drawn by day and week, and a few are not drawn at all.
        shortest = 1 if by_client else way.columns.stop + 1
        chosen = [pair for pair in pairs if len(pair[1].values) >= shortest and (by_client or way.available > 1)]
        values = _stacked([statistic.values for _, statistic in chosen], way)
        ends = np.column_stack([values[:, 0], *way.bounds(values), way.spread(values)])
        ends[np.isnan(ends[:, 0]), 1:] = np.nan
        ends[np.isnan(ends[:, 1]), 3] = np.nan
        low, high = way.bounds(_stacked([s.divisor for _, s in chosen if s.divisor is not None], way))
        covers_zero = iter((low <= 0) & (high >= 0))
        for (baseline, statistic), numbers in zip(chosen, ends.tolist(), strict=True):
            unstable = statistic.divisor is not None and bool(next(covers_zero))
            yield {
                "model": statistic.model,
                "version": versions.get(statistic.model),
                "baseline": baseline,
                **statistic.measure._asdict(),
                **shared,
                "resample": way.name,
                **dict(zip(("estimate", "low", "high", "std_error"), numbers, strict=True)),
                "note": _note(study, way, statistic, numbers, unstable) or findings.too_thin,
            }


def _stacked(rows: list[np.ndarray], way: Resampling) -> np.ndarray:
    table = np.full((len(rows), way.columns.stop), np.nan)
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row[: len(into)]
    return table


def _note(study: Study, way: Resampling, statistic: Statistic, numbers: list[float], unstable: bool) -> str | None:
    estimate, low = numbers[:2]
    if np.isnan(estimate):
        return statistic.if_null or "undefined on these rows"
    if study.estimate.replicates and not way.has_interval:
        return f"no interval from under {FEWEST_FOR_INTERVAL} {way.name}s"
    if way.has_interval and np.isnan(low) and len(statistic.values) > 1:
        return "no interval: undefined in over a tenth of the replicates"
    if unstable:
        return "unstable: the total that this ratio divides by may be zero"
    is_rough = not np.isnan(low) and way.available < FEWEST_FOR_VERDICT
    return f"rough: an interval from under {FEWEST_FOR_VERDICT} {way.name}s may be too narrow" if is_rough else None


def curves_table(curves: list[tuple[str, Curve]]) -> pd.DataFrame:
    """From (segment, curve) pairs."""
    sizes = [len(curve.x) for _, curve in curves]
    owner = np.repeat(np.arange(len(curves)), np.array(sizes, int))
    labels = {name: [getattr(c, name) for _, c in curves] for name in ("model", "curve", "outcome", "arm", "baseline")}
    labels["segment"] = [segment for segment, _ in curves]
    columns = {name: pa.array(values, pa.large_string()).take(owner) for name, values in labels.items()}
    points: list[Any] = [(c.x, c.y, *(c.band or (None, None)), c.threshold, c.subsidy_rate) for _, c in curves]
    for at, name in enumerate(("x", "y", "low", "high", "threshold", "subsidy_rate")):
        parts = [
            np.full(size, np.nan) if each[at] is None else each[at] for size, each in zip(sizes, points, strict=True)
        ]
        columns[name] = np.concatenate([np.empty(0), *parts])
    return table_from_columns("curves", columns)
