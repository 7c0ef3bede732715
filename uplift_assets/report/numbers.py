"""A result's main figures, by name."""

from typing import Any

from uplift_assets.results.differences import Range
from uplift_assets.results.result import Result
from uplift_assets.results.tables import Row, main_rows, records
from uplift_assets.study.settings import Measure


def _by_measure(rows: list[Row]) -> dict[tuple[str, Measure], Row]:
    return {(row["model"], Measure(*(row[name] for name in Measure._fields))): row for row in rows}


class Numbers:
    """Of all rows, resampled by client. A measure is given as the fields of `Measure`."""

    def __init__(self, result: Result) -> None:
        changes = main_rows(result.comparisons)
        self.metrics = _by_measure(records(main_rows(result.metrics)))
        self.changes = _by_measure(records(changes[changes["baseline"] == result.study.baseline]))
        self.arms = list(dict.fromkeys(str(measure.arm) for _, measure in self.metrics if measure.metric == "ate"))

    def row(self, model: str, *measure: Any) -> Row | None:
        return self.metrics.get((model, Measure(*measure)))

    def range(self, model: str, *measure: Any) -> Range:
        return Range.of(self.row(model, *measure) or {})

    def change(self, model: str, *measure: Any) -> Range:
        """From the baseline."""
        return Range.of(self.changes.get((model, Measure(*measure)), {}))
