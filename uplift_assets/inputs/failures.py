"""A library's error as a message that names the source, with no password in it and no cell in its public form."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from uplift_assets.errors import Fault, InputError
from uplift_assets.errors.secrets import redacted
from uplift_assets.files.disks import as_disk_error

_ABOUT_SQL = (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException)
_QUOTE_NO_CELL = (*_ABOUT_SQL, duckdb.IOException, duckdb.OutOfMemoryException, OSError)
_SQLSTATES_OF_DATA = ("22", "23", "P0")  # in a warehouse's errors


def first_line(error: BaseException) -> str:
    return redacted(str(error)).strip().split("\n")[0].rstrip(".")[:300]


def failure(problem: str, error: BaseException, cure: str) -> Fault:
    """Of an error that may quote a cell or a row, only the kind is public."""
    is_about_no_data = hasattr(error, "sqlstate") and not str(error.sqlstate).startswith(_SQLSTATES_OF_DATA)
    public = first_line(error) if is_about_no_data or isinstance(error, _QUOTE_NO_CELL) else type(error).__name__
    return Fault(f"{problem} ({first_line(error)}). {cure}", f"{problem} ({public}). {cure}")


@contextmanager
def reading_errors(
    name: str, cure: str = "Check that it is whole and may be read, or export it again."
) -> Iterator[None]:
    """Also belongs around later queries: DuckDB meets the damage in a file only when a query reaches it."""
    try:
        yield
    except (*_ABOUT_SQL, duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise  # not the file's fault
    except (duckdb.Error, OSError) as error:
        if as_disk_error(error, name):
            raise  # our own copy did not fit: the warehouse names that disk
        raise InputError(failure(f"{name}: cannot be read", error, cure)) from None
