"""A trial's ranked totals, from its rows and its two aggregates."""

import numpy as np
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.inputs.rows import Rows
from uplift_assets.stats.groups import EACH_ALONE_UP_TO, Groups
from uplift_assets.study import Study, limits
from uplift_assets.totals.clients import FOLLOWED_PER_ORDER, Clients, client_column, follow_clients, sum_by_client
from uplift_assets.totals.segments import Aggregates, Selection, refuse_too_many_days
from uplift_assets.totals.sums import NothingToEvaluate, Scope, SegmentTotals
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import QueryStream, row_hashes
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.totals.aggregates import TOO_MANY_CELLS, define_trial, find_folds, sum_by_arm
from uplift_assets.uplift.totals.audits.clients import audit_clients
from uplift_assets.uplift.totals.passes import first_pass, summing_passes
from uplift_assets.uplift.totals.rankings import HullRanking, Shape
from uplift_assets.uplift.trial import design_of, has_client_audit
from uplift_assets.warehouse.database import Warehouse, filled, sql_text


def add(study: Study, rows: Rows, selection: Selection, aggregates: Aggregates) -> SegmentTotals:
    warehouse, folds = rows.warehouse, find_folds(study, rows)
    overall = selection.overall
    cheapest = design_of(study, overall).prices.cheapest if overall else None
    columns = define_trial(study, rows, selection, folds)
    design = _design(study, rows, aggregates[parts.ARM_TOTALS], cheapest)
    # Days were summed with no cap, and one that lacks an arm as if no prediction for that arm were needed.
    must_recount = bool(study.data.cap) or not design.by_slice("row_count", design["date"])[1].all()
    if must_recount:
        design = _design(study, rows, sum_by_arm(rows), cheapest)
    if not design.by_arm("row_count").all():
        raise NothingToEvaluate("; ".join(design.gaps()) or "an arm has no rows here")
    tables = {parts.ARM_TOTALS: design.arm_totals}
    if study.data.shares and (study.data.client or (client_column(study) and study.data.date)):
        tables[parts.CLIENT_PAIRS] = _client_pairs(warehouse, design)

    cell_hashes = _define_used_rows(warehouse, design)
    client_totals = aggregates[parts.CLIENT_TOTALS]
    if must_recount or design.is_left_out.any():
        client_totals = sum_by_client(warehouse, "client_totals", "used_rows", design.rows)
    if client_column(study):
        clients = follow_clients(warehouse, client_totals, ["weight", "absolute_objective"])
    else:
        clients = _follow_rows(warehouse, design)

    stream = QueryStream(warehouse, design, columns, clients, cell_hashes, max(len(folds), 1))
    days = design.days if study.estimate.replicates and study.data.randomised_by != "date" else []
    shape = Shape(len(clients.groups), len(clients.groups) if study.estimate.replicates else 1, len(days), not overall)
    learnt = first_pass(stream, shape, overall.cuts if overall else {})
    sums = dict(summing_passes(stream, learnt, shape))
    if not overall and has_client_audit(study):
        client_tables, client_sums = audit_clients(stream, client_totals)
        tables, sums = tables | client_tables, sums | client_sums
    delivered = np.unique(design["date"]).tolist() if study.data.date else []
    all_rows = int(design["row_count"].sum())
    return SegmentTotals(
        name=selection.name,
        scope=Scope(all_rows, delivered, rows.dates, rows.unmatched, design.arms, design.absent_arms, cheapest),
        rows_used=design.rows,
        groups=clients.groups,
        days=days,
        tables=tables,
        sums=sums,
        cuts={
            ranking.key(parts.RAS): cuts for ranking, cuts in learnt.cuts.items() if isinstance(ranking, HullRanking)
        },
    )


def _design(study: Study, rows: Rows, table: str, cheapest: int | None) -> Design:
    assert rows.arms is not None
    lines = rows.warehouse.arrow(f"from {table} order by date, stratum, arm, complete")
    design = Design(study, rows.arms.labels, rows.arms.absent, lines, cheapest)
    refuse_too_many_days(len(np.unique(design["date"])))
    if design.cell_count > limits.CELLS:
        raise InputError(TOO_MANY_CELLS)
    return design


def _follow_rows(warehouse: Warehouse, design: Design) -> Clients:
    """With no id, a row is its own client, and is named by its place among the rows in use."""
    rows = np.arange(design.rows if design.rows <= EACH_ALONE_UP_TO else 0, dtype=np.uint64)
    if not len(rows) and design.study.estimate.replicates:
        rows = warehouse.arrow(filled("largest_rows", most=str(FOLLOWED_PER_ORDER)))[0].to_numpy().astype(np.uint64)
    followed = {int(key): f"row {row + 1}" for key, row in zip(row_hashes(rows, design.rows), rows, strict=True)}
    return Clients(Groups.of(design.rows, followed), np.array(sorted(followed), np.uint64))


def _client_pairs(warehouse: Warehouse, design: Design) -> pa.Table:
    data = design.study.data
    slices_by = [name for name, is_set in {"all": True, "date": data.date, "stratum": data.strata}.items() if is_set]
    runs = [part | {"slices_by": slices_by} for part in warehouse.parts_for(len(slices_by) * design.rows)]
    return pa.concat_tables(warehouse.arrow(sql_text("client_pairs"), run) for run in runs)


def _define_used_rows(warehouse: Warehouse, design: Design) -> np.ndarray:
    """Returns each cell's hash, by which rows find their cell."""
    hashes = np.zeros(1, np.uint64)
    if design.cell_count > 1:
        warehouse.connection.register("cells", pa.table({"day": design.cells.date, "stratum": design.cells.stratum}))
        hashes = warehouse.arrow("select hash(day, stratum) from cells")[0].to_numpy()
    if design.is_left_out.any():
        warehouse.connection.register("cells_left_out", pa.table({"cell_hash": hashes[design.is_left_out]}))
        warehouse.define("used_rows")
    else:
        warehouse.define("used_rows", "from arm_rows" if design["complete"].all() else "from arm_rows where complete")
    return hashes
