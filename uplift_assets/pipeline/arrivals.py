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
from uuid import uuid4

from uplift_assets.errors import DiskError, InputError, listing, refuse
from uplift_assets.errors.secrets import redacted
from uplift_assets.inputs.copies import refuse_copies
from uplift_assets.inputs.files import File, iso_day, list_files
from uplift_assets.inputs.history import last_past_date
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline.digests import hash_sums
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import ROWS, Graph
from uplift_assets.pipeline.polling import last_polled, poll
from uplift_assets.pipeline.scanning import Scanned, archived_lifetimes, input_version, scan, without_side_files
from uplift_assets.pipeline.spans import DAY, Day, day_name, is_daily
from uplift_assets.pipeline.store import Entry, Store, signs_of_change
from uplift_assets.study import Study

_SAVE_EVERY_SECONDS = 5  # so that a sensor tick that runs out of time still makes headway
_NOTE = "input"


@dataclass
class Arrival:
    hash_sum: int = 0  # of the rows, whichever files they are in
    files: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # why a file that holds the day cannot be read
    is_mature: bool = True
    rough_digest: str | None = None  # in place of the sum, for a query

    @property
    def digest(self) -> str:
        return self.rough_digest or digest(self.hash_sum)


class _Scan(NamedTuple):
    signature: str
    hash_sums: dict[str, int]  # by the day's name
    faults: list[str]
    last_event: str | None = None


def file_name(study: Study, url: str) -> str:
    """As it is recorded: without a password, and the same after the study's folder has moved."""
    path = Path(url)
    return path.relative_to(study.folder).as_posix() if path.is_relative_to(study.folder) else redacted(url)


def side_files(study: Study) -> list[File]:
    paths = [path for model in study.models.values() for path in model.path]
    return list_files(study, [*paths, *study.events.path, *filter(None, [study.data.known_clients])])


def _signature(file: File) -> Any:
    """A server that gives no sign of a change has its files read every time."""
    try:
        if file.is_remote:
            signs = signs_of_change(file.details or file.filesystem.info(file.url))
            return file.url, signs if signs[1:] else uuid4().hex
        status = os.stat(file.url)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{file.url}: cannot be read ({error}).") from None
    return file.url, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _scan(study: Study, files: list[File], signature: str, known_days: list[str], *, joined: bool) -> _Scan:
    """A file that cannot be read spoils the days that it is known to hold. With none known, it might hold any."""
    found = Scanned()
    try:
        scan(study, Source("data.path", [file.url for file in files]), hash_sums, joined=joined, into=found)
    except InputError as error:
        named = [match for file in files for match in re.findall(r"\d{4}-\d\d-\d\d", file.url)[-1:]]
        days = [*found.digests, *known_days] or named
        spoiled = [day for day in days if iso_day(day)] if is_daily(study) else [day_name(None)]
        if isinstance(error, DiskError) or not spoiled:
            raise
        return _Scan(signature, dict.fromkeys(spoiled, int(signature, 16)), list(error.without_ids().faults))
    return _Scan(signature, found.digests, [], found.last_event)


class _Index:
    """The scans that were made before."""

    def __init__(self, graph: Graph, store: Store) -> None:
        self._store, self._saved, self._saved_at = store, store.recall(_NOTE) or {}, time.monotonic()
        self._version = input_version(graph)
        self._scans: dict[str, _Scan] = {}

    def scan(self, study: Study, files: list[File], *, joined: bool) -> _Scan:
        name, others = ("", side_files(study)) if joined else (files[0].url, [])
        key, signature = digest(name), digest(self._version, [_signature(file) for file in files + others])
        found = _Scan(*self._saved.get(key, ("", {}, [])))
        if found.signature != signature or found.faults:  # a fault may pass while the file stays the same
            found = _scan(study, files, signature, list(found.hash_sums), joined=joined)
        self._scans[key] = found
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.save(self._saved)
        return found

    def save(self, others: dict[str, Any]) -> None:
        scans = others | {key: list(each) for key, each in self._scans.items()}
        if scans != self._saved:
            self._store.note(_NOTE, scans)
        self._saved, self._saved_at = scans, time.monotonic()


def find_arrivals(graph: Graph, store: Store) -> dict[Day, Arrival]:
    """Raises InputError for a source that cannot be read and might hold any day. A query is not run."""
    study = graph.study
    if study.data.query:
        polled = last_polled(graph, store)
        by_day = {iso_day(day): Arrival(rough_digest=rows) for day, rows in polled.digests.items()}
        return _with_maturity(study, store, by_day, polled.last_event)
    files, index, arrivals = list_files(study, study.data.path), _Index(graph, store), dict[Day, Arrival]()
    for file in files:
        found = index.scan(study, [file], joined=False)
        for name, total in found.hash_sums.items():
            arrival = arrivals.setdefault(iso_day(name), Arrival())
            arrival.hash_sum += total
            arrival.files.append(file.url)
            arrival.faults += found.faults
    for lifetime in archived_lifetimes(study):
        arrivals = {day: each for day, each in arrivals.items() if not day or day not in lifetime}
    by_url = {file.url: file for file in files}
    for urls in {
        tuple(arrival.files) for arrival in arrivals.values() if len(arrival.files) > 1 and not arrival.faults
    }:
        refuse_copies([by_url[url] for url in urls])
    spoilt = {url for arrival in arrivals.values() if arrival.faults for url in arrival.files}
    sound, joined = [file for file in files if file.url not in spoilt], None
    if sound and (study.events.outcomes or without_side_files(study) != study):
        joined = index.scan(study, sound, joined=True)
        refuse(joined.faults)
        for day, arrival in arrivals.items():
            arrival.hash_sum = arrival.hash_sum if arrival.faults else joined.hash_sums.get(day_name(day), 0)
    index.save({})
    return _with_maturity(study, store, arrivals, joined and joined.last_event)


def unreadable_days(store: Store) -> list[str]:
    """As the input was last seen."""
    scans = [_Scan(*each) for each in (store.recall(_NOTE) or {}).values()]
    return sorted({day for each in scans if each.faults for day in each.hash_sums})


def _with_maturity(
    study: Study, store: Store, arrivals: dict[Day, Arrival], last_event: str | None
) -> dict[Day, Arrival]:
    """The input was made on the date of its last event, or else of its last row."""
    days = [day for day in arrivals if day] if study.days_to_mature else []
    latest = iso_day(last_event) or last_past_date(days) or date.min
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
    days = store.days(DAY, ROWS) + store.days(DAY, "metrics")  # old rows may have been deleted
    try:
        graph = Graph(study)
        if study.data.query and not any(days) and not last_polled(graph, store).digests:
            poll(graph, store)
        days += find_arrivals(graph, store)
    except InputError:
        if not any(days):  # otherwise the definitions still load, and the sensor names the fault
            raise
    if not any(days):
        raise InputError(no_files(study) or f"{study.name}: the input has no rows to take a first date from.")
    start = min(day for day in days if day)
    return study.model_copy(update={"schedule": study.schedule.model_copy(update={"start": start})})
