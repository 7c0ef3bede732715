"""Running a step so that its files come from one whole set of parents, whoever else is writing."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uplift_assets.errors import DiskError, InputError, listing
from uplift_assets.pipeline import refusals
from uplift_assets.pipeline.graph import POLICY, REPLICATES, ROWS, VERDICT, Graph, Node
from uplift_assets.pipeline.inventory import doubt
from uplift_assets.pipeline.provenance import SKIPPED, Provenance, earlier_window, input_digest
from uplift_assets.pipeline.rows import has_no_rows
from uplift_assets.pipeline.spans import Day, Span, day_name
from uplift_assets.pipeline.steps import STEPS, Made, Parents, ParquetContent
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.pipeline.superseded import supersede
from uplift_assets.results.checking import check_findings, findings_in, together
from uplift_assets.results.checks import Finding

_TRIES = 5


class NotReadyError(InputError):
    """A parent is missing, refused or out of date."""


class EmptySpan(NotReadyError):
    """None of the days has rows, which is no failure: later windows go on without them."""


class _ParentsChanged(Exception):
    pass


class Published(NamedTuple):
    made: Made
    provenances: dict[str, Provenance]  # by asset


def _title(node: Node) -> str:
    name = "/".join([*node.span.folder, node.asset])
    return f"{name} of {node.day}" if node.day else name


def find_parents(graph: Graph, store: Store, node: Node, parents: list[Node]) -> Parents:
    """Raises NotReadyError unless they were all made under today's settings, from the same rows."""
    days = [day for day in graph.days(node) if day not in graph.study.data.skip_dates]
    if refused := sorted(str(day or "the input") for day in set(refusals.refused_days(store)) & set(days)):
        raise NotReadyError(f"Held: {listing(refused)} failed validation. Correct it, and this runs again.")
    files: dict[Entry, Provenance] = {}
    for parent in parents:
        for entry in graph.entries(parent):
            found = store.provenance(entry)
            is_daily = parent.span != node.span or parent.asset == ROWS
            if found is None and is_daily and _has_no_rows(store, entry):
                continue
            if found is None:
                raise NotReadyError(f"{_title(parent)} is missing or damaged. Materialize it first.")
            if found.settings != graph.recipe(parent).digest:
                raise NotReadyError(f"{_title(parent)} was made under other settings. Materialize it first.")
            files[entry] = found
    return Parents(graph, store, node.span, node.day, files | _earlier_replicates(graph, store, node, parents))


def _earlier_replicates(graph: Graph, store: Store, node: Node, parents: list[Node]) -> dict[Entry, Provenance]:
    """Those that can be used. A running verdict goes on without the others, and says so."""
    if node.asset != VERDICT or node._replace(asset=REPLICATES) not in parents:
        return {}
    found = {each: store.provenance(Entry(*each)) for each in graph.earlier_windows(node.day)}
    return {
        Entry(*each): provenance
        for each, provenance in found.items()
        if provenance and provenance.about["question"] == graph.recipe(each).question
    }


def _has_no_rows(store: Store, entry: Entry) -> bool:
    """A day's file is rightly absent only if the day's rows are too."""
    return all(store.read_bytes(each.name) is None for each in (entry, entry._replace(table=ROWS)))


def days_behind(parents: Parents, node: Node) -> dict[str, str]:
    """The version of each day's rows, on which every parent must agree."""
    graph, by_table = parents.graph, dict[str, dict[str, str]]()
    for entry, provenance in parents.files.items():
        is_earlier = entry.table == REPLICATES and entry.day != node.day
        behind = {earlier_window(entry.day): provenance.input} if is_earlier else provenance.days
        by_table.setdefault(entry.table, {}).update(behind)
    tables = {entry.table: parent for parent in graph.parents(node) for entry in graph.entries(parent)}
    if not tables or tables.keys() - by_table.keys():
        name, dates = graph.asset(node).parents[0].asset, graph.dates(node.span, node.day)
        raise NotReadyError(f"No {name} is stored for {dates}. Materialize it first.")
    days = {day: version for table in tables for day, version in by_table[table].items()}
    days |= {day_name(day): SKIPPED for day in graph.days(node) if day in graph.study.data.skip_dates}
    for table, parent in tables.items():
        is_for_the_span = parent.span == node.span and parent.asset != ROWS
        for day in map(day_name, graph.days(parent if is_for_the_span else node)):
            if by_table[table].get(day, None if is_for_the_span else _skipped(days, day)) != days.get(day):
                raise NotReadyError(
                    f"The parents of {_title(node)} were made from different rows. Materialize them again."
                )
    return days


def _skipped(days: dict[str, str], day: str) -> str | None:
    return SKIPPED if days.get(day) == SKIPPED else None


def refuse_an_empty_span(graph: Graph, store: Store, span: Span, day: Day) -> None:
    if day and all(has_no_rows(graph, store, each) for each in reversed(graph.own_days(span, day))):
        raise EmptySpan(f"There are no rows for {graph.dates(span, day)}, so nothing is stored.")


def publish(graph: Graph, store: Store, nodes: list[Node]) -> Published:
    """The nodes are siblings. A run that finds its parents replaced, even after it has written, starts again."""
    first = nodes[0]
    refuse_an_empty_span(graph, store, first.span, first.day)
    wanted = list(dict.fromkeys(parent for node in nodes for parent in graph.parents(node)))
    with store.lock(first.span.name, graph.asset(first).step, day_name(first.day)):
        for _ in range(_TRIES):
            parents = find_parents(graph, store, first, wanted)
            with suppress(_ParentsChanged):
                return _try(parents, nodes, wanted)
    raise NotReadyError(f"The parents of {_title(first)} keep changing. Run it again once they have settled.")


def _try(parents: Parents, nodes: list[Node], wanted: list[Node]) -> Published:
    graph, store = parents.graph, parents.store
    days = {node: days_behind(parents, node) for node in nodes}

    def check_parents() -> None:
        if find_parents(graph, store, nodes[0], wanted).files != parents.files:
            raise _ParentsChanged

    def fill(entry: Entry, content: ParquetContent, provenance: Provenance, draft: Path) -> None:
        content(draft, provenance)
        if entry.table == graph.method.totals_asset:  # which reads its rows while it is written
            check_parents()
        supersede(store, entry, provenance)

    provenances = {}
    try:
        with STEPS[graph.asset(nodes[0]).step](parents) as made:
            check_parents()
            for node in nodes:
                provenances[node.asset] = provenance = graph.provenance(node, days[node], made.about)
                for entry in reversed(graph.entries(node)):  # the main table last
                    content = made.contents[entry.table]
                    if callable(content):
                        store.write(entry.name, partial(fill, entry, content, provenance))
                    else:
                        supersede(store, entry, provenance)
                        store.write_text(entry, content, provenance)
                refusals.clear(store, node)
                if node.asset == VERDICT and POLICY not in graph.assets[node.span]:
                    _withdraw_policy(store, Entry(node.span, POLICY, node.day), provenance)
    except (_ParentsChanged, NotReadyError, DiskError):
        raise
    except Exception as error:
        check_parents()
        if damaged := [entry for entry in parents.files if not store.provenance(entry, verify=True)]:
            doubt(store, damaged)
            raise NotReadyError(f"{store.url(damaged[0].name)} is damaged. A backfill makes it again.") from None
        if isinstance(error, InputError):
            for node in nodes:
                recipe = graph.recipe(node)
                refusals.record(store, node, recipe.digest, input_digest(days[node]), error)
        raise
    check_parents()
    return Published(made, provenances)


def _withdraw_policy(store: Store, entry: Entry, verdict: Provenance) -> None:
    """Where the settings no longer have a policy, an earlier one must not stay beside the new verdict."""
    if store.read_bytes(entry.name) is not None:
        supersede(store, entry, verdict)
        store.write_text(entry, None, verdict)


def judge_stored(graph: Graph, store: Store, span: Span, day: Day) -> dict[str, list[Finding]]:
    """The findings that the verdict rests on, by check."""
    node = Node(span, graph.method.totals_asset, day)
    refuse_an_empty_span(graph, store, span, day)
    if store.size(Entry(*node).name) is None:  # they are a cache
        decision = node._replace(asset=graph.decision_of(span))
        return findings_in(find_parents(graph, store, decision, [decision]).table("checks"))
    parents = find_parents(graph, store, node, [node])
    (totals,) = parents.files.values()
    aggregates = [store.provenance(Entry(span, name, day)) for name in graph.method.aggregates]
    own_days = [day_name(each) for each in graph.own_days(span, day)]
    if any(found.days.get(name) != totals.days.get(name) for found in aggregates if found for name in own_days):
        raise NotReadyError(f"{_title(node)} was made from other rows. Materialize it first.")
    return together(check_findings(graph.method, parents.summed()))
