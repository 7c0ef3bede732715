"""The `history` step. Each fortnight's sums are noted, so that a new day reads only the scores of its own."""

from typing import Any

import pandas as pd

from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import HISTORY, Graph, Node
from uplift_assets.pipeline.inventory import Held, Inventory
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.spans import DAY
from uplift_assets.pipeline.steps import result_table
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.results.history import history_sums, history_table
from uplift_assets.results.tables import main_rows, records

ENTRY = Entry(DAY, HISTORY, None)
_DAYS_PER_NOTE = 14


def _parents(graph: Graph, stored: Inventory) -> dict[int, dict[Entry, str]]:
    """The inputs of the scores, by fortnight. Those made under other settings cannot be averaged with today's."""
    found: dict[int, dict[Entry, str]] = {}
    for entry, held in stored.files.items():
        is_score = entry.table == "metrics" and entry.day
        if is_score and entry.day and held.settings == graph.recipe(Node(entry.span, "scores", entry.day)).digest:
            found.setdefault(entry.day.toordinal() // _DAYS_PER_NOTE, {})[entry] = f"{held.settings} {held.input}"
    return dict(sorted(found.items()))


def _version(graph: Graph, scores: dict[Entry, str]) -> str:
    return digest(graph.history_recipe, {entry.name: version for entry, version in scores.items()})


def wanted_history(graph: Graph, stored: Inventory) -> Held | None:
    """None where there are no scores to make it of."""
    versions = [_version(graph, scores) for scores in _parents(graph, stored).values()]
    return Held(graph.history_recipe, digest(versions)) if versions else None


def _sums(graph: Graph, store: Store, scores: dict[Entry, str]) -> list[dict[str, Any]]:
    by_study: dict[int, list[Entry]] = {}
    for entry in scores:
        by_study.setdefault(id(graph.study_on(entry.span, entry.day)), []).append(entry)
    sums = []
    for entries in by_study.values():
        periods = [main_rows(store.read(each)).assign(span=each.span.name, date=str(each.day)) for each in entries]
        study = graph.study_on(entries[0].span, entries[0].day)
        sums += records(history_sums(study, graph.method.metrics, pd.concat(periods, ignore_index=True)))
    return sums


def publish_history(graph: Graph, store: Store, stored: Inventory) -> tuple[pd.DataFrame, Provenance] | None:
    if not (wanted := wanted_history(graph, stored)):
        return None
    provenance, sums = Provenance(wanted.settings, wanted.input, graph.study.name), []
    if stored.files.get(ENTRY) == wanted:
        return store.read(ENTRY), provenance
    for fortnight, scores in _parents(graph, stored).items():
        name, version = f"{HISTORY}/{fortnight}", _version(graph, scores)
        note = store.recall(name)
        if not note or note["version"] != version:
            store.note(name, note := {"version": version, "sums": _sums(graph, store, scores)})
        sums += note["sums"]
    history = history_table(sums)
    store.write(ENTRY.name, lambda draft: result_table(HISTORY, history, draft, provenance))
    return history, provenance
