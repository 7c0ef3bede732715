"""From totals to every table but the verdict's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.results.concentration import Concentration
from uplift_assets.results.differences import Range
from uplift_assets.results.findings import Curve, Findings, Statistic, decisive_measure, widening
from uplift_assets.results.method import Method
from uplift_assets.results.tables import Row, table_from_columns, table_from_rows, totals_of
from uplift_assets.stats.paths import difference
from uplift_assets.stats.resampling import FEWEST_FOR_INTERVAL, FEWEST_FOR_VERDICT, Bounds, Way
from uplift_assets.study import Study
from uplift_assets.totals.sums import ALL, EmptySegment, Segment, SegmentTotals


class Estimates(NamedTuple):
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    curves: pd.DataFrame
    influence: pd.DataFrame
    trend: pd.DataFrame


def estimate_tables(method: Method, study: Study, segments: Iterable[Segment]) -> Estimates:
    """Only one segment's replicates are held at a time."""
    rows: dict[str, list[Row]] = {name: [] for name in Estimates._fields if name != "curves"}
    curves: list[tuple[str, Curve]] = []
    overall = None
    for totals in segments:
        if isinstance(totals, EmptySegment):
            rows["metrics"] += _empty_rows(study, totals)
            continue
        findings = method.estimate(method.read(study, replace(totals, overall=overall)))
        overall = overall or totals
        share = totals.sample.group_sizes.sum() / overall.sample.group_sizes.sum()
        units = study.decision.population and study.decision.population * share
        own = [statistic for statistic in findings.statistics if statistic.baseline is None]
        changes = [*_differences(method, study, own), *(each for each in findings.statistics if each.baseline)]
        if totals.name == ALL:
            rows["trend"] += _trend_rows(study, findings)
            for concentration in _concentrations(method, study, findings, changes):
                own += concentration.statistics()
                rows["influence"] += concentration.rows()
        rows["metrics"] += _with_totals(method, study, units, _estimate_rows(study, totals, findings, own))
        rows["comparisons"] += _with_totals(method, study, units, _estimate_rows(study, totals, findings, changes))
        curves += [(totals.name, _with_honest_band(study, curve)) for curve in findings.curves]
    return Estimates(curves=_curves_table(curves), **{name: table_from_rows(name, rows[name]) for name in rows})


def _differences(method: Method, study: Study, statistics: list[Statistic]) -> Iterator[Statistic]:
    known = {(statistic.model, statistic.measure): statistic for statistic in statistics}
    for new in statistics:
        if new.model in study.models and method.metrics[new.measure.metric].is_compared:
            for rival in study.rivals(new.model):
                if old := known.get((rival, new.measure)):
                    yield replace(new, values=difference(new.values, old.values), baseline=rival)


def _concentrations(method: Method, study: Study, findings: Findings, changes: list[Statistic]) -> list[Concentration]:
    if len(findings.resampler.sample.groups.followed) < 2:
        return []
    against_baseline = {(each.model, each.measure): each for each in changes if each.baseline == study.baseline}
    found = []
    for model in study.challengers:
        measure = decisive_measure(
            study, model, study.baseline, {measure for name, measure in against_baseline if name == model}
        )
        if change := against_baseline.get((model, measure)):
            found.append(Concentration.of(findings.resampler, change, method.metrics[measure.metric]))
    return found


def _trend_rows(study: Study, findings: Findings) -> Iterator[Row]:
    resampler, measure = findings.resampler, study.verdict_measure
    for statistic in findings.statistics:
        if statistic.measure == measure:
            for day, value in zip(resampler.sample.days, statistic.values[resampler.each_day], strict=True):
                yield {"date": str(day), "model": statistic.model, "metric": measure.metric, "estimate": value}


def _empty_rows(study: Study, segment: EmptySegment) -> list[Row]:
    shared = {"segment": segment.name, "resample": "client", "rows": 0, "clients": 0, "coverage": 0.0}
    return [{"model": m, **study.verdict_measure._asdict(), **shared, "note": segment.why} for m in study.models]


class _Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    std_error: float

    def widened(self, factor: float) -> "_Interval":
        return _Interval(*Range(self.estimate, self.low, self.high).widened(factor), factor * self.std_error)


def _with_honest_band(study: Study, curve: Curve) -> Curve:
    factor = widening(study, curve.model, curve.baseline)
    if curve.band is None or factor == 1:
        return curve
    return replace(curve, band=Bounds(*(curve.y + factor * (end - curve.y) for end in curve.band)))


def _estimate_rows(study: Study, totals: SegmentTotals, findings: Findings, found: list[Statistic]) -> Iterator[Row]:
    shared = {
        "segment": totals.name,
        "rows": totals.rows_used,
        "clients": totals.groups.clients,
        "coverage": totals.rows_used / totals.scope.rows,
    }
    versions = {name: model.version for name, model in study.models.items()}
    for way in findings.resampler.ways:
        chosen = found
        if way.name != "client":
            if not study.estimate.replicates or way.available == 1:
                continue
            chosen = [statistic for statistic in found if len(statistic.values) > way.columns.stop]  # drawn this way
        for statistic, interval, is_unstable in zip(
            chosen, _intervals(chosen, way), _unstable(chosen, way), strict=True
        ):
            interval = interval.widened(widening(study, statistic.model, statistic.baseline))
            yield {
                "model": statistic.model,
                "version": versions.get(statistic.model),
                "baseline": statistic.baseline,
                **statistic.measure._asdict(),
                **shared,
                "resample": way.name,
                **interval._asdict(),
                "note": _note(study, way, statistic, interval, is_unstable) or findings.too_thin,
            }


def _with_totals(method: Method, study: Study, units: float | None, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        traits = method.metrics.get(row["metric"])
        adds_up = traits and traits.is_per_unit and row["outcome"] not in study.data.ratios
        yield row | totals_of(row, units) if adds_up else row


def _stacked(replicates: list[np.ndarray], way: Way) -> np.ndarray:
    """A statistic that is not resampled has nulls for replicates."""
    table = np.full((len(replicates), way.columns.stop), np.nan)
    for into, values in zip(table, replicates, strict=True):
        into[: len(values)] = values[: len(into)]
    return table


def _intervals(statistics: list[Statistic], way: Way) -> list[_Interval]:
    values = _stacked([statistic.values for statistic in statistics], way)
    estimate = values[:, 0]
    low, high = (np.where(np.isnan(estimate), np.nan, end) for end in way.bounds(values))
    std_error = np.where(np.isnan(low), np.nan, way.std_error(values))
    return [_Interval(*numbers) for numbers in np.column_stack([estimate, low, high, std_error]).tolist()]


def _unstable(statistics: list[Statistic], way: Way) -> list[bool]:
    """Whether each is a ratio to a total whose interval covers zero."""
    low, high = way.bounds(_stacked([each.divisor for each in statistics if each.divisor is not None], way))
    covers_zero = iter((low <= 0) & (high >= 0))
    return [each.divisor is not None and bool(next(covers_zero)) for each in statistics]


def _note(study: Study, way: Way, statistic: Statistic, interval: _Interval, is_unstable: bool) -> str | None:
    if np.isnan(interval.estimate):
        return statistic.if_null or "the metric is undefined on these rows"
    if study.estimate.replicates and not way.replicates:
        return f"no interval from under {FEWEST_FOR_INTERVAL} {way.name}s"
    if way.replicates and np.isnan(interval.low) and len(statistic.values) > 1:
        return f"no interval: in over a tenth of the replicates {statistic.if_null or 'the metric is undefined'}"
    if is_unstable:
        return "unstable: the total that this ratio divides by may be zero"
    if not np.isnan(interval.low) and way.available < FEWEST_FOR_VERDICT:
        return f"rough: an interval from under {FEWEST_FOR_VERDICT} {way.name}s may be too narrow"
    return None


def _curves_table(in_segments: list[tuple[str, Curve]]) -> pd.DataFrame:
    curves = [curve for _, curve in in_segments]
    owner = np.repeat(np.arange(len(curves)), np.array([len(curve.x) for curve in curves], int))
    labels = {name: [getattr(c, name) for c in curves] for name in ("model", "curve", "outcome", "arm", "baseline")}
    labels["segment"] = [segment for segment, _ in in_segments]
    columns = {name: pa.array(values, pa.large_string()).take(owner) for name, values in labels.items()}
    numbers = {name: [getattr(c, name) for c in curves] for name in ("x", "y", "threshold", "subsidy_rate")}
    numbers |= {end: [getattr(c.band, end, None) for c in curves] for end in ("low", "high")}
    for name, parts in numbers.items():
        whole = [np.full(len(c.x), np.nan) if part is None else part for c, part in zip(curves, parts, strict=True)]
        columns[name] = np.concatenate([np.empty(0), *whole])
    return table_from_columns("curves", columns)
