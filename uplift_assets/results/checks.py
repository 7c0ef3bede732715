"""What a check is, and those that every kind of study has."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from uplift_assets.errors import counted, listing
from uplift_assets.results.words import percent
from uplift_assets.study import Study
from uplift_assets.study.dates import days_between
from uplift_assets.totals.sums import Scope


class Finding(NamedTuple):
    status: Literal["pass", "warn", "fail", "not_assessable"]  # any `fail` withholds every verdict
    detail: str  # what was seen and what to do
    value: float | None = None
    limit: float | None = None
    model: str | None = None
    doubt: str | None = None  # with `warn`: why the verdict must stay undecided
    cause: str | None = None  # the check whose failure explains this one's

    def in_the_wake_of(self, check: str) -> "Finding":
        if self.status != "fail":
            return self
        return self._replace(detail=f"This can follow from what the {check} check found. Mend that first.", cause=check)


def why_it_passes(value: float | None, limit: float) -> str:
    """For a check that fails only where a value is both over its limit and beyond chance."""
    if value is not None and value <= limit:
        return f"That is within the limit of {percent(limit)}."
    return f"That is over the limit of {percent(limit)}, but passes, since chance alone can explain it in so few rows."


def has_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.status == "fail" for finding in findings)


class Check(NamedTuple):
    name: str
    asks: str  # shown in Dagster
    on: str  # the asset whose data it judges
    judge: Callable[[Any], Iterable[Finding]]  # given the study's totals, as its kind reads them
    applies: Callable[[Study], object] = lambda study: True
    explains: tuple[str, ...] = ()  # checks that fail in its wake, whose cures would then mislead


def valid_rows(scope: Scope) -> Finding:
    """Rows that are not valid are refused, so no result has another finding of `schema`."""
    return Finding("pass", f"All {counted(scope.rows, 'row')} are valid.", 0, 0)


def _missing_days(totals: Any) -> Iterator[Finding]:
    study, scope = totals.study, totals.scope
    if not (scope.asked.first and scope.asked.last):
        return
    expected = [day for day in days_between(scope.asked.first, scope.asked.last) if day not in study.data.skip_dates]
    if missing := sorted(set(expected) - set(scope.days)):
        detail = (
            f"No rows for {listing(missing)}: the result covers {len(expected) - len(missing)} of "
            f"{counted(len(expected), 'day')}. Deliver them, or list them in data.skip_dates."
        )
        yield Finding("warn", detail, len(missing), 0)
    else:
        yield Finding("pass", f"Every day of {scope.asked} has rows.", 0, 0)


def missing_days_check(on: str) -> Check:
    return Check("missing_days", "Does every day have rows?", on, _missing_days, lambda study: study.data.date)


def unmatched_notes(scope: Scope) -> list[str]:
    return [f"{model}'s file has {counted(ids, 'id')} with no row" for model, ids in scope.unmatched.items() if ids]
