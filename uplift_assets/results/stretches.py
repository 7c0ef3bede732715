"""A result whose models were live on different days. Each stretch of days is summed and estimated on its own."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import pandas as pd

from uplift_assets.errors import NoRowsError, listing
from uplift_assets.inputs.rows import Rows
from uplift_assets.results.estimates import Estimates, estimate_tables
from uplift_assets.results.method import Method
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.study.lifetimes import Stretch, as_of, narrowed, stretches
from uplift_assets.totals.segments import Aggregates
from uplift_assets.totals.sums import Segment, SegmentTotals


class Summed(NamedTuple):
    stretch: Stretch
    totals: SegmentTotals  # of all its rows


def sum_stretches(
    method: Method,
    study: Study,
    period: Dates,
    rows_of: Callable[[Stretch], AbstractContextManager[tuple[Rows, Aggregates | None]]],
) -> Generator[Segment, None, None]:
    """Each stretch's segments in turn. `rows_of` may also give the rows' aggregates, if it has them."""
    for number, stretch in enumerate(stretches(study, period)):
        try:
            with rows_of(stretch) as (rows, aggregates):
                for segment in method.totals(stretch.study, rows, aggregates):
                    if isinstance(segment, SegmentTotals):
                        segment = replace(segment, scope=replace(segment.scope, period=period, stretch=number))
                    yield segment
        except NoRowsError:
            if not number:  # a challenger that has no rows yet is only left out
                raise


def _by_stretch(study: Study, segments: Iterable[Segment]) -> Iterator[tuple[Summed, Iterator[Segment]]]:
    """Each with the segments that follow that of all its rows."""
    number = 0

    def stretch_of(segment: Segment) -> int:
        nonlocal number
        number = segment.scope.stretch if isinstance(segment, SegmentTotals) else number
        return number

    for place, group in groupby(segments, stretch_of):
        overall = next(rest := iter(group))
        assert isinstance(overall, SegmentTotals)
        yield Summed(stretches(study, overall.scope.period)[place], overall), rest


def summed_stretches(study: Study, segments: Iterable[Segment]) -> list[Summed]:
    return [summed for summed, _ in _by_stretch(study, segments)]


def estimate_stretches(method: Method, study: Study, segments: Iterable[Segment]) -> tuple[list[Summed], Estimates]:
    """Each model's rows come from the days that it shares with the baseline."""
    every, found = [], []
    for summed, rest in _by_stretch(study, segments):
        every.append(summed)
        found.append(estimate_tables(method, summed.stretch.study, chain([summed.totals], rest)))
    if len(every) == 1:
        return every, found[0]
    joined = (
        pd.concat(
            [table[table["model"].isin(each.stretch.measured)] for each, table in zip(every, tables, strict=True)],
            ignore_index=True,
        )
        for tables in zip(*found, strict=True)
    )
    return every, Estimates(*joined)


def study_of(study: Study, every: list[Summed]) -> Study:
    """As of the result's dates, with the models that have rows."""
    whole = as_of(study, every[0].totals.scope.period)
    measured = [name for each in every for name in each.stretch.measured]
    return whole if set(whole.models) <= set(measured) else narrowed(whole, measured)


def stretch_with(every: list[Summed], model: str) -> Summed:
    return next((each for each in every if model in each.stretch.measured), every[0])


def lifetime_notes(study: Study, dates: Dates) -> list[str]:
    """What a reader must know of a result in which something came or went."""
    notes = [
        f"{listing(each.measured)}: measured on {each.dates} only, with {study.baseline} on those same days. Go by the "
        "difference, since the other models' own figures and curves are of other days."
        for each in stretches(study, dates)[1:]
    ]
    if study.stopped_arms:
        notes.append(
            f"The rows of {listing(study.stopped_arms)}, which has stopped, are left out, and no policy gives it."
        )
    if new := [label for label, arm in study.arms.items() if arm.since and arm.since == dates.first]:
        notes.append(f"The tables start on {dates.first}, with the arm {listing(new)}.")
    return notes
