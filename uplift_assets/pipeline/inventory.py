"""What the store holds. A file is read, to see that it is whole, only when its size or time has changed."""

from pathlib import PurePosixPath
from typing import Any, NamedTuple

from uplift_assets.inputs.files import iso_day
from uplift_assets.pipeline import refusals
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import HISTORY, Graph, Node
from uplift_assets.pipeline.spans import DAY, Span, day_name
from uplift_assets.pipeline.store import Entry, Store

_NOTE = "inventory"
_SIGNS_OF_CHANGE = ("size", "mtime", "created", "ETag", "etag", "LastModified", "last_modified", "updated")


class Held(NamedTuple):
    """The part of a file's provenance that decides whether it is out of date."""

    settings: str
    input: str
    source: str | None = None  # of rows: a digest of the input that they were last compared with
    rows: str | None = None  # the version of its own day's rows
    is_kept: bool = False  # of rows: some of their input has gone


DAMAGED = Held("", "")


class Inventory(NamedTuple):
    files: dict[Entry, Held]
    refusals: dict[Node, refusals.Refusal]


def _signatures(store: Store, span: Span, table: str) -> dict[Entry, str]:
    example, found = Entry(span, table, None), dict[Entry, list[Any]]()
    for name in dict.fromkeys([example.name, example.provenance_name]):
        for file, details in store.listing(name.rsplit("/", 1)[0]).items():
            entry = Entry(span, table, iso_day(PurePosixPath(file).stem))
            if entry.name.endswith(f"/{file}"):
                found.setdefault(entry, []).append([details.get(sign) for sign in _SIGNS_OF_CHANGE])
    return {entry: digest(signs) for entry, signs in found.items()}


def _read(store: Store, entry: Entry) -> Held:
    found = store.provenance(entry, verify=True)
    if not found:
        return DAMAGED
    own_rows = found.days.get(day_name(entry.day))
    return Held(found.settings, found.input, found.about.get("source"), own_rows, "kept" in found.about)


def take_inventory(graph: Graph, store: Store) -> Inventory:
    assets = [(span, asset) for span, by_name in graph.assets.items() for asset in by_name.values()]
    signatures = _signatures(store, DAY, HISTORY)
    for span, asset in assets:
        for table in asset.tables:
            signatures |= _signatures(store, span, table)
    known, files = store.recall(_NOTE) or {}, {}
    for entry, signature in signatures.items():
        seen, held = known.get(entry.name, (None, None))
        files[entry] = Held(*held) if seen == signature else _read(store, entry)
    note = {entry.name: [signatures[entry], list(held)] for entry, held in files.items()}
    if note != known:
        store.note(_NOTE, note)
    refused = {
        Node(span, asset.name, day): refusal
        for span, asset in assets
        for day, refusal in refusals.standing(store, span, asset.name).items()
    }
    return Inventory(files, refused)


def doubt(store: Store, entries: list[Entry]) -> None:
    """Have these files read again next time: a disk can spoil one and leave its size and time alone."""
    names = {entry.name for entry in entries}
    store.note(_NOTE, {name: seen for name, seen in (store.recall(_NOTE) or {}).items() if name not in names})
