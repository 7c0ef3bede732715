"""What is evaluated for each date: the day itself, and the windows that end on it."""

from dataclasses import dataclass
from datetime import date, timedelta

from uplift_assets.results.differences import ONE_LOOK, Looks
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates, days_between

Day = date | None  # None is the only partition of a study with no date


def is_daily(study: Study) -> bool:
    """A day of a switchback trial has one arm, and says nothing alone, so such a study is one partition."""
    return bool(study.data.date) and study.data.randomised_by != "date"


def day_name(day: Day) -> str:
    return str(day or "all")


@dataclass(frozen=True, order=True)
class Span:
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
        return Dates(max(day - timedelta(self.length - 1), study.schedule.start or date.min), day)

    def days(self, study: Study, day: Day) -> list[Day]:
        dates = self.dates(study, day)
        return [*days_between(dates.first, dates.last)] if dates.first and dates.last else [None]

    def looks(self, study: Study) -> Looks | None:
        """Only the longest span carries a verdict: every look is another chance of a false win."""
        if not is_daily(study):
            return ONE_LOOK
        return Looks(self.length, study.schedule.looks) if self == spans(study)[-1] else None


DAY = Span()


def spans(study: Study) -> list[Span]:
    return [DAY, *map(Span, sorted(set(study.schedule.windows)))] if is_daily(study) else [DAY]
