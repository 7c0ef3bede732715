"""A run of days."""

from dataclasses import dataclass
from datetime import date, datetime

from uplift_assets.errors import InputError


@dataclass(frozen=True)
class Dates:
    """Both ends are included; None leaves an end open."""

    first: date | None = None
    last: date | None = None

    @classmethod
    def between(cls, first: date | str | None, last: date | str | None) -> "Dates":
        dates = cls(_as_date(first), _as_date(last))
        if dates.first and dates.last and dates.last < dates.first:
            raise InputError(f"The last date, {dates.last}, is before the first, {dates.first}. Swap them.")
        return dates

    def __bool__(self) -> bool:
        return bool(self.first or self.last)

    def __contains__(self, day: date) -> bool:
        return (self.first or day) <= day <= (self.last or day)

    def within(self, other: "Dates") -> "Dates":
        """The days that are in both, if any are."""
        first = max(filter(None, [self.first, other.first]), default=None)
        return Dates(first, min(filter(None, [self.last, other.last]), default=None))

    def overlaps(self, other: "Dates") -> bool:
        both = self.within(other)
        return (both.first or date.min) <= (both.last or date.max)

    @property
    def each(self) -> list[date]:
        """None of them where an end is open."""
        return days_between(self.first, self.last) if self.first and self.last else []

    def __str__(self) -> str:
        if self.first and self.first == self.last:
            return str(self.first)
        if self.first and self.last:
            return f"{self.first} to {self.last}"
        if self.first:
            return f"the dates from {self.first} on"
        return f"the dates up to {self.last}" if self.last else "any date"


ALL_DATES = Dates()


def days_between(first: date, last: date) -> list[date]:
    return list(map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)))


def _as_date(value: date | str | None) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"{value!r} is not a date. Write it as YYYY-MM-DD.") from None
