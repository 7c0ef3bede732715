"""What a kind of study does at each step. Python, the command and Dagster all take these steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from uplift_assets.inputs.rows import Rows
from uplift_assets.results.checks import Check, Finding, has_failed
from uplift_assets.results.findings import Findings, Metric
from uplift_assets.study import Study
from uplift_assets.totals.segments import EVERY_ROW, Aggregates, Aggregator, Summer, sum_segments
from uplift_assets.totals.sums import Key, Segment, SegmentTotals


class Aggregate(NamedTuple):
    """A SQL file's result for each day, which adds up to a window's."""

    about: str
    sql_file: str
    is_by_client: bool = False  # else by date


@dataclass(frozen=True)
class Method:
    aggregates: dict[str, Aggregate]  # by asset
    aggregate: Aggregator
    totals_asset: str
    totals_about: str
    add: Summer
    read: Callable[[Study, SegmentTotals], Any]  # what the estimates, checks and policies are given
    estimate: Callable[[Any], Findings]
    metrics: dict[str, Metric]
    checks: list[Check]
    is_for_the_verdict: Callable[[Key], bool] = lambda key: True  # of the sums
    # Whether another day brings as much that is new as the last did. By default only if few clients come back.
    grows_by_the_day: Callable[[SegmentTotals], bool] = lambda totals: totals.rows_used < 1.5 * totals.groups.clients
    has_curves: bool = False
    follow_up: Callable[[Study, SegmentTotals], Any] | None = None  # what gives policies and plans

    def totals(self, study: Study, rows: Rows, aggregates: Aggregates | None = None) -> Iterator[Segment]:
        aggregates = aggregates or self.aggregate(study, rows, EVERY_ROW)
        return sum_segments(study, rows, aggregates, self.aggregate, self.add)

    def checks_for(self, study: Study) -> list[Check]:
        return [check for check in self.checks if check.applies(study)]

    def judge(self, study: Study, totals: SegmentTotals) -> dict[str, list[Finding]]:
        """By check."""
        given = self.read(study, totals)
        found = {check.name: list(check.judge(given)) for check in self.checks_for(study)}
        for check in self.checks_for(study):
            if has_failed(found[check.name]):
                for name in found.keys() & check.explains:
                    found[name] = [finding.in_the_wake_of(check.name) for finding in found[name]]
        return found
