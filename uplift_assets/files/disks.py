"""A full or read-only disk, named as such whichever library met it."""

import errno
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from uplift_assets.errors import DiskError

_FULL = "the disk is full. Free some space, and run again"
_READ_ONLY = "the disk is read-only. Make it writable, or choose another place"
# DuckDB and SQLite give only the system's words, or their own.
_PROBLEMS = {
    os.strerror(errno.ENOSPC): _FULL,
    os.strerror(errno.EDQUOT): _FULL,
    os.strerror(errno.EFBIG): "the disk takes no file so large. Raise its limit, or choose another place",
    os.strerror(errno.EROFS): _READ_ONLY,
    "database or disk is full": _FULL,
    "failed to offload data block": _FULL,
    "attempt to write a readonly database": _READ_ONLY,
    "No usable temporary directory": "no temporary folder can be written: its disk is full or read-only. Set TMPDIR",
}


def disk_problem(text: str) -> str | None:
    return next((problem for words, problem in _PROBLEMS.items() if words in text), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def as_disk_error(error: BaseException, place: object) -> DiskError | None:
    """`place` is named unless the error names a file of its own."""
    for cause in _causes(error):
        if isinstance(cause, DiskError):
            return cause
        if problem := disk_problem(str(cause)):
            named = re.search(r'file "([^"]+)"', str(cause))
            return DiskError(f"{named[1] if named else place} cannot be written: {problem}.")
        if isinstance(cause, sqlite3.OperationalError) and "disk I/O error" in str(cause):
            return DiskError(f"{place} cannot be written: the disk is full or failing. Check it, and run again.")
    return None


@contextmanager
def naming_disk_errors(place: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if found := as_disk_error(error, place):
            raise found from None
        raise


@contextmanager
def writing(place: object) -> Iterator[None]:
    """Around writes alone, where any error of the system means that this place cannot be written."""
    try:
        with naming_disk_errors(place):
            yield
    except OSError as error:
        cure = "Close it if it is open, check its permissions, or choose another place."
        raise DiskError(f"{place} cannot be written: {error.strerror or error}. {cure}") from None
