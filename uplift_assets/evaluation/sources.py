"""The validated rows of what a caller passes as `data`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from uplift_assets.inputs.rows import Rows, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import open_warehouse
from uplift_assets.warehouse.resources import Allowance


@contextmanager
def validated_rows(study: Study, data: Any, predictions: Mapping[str, Any] | None, dates: Dates) -> Iterator[Rows]:
    if data is None:
        source = Source("data.path", study.data.path)
    elif isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        source = Source("`data`", [path if "://" in path else os.path.abspath(path)])
    else:
        source = Source("The frame", frame=data)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        yield read_rows(warehouse, study, source, dates, predictions)


def protected_files(study: Study, read: list[str]) -> list[str]:
    """What no output may replace: the study, the files that it names, and those that were read."""
    named = [study.locate(path) for path in study.locations]
    return [path for path in [*read, *named, str(study.file or "")] if path and "://" not in path]
