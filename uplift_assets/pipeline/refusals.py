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


def standing(store: Store, span: Span = DAY, asset: str = ROWS) -> dict[Day, Refusal]:
    folder = _folder(span, asset)
    notes = {iso_day(name): store.recall(f"{folder}/{name}") for name in store.listing(f"{STATE}/{folder}")}
    return {day: Refusal(*(note[key] for key in Refusal._fields)) for day, note in notes.items() if note}
