"""Deleting from the store, by dates or by client. Only `retention` also deletes, and no result table."""

import re
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from uplift_assets.errors import InputError
from uplift_assets.inputs.files import iso_day
from uplift_assets.pipeline.erased import record_erased
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import REPLICATES, REPORT, ROWS, Graph
from uplift_assets.pipeline.instance import report_erasure
from uplift_assets.pipeline.provenance import METADATA_KEY, Provenance
from uplift_assets.pipeline.spans import DAY, Day, day_name, is_daily
from uplift_assets.pipeline.store import DAMAGE, STATE, Store, write_parquet
from uplift_assets.pipeline.superseded import SUPERSEDED
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates, days_between
from uplift_assets.study.labels import tidy_label
from uplift_assets.totals.clients import id_column
from uplift_assets.totals.parquet import followed_clients


class StoredFile(NamedTuple):
    """Any file under the study's folder, also of a window or table that the study no longer has."""

    name: str
    window: list[str]
    table: str
    day: Day

    @classmethod
    def at(cls, name: str) -> "StoredFile":
        *folders, file = PurePosixPath(name).parts
        window = [folder for folder in folders if re.fullmatch(r"last_\d+d", folder)]
        return cls(name, window, folders[-1] if folders else "", iso_day(file[:10]))

    @property
    def days(self) -> list[date]:
        """Those that its window holds."""
        length = int(self.window[0].removeprefix("last_").removesuffix("d")) if self.window else 1
        return days_between(self.day - timedelta(length - 1), self.day) if self.day else []

    @property
    def is_current(self) -> bool:
        return not self.name.startswith((SUPERSEDED, STATE))


@dataclass
class Erased:
    deleted: list[StoredFile] = field(default_factory=list)
    rewritten: list[StoredFile] = field(default_factory=list)
    rows: int = 0  # of `trial_rows`
    unknown_clients: list[str] = field(default_factory=list)


def erase(study: Study, dates: Dates, clients: list[str], *, dry_run: bool = False) -> Erased:
    """The clients, if any are given, and otherwise the dates."""
    erased = _erase_clients(study, clients, dry_run) if clients else _erase_dates(study, dates, dry_run)
    graph = Graph(study)
    keys = {
        (*span.folder, table): (graph.name, *span.folder, asset.name)
        for span, assets in graph.assets.items()
        for asset in assets.values()
        for table in asset.tables
    }
    changed = {
        (keys[*file.window, file.table], str(file.day) if file.day else None)
        for file in erased.deleted + erased.rewritten
        if file.is_current and (*file.window, file.table) in keys
    }
    if changed and not dry_run:
        report_erasure(study, changed)
    return erased


def _erase_dates(study: Study, dates: Dates, dry_run: bool) -> Erased:
    """Those days' files, the windows that end on them, and the ids in later windows; superseded ones too."""
    if not is_daily(study):
        raise InputError("Choosing dates needs a study with a partition for each day: one with data.date.")
    store = Store(study)
    method = Graph(study).method
    with_ids = {*method.aggregates, method.totals_asset, "influence", REPLICATES}
    erased = Erased()
    for file in map(StoredFile.at, store.every_file()):
        if file.day and (file.day in dates or (file.table in with_ids and any(day in dates for day in file.days))):
            erased.deleted.append(file)
    for file in [] if dry_run else erased.deleted:
        store.remove(file.name)
    return erased


def _erase_clients(study: Study, clients: list[str], dry_run: bool) -> Erased:
    """Their rows go, and their ids, from every file. Results that rested on those rows become due."""
    if not id_column(study):
        raise InputError("Erasing a client needs data.client or data.unit: without one, no id is stored.")
    store, eraser = Store(study), _ClientEraser(Store(study), [tidy_label(client) for client in clients], dry_run)
    if not dry_run:
        record_erased(store, eraser.clients)  # first, so that a run that is under way does not store them again
    files = [StoredFile.at(name) for name in store.every_file()]
    for file in sorted(files, key=lambda file: file.table != ROWS):
        eraser.visit(file)
    # A report of format 1 lists its influential clients by id, and has no provenance beside it.
    named = [(file.window, file.day) for file in eraser.erased.rewritten if file.table == "influence"]
    names = {file.name for file in files}
    for file in files:
        is_old_report = file.table == REPORT and file.is_current and f"{STATE}/provenance/{file.name}" not in names
        if is_old_report and (file.window, file.day) in named:
            eraser.delete(file)
    eraser.erased.unknown_clients = [client for client in eraser.clients if client not in eraser.found]
    return eraser.erased


class _ClientEraser:
    def __init__(self, store: Store, clients: list[str], dry_run: bool) -> None:
        self.store, self.clients, self._dry_run = store, clients, dry_run
        self.erased, self.found = Erased(), set[str]()

    def delete(self, file: StoredFile) -> None:
        self.erased.deleted.append(file)
        if not self._dry_run:
            self.store.remove(file.name)

    def visit(self, file: StoredFile) -> None:
        if file.name.startswith(f"{STATE}/drafts/") and not file.name.endswith(".lock"):
            self.delete(file)
        elif file.name.startswith(f"{STATE}/refused/"):
            if any(client.encode() in (self.store.read_bytes(file.name) or b"") for client in self.clients):
                self.delete(file)
        elif file.name.endswith(".parquet"):
            with self.store.lock(DAY.name, ROWS, day_name(file.day)):
                try:
                    self._visit_parquet(file)
                except DAMAGE as error:
                    raise InputError(
                        f"{self.store.url(file.name)} cannot be searched for the client ({error}). Delete it, or have "
                        "`uplift-assets backfill` make it again, and then erase again."
                    ) from None

    def _visit_parquet(self, file: StoredFile) -> None:
        with self.store.parquet(file.name) as parquet:
            metadata, columns = parquet.metadata.metadata or {}, parquet.schema_arrow.names
            if set(self.clients) & followed_clients(metadata):
                self.delete(file)
                return
            column = next((name for name in ("client", "unit", "reason") if name in columns), None)
            if column is None:
                return
            touched = sum(self._count(batch[column], column) for batch in parquet.iter_batches(columns=[column]))
            if not touched:
                return
            is_rows = file.table == ROWS and file.is_current
            self.erased.rows += touched if is_rows else 0
            if is_rows and touched == parquet.metadata.num_rows:
                self.delete(file)
                return
            self.erased.rewritten.append(file)
            provenance = Provenance.parse(metadata[METADATA_KEY.encode()], file.name)
            if is_rows:
                version = digest(provenance.input, touched)
                provenance = replace(provenance, input=version, days={day_name(file.day): version})
            batches = (self._without_clients(batch, column) for batch in parquet.iter_batches())

            def fill(draft: Path) -> None:
                write_parquet(draft, pa.RecordBatchReader.from_batches(parquet.schema_arrow, batches), provenance)

            if not self._dry_run:
                self.store.write(file.name, fill, durable=True)

    def _count(self, values: pa.Array, column: str) -> int:
        if column == "reason":
            return sum(self._anonymous(reason) != reason for reason in values.to_pylist())
        theirs = values.filter(pc.is_in(values, pa.array(self.clients, values.type)))
        self.found.update(theirs.unique().to_pylist())
        return len(theirs)

    def _anonymous(self, reason: str) -> str:
        """A verdict of format 1 may name a client."""
        for client in self.clients:
            reason = reason.replace(f"client {client} alone", "an erased client alone")
        return reason

    def _without_clients(self, batch: pa.RecordBatch, column: str) -> pa.RecordBatch:
        values = batch[column]
        if column == "reason":
            reasons = pa.array(map(self._anonymous, values.to_pylist()), values.type)
            return batch.set_column(batch.schema.get_field_index(column), batch.field(column), reasons)
        return batch.filter(pc.invert(pc.is_in(values, pa.array(self.clients, values.type))))
