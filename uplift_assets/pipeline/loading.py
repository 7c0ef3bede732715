"""Our assets as ordinary inputs of other people's."""

import json
from datetime import date
from typing import Any

import dagster as dg
import pandas as pd

from uplift_assets.errors import DiskError, InputError, listing
from uplift_assets.pipeline.failures import plain_failures
from uplift_assets.pipeline.graph import LATEST, POLICY, VERDICT, Graph, Node
from uplift_assets.pipeline.publishing import find_parents
from uplift_assets.pipeline.spans import day_name
from uplift_assets.pipeline.steps import Parents
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.results.result import failed_checks
from uplift_assets.uplift.policy.policy import Policy

LOADED = ("curves", "scores", "intervals", VERDICT, POLICY)


def load(graph: Graph, store: Store, node: Node) -> pd.DataFrame | Policy:
    """An asset's main table, or its policy. Only what is up to date, and no decision from a trial that failed a check.

    A blocking check would hold only within its own run, and would also stop the report that explains it.
    """
    if node.asset == LATEST:
        node = Node(node.span, VERDICT, max(filter(None, store.days(node.span, "verdicts")), default=None))
    if node.asset in (VERDICT, POLICY):
        verdict = node._replace(asset=VERDICT)
        _refuse_a_failed_trial(find_parents(graph, store, verdict, [verdict]))
    stored, table = find_parents(graph, store, node, [node]), graph.asset(node).tables[0]
    if node.asset != POLICY:
        return stored.table(table)
    return Policy(**json.loads(store.read_bytes(Entry(node.span, table, node.day).name) or ""))


def _refuse_a_failed_trial(verdict: Parents) -> None:
    if failed := failed_checks(verdict.table("checks")):
        raise InputError(f"The trial failed {listing(failed)} on {day_name(verdict.day)}, so nothing may act on it.")


class StoreLoader(dg.IOManager):
    """Each step writes the store itself, so this only reads."""

    def __init__(self, graph: Graph, nodes: dict[dg.AssetKey, Node]) -> None:
        self._graph, self._store, self._nodes = graph, Store(graph.study), nodes

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        raise TypeError("Only the study's own steps write to its store.")

    def load_input(self, context: dg.InputContext) -> Any:
        """Several partitions give a dict by date, as with Dagster's own managers, of those that can be loaded."""
        node = self._nodes[context.asset_key]
        with plain_failures(self._store, can_retry=False):
            if not context.has_asset_partitions:
                return load(self._graph, self._store, node)
            by_key = {key: node._replace(day=date.fromisoformat(key)) for key in context.asset_partition_keys}
            if len(by_key) == 1:
                return load(self._graph, self._store, *by_key.values())
            loaded = {}
            for key, each in by_key.items():
                try:
                    loaded[key] = load(self._graph, self._store, each)
                except DiskError:
                    raise
                except InputError as why:
                    context.log.info(f"{key} is left out. {why.without_ids()}")
            return loaded
