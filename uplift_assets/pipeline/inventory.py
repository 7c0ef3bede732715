"""What the store holds. A file is read, to see that it is whole, only when its size or time has changed."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from uplift_assets.inputs.files import iso_day
from uplift_assets.pipeline import refusals
from uplift_assets.pipeline.graph import HISTORY, Graph, Node
from uplift_assets.pipeline.spans import DAY, Day, Span, day_name
from uplift_assets.pipeline.store import Entry, Store

_NOTE = "inventory"


class Held(NamedTuple):
    """The part of a file's provenance that decides whether it is out of date."""

    settings: str
    input: str
    source: str | None = None  # of rows: a digest of the input that they were last compared with
    rows: str | None = None  # the version of its own day's rows
    is_kept: bool = False  # of rows: some of their input has gone
    question: str | None = None  # of `replicates`


DAMAGED = Held("", "")


class Inventory(NamedTuple):
    files: dict[Entry, Held]
    refusals: dict[Node, refusals.Refusal]
    sizes: dict[Entry, int]

    def latest(self, span: Span, table: str) -> date | None:
        days = (entry.day for entry in self.files if entry.table == table and entry.span == span)
        return max(filter(None, days), default=None)


@cache
def _day_of(file: str, suffix: str) -> Day | str:
    """Of a file in a table's folder. One that is not ours gives its name."""
    day = iso_day(file.removesuffix(suffix))
    return day if file == day_name(day) + suffix else file


def _read(store: Store, entry: Entry) -> Held:
    found = store.provenance(entry, verify=True)
    if not found:
        return DAMAGED
    about, own_rows = found.about, found.days.get(day_name(entry.day))
    return Held(found.settings, found.input, about.get("source"), own_rows, "kept" in about, about.get("question"))


@contextmanager
def collector_paused() -> Iterator[None]:
    """A year's files make so many small tuples that Python would search all of Dagster's objects for garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def take_inventory(graph: Graph, store: Store) -> Inventory:
    tables = [(span, table) for span, by_name in graph.assets.items() for a in by_name.values() for table in a.tables]
    stored = Inventory({}, refusals.every(store, graph.spans), {})
    known, note = store.recall(_NOTE) or {}, dict[str, dict[str, list[Any]]]()
    for span, table in [(DAY, HISTORY), *tables]:
        example = Entry(span, table, None)
        folder, _, suffix = example.name.rpartition("/all")
        signatures = own = store.signatures(folder)
        if not example.is_parquet:
            beside = store.signatures(example.provenance_name.rpartition("/")[0])
            signatures = {file: f"{own.get(file)} {beside.get(file)}" for file in beside | own}
        seen, now = known.get(folder, {}), note.setdefault(folder, {})
        for file, signature in signatures.items():
            if not isinstance(day := _day_of(file, suffix), str):
                entry, was = Entry(span, table, day), seen.get(file)
                now[file] = was if was and was[0] == signature else [signature, *_read(store, entry)]
                stored.files[entry] = Held._make(now[file][1:])
                stored.sizes[entry] = int(own.get(file, "0").partition(" ")[0])
    if note != known:
        store.note(_NOTE, note)
    return stored


def doubt(store: Store, entries: list[Entry]) -> None:
    """Have these files read again next time: a disk can spoil one and leave its size and time alone."""
    known = store.recall(_NOTE) or {}
    for entry in entries:
        folder, _, file = entry.name.rpartition("/")
        known.get(folder, {}).pop(file, None)
    store.note(_NOTE, known)
