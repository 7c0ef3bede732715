"""A forecast study's totals: losses summed by day and by client, all in SQL."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from uplift_assets.forecast.comparison import DAY_TOTALS, LOSSES, Coverage, loss_column, metrics_given
from uplift_assets.inputs.fields import prediction_name
from uplift_assets.inputs.rows import Rows
from uplift_assets.stats.groups import HASHED_GROUPS
from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.models import SCORE
from uplift_assets.totals.clients import client_column, follow_clients, rows_in, sum_by_client
from uplift_assets.totals.segments import Aggregates, Selection, refuse_too_many_days
from uplift_assets.totals.sums import SIZES, NothingToEvaluate, Scope, SegmentTotals, Sums
from uplift_assets.totals.views import PredictedRows
from uplift_assets.warehouse.database import Warehouse, filled, quoted

_ROW_AS_CLIENT = "'row ' || row_number() over ()"


def _define_rows(warehouse: Warehouse, study: Study, selection: Selection, no_client: str = "null::varchar") -> None:
    rows, threshold = PredictedRows(warehouse, study), study.decision.threshold
    predictions = {model: [prediction_name(model, SCORE)] for model in study.models}
    losses = dict.fromkeys(loss for metric in metrics_given(study).values() for loss in metric.losses)
    columns = {
        loss_column(loss, model): f"{loss}_loss(nullif({rows.column(name)}, 'nan'::double), actual, "
        f"{0.5 if threshold is None else threshold!r}::double)"
        for model, (name,) in predictions.items()
        for loss in losses
    }
    warehouse.need_macros("losses")
    warehouse.define("forecast_rows", rows.select(predictions, columns, selection.condition, no_client))


def aggregate(study: Study, rows: Rows, selection: Selection) -> Aggregates:
    warehouse = rows.warehouse
    _define_rows(warehouse, study, selection)
    by_day = warehouse.hold("forecast_day_totals")
    by_client = sum_by_client(warehouse, "forecast_client_totals", "forecast_rows", rows_in(warehouse, by_day))
    return {DAY_TOTALS: by_day, "client_totals": by_client}


def _orders_to_follow(study: Study) -> Iterator[str]:
    """By size, and by how much a client adds to each challenger's gain or takes from it."""
    metric = FORECAST_METRICS[study.decision.metric]
    yield "row_count"
    for model in study.challengers:
        new, old = (quoted(loss_column(metric.losses[0], name)) for name in (model, study.baseline))
        change = f"({new} - {old}) / row_count" if metric.is_per_client else f"({new} - {old})"
        yield from (change, f"-{change}")


def _as_sums(table: pa.Table, quantities: list[str]) -> np.ndarray:
    return np.column_stack([table[name].to_numpy() for name in quantities])[:, None]


def add(study: Study, rows: Rows, selection: Selection, aggregates: Aggregates) -> SegmentTotals:
    warehouse, client_totals = rows.warehouse, aggregates["client_totals"]
    day_totals = warehouse.arrow(f"from {aggregates[DAY_TOTALS]}")
    delivered = sorted(day_totals["date"].drop_null().unique().to_pylist())
    refuse_too_many_days(len(delivered))
    coverage = Coverage(study, day_totals)
    if not coverage.used:
        raise NothingToEvaluate("; ".join(coverage.gaps()) or "there are no such rows")
    _define_rows(warehouse, study, selection, _ROW_AS_CLIENT)
    if not client_column(study):  # a row's number means nothing beyond these rows, so no day's totals can hold it
        client_totals = sum_by_client(warehouse, "forecast_client_totals", "forecast_rows", coverage.used)
    groups, hashes = follow_clients(warehouse, client_totals, list(_orders_to_follow(study)))
    by_group = warehouse.arrow(
        filled("forecast_group_sums", client_totals=client_totals),
        {"followed": hashes.tolist(), "first_followed": groups.followed_groups.start, "hashed_groups": HASHED_GROUPS},
    )
    quantities, days = [name for name in by_group.column_names if name != "place"], []
    by_day = by_group.slice(0, 0)
    if study.data.date:
        by_day = warehouse.arrow(filled("forecast_day_sums", client_totals=client_totals))
        days = by_day["date"].to_pylist()
    losses = Sums.zeros(quantities, len(groups), 1, len(days))
    losses.by_group[by_group["place"].to_numpy()] = _as_sums(by_group, quantities)
    losses.by_day[:] = _as_sums(by_day, quantities)
    sizes = Sums(["weight"], losses["rows_used"][..., None], _as_sums(by_day, ["rows_used"]))
    return SegmentTotals(
        name=selection.name,
        scope=Scope(coverage.rows, delivered, rows.dates, rows.unmatched),
        rows_used=coverage.used,
        groups=groups,
        days=days,
        tables={DAY_TOTALS: day_totals},
        sums={SIZES: sizes, LOSSES: losses},
    )
