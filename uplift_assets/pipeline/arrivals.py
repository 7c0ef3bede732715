"""Which days the input holds, in which files, and a digest of each day's rows.

Files are read again only when their size or times change. A file saved again with the same rows changes no digest.
"""

import os
import re
import time
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from uplift_assets.errors import DiskError, InputError, listing, refuse
from uplift_assets.errors.secrets import redacted
from uplift_assets.inputs.copies import refuse_copies
from uplift_assets.inputs.events import events_source
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import trial_fields
from uplift_assets.inputs.files import File, iso_day, list_files
from uplift_assets.inputs.history import last_past_date
from uplift_assets.inputs.rows import join_predictions, own_sources
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import ROWS, Graph
from uplift_assets.pipeline.spans import DAY, Day, day_name, is_daily
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.study import Study
from uplift_assets.warehouse.database import Warehouse, filled, literal, open_warehouse, quoted
from uplift_assets.warehouse.resources import Allowance

_SAVE_EVERY_SECONDS = 5  # so that a sensor tick that runs out of time still makes headway
_NOTE = "input"


@dataclass
class Arrival:
    hash_sum: int = 0  # of the rows, whichever files they are in
    files: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # why a file that holds the day cannot be read
    is_mature: bool = True

    @property
    def digest(self) -> str:
        return digest(self.hash_sum)


class _Scan(NamedTuple):
    signature: str
    hash_sums: dict[str, int]  # by the day's name
    faults: list[str]
    last_event: str | None = None


def hash_sums(warehouse: Warehouse, view: str, *, by_day: bool) -> dict[str, int]:
    """By the day's name. DuckDB may change its hash, so only sums that one version made can be compared."""
    held = warehouse.column_names(view)
    cells = [f"if({quoted(c)} is null, 0, hash(xor(hash({quoted(c)}), hash({literal(c)}))))" for c in held]
    row_hash = f"hash({' + '.join(f'{cell}::hugeint' for cell in cells)})"
    select = filled("day_digests", rows=view, day="day" if by_day else "null", row_hash=row_hash)
    return {day: int(total) for day, total in warehouse.rows(select)}


def file_name(study: Study, url: str) -> str:
    """As it is recorded: without a password, and the same after the study's folder has moved."""
    path = Path(url)
    return path.relative_to(study.folder).as_posix() if path.is_relative_to(study.folder) else redacted(url)


def side_files(study: Study) -> list[File]:
    paths = [path for model in study.models.values() for path in model.path]
    return list_files(study, [*paths, *study.events.path, *filter(None, [study.data.known_clients])])


def _signature(file: File) -> Any:
    try:
        if file.is_remote:
            return file.url, file.filesystem.ukey(file.url)
        status = os.stat(file.url)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{file.url}: cannot be read ({error}).") from None
    return file.url, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _scan(study: Study, files: list[File], signature: str, known_days: list[str], *, joined: bool) -> _Scan:
    """A file that cannot be read spoils the days that it is known to hold. With none known, it might hold any."""
    source, sums = Source("data.path", [file.url for file in files]), {}
    try:
        with (
            open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse,
            reading_errors("The input"),
        ):
            events = events_source(study) if joined else None
            study = study if joined else _without_side_files(study)
            found = join_predictions(
                warehouse, study, source, trial_fields(study), own_sources(study, {}), events=events
            )
            sums = hash_sums(warehouse, "trial_rows", by_day=is_daily(study))
        refuse(found.faults)
        if is_daily(study) and day_name(None) in sums:
            raise InputError(f"{found.main.name}, column {study.data.date!r}: some dates are empty or unreadable.")
    except InputError as error:
        named = [match for file in files for match in re.findall(r"\d{4}-\d\d-\d\d", file.url)[-1:]]
        spoiled = (
            [day for day in [*sums, *known_days] or named if iso_day(day)] if is_daily(study) else [day_name(None)]
        )
        if isinstance(error, DiskError) or study.data.query or not spoiled:
            raise
        return _Scan(signature, dict.fromkeys(spoiled, int(signature, 16)), list(error.without_ids().faults))
    return _Scan(signature, sums, [], str(found.event_reach.last) if found.event_reach.last else None)


def _without_side_files(study: Study) -> Study:
    inline = {name: model for name, model in study.models.items() if not model.path}
    return study.model_copy(update={"models": inline, "data": study.data.model_copy(update={"known_clients": None})})


class _Index:
    """The scans that were made before."""

    def __init__(self, graph: Graph, store: Store) -> None:
        self._store, self._saved, self._saved_at = store, store.recall(_NOTE) or {}, time.monotonic()
        self._version = graph.recipe(DAY, ROWS).digest, graph.study.data.skip_dates, duckdb.__version__
        self._scans: dict[str, _Scan] = {}

    def scan(self, study: Study, files: list[File], *, joined: bool) -> _Scan:
        name, others = ("", side_files(study)) if joined else (files[0].url, [])
        key, signature = digest(name), digest(self._version, [_signature(file) for file in files + others])
        scan = _Scan(*self._saved.get(key, ("", {}, [])))
        if scan.signature != signature or scan.faults:  # a fault may pass while the file stays the same
            scan = _scan(study, files, signature, list(scan.hash_sums), joined=joined)
        self._scans[key] = scan
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.save(self._saved)
        return scan

    def save(self, others: dict[str, Any]) -> None:
        scans = others | {key: list(scan) for key, scan in self._scans.items()}
        if scans != self._saved:
            self._store.note(_NOTE, scans)
        self._saved, self._saved_at = scans, time.monotonic()


def find_arrivals(graph: Graph, store: Store) -> dict[Day, Arrival]:
    """Raises InputError for a source that cannot be read and might hold any day."""
    study = graph.study
    if study.data.query:
        scan = _scan(study, [], "", [], joined=True)
        return _with_maturity(
            study, store, {iso_day(day): Arrival(total) for day, total in scan.hash_sums.items()}, scan
        )
    files, index, arrivals = list_files(study, study.data.path), _Index(graph, store), dict[Day, Arrival]()
    for file in files:
        scan = index.scan(study, [file], joined=False)
        for name, total in scan.hash_sums.items():
            arrival = arrivals.setdefault(iso_day(name), Arrival())
            arrival.hash_sum += total
            arrival.files.append(file.url)
            arrival.faults += scan.faults
    by_url = {file.url: file for file in files}
    for urls in {
        tuple(arrival.files) for arrival in arrivals.values() if len(arrival.files) > 1 and not arrival.faults
    }:
        refuse_copies([by_url[url] for url in urls])
    spoilt = {url for arrival in arrivals.values() if arrival.faults for url in arrival.files}
    sound, joined = [file for file in files if file.url not in spoilt], None
    if sound and (study.events.outcomes or _without_side_files(study) != study):
        joined = index.scan(study, sound, joined=True)
        refuse(joined.faults)
        for day, arrival in arrivals.items():
            arrival.hash_sum = arrival.hash_sum if arrival.faults else joined.hash_sums.get(day_name(day), 0)
    index.save({})
    return _with_maturity(study, store, arrivals, joined)


def _with_maturity(
    study: Study, store: Store, arrivals: dict[Day, Arrival], joined: _Scan | None
) -> dict[Day, Arrival]:
    """The input was made on the date of its last event, or else of its last row."""
    days = [day for day in arrivals if day] if study.days_to_mature else []
    latest = iso_day(joined.last_event if joined else None) or last_past_date(days) or date.min
    for day in days:
        mature_on = day + timedelta(study.days_to_mature)
        arrivals[day].is_mature = mature_on <= latest or mature_on <= _last_event_when_stored(store, day)
    return arrivals


def _last_event_when_stored(store: Store, day: date) -> date:
    """A day that has matured stays so, even if the latest events disappear."""
    stored = store.provenance(Entry(DAY, ROWS, day))
    _, last = stored.about.get("event_dates", [None, None]) if stored else [None, None]
    return iso_day(last) or date.min


def no_files(study: Study) -> str | None:
    """Says so if no file at all is found, as when a folder is not mounted or all of it was archived."""
    if study.data.query or list_files(study, study.data.path):
        return None
    return f"data.path: no file is at {listing(map(redacted, study.data.path))}. Paths are relative to the study file."


def with_start(study: Study) -> Study:
    """A dated study that gives no start begins on the first date that was ever delivered."""
    if study.schedule.start or not is_daily(study):
        return study
    store = Store(study)
    days = store.days(DAY, ROWS)
    try:
        days += find_arrivals(Graph(study), store)
    except InputError:
        if not any(days):  # otherwise the definitions still load, and the sensor names the fault
            raise
    if not any(days):
        raise InputError(no_files(study) or f"{study.name}: the input has no rows to take a first date from.")
    start = min(day for day in days if day)
    return study.model_copy(update={"schedule": study.schedule.model_copy(update={"start": start})})
