"""The latest verdict, and whether it still holds. A partitioned asset shows only whichever partition ran last."""

from typing import NamedTuple

from uplift_assets.errors import listing
from uplift_assets.pipeline.arrivals import unreadable_days
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import LATEST, ROWS, VERDICT, Graph, Node
from uplift_assets.pipeline.inventory import Inventory
from uplift_assets.pipeline.polling import last_polled
from uplift_assets.pipeline.spans import day_name
from uplift_assets.pipeline.store import Entry, Store


class Latest(NamedTuple):
    node: Node | None  # of the latest verdict, unless it is stale
    doubts: list[str]  # why it may not be today's answer
    version: str

    def is_shown(self, store: Store) -> bool:
        return bool(store.recall(LATEST) == self.version)

    def note_as_shown(self, store: Store) -> None:
        store.note(LATEST, self.version)


def find_latest(graph: Graph, store: Store, stored: Inventory) -> Latest:
    node = Node(graph.longest, VERDICT, stored.latest(graph.longest, "verdicts"))
    held, doubts = stored.files.get(Entry(node.span, "verdicts", node.day)), []
    is_current = bool(held and held.settings == graph.recipe(node).digest)
    if not held:
        doubts.append("There is no verdict yet. `uplift-assets backfill` makes one.")
    elif not is_current:
        doubts.append(
            f"Stale: the verdict of {node.day} is from other settings or code. `uplift-assets backfill` redoes it."
        )
    refused = {day_name(each.day): refusal for each, refusal in stored.refusals.items() if each.asset == ROWS}
    skipped = set(map(str, graph.study.data.skip_dates))
    if bad := sorted({*refused, *unreadable_days(store)} - skipped):
        why = next((f" {refused[day].faults[0]}" for day in bad if day in refused), "")
        doubts.append(
            f"Waiting on {listing(bad)}, whose input is invalid: every window that holds such a day stays as it was, "
            f"or is not made.{why} Correct the day, or list it in data.skip_dates."
        )
    for each, refusal in stored.refusals.items():
        if each.span == node.span and each.asset != ROWS and day_name(each.day) >= str(node.day or ""):
            doubts.append(f"The window to {each.day} cannot be evaluated. {refusal.faults[0]}")
    if graph.study.data.query:
        doubts += last_polled(graph, store).faults[:1]
    return Latest(node if is_current else None, doubts, digest(node.day, held, doubts))
