"""What is evaluated for each date: the day itself, and the windows that end on it."""

from datetime import date, timedelta
from typing import NamedTuple

from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.study.lifetimes import usable_dates

Day = date | None  # None is the only partition of a study with no date


def is_daily(study: Study) -> bool:
    """A day of a switchback trial has one arm, and says nothing alone, so such a study is one partition."""
    return bool(study.data.date) and study.data.randomised_by != "date"


def day_name(day: Day) -> str:
    return str(day or "all")


class Span(NamedTuple):
    length: int = 1

    @property
    def name(self) -> str:
        return "day" if self.length == 1 else f"last_{self.length}d"

    @property
    def folder(self) -> list[str]:
        return [] if self.length == 1 else [self.name]

    def dates(self, study: Study, day: Day) -> Dates:
        if day is None:
            return ALL_DATES
        first = max(day - timedelta(self.length - 1), min(study.schedule.start or date.min, day))
        return usable_dates(study, Dates(first, day))


DAY = Span()


def spans(study: Study) -> list[Span]:
    """The longest is last. It alone carries a verdict: every look is another chance of a false win."""
    return [DAY, *map(Span, sorted(set(study.schedule.windows)))] if is_daily(study) else [DAY]
