"""The passes over a trial's rows: the first chooses cuts and fits μ, and the next ones sum."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from uplift_assets.stats.cuts import Cuts
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import Batch, Stream
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.estimators.adjustment import LeastSquares
from uplift_assets.uplift.estimators.scores import Learner, NoAdjustment, Predictor, Scored
from uplift_assets.uplift.totals.audits.leak import LeakAudit
from uplift_assets.uplift.totals.audits.maturity import MaturityAudit
from uplift_assets.uplift.totals.audits.propensity import PropensityAudit
from uplift_assets.uplift.totals.audits.sample import Audit, PredictionSample
from uplift_assets.uplift.totals.levels import LevelTally
from uplift_assets.uplift.totals.rankings import HullRanking, Places, Ranking, Shape, Tally, rankings_for
from uplift_assets.uplift.totals.survey import Survey


class Learnt(NamedTuple):
    predict: Predictor
    cuts: dict[Ranking, Cuts]
    samples: dict[str | None, np.ndarray]  # by model, some rows' predicted values


def _learner(stream: Stream) -> Learner:
    study = stream.design.study
    if study.data.design == "observational":
        from uplift_assets.uplift.estimators.observational import CrossFitted  # needs an optional package

        return CrossFitted(stream.design, stream.columns, stream.allowance)
    return LeastSquares(stream) if study.estimate.estimator == "adjusted" else NoAdjustment()


def first_pass(stream: Stream, shape: Shape, overall_cuts: Mapping[Key, Cuts]) -> Learnt:
    """A segment is given the cuts of all rows, to be summed between those too."""
    learner, sample = _learner(stream), PredictionSample(stream) if shape.is_audited else None
    surveys = {ranking: Survey(ranking, stream.folds) for ranking in rankings_for(stream.design)}

    def look_at(batch: Batch) -> None:
        learner.learn(batch)
        if sample:
            sample.add(batch)
        for survey in surveys.values():
            survey.add(batch)

    stream.run("Choosing cuts", look_at)
    cuts = dict(zip(surveys, stream.allowance.map(Survey.cuts, surveys.values()), strict=True))
    for ranking in surveys:
        if isinstance(ranking, HullRanking) and (shared := overall_cuts.get(ranking.key(parts.RAS))):
            cuts[HullRanking(stream.design, ranking.model, ranking.order._replace(is_overall=True))] = shared
    return Learnt(learner.fit(), cuts, sample.values() if sample else {})


def _audits(design: Design, samples: dict[str | None, np.ndarray], groups: int) -> Iterator[Audit]:
    data = design.study.data
    for number, (model, sample) in enumerate(samples.items()):
        if model and np.ptp(sample, axis=1).any():
            yield LeakAudit(design, model, sample, groups)
        if len(design.recent_days) >= 3 and data.randomised_by != "date":
            yield MaturityAudit(design, model, sample, groups)
        if number == 0 and data.propensity and len(design.arms) == 2:
            yield PropensityAudit(design, model, sample, groups)


def summing_passes(stream: Stream, learnt: Learnt, shape: Shape) -> Iterator[tuple[Key, Sums]]:
    """As many rankings to a pass as fit in memory. All but the last pass's sums move to the disk."""
    tallies: dict[Ranking, Tally] = {}
    for ranking, cuts in learnt.cuts.items():
        tally = Tally(cuts, ranking.zeros(cuts, shape), Lock())
        size = sum(sums.by_group.nbytes for each in [tally, *tallies.values()] for sums in each.sums.values())
        if tallies and size > stream.allowance.memory * 2 // 5:
            yield from (
                (key, _on_disk(sums)) for key, sums in _summing_pass(stream, learnt.predict, shape, tallies, [])
            )
            tallies = {}
        tallies[ranking] = tally
    others: list[Audit] = [
        LevelTally(stream.design, shape),
        *_audits(stream.design, learnt.samples, shape.groups),
    ]
    yield from _summing_pass(stream, learnt.predict, shape, tallies, others)
    yield from (item for each in others for item in each.sums.items())


def _summing_pass(
    stream: Stream, predict: Predictor, shape: Shape, tallies: dict[Ranking, Tally], others: list[Audit]
) -> list[tuple[Key, Sums]]:
    day_of_cell, is_by_group = stream.design.index_of_cell("date"), shape.ranked_groups > 1

    def add_batch(batch: Batch) -> None:
        scored = Scored.of(batch, predict)
        places = Places(batch.group if is_by_group else batch.zeros, day_of_cell.take(batch.cell))
        for each in others:
            each.add(scored)
        for ranking, tally in tallies.items():
            ranking.add(tally, scored, places)

    stream.run("Summing", add_batch, sort_by_group=is_by_group)
    return [(ranking.key(part), sums) for ranking, tally in tallies.items() for part, sums in tally.sums.items()]


def _on_disk(sums: Sums) -> Sums:
    with tempfile.TemporaryFile() as file:
        sums.by_group.tofile(file)
        return replace(sums, by_group=np.asarray(np.memmap(file, float, "r", shape=sums.by_group.shape)))
