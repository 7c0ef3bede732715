"""The assets that have no partitions: the latest verdict, the history, and the store's retention."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from uplift_assets.pipeline import display
from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.graph import HISTORY, LATEST, REPORT, RETENTION, VERDICT, Node
from uplift_assets.pipeline.history import ENTRY, publish_history
from uplift_assets.pipeline.inventory import Inventory, take_inventory
from uplift_assets.pipeline.latest import Latest, find_latest
from uplift_assets.pipeline.publishing import NotReadyError, find_parents
from uplift_assets.pipeline.retention import remove_spare
from uplift_assets.pipeline.spans import DAY
from uplift_assets.pipeline.store import Entry
from uplift_assets.results.checks import Finding

UP_TO_DATE = "up_to_date"


def _specs(assets: StudyAssets) -> list[dg.AssetSpec]:
    graph, hosting = assets.graph, assets.hosting
    shared: dict[str, Any] = {
        "owners": hosting.owners or None,
        "automation_condition": hosting.automation_condition and dg.AutomationCondition.any_deps_updated(),
        "skippable": True,
    }
    latest = dg.AssetSpec(
        assets.key(DAY, LATEST),
        deps=[assets.key(graph.longest, VERDICT)],
        description="Start here. The verdict as of the latest date, what to do, and a link to the report.",
        group_name=f"{graph.name}_answer",
        code_version=graph.version(graph.longest, VERDICT),
        **shared,
    )
    history = dg.AssetSpec(
        assets.key(DAY, HISTORY),
        deps=[assets.key(span, "scores") for span in graph.spans],
        description="Each metric across the stored days and windows: the mean difference, PRIO-10 and PRDU-5.",
        group_name=f"{graph.name}_history",
        kinds={"pandas", "parquet"},
        code_version=graph.history_recipe,
        metadata={display.COLUMN_SCHEMA: display.result_columns(HISTORY)},
        **shared,
    )
    retention = dg.AssetSpec(
        assets.key(DAY, RETENTION),
        deps=[assets.key(span, REPORT) for span in graph.spans],
        description="Deletes caches, and the reports and rows that the study's `keep_` settings let go.",
        group_name=f"{graph.name}_history",
        **shared,
    )
    return [latest.with_io_manager_key(assets.loader_key), history, retention]


def _latest_verdict(assets: StudyAssets, node: Node, latest: Latest) -> Iterator[dg.MaterializeResult[None]]:
    graph, store = assets.graph, assets.store
    try:
        parents = find_parents(graph, store, node._replace(asset=REPORT), graph.parents(node._replace(asset=REPORT)))
    except NotReadyError:  # its check says why
        return
    provenance = parents.files[entry := Entry(node.span, "verdicts", node.day)]
    metadata = display.verdict_metadata(parents.result(), provenance.about)
    metadata |= assets.report_link(entry._replace(table=REPORT))
    yield assets.event(entry, assets.key(DAY, LATEST), latest.version, metadata)


def _history(assets: StudyAssets, stored: Inventory) -> Iterator[dg.MaterializeResult[None]]:
    if made := publish_history(assets.graph, assets.store, stored):
        table, provenance = made
        metadata = display.history_metadata(assets.graph.study, table)
        yield assets.event(ENTRY, assets.key(DAY, HISTORY), provenance.data_version, metadata)


def _retention(assets: StudyAssets, stored: Inventory) -> dg.MaterializeResult[None]:
    spare = remove_spare(assets.graph, assets.store, stored)
    deleted = {"totals deleted": len(spare.totals), "reports deleted": len(spare.reports)}
    deleted["days of rows deleted"] = len({entry.day for entry in spare.rows})
    return dg.MaterializeResult(asset_key=assets.key(DAY, RETENTION), metadata=deleted)


def overview_assets(assets: StudyAssets) -> dg.AssetsDefinition:
    graph, store, key = assets.graph, assets.store, assets.key(DAY, LATEST)
    asks = "Is this verdict made under today's settings, and does no window wait on a bad day?"

    @dg.multi_asset(
        name=f"{graph.name}__{HISTORY}",
        specs=_specs(assets),
        check_specs=[dg.AssetCheckSpec(UP_TO_DATE, asset=key, description=asks)],
        can_subset=True,
        resource_defs=assets.resources,
    )
    def overview(context: dg.AssetExecutionContext) -> Iterator[Any]:
        chosen = {each.path[-1] for each in context.selected_asset_keys}
        with assets.working(context), store.lock(HISTORY):
            stored = take_inventory(graph, store)
            latest = find_latest(graph, store, stored)
            if LATEST in chosen and latest.node:
                yield from _latest_verdict(assets, latest.node, latest)
            if context.selected_asset_check_keys:
                said = " ".join(latest.doubts) or f"It is the verdict of {latest.node and latest.node.day}."
                yield display.check_result(key, UP_TO_DATE, [Finding("warn" if latest.doubts else "pass", said)])
            if LATEST in chosen and context.selected_asset_check_keys:
                latest.note_as_shown(store)
            if HISTORY in chosen:
                yield from _history(assets, stored)
            if RETENTION in chosen:
                yield _retention(assets, stored)

    return overview
