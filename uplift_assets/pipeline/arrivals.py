"""Which days the input holds, in which files, and a digest of each day's rows.

Files are read again only when their size or times change. A file saved again with the same rows changes no digest.
"""

import os
import re
import time
from dataclasses import dataclass, field
from typing import Any

from uplift_assets.errors import InputError, NoRowsError, refuse
from uplift_assets.inputs.fields import trial_fields
from uplift_assets.inputs.files import File, iso_day, list_files
from uplift_assets.inputs.rows import join_predictions, own_sources
from uplift_assets.inputs.tables import Source, reading_errors
from uplift_assets.pipeline.spans import Day
from uplift_assets.pipeline.store import Store
from uplift_assets.pipeline.versions import digest, reading_version
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.warehouse.database import Warehouse, literal, open_warehouse, quoted
from uplift_assets.warehouse.resources import Allowance

_SAVE_EVERY_SECONDS = 5  # so that a sensor tick that runs out of time still makes headway


@dataclass
class Arrival:
    total: int = 0  # the sum of the rows' hashes, whichever files they are in
    files: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        return digest(self.total)


def day_totals(warehouse: Warehouse) -> dict[str, int]:
    """By date of `trial_rows`, or "" for none. An empty cell hashes as if its column were absent."""
    columns = warehouse.column_names("trial_rows")
    cells = [f"if({quoted(c)} is null, 0, hash(xor(hash({quoted(c)}), hash({literal(c)}))))::hugeint" for c in columns]
    day = "coalesce(day::varchar, '')" if "day" in columns else "''"
    warehouse.define("hashed_rows", f"select {day} as day, hash({' + '.join(cells)}) as row_hash from trial_rows")
    found = warehouse.columns("day_digests")
    return dict(zip(found["day"], map(int, found["digest"]), strict=True))


def _signature(file: File) -> Any:
    try:
        if file.is_remote:
            return file.url, file.filesystem.ukey(file.url)
        status = os.stat(file.url)
    except FileNotFoundError:
        return None
    return file.url, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _scan(study: Study, files: list[File], day: Day, signature: str, known_days: list[str]) -> dict[str, int]:
    """A faulty file spoils the days that it is known to hold, so that they run and report it."""
    source, totals = Source("data.path", [file.url for file in files]), {}
    try:
        with (
            open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse,
            reading_errors("The input"),
        ):
            fields, others = trial_fields(study), own_sources(study, {})
            joined = join_predictions(warehouse, study, source, fields, others, Dates(day, day))
            totals = day_totals(warehouse)
        refuse([fault for table in (joined.main, *joined.own_files.values()) for fault in table.faults])
        if study.data.date and "" in totals:
            raise InputError(f"{joined.main.name}, column {study.data.date!r}: some dates are empty or unreadable.")
    except InputError:
        named = [match for file in files for match in re.findall(r"\d{4}-\d\d-\d\d", file.url)[-1:] if iso_day(match)]
        spoiled = [str(day)] if day else [*filter(None, totals), *known_days] or named if study.data.date else [""]
        if not spoiled:
            raise
        return dict.fromkeys(spoiled, int(signature, 16))
    return totals


def find_arrivals(study: Study, store: Store, dates: Dates = ALL_DATES) -> dict[Day, Arrival]:
    """Raises InputError for a file that cannot be read and might hold any day."""
    side_paths = [path for model in study.models.values() for path in model.path]
    side_files = list_files(study, side_paths + [path for path in [study.data.known_clients] if path])
    side = [(file.partition_day(study.data.date), _signature(file)) for file in side_files]
    # Files that are joined with others are scanned together, so that those others are not read again for each.
    groups: dict[tuple[Day, str], list[File]] = {(None, ""): []} if study.data.query else {}
    for file in list_files(study, study.data.path):
        groups.setdefault((file.partition_day(study.data.date), "" if side_paths else file.url), []).append(file)
    known, version = store.recall("arrivals") or {}, reading_version(study)
    scans = {name: known[name] for key in groups if (name := digest(key)) in known}
    arrivals: dict[Day, Arrival] = {}
    saved, saved_at = known, time.monotonic()
    for (day, url), files in groups.items():
        if day and (day not in dates or day in study.data.skip_dates):
            continue
        others = [signature for other, signature in side if not (day and other) or other == day]
        signature = digest(version, study.data.query, [_signature(file) for file in files], others)
        scan = scans.get(name := digest((day, url)), {"signature": None, "days": {}})
        if study.data.query or scan["signature"] != signature:
            scan = scans[name] = {"signature": signature, "days": _scan(study, files, day, signature, [*scan["days"]])}
        for text, total in scan["days"].items():
            arrival = arrivals.setdefault(iso_day(text), Arrival())
            arrival.total += total
            arrival.files += [file.url for file in files]
        if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
            store.note("arrivals", value=scans)
            saved, saved_at = dict(scans), time.monotonic()
    if scans != saved:
        store.note("arrivals", value=scans)
    return {day: arrival for day, arrival in arrivals.items() if day is None or day in dates}


def day_source(study: Study, store: Store, day: Day) -> Source:
    """Only the files that hold the day."""
    if study.data.query or day is None:
        return Source("data.path", study.data.path)
    arrival = find_arrivals(study, store, Dates(day, day)).get(day)
    if arrival is None:
        raise NoRowsError(f"The input has no rows for {day}.")
    return Source("data.path", arrival.files)


def with_start(study: Study) -> Study:
    """A dated study that gives no start begins on its first date."""
    if study.schedule.start or not study.data.date:
        return study
    days = [day for day in find_arrivals(study, Store(study)) if day]
    if not days:
        raise InputError(f"{study.name}: the input has no rows to take a first date from. Check data.path.")
    return study.model_copy(update={"schedule": study.schedule.model_copy(update={"start": min(days)})})
