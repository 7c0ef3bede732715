"""The totals of all rows, and then of each part that is also evaluated on its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from uplift_assets.errors import InputError
from uplift_assets.inputs.rows import Rows
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import name_key
from uplift_assets.totals.sums import ALL, EmptySegment, NothingToEvaluate, Segment, SegmentTotals
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted

_MOST_SPELLINGS = 10 * limits.SEGMENTS
Aggregates = dict[str, str]  # by asset: its table or view in the warehouse


class Selection(NamedTuple):
    name: str
    condition: str  # on `trial_rows`
    overall: SegmentTotals | None = None  # for a segment: the totals of all rows, without their sums


EVERY_ROW = Selection(ALL, "true")
Aggregator = Callable[[Study, Rows, Selection], Aggregates]
Summer = Callable[[Study, Rows, Selection, Aggregates], SegmentTotals]


def sum_segments(
    study: Study, rows: Rows, overall: Aggregates, aggregate: Aggregator, add: Summer
) -> Iterator[Segment]:
    """One at a time, so that only one segment's sums are held. `overall` are the aggregates of all rows."""
    selections = _selections(rows.warehouse, study)
    try:
        whole = add(study, rows, EVERY_ROW, overall)
    except NothingToEvaluate as why:
        raise InputError(f"There are no rows on which the models can be compared: {why}.") from None
    yield whole
    whole = replace(whole, sums={})
    for selection in (each._replace(overall=whole) for each in selections):
        aggregates = aggregate(study, rows, selection)
        try:
            yield add(study, rows, selection, aggregates)
        except NothingToEvaluate as why:
            yield EmptySegment(selection.name, str(why))
        for table in aggregates.values():
            rows.warehouse.drop(table)


def refuse_too_many_days(days: int) -> None:
    if days > limits.DATES:
        raise InputError(f"data.date: {days:,} dates are over the limit of {limits.DATES:,}. Choose a shorter run.")


def _selections(warehouse: Warehouse, study: Study) -> list[Selection]:
    """A value's spellings in any letter case are one segment."""
    selections = [Selection("new_clients", "new_client")] if study.data.known_clients else []
    for name in study.data.segments:
        value = f"coalesce({quoted(f'segment:{name}')}, '')"
        found = warehouse.rows(filled("segment_values", value=value, most=str(_MOST_SPELLINGS)))
        spellings: dict[str, list[str]] = {}
        for (spelling,) in found:
            spellings.setdefault(name_key(spelling), []).append(spelling)
        for _, written in sorted(spellings.items()):
            selections.append(Selection(f"{name}={written[0]}", f"list_contains({literal(written)}, {value})"))
        if len(selections) > limits.SEGMENTS or len(found) == _MOST_SPELLINGS:
            raise InputError(
                f"data.segments: with {name!r} there are more than the limit of {limits.SEGMENTS} segments. "
                "Each is a whole evaluation: group the values, or drop the column."
            )
    return selections
