"""What the store no longer needs: caches, spare copies of plotly, and reports and rows beyond their retention."""

from datetime import date
from typing import NamedTuple

from uplift_assets.inputs.files import iso_day
from uplift_assets.pipeline.graph import REPORT, ROWS, Graph
from uplift_assets.pipeline.inventory import DAMAGED, Inventory
from uplift_assets.pipeline.plan import Request, first_kept_report, first_kept_rows, make_plan
from uplift_assets.pipeline.provenance import own_input
from uplift_assets.pipeline.reports import SIZE_OF_PLOTLY, sharing_plotly, with_own_plotly
from uplift_assets.pipeline.spans import DAY, day_name
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.pipeline.superseded import SUPERSEDED


class Spare(NamedTuple):
    totals: list[Entry]
    reports: list[Entry]
    rows: list[Entry]  # with the days' sums by client, which hold ids
    to_repack: list[Entry]  # reports that have a plotly of their own and are not the latest, or the reverse


def _spare_totals(graph: Graph, stored: Inventory) -> list[Entry]:
    """By default those that take more room than a day's rows, which are then so few that they are soon summed again.

    The latest may take as much as its whole window's.
    """
    keep, latest = graph.study.schedule.keep_totals, stored.latest(graph.longest, "verdicts")
    caches = {(span, a.name) for span, assets in graph.assets.items() for a in assets.values() if a.is_cache}
    spare = []
    for entry in (each for each in stored.files if (each.span, each.table) in caches):
        verdict = stored.files.get(entry._replace(table="verdicts"))
        if not (verdict and entry.day and latest and _have_served(graph, stored, entry, own_input(verdict.input))):
            continue
        if keep:
            is_spare = (latest - entry.day).days >= keep
        else:
            is_latest = entry.span == graph.longest and entry.day == latest
            days = graph.own_days(entry.span if is_latest else DAY, entry.day)
            is_spare = stored.sizes[entry] > sum(stored.sizes.get(Entry(DAY, ROWS, day), 0) for day in days)
        spare += [entry] if is_spare else []
    return spare


def _have_served(graph: Graph, stored: Inventory, cache: Entry, verdicts_input: str) -> bool:
    """A run that is under way may be about to read them."""
    totals = stored.files.get(cache._replace(table=graph.method.totals_asset))
    return not totals or totals.input == verdicts_input


def _spare_rows(graph: Graph, stored: Inventory) -> list[Entry]:
    """Not those that a result which is still to be made rests on."""
    first = first_kept_rows(graph, stored)
    tables = {ROWS, *(name for name, aggregate in graph.method.aggregates.items() if aggregate.is_by_client)}
    old = [each for each in stored.files if each.table in tables and each.span == DAY and (each.day or first) < first]
    if not old:
        return []
    plan = make_plan(graph, {}, stored, Request(date.max, unattended=True))
    unmade = [*(node for task in plan.tasks for node in task.nodes), *plan.waiting, *plan.held]
    needed = {day for node in unmade for day in graph.days(node)}
    return [entry for entry in old if entry.day not in needed]


def find_spare(graph: Graph, stored: Inventory) -> Spare:
    reports = [entry for entry in stored.files if entry.table == REPORT and entry.day]
    latest = Entry(graph.longest, REPORT, stored.latest(graph.longest, REPORT))
    first = first_kept_report(graph, latest.day)
    expired = [entry for entry in reports if entry.day and entry.day < first]
    to_repack = [
        entry
        for entry in reports
        if (stored.sizes[entry] > SIZE_OF_PLOTLY) != (entry == latest)
        and stored.files[entry] != DAMAGED
        and entry not in expired
    ]
    return Spare(_spare_totals(graph, stored), expired, _spare_rows(graph, stored), to_repack)


def remove_spare(graph: Graph, store: Store, stored: Inventory) -> Spare:
    spare = find_spare(graph, stored)
    for entry in [*spare.totals, *spare.reports, *spare.rows]:
        for name in dict.fromkeys([entry.name, entry.provenance_name]):
            store.remove(name)
    if days := {entry.day for entry in spare.rows}:
        for name in store.listing(f"{SUPERSEDED}/{ROWS}"):
            if iso_day(name[:10]) in days:
                store.remove(f"{SUPERSEDED}/{ROWS}/{name}")
    for entry in spare.to_repack:
        _repack(store, entry, is_latest=stored.sizes[entry] <= SIZE_OF_PLOTLY)
    return spare


def _repack(store: Store, entry: Entry, *, is_latest: bool) -> None:
    with store.lock(entry.span.name, REPORT, day_name(entry.day)):
        if (provenance := store.provenance(entry)) and (content := store.read_bytes(entry.name)):
            page = content.decode()
            page = with_own_plotly(store, page) if is_latest else sharing_plotly(store, entry, page)
            store.write_text(entry, page, provenance)
