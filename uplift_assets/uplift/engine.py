"""One uplift evaluation: totals in SQL, a pass to choose cuts and fit μ, a pass to sum, and then only small arrays."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np

from uplift_assets.inputs.rows import Rows
from uplift_assets.results.clients import client_column, find_slots, sum_by_client
from uplift_assets.results.findings import Check, Curve, Findings, NothingToEvaluate, rivals
from uplift_assets.stats.paths import difference
from uplift_assets.stats.resampling import GROUPS, Resampler, Slots
from uplift_assets.study import Study
from uplift_assets.uplift.adjustment import LeastSquares, NoAdjustment
from uplift_assets.uplift.balance import group_ratio, overlap_check
from uplift_assets.uplift.batches import Batch, Stream
from uplift_assets.uplift.calibration import ate_error_check, effect_statistics
from uplift_assets.uplift.coverage import coverage_check, enough_data_check, losses, sample_ratio_check
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.layout import Layout, define_arm_rows
from uplift_assets.uplift.levels import LevelSums
from uplift_assets.uplift.one_arm import RoiRanking, UpliftRanking, means_over_arms
from uplift_assets.uplift.ranking import Output, Ranking, Reading
from uplift_assets.uplift.scores import Nuisance, Scored
from uplift_assets.uplift.several_arms import HullRanking, NeighbourRanking, ranked_totals
from uplift_assets.uplift.spending import budget_grid, gains_on_grid, no_model_paths, read_path
from uplift_assets.warehouse.database import Warehouse


def evaluate_uplift(study: Study, rows: Rows, condition: str = "true") -> Findings:
    warehouse, arms = rows.warehouse, rows.arms
    assert arms is not None
    layout = Layout.of(study, arms)
    folds = define_arm_rows(warehouse, study, arms, layout, condition)
    design = Design.measure(warehouse, study, arms)
    if not design.by_arm("row_count").all():
        raise NothingToEvaluate("; ".join(losses(design)) or "an arm has no rows here")
    design.define_used_rows(warehouse)
    stream = Stream(warehouse, design, layout, _slots(warehouse, design), folds)
    rankings = list(_rankings(design, folds, len(stream.slots)))
    reading, level_sums, outputs = _run(stream, rankings, _nuisance(stream))

    enough_data, too_thin = enough_data_check(design, np.count_nonzero(level_sums.by_slot[:, LevelSums.OWN], axis=0))
    slot_rows = level_sums.by_slot[:, LevelSums.OWN].sum(axis=1)
    coverage = design.rows / design.totals["row_count"].sum()
    findings = Findings(design.rows, coverage, reading.resampler, stream.slots, slot_rows, too_thin=too_thin)
    hulls = {ranking.model: ranking for ranking in rankings if isinstance(ranking, HullRanking)}
    outputs = [Output(list(effect_statistics(reading))), *_without_a_model(reading, hulls), *outputs]
    findings.statistics = [statistic for output in outputs for statistic in output.statistics]
    findings.statistics += list(means_over_arms(design, findings.statistics))
    findings.curves = [curve for output in outputs for curve in output.curves]
    findings.policies = {model: hull.policy_curve for model, hull in hulls.items()}
    findings.totals = {"arm_totals": design.stored(), "ranked_totals": ranked_totals(study, hulls)}
    findings.checks = [coverage_check(design, rows.unmatched), enough_data, sample_ratio_check(warehouse, design)]
    _check_models(findings, reading, level_sums, hulls)
    return findings


def _slots(warehouse: Warehouse, design: Design) -> Slots:
    study = design.study
    rows_are_clients = not (study.data.client or study.data.date) and design.rows > GROUPS
    if not client_column(study) or rows_are_clients:
        return Slots(design.rows)
    sum_by_client(warehouse, "client_totals", "used_rows", design.rows)
    return find_slots(warehouse, "client_totals", ["stake_size", "stake_outcome"])


def _nuisance(stream: Stream) -> Nuisance:
    design = stream.design
    if design.study.data.design == "observational":
        from uplift_assets.uplift.observational import CrossFitted  # needs an optional package

        return CrossFitted(design, stream.layout, stream.warehouse.allowance)
    is_adjusted = design.study.estimate.estimator == "adjusted"
    return LeastSquares(design, stream.layout, len(stream.slots)) if is_adjusted else NoAdjustment(design)


def _rankings(design: Design, folds: int, slots: int) -> Iterator[Ranking]:
    wanted = set(design.study.estimate.curves)
    for model in design.study.models:
        if "ras" in wanted:
            yield HullRanking(design, model, folds, slots)
        if "mt_aucc" in wanted and NeighbourRanking.applies(design):
            yield NeighbourRanking(design, model, folds)
        for arm in range(1, len(design.arms)):
            if wanted & {"qini", "toc"}:
                yield UpliftRanking(design, model, folds, arm)
            if "aucc" in wanted:
                yield RoiRanking(design, model, folds, arm)


def _rounds(rankings: list[Ranking], slots: int, memory: int) -> list[list[Ranking]]:
    """As many rankings to a pass as their sums fit in memory."""
    rounds: list[list[Ranking]] = [[]]
    held = 0
    for ranking in rankings:
        size = 8 * slots * len(ranking.cuts) * ranking.width()
        if held and held + size > memory:
            rounds, held = [*rounds, []], 0
        rounds[-1].append(ranking)
        held += size
    return rounds


def _run(stream: Stream, rankings: list[Ranking], nuisance: Nuisance) -> tuple[Reading, LevelSums, list[Output]]:
    design, estimate, allowance = stream.design, stream.design.study.estimate, stream.warehouse.allowance

    def survey(batch: Batch) -> None:
        nuisance.learn(batch)
        for ranking in rankings:
            ranking.survey(batch)

    stream.run("Choosing cuts", survey)
    nuisance.fit()
    list(allowance.map(Ranking.choose_cuts, rankings))

    # With no replicates, rankings keep one sum for everybody, and so can afford a cut at every key.
    slots, days = (stream.slots, design.days) if estimate.replicates else (Slots(1), [])
    day_of_cell = design.index_of_cell("day") if days else np.zeros(len(design.cells), np.uint32)
    level_sums = LevelSums(design, nuisance.offsets, len(stream.slots), len(days))
    reading: Reading | None = None
    outputs: list[Output] = []
    for chosen in _rounds(rankings, len(slots), allowance.memory * 2 // 5):

        def add(batch: Batch, chosen: list[Ranking] = chosen, is_first: bool = reading is None) -> None:
            scored = Scored.of(batch, design, nuisance, day_of_cell)
            if is_first:
                level_sums.add(scored)
            for ranking in chosen:
                ranking.add(scored, scored.slot if estimate.replicates else batch.nowhere)

        for ranking in chosen:
            ranking.allocate(len(slots), len(days))
        stream.run("Summing", add, by_slot=len(slots) > 1)
        reading = reading or _reading(design, level_sums, slots, days)
        outputs += allowance.map(lambda ranking, reading=reading: ranking.read(reading), chosen)  # type: ignore[misc]
    assert reading is not None
    return reading, level_sums, outputs


def _reading(design: Design, sums: LevelSums, slots: Slots, days: list[date]) -> Reading:
    by_slot = sums.by_slot if design.study.estimate.replicates else sums.by_slot.sum(axis=0, keepdims=True)
    slot_sizes, day_sizes = by_slot[:, LevelSums.OWN], sums.by_day[:, LevelSums.OWN].sum(axis=1)
    resampler = Resampler(design.study.estimate, slots, slot_sizes, days, day_sizes)
    return Reading(design, resampler, sums.levels(resampler.every_way(by_slot, sums.by_day)))


def _without_a_model(reading: Reading, hulls: dict[str, HullRanking]) -> Iterator[Output]:
    """`flat` and `best_mix`, and each model's difference from its rivals along the budget."""
    if not hulls:
        return
    study, (flat, best_mix, flat_arms) = reading.design.study, no_model_paths(reading)
    output = read_path(reading, flat, flat)
    labels = np.array(reading.design.arms.labels)[flat_arms]
    output.curves += [point for curve in output.curves for point in _labelled_points(curve, labels)]
    yield output
    yield read_path(reading, best_mix, flat)
    grid = budget_grid(flat)
    gains = {path.model: gains_on_grid(reading, path, grid) for path in (flat, best_mix)}
    gains |= {model: hull.grid_gains for model, hull in hulls.items()}
    for model in hulls:
        for rival in rivals(study, model):
            change = difference(gains[model], gains[rival])
            curve = reading.curve(model, "difference", grid, change, outcome=study.objective, baseline=rival)
            yield Output(curves=[curve])


def _labelled_points(flat: Curve, arms: np.ndarray) -> Iterator[Curve]:
    for at in range(1, len(arms)):
        one = slice(at, at + 1)
        band = flat.band and (flat.band[0][one], flat.band[1][one])
        rate = None if flat.subsidy_rate is None else flat.subsidy_rate[one]
        yield replace(flat, curve="arms", arm=str(arms[at]), x=flat.x[one], y=flat.y[one], band=band, subsidy_rate=rate)


def _check_models(findings: Findings, reading: Reading, sums: LevelSums, hulls: dict[str, HullRanking]) -> None:
    study, by_group = reading.design.study, findings.slots.by_group(sums.by_slot)
    if study.data.propensity or study.data.design == "observational":
        findings.checks.append(overlap_check(reading.design, by_group))
    if not hulls:
        findings.checks.append(Check("group_ratio", "not_assessable", 'It needs "ras" among estimate.curves.'))
    for model, hull in hulls.items():
        check, output = group_ratio(reading, model, hull.balance, findings.slots)
        findings.checks.append(check)
        findings.statistics += output.statistics
        findings.curves += output.curves
    findings.checks += [ate_error_check(reading, model, sums, by_group, findings.statistics) for model in study.models]
