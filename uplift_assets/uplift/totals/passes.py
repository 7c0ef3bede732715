"""A trial's ranked totals: one pass over the rows chooses cuts and fits μ, and the next one sums."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from threading import Lock

import numpy as np
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.inputs.rows import Rows
from uplift_assets.stats.cuts import Cuts
from uplift_assets.stats.groups import Groups
from uplift_assets.study import Study, limits
from uplift_assets.totals.clients import Clients, client_column, follow_clients, sum_by_client
from uplift_assets.totals.segments import Aggregates, Selection, refuse_too_many_days
from uplift_assets.totals.sums import SIZES, Key, NothingToEvaluate, Scope, SegmentTotals, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import Batch, Stream
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.adjustment import LeastSquares
from uplift_assets.uplift.estimators.scores import Learner, NoAdjustment, Predictor, Scored
from uplift_assets.uplift.totals.aggregates import TOO_MANY_CELLS, define_trial, find_folds, sum_by_arm
from uplift_assets.uplift.totals.levels import LevelTally
from uplift_assets.uplift.totals.rankings import Places, Ranking, Shape, Tally, rankings_for
from uplift_assets.uplift.totals.survey import Survey
from uplift_assets.warehouse.database import Warehouse, sql_text


def add(study: Study, rows: Rows, selection: Selection, aggregates: Aggregates) -> SegmentTotals:
    warehouse, folds = rows.warehouse, find_folds(study, rows, selection)
    columns = define_trial(study, rows, selection, folds)
    design = _design(study, rows, aggregates[parts.ARM_TOTALS])
    # A day that lacks an arm was summed as if no prediction for that arm were needed.
    a_day_lacks_an_arm = not design.by_slice("row_count", design["date"])[1].all()
    if a_day_lacks_an_arm:
        design = _design(study, rows, sum_by_arm(rows))
    if not design.by_arm("row_count").all():
        raise NothingToEvaluate("; ".join(design.gaps()) or "an arm has no rows here")
    tables = {parts.ARM_TOTALS: design.arm_totals}
    if study.data.shares and (study.data.client or (study.data.unit and study.data.date)):
        tables[parts.CLIENT_PAIRS] = _client_pairs(warehouse, design)

    cell_hashes = _define_used_rows(warehouse, design)
    client_totals = aggregates[parts.CLIENT_TOTALS]
    if a_day_lacks_an_arm or design.is_left_out.any():
        client_totals = sum_by_client(warehouse, "client_totals", "used_rows", design.rows)
    clients = Clients(Groups.of(design.rows, {}), np.empty(0, np.uint64))
    if client_column(study):
        clients = follow_clients(warehouse, client_totals, ["weight", "absolute_objective"])

    stream = Stream(warehouse, design, columns, clients, cell_hashes, max(len(folds), 1))
    days = design.days if study.estimate.replicates else []
    shape = Shape(len(clients.groups), len(clients.groups) if study.estimate.replicates else 1, len(days))
    predict, cuts = _first_pass(stream)
    delivered = np.unique(design["date"]).tolist() if study.data.date else []
    return SegmentTotals(
        name=selection.name,
        scope=Scope(
            int(design["row_count"].sum()), delivered, rows.dates, rows.unmatched, design.arms, design.absent_arms
        ),
        rows_used=design.rows,
        groups=clients.groups,
        days=days,
        tables=tables,
        sums=dict(_summing_passes(stream, predict, cuts, shape)),
    )


def _design(study: Study, rows: Rows, table: str) -> Design:
    assert rows.arms is not None
    lines = rows.warehouse.arrow(f"from {table} order by date, stratum, arm, complete")
    design = Design(study, rows.arms.labels, rows.arms.absent, lines)
    refuse_too_many_days(len(np.unique(design["date"])))
    if design.cell_count > limits.CELLS:
        raise InputError(TOO_MANY_CELLS)
    return design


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


def _learner(stream: Stream) -> Learner:
    study = stream.design.study
    if study.data.design == "observational":
        from uplift_assets.uplift.estimators.observational import CrossFitted  # needs an optional package

        return CrossFitted(stream.design, stream.columns, stream.warehouse.allowance)
    return LeastSquares(stream) if study.estimate.estimator == "adjusted" else NoAdjustment()


def _first_pass(stream: Stream) -> tuple[Predictor, dict[Ranking, Cuts]]:
    learner = _learner(stream)
    surveys = {ranking: Survey(ranking, stream.folds) for ranking in rankings_for(stream.design)}

    def look_at(batch: Batch) -> None:
        learner.learn(batch)
        for survey in surveys.values():
            survey.add(batch)

    stream.run("Choosing cuts", look_at)
    return learner.fit(), dict(zip(surveys, stream.warehouse.allowance.map(Survey.cuts, surveys.values()), strict=True))


def _summing_passes(
    stream: Stream, predict: Predictor, cuts: dict[Ranking, Cuts], shape: Shape
) -> Iterator[tuple[Key, Sums]]:
    """As many rankings to a pass as fit in memory. All but the last pass's sums move to the disk."""
    levels, room = LevelTally(stream.design, shape.groups, shape.days), stream.warehouse.allowance.memory * 2 // 5
    tallies: dict[Ranking, Tally] = {}
    for ranking in cuts:
        tally = Tally(cuts[ranking], ranking.zeros(cuts[ranking], shape), Lock())
        size = sum(sums.by_group.nbytes for each in [tally, *tallies.values()] for sums in each.sums.values())
        if tallies and size > room:
            yield from ((key, _on_disk(sums)) for key, sums in _summing_pass(stream, predict, shape, tallies))
            tallies = {}
        tallies[ranking] = tally
    yield from _summing_pass(stream, predict, shape, tallies, levels)
    yield parts.LEVELS, levels.sums
    weight = [levels.sums.quantities.index("weight")]
    yield SIZES, Sums(["weight"], levels.sums.by_group[..., weight], levels.sums.by_day[..., weight])


def _summing_pass(
    stream: Stream, predict: Predictor, shape: Shape, tallies: dict[Ranking, Tally], levels: LevelTally | None = None
) -> list[tuple[Key, Sums]]:
    day_of_cell, is_by_group = stream.design.index_of_cell("date"), shape.ranked_groups > 1

    def add_batch(batch: Batch) -> None:
        scored = Scored.of(batch, predict)
        places = Places(batch.group if is_by_group else batch.zeros, day_of_cell.take(batch.cell))
        if levels:
            levels.add(scored, places.day)
        for ranking, tally in tallies.items():
            ranking.add(tally, scored, places)

    stream.run("Summing", add_batch, sort_by_group=is_by_group)
    return [(ranking.key(part), sums) for ranking, tally in tallies.items() for part, sums in tally.sums.items()]


def _on_disk(sums: Sums) -> Sums:
    with tempfile.TemporaryFile() as file:
        sums.by_group.tofile(file)
        return replace(sums, by_group=np.asarray(np.memmap(file, float, "r", shape=sums.by_group.shape)))
