"""The `trial_rows` step: a day's input validated into the store. Input that disappears is not a correction."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa

from uplift_assets.errors import DiskError, InputError, NoRowsError, listing, refuse
from uplift_assets.inputs.arms import count_spellings, find_arms
from uplift_assets.inputs.events import events_source
from uplift_assets.inputs.fields import prediction_fields, trial_fields
from uplift_assets.inputs.files import list_files
from uplift_assets.inputs.history import mature_dates
from uplift_assets.inputs.rows import Rows, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline import refusals
from uplift_assets.pipeline.arrivals import Arrival, file_name, find_arrivals, hash_sums, side_files
from uplift_assets.pipeline.erased import is_not_erased
from uplift_assets.pipeline.graph import ROWS, Graph, Node
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.spans import DAY, Day, day_name
from uplift_assets.pipeline.store import Entry, Store, write_parquet
from uplift_assets.pipeline.superseded import supersede
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.totals.clients import id_column
from uplift_assets.warehouse.database import Warehouse, file_list, open_warehouse, quoted
from uplift_assets.warehouse.resources import Allowance

_TRIES = 5
_ROW_GROUP = 122_880  # DuckDB's own


class StoredRows(NamedTuple):
    provenance: Provenance
    rows: int
    schema: pa.Schema


def select_stored(warehouse: Warehouse, store: Store, days: list[Day]) -> str:
    warehouse.need_filesystem(store.root.url, store.root.filesystem)
    files = file_list([store.url(Entry(DAY, ROWS, day).name) for day in days])
    return f"from read_parquet({files}, union_by_name = true, hive_partitioning = false)"


def rows_version(warehouse: Warehouse, view: str) -> str:
    return Arrival(sum(hash_sums(warehouse, view, by_day=False).values())).digest


def publish_rows(graph: Graph, store: Store, day: Day) -> StoredRows:
    """A refused day keeps its stored rows, but nothing reads them while the refusal stands."""
    node, study = Node(DAY, ROWS, day), graph.study
    with store.lock(DAY.name, ROWS, day_name(day)):
        for _ in range(_TRIES):
            arrival = _arrival(graph, store, day)
            try:
                with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
                    _Delivery(graph, store, warehouse, day).publish(arrival)
            except NoRowsError:
                refusals.clear(store, node)
                raise
            except InputError as error:
                if not isinstance(error, DiskError):
                    seen = find_arrivals(graph, store).get(day) if study.data.query else arrival
                    refusals.record(store, node, graph.recipe(DAY, ROWS).digest, seen.digest if seen else "", error)
                raise
            refusals.clear(store, node)
            # Another run may have stored newer input while this one read the older.
            if _arrival(graph, store, day) == arrival:
                break
        entry = Entry(DAY, ROWS, day)
        provenance = store.provenance(entry)
        assert provenance
        with store.parquet(entry.name) as file:
            return StoredRows(provenance, file.metadata.num_rows, file.schema_arrow)


def _arrival(graph: Graph, store: Store, day: Day) -> Arrival | None:
    """A query is run only once, to be read, unless it must also show how far it reaches."""
    return (
        Arrival() if graph.study.data.query and not graph.study.days_to_mature else find_arrivals(graph, store).get(day)
    )


def _sources(study: Study) -> dict[str, str]:
    """The user's column behind each stored one, or behind each family of predictions."""
    fields = trial_fields(study) + [field for name in study.models for field in prediction_fields(study, name)]
    sources, events = {field.name: field.source for field in fields}, study.events
    for name in events.outcomes:
        within = "" if events.within_days is None else f" within {events.within_days} days"
        sources[f"outcome:{name}"] = f"{events.sum.get(name, 'the count')} of the events{within}"
    return sources


class _Delivery:
    """A day's input beside what is stored of it: the views `new_rows` and `stored_rows`."""

    def __init__(self, graph: Graph, store: Store, warehouse: Warehouse, day: Day) -> None:
        self._graph, self._study, self._store, self._warehouse = graph, graph.study, store, warehouse
        self._day, self._entry = day, Entry(DAY, ROWS, day)
        self._old = store.provenance(self._entry, verify=True)
        if self._old:
            warehouse.define("stored_rows", select_stored(warehouse, store, [day]))

    def publish(self, arrival: Arrival | None) -> None:
        rows = self._read(arrival) if arrival else None
        if rows is None:
            self._keep("", "The input no longer holds this day")
            return
        source = rows_version(self._warehouse, "trial_rows")
        self._warehouse.define(
            "new_rows", f"from trial_rows where {is_not_erased(self._store, id_column(self._study))}"
        )
        if not self._count("new_rows"):
            raise InputError(f"Every client of {day_name(self._day)} was erased. List the day in data.skip_dates.")
        files = [file_name(self._study, url) for url in arrival.files] if arrival else []
        version = (
            source
            if self._count("new_rows") == self._count("trial_rows")
            else rows_version(self._warehouse, "new_rows")
        )
        if self._old and version == rows_version(self._warehouse, "stored_rows"):
            version = self._old.input  # the same rows, even if DuckDB's hash has changed since
        elif self._old and (why := self._disappearance(self._old, files, rows)):
            self._keep(source, why)
            return
        sides = [file_name(self._study, file.url) for file in side_files(self._study)]
        self._write(
            "new_rows",
            version,
            {
                "source": source,
                "files": files,
                "sides": sides,
                "unmatched": rows.unmatched,
                "first_event": str(rows.event_dates.first or ""),
            },
        )

    def _read(self, arrival: Arrival) -> Rows | None:
        study, source, events = self._study, Source("data.path", arrival.files), events_source(self._study)
        dates = Dates(self._day, self._day)
        if not arrival.is_mature:
            raise NoRowsError(f"{self._day} has not had its {study.days_to_mature} days to mature.")
        if self._day is None:
            dates = mature_dates(self._warehouse, study, source, events, dates)
        try:
            return read_rows(self._warehouse, study, source, dates, once=True, events=events)
        except NoRowsError:
            if self._day is None and not self._old:
                raise
            return None

    def _count(self, rows: str, column: str = "*") -> int:
        return int(self._warehouse.rows(f"select count({column}) from {rows}")[0][0])

    def _disappearance(self, old: Provenance, files: list[str], rows: Rows) -> str | None:
        """Says what is gone, if that is the only change. Refuses a loss that comes with other changes."""
        new_columns, old_columns = (self._warehouse.column_names(view) for view in ("new_rows", "stored_rows"))
        shared = [name for name in new_columns if name in old_columns]
        if model := self._model_that_lost_predictions(old, shared):
            why = f"The input no longer holds all of {model}'s predictions for this day"
            shared = [name for name in shared if not name.startswith("prediction:")]
        elif self._lost_events(old, shared, rows):
            why = "The input no longer holds all of this day's events"
            shared = [name for name in shared if name.removeprefix("outcome:") not in self._study.events.outcomes]
        elif gone := self._files_gone(old, files, shared):
            why = f"The input no longer holds {gone}"
        else:
            return None
        columns = ", ".join(map(quoted, shared))
        if self._count(f"(select {columns} from new_rows except all select {columns} from stored_rows)"):
            raise InputError(
                f"{day_name(self._day)}: {why[0].lower()}{why[1:]}, and other rows of the day are new or changed. To "
                "correct the day, deliver all of it. To use only what is there now, first delete the stored day with "
                "`uplift-assets erase`."
            )
        return why

    def _a_side_file_is_gone(self, old: Provenance) -> bool:
        return not {file_name(self._study, file.url) for file in side_files(self._study)}.issuperset(
            old.about.get("sides", [])
        )

    def _lost_events(self, old: Provenance, columns: list[str], rows: Rows) -> bool:
        """Outcomes have shrunk, and not because events were corrected: a file of them, or their first dates, went."""
        first = rows.event_dates.first
        starts_later = (
            first is not None and str(first) > old.about.get("first_event", "") and first > (self._day or date.min)
        )
        for name in (f"outcome:{name}" for name in self._study.events.outcomes):
            if name in columns:
                total = f"select coalesce(sum(abs({quoted(name)})), 0) from"
                now, before = (self._warehouse.rows(f"{total} {view}")[0][0] for view in ("new_rows", "stored_rows"))
                if now < before * (1 - 1e-9) and (starts_later or not now or self._a_side_file_is_gone(old)):
                    return True
        return False

    def _model_that_lost_predictions(self, old: Provenance, columns: list[str]) -> str | None:
        a_file_is_gone = self._a_side_file_is_gone(old)
        new_rows, old_rows = self._count("new_rows"), self._count("stored_rows")
        for model in (name for name, settings in self._study.models.items() if settings.path):
            prefixes = tuple(field.name for field in prediction_fields(self._study, model))
            for column in (name for name in columns if name.startswith(prefixes)):
                now, before = (self._count(view, quoted(column)) for view in ("new_rows", "stored_rows"))
                if now < before and new_rows - now > old_rows - before and (a_file_is_gone or not now):
                    return model
        return None

    def _files_gone(self, old: Provenance, files: list[str], columns: list[str]) -> str | None:
        """Files whose rows have not come back under other names, as they do when a job writes a day again."""
        study, recorded = self._study, old.about.get("files")
        lacking = self._count("stored_rows") - self._count("new_rows")
        if "unit" in columns:
            lacking = self._count("(from stored_rows anti join new_rows using (unit))")
        if recorded is None:  # format 1 does not say where its rows came from
            return "some of this day's stored rows" if lacking > 0 else None
        listed = {file_name(study, file.url) for file in list_files(study, study.data.path)}
        gone = [name for name in recorded if name not in listed]
        has_new_files = not set(recorded).issuperset(files)
        about_as_many = self._count("stored_rows") * len(gone) / max(len(recorded), 1)
        return listing(gone) if gone and lacking > (about_as_many / 2 if has_new_files else 0) else None

    def _keep(self, source: str, why: str) -> None:
        day = day_name(self._day)
        if not self._old:
            if self._store.read_bytes(self._entry.name) is None:
                raise NoRowsError(f"The input has no rows for {day}." if self._day else "The input has no rows.")
            raise InputError(
                f"{self._store.url(self._entry.name)} is damaged, and the input no longer holds that day. Restore "
                "one of them, or list the day in data.skip_dates."
            )
        cure = "Deliver the day again, change the setting back, or list the day in data.skip_dates."
        refuse(f"{day}: {why.lower()}, and its stored rows {fault}. {cure}" for fault in self._misfits(self._old))
        about = self._old.about | {"source": source, "kept": f"{why}, so its stored rows are used."}
        self._write("stored_rows", self._old.input, about)

    def _misfits(self, old: Provenance) -> Iterator[str]:
        """Why stored rows cannot serve the study as it now is."""
        study, columns = self._study, self._warehouse.column_names("stored_rows")
        for name, source in _sources(study).items():
            is_held = name in columns or (name.startswith("prediction:") and any(c.startswith(name) for c in columns))
            if not is_held or old.about.get("columns", {}).get(name, source) != source:
                yield f"lack the column {source!r}"
        if study.data.arm and "arm" in columns:
            counts = count_spellings(self._warehouse, "stored_rows", study.data.arm, "The store")
            if unknown := counts.keys() - find_arms(study, counts).spellings.keys():
                yield f"have the arm {listing(sorted(unknown))}, which the study does not name"

    def _write(self, view: str, version: str, about: dict[str, Any]) -> None:
        about = about | {"columns": about.get("columns", {}) | _sources(self._study)}
        new = self._graph.provenance(DAY, ROWS, {day_name(self._day): version}, about)
        if self._old and new == replace(self._old, version=new.version):
            return
        supersede(self._store, self._entry, new)
        rows = self._warehouse.connection.sql(f"from {view}").to_arrow_reader(_ROW_GROUP)
        self._store.write(self._entry.name, lambda draft: write_parquet(draft, rows, new), durable=True)
