"""The `trial_rows` step: a day's input validated into the store. Input that disappears is not a correction."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from uplift_assets.errors import DiskError, InputError, NoRowsError, listing, refuse
from uplift_assets.inputs.arms import count_spellings, find_arms
from uplift_assets.inputs.events import events_source, refuse_missing_events
from uplift_assets.inputs.fields import prediction_fields, trial_fields
from uplift_assets.inputs.history import mature_dates
from uplift_assets.inputs.rows import Rows, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline import refusals
from uplift_assets.pipeline.arrivals import Arrival, file_name, find_arrivals
from uplift_assets.pipeline.digests import are_the_same_rows, rough_digests, rows_version
from uplift_assets.pipeline.disappearance import Change, event_sources, side_names
from uplift_assets.pipeline.erased import is_not_erased
from uplift_assets.pipeline.graph import ROWS, Graph, Node
from uplift_assets.pipeline.polling import poll, remember
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.spans import DAY, Day, day_name
from uplift_assets.pipeline.store import Entry, Store, write_parquet
from uplift_assets.pipeline.superseded import supersede
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.totals.clients import id_column
from uplift_assets.warehouse.database import Warehouse, file_list, warehouse_for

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


def has_no_rows(graph: Graph, store: Store, day: Day) -> bool:
    """As `trial_rows` last found. A day that was never run may have some."""
    is_stored = store.size(Entry(DAY, ROWS, day).name) is not None
    return day in graph.study.data.skip_dates or (not is_stored and bool(store.recall(_empty_note(day))))


def _empty_note(day: Day) -> str:
    return f"empty/{day_name(day)}"


def publish_rows(graph: Graph, store: Store, day: Day) -> StoredRows:
    """A refused day keeps its stored rows, but nothing reads them while the refusal stands."""
    node, study = Node(DAY, ROWS, day), graph.study_on(DAY, day)
    if day in graph.study.data.skip_dates:
        raise NoRowsError(f"{day} is in data.skip_dates.")
    with store.lock(DAY.name, ROWS, day_name(day)):
        for _ in range(_TRIES):
            arrival = _arrival(graph, store, day)
            try:
                with warehouse_for(study) as warehouse:
                    _Delivery(graph, store, warehouse, day).publish(arrival)
            except NoRowsError:
                refusals.clear(store, node)
                raise
            except InputError as error:
                if not isinstance(error, DiskError):
                    seen = _polled_arrival(graph, store, day) if study.data.query else arrival
                    refusals.record(store, node, graph.recipe(node).digest, seen.digest if seen else "", error)
                raise
            refusals.clear(store, node)
            # Another run may have stored newer input while this one read the older.
            if study.data.query or _arrival(graph, store, day) == arrival:
                break
        entry = Entry(DAY, ROWS, day)
        provenance = store.provenance(entry)
        assert provenance
        with store.parquet(entry.name) as file:
            return StoredRows(provenance, file.metadata.num_rows, file.schema_arrow)


def _arrival(graph: Graph, store: Store, day: Day) -> Arrival | None:
    """A query is run only once, to be read, unless it must also show how far it reaches."""
    study = graph.study
    if not study.data.query:
        return find_arrivals(graph, store).get(day)
    if not (study.days_to_mature and day):
        return Arrival()
    known = find_arrivals(graph, store).get(day)
    return known if known and known.is_mature else _polled_arrival(graph, store, day)


def _polled_arrival(graph: Graph, store: Store, day: Day) -> Arrival | None:
    poll(graph, store, Dates(day, None if graph.study.days_to_mature else day))
    return find_arrivals(graph, store).get(day)


def _sources(study: Study) -> dict[str, str]:
    """The user's column behind each stored one, or behind each family of predictions."""
    fields = trial_fields(study) + [field for name in study.models for field in prediction_fields(study, name)]
    return {field.name: field.source for field in fields} | event_sources(study)


class _Delivery:
    """A day's input beside what is stored of it: the views `new_rows` and `stored_rows`."""

    def __init__(self, graph: Graph, store: Store, warehouse: Warehouse, day: Day) -> None:
        self._graph, self._study, self._store, self._warehouse = graph, graph.study_on(DAY, day), store, warehouse
        self._day, self._node, self._entry = day, Node(DAY, ROWS, day), Entry(DAY, ROWS, day)
        self._old = store.provenance(self._entry, verify=True)
        if self._old:
            warehouse.define("stored_rows", select_stored(warehouse, store, [day]))

    def publish(self, arrival: Arrival | None) -> None:
        rows = self._read(arrival) if arrival else None
        source = self._source() if rows else ""
        if self._study.data.query:
            remember(self._graph, self._store, self._day, source)
        if rows is None:
            self._keep("", "The input no longer holds this day")
            return
        if not self._old:  # else the stored rows are kept
            refuse_missing_events(self._warehouse, self._study, rows.event_reach)
        elif self._study.data.query and self._differs_only_by_rounding(self._old, source):
            return
        self._warehouse.define(
            "new_rows", f"from trial_rows where {is_not_erased(self._store, id_column(self._study))}"
        )
        if not self._warehouse.count("new_rows"):
            raise InputError(f"Every client of {day_name(self._day)} was erased. List the day in data.skip_dates.")
        files = [file_name(self._study, url) for url in arrival.files] if arrival else []
        is_whole = self._warehouse.count("new_rows") == self._warehouse.count("trial_rows")
        version = source if is_whole and not self._study.data.query else rows_version(self._warehouse, "new_rows")
        if self._old and version == rows_version(self._warehouse, "stored_rows"):
            version = self._old.input  # the same rows, even if DuckDB's hash has changed since
        elif self._old and (
            why := Change(self._study, self._warehouse, self._day, self._old, files, rows.event_reach).what_is_gone()
        ):
            self._keep(source, why)
            return
        elif self._old:
            refuse_missing_events(self._warehouse, self._study, rows.event_reach._replace(starts_abruptly=False))
        event_dates = [day and str(day) for day in (rows.event_reach.first, rows.event_reach.last)]
        about = {"source": source, "files": files, "sides": side_names(self._study), "event_dates": event_dates}
        self._write("new_rows", version, about | {"unmatched": rows.unmatched})

    def _source(self) -> str:
        """The digest by which the input is compared with these rows."""
        if self._study.data.query:
            return rough_digests(self._warehouse, "trial_rows", by_day=False)[day_name(None)]
        return rows_version(self._warehouse, "trial_rows")

    def _differs_only_by_rounding(self, old: Provenance, source: str) -> bool:
        is_current = old.settings == self._graph.recipe(self._node).digest
        return is_current and are_the_same_rows(old.about.get("source"), source)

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

    def _keep(self, source: str, why: str) -> None:
        day = day_name(self._day)
        if not self._old:
            if self._store.read_bytes(self._entry.name) is None:
                was_summed = self._store.size(self._entry._replace(table="metrics").name) is not None
                self._store.note(_empty_note(self._day), None if was_summed else True)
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
        new = self._graph.provenance(self._node, {day_name(self._day): version}, about)
        if self._old and new == replace(self._old, version=new.version):
            return
        supersede(self._store, self._entry, new)
        rows = self._warehouse.connection.sql(f"from {view}").to_arrow_reader(_ROW_GROUP)
        self._store.write(self._entry.name, lambda draft: write_parquet(draft, rows, new), durable=True)
