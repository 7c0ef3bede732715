"""Input that a step has refused. Until it changes, it is not tried again unattended, and what needs it waits."""

from typing import NamedTuple

from uplift_assets.errors import InputError
from uplift_assets.inputs.files import iso_day
from uplift_assets.pipeline.graph import ROWS, Node
from uplift_assets.pipeline.spans import DAY, Day, Span, day_name
from uplift_assets.pipeline.store import STATE, Store


class Refusal(NamedTuple):
    settings: str
    input: str
    faults: list[str]


def _folder(span: Span, asset: str) -> str:
    return "/".join(["refused", *span.folder, asset])


def record(store: Store, node: Node, settings: str, rows: str, error: InputError) -> None:
    refusal = Refusal(settings, rows, list(error.without_ids().faults))
    store.note(f"{_folder(node.span, node.asset)}/{day_name(node.day)}", refusal._asdict())


def clear(store: Store, node: Node) -> None:
    store.note(f"{_folder(node.span, node.asset)}/{day_name(node.day)}", None)


def _recall(store: Store, name: str) -> Refusal | None:
    note = store.recall(name)
    return note and Refusal(*(note[key] for key in Refusal._fields))


def refused_days(store: Store) -> list[Day]:
    return [iso_day(name) for name in store.listing(f"{STATE}/{_folder(DAY, ROWS)}")]


def every(store: Store, spans: list[Span]) -> dict[Node, Refusal]:
    by_folder, found = {tuple(span.folder): span for span in spans}, {}
    for name in store.every_file(f"{STATE}/refused"):
        _, _, *folder, asset, day = name.split("/")
        if tuple(folder) in by_folder and (refusal := _recall(store, name.removeprefix(f"{STATE}/"))):
            found[Node(by_folder[tuple(folder)], asset, iso_day(day))] = refusal
    return found
