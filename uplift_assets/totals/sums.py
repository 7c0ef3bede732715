"""What is kept of a segment's rows. Every estimate, check and policy is a function of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from uplift_assets.stats.cuts import Cuts
from uplift_assets.stats.groups import Groups
from uplift_assets.stats.resampling import Sample
from uplift_assets.study.dates import ALL_DATES, Dates

ALL = "all"  # the segment of every row


class Key(NamedTuple):
    part: str
    model: str | None = None
    arm: str | None = None


SIZES = Key("sizes")  # the weight of each group and day, with a cut for each arm


@dataclass(frozen=True)
class Sums:
    """Named quantities, summed by resampling group and cut. A cut is a stretch of a ranking, or an arm."""

    quantities: list[str]
    by_group: np.ndarray  # groups × cuts × quantities
    by_day: np.ndarray  # days × cuts × quantities, with no days where they are not resampled
    thresholds: np.ndarray | None = None  # in a ranking, the lowest key in each cut
    positive_cuts: int = 0  # how many of them hold keys above 0

    @classmethod
    def zeros(cls, quantities: list[str], groups: int, cuts: int, days: int = 0) -> "Sums":
        return cls(quantities, np.zeros((groups, cuts, len(quantities))), np.zeros((days, cuts, len(quantities))))

    def __getitem__(self, quantity: str) -> np.ndarray:
        """Groups × cuts."""
        return self.by_group[:, :, self.quantities.index(quantity)]

    def named(self, replicates: np.ndarray) -> dict[str, np.ndarray]:
        """From cuts × quantities × replicates, each quantity's cuts × replicates."""
        return {quantity: replicates[:, place] for place, quantity in enumerate(self.quantities)}


@dataclass(frozen=True)
class Scope:
    """What was delivered, before any row was left out."""

    rows: int
    days: list[date]
    asked: Dates
    unmatched: dict[str, int]  # by model: ids in its own file that have no row
    arms: list[str] = field(default_factory=list)  # control first
    absent_arms: list[str] = field(default_factory=list)  # named by the study, but with no rows
    cheapest_arm: int | None = None  # in a segment, that of all rows
    period: Dates = ALL_DATES  # of the whole result, where models or arms come and go
    stretch: int = 0  # which of its stretches these rows are


@dataclass(frozen=True)
class SegmentTotals:
    name: str
    scope: Scope
    rows_used: int
    groups: Groups
    days: list[date]  # of the sums by day
    tables: Mapping[str, pa.Table]  # small results of SQL files
    sums: Mapping[Key, Sums]
    # Neither is stored. With them a segment is also summed, and read, under the policy of all rows.
    cuts: Mapping[Key, Cuts] = field(default_factory=dict)
    overall: "SegmentTotals | None" = None

    @property
    def sample(self) -> Sample:
        sizes = self.sums[SIZES]
        return Sample(self.groups, sizes["weight"], self.days, sizes.by_day.sum(axis=(1, 2)))

    def by_hash(self, is_wanted: Callable[[Key], bool]) -> "SegmentTotals":
        """Some of the sums, by hashed group and without their days."""
        sums = {}
        for key in filter(is_wanted, self.sums):
            each = self.sums[key]
            is_by_group = len(each.by_group) == len(self.groups)
            by_group = self.groups.summed_by_hash(each.by_group) if is_by_group else each.by_group
            sums[key] = replace(each, by_group=by_group, by_day=each.by_day[:0])
        return replace(self, groups=self.groups.by_hash(), days=[], sums=sums)


class EmptySegment(NamedTuple):
    name: str
    why: str


class NothingToEvaluate(Exception):
    """No rows are left on which the models can be compared. The message says why."""


Segment = SegmentTotals | EmptySegment
