"""A study's graph as Dagster assets and checks. The work is in `rows`, `steps` and `publishing`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby
from typing import Any

import dagster as dg

from uplift_assets.errors import DiskError, InputError, NoRowsError, counted
from uplift_assets.errors.secrets import redacted
from uplift_assets.pipeline import display
from uplift_assets.pipeline.failures import plain_failures
from uplift_assets.pipeline.graph import AGGREGATES, CHECKS, LATEST, POLICY, REPORT, ROWS, VERDICT, Asset, Graph, Node
from uplift_assets.pipeline.heartbeat import beating
from uplift_assets.pipeline.hosting import Hosting
from uplift_assets.pipeline.links import report_link
from uplift_assets.pipeline.loading import LOADED, StoreLoader
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.publishing import EmptySpan, NotReadyError, judge_stored, publish
from uplift_assets.pipeline.rows import has_no_rows, publish_rows
from uplift_assets.pipeline.spans import DAY, Day, Span, is_daily
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.report.summary import markdown_text
from uplift_assets.results.checks import Finding
from uplift_assets.study import limits
from uplift_assets.warehouse.database import sql_text

warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec")  # why Dagster is pinned
# With the loader on the assets themselves, `dg.materialize(defs.assets)` needs no resources.
warnings.filterwarnings("ignore", "Parameter `resource_defs` of function `multi_asset`")

_DOES_NOT_APPLY = Finding("not_assessable", "It does not apply to these dates' models.")
_KINDS = {ROWS: {"duckdb", "pandera"}, AGGREGATES: {"duckdb", "sql"}, REPORT: {"plotly"}, POLICY: {"json"}}


class StudyAssets:
    def __init__(self, graph: Graph, hosting: Hosting) -> None:
        study, self.hosting = graph.study, hosting
        self.graph, self.store, self.partitions = graph, Store(study), None
        if is_daily(study):
            after = str(study.schedule.end + timedelta(1)) if study.schedule.end else None
            self.partitions = dg.DailyPartitionsDefinition(
                str(study.schedule.start), after, timezone=study.data.timezone
            )
        self.daily = [self._rows()]
        for span, assets in graph.assets.items():
            by_step = groupby((asset for asset in assets.values() if asset.name != ROWS), lambda asset: asset.step)
            self.daily += [self._step(span, step, list(siblings)) for step, siblings in by_step]
            self.daily.append(self._checks(span))

    def key(self, span: Span, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.hosting.key_prefix, self.graph.name, *span.folder, name])

    def is_ours(self, key: dg.AssetKey) -> bool:
        return key.has_prefix([*self.hosting.key_prefix, self.graph.name])

    def has_partition(self, day: Day) -> bool:
        return self.partitions.has_partition_key(str(day)) if self.partitions else day is None

    @property
    def loader_key(self) -> str:
        return f"store_of_{self.graph.name}"  # a name may start with a digit, which a resource's may not

    @cached_property
    def resources(self) -> dict[str, Any]:
        nodes = {
            self.key(span, name): Node(span, name, None) for span, names in self.graph.assets.items() for name in names
        }
        nodes[self.key(DAY, LATEST)] = Node(self.graph.longest, LATEST, None)
        return {self.loader_key: dg.IOManagerDefinition.hardcoded_io_manager(StoreLoader(self.graph, nodes))}

    def check_keys(self, nodes: list[Node]) -> list[dg.AssetCheckKey]:
        """A span's checks run again with its verdict, which rests on them."""
        graph, keys = self.graph, []
        for node in nodes:
            if node.asset == ROWS:
                keys.append(dg.AssetCheckKey(self.key(DAY, ROWS), "schema"))
            elif node.asset in (VERDICT, CHECKS):
                keys += [
                    dg.AssetCheckKey(self.key(node.span, c.on), c.name) for c in graph.method.checks_for(graph.study)
                ]
        return keys

    def _day(self, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Day:
        if self.partitions and not context.has_partition_key:
            raise dg.Failure("This asset has a partition for each day. Choose one.", allow_retries=False)
        return date.fromisoformat(context.partition_key) if self.partitions else None

    def _spec(self, span: Span, asset: Asset) -> dg.AssetSpec:
        days = limits.DATES if self.graph.reads_earlier_days(asset) else span.length
        window = dg.TimeWindowPartitionMapping(start_offset=1 - days) if days > 1 else None
        deps = [
            dg.AssetDep(self.key(DAY, parent.asset), partition_mapping=window)
            if parent.is_daily
            else self.key(span, parent.asset)
            for parent in asset.parents
        ]
        spec = dg.AssetSpec(
            self.key(span, asset.name),
            deps=[*deps, *self.hosting.upstream] if asset.name == ROWS else deps,
            owners=self.hosting.owners or None,
            automation_condition=self.hosting.automation_condition,
            description=f"{asset.about}\n\n```sql\n{sql_text(asset.sql_file)}```" if asset.sql_file else asset.about,
            group_name="_".join([self.graph.name, *span.folder]),
            kinds=_KINDS.get(asset.step, {"numpy", "parquet"}),
            code_version=self.graph.version(span, asset.name),
            metadata=display.declared_columns(asset),
            partitions_def=self.partitions,
            skippable=True,
        )
        return spec.with_io_manager_key(self.loader_key) if asset.name in LOADED else spec

    def event(self, entry: Entry, key: dg.AssetKey, version: str, said: dict[str, Any]) -> dg.MaterializeResult[None]:
        path = dg.MetadataValue.path(redacted(self.store.url(entry.name)))
        return dg.MaterializeResult(asset_key=key, data_version=dg.DataVersion(version), metadata=said | {"path": path})

    def _nothing(self, key: dg.AssetKey, why: InputError) -> dg.MaterializeResult[None]:
        """Dagster would take a partition that gives no event for a failure, and hold back its windows."""
        said: dict[str, Any] = {"note": str(why), display.ROW_COUNT: 0}
        return dg.MaterializeResult(asset_key=key, data_version=dg.DataVersion("no rows"), metadata=said)

    def report_link(self, entry: Entry) -> dict[str, Any]:
        link = report_link(self.graph.study, self.store, entry, is_served=self.hosting.are_reports_served)
        return {"open the report": dg.MetadataValue.url(link)} if link else {}

    @contextmanager
    def working(self, context: Any) -> Iterator[None]:
        """Around each step's work."""
        with beating(context.instance, context.run.run_id), plain_failures(self.store):
            yield

    def _rows(self) -> dg.AssetsDefinition:
        spec = self._spec(DAY, self.graph.assets[DAY][ROWS])
        about = "Are the rows valid? If not, they are not stored, and their windows wait."
        check = dg.AssetCheckSpec(
            "schema", asset=spec.key, description=about, blocking=True, partitions_def=self.partitions
        )

        @dg.multi_asset(name=f"{self.graph.name}__{ROWS}", specs=[spec], check_specs=[check])
        def trial_rows(context: dg.AssetExecutionContext) -> Iterator[Any]:
            day = self._day(context)
            with self.working(context):
                try:
                    stored = publish_rows(self.graph, self.store, day)
                except InputError as error:
                    is_late = isinstance(error, NoRowsError) and day is not None
                    if is_late and has_no_rows(self.graph, self.store, day):
                        yield self._nothing(spec.key, error)
                    if not isinstance(error, DiskError):
                        finding = Finding("warn" if is_late else "fail", str(error.without_ids()), len(error.faults), 0)
                        yield display.check_result(spec.key, "schema", [finding])
                    if is_late:
                        return
                    raise
            yield self.event(Entry(DAY, ROWS, day), spec.key, stored.provenance.input, display.rows_metadata(stored))
            said = stored.provenance.about.get("kept") or f"All {counted(stored.rows, 'row')} are valid."
            yield display.check_result(spec.key, "schema", [Finding("pass", said, 0, 0)])

        return trial_rows

    def _step(self, span: Span, step: str, assets: list[Asset]) -> dg.AssetsDefinition:
        specs = [self._spec(span, asset) for asset in assets]

        @dg.multi_asset(
            name=f"{self.graph.name}__{span.name}__{step}", specs=specs, can_subset=True, resource_defs=self.resources
        )
        def run_step(context: dg.AssetExecutionContext) -> Iterator[Any]:
            day = self._day(context)
            chosen = [asset for asset in assets if self.key(span, asset.name) in context.selected_asset_keys]
            with self.working(context):
                try:
                    made, provenances = publish(self.graph, self.store, [Node(span, each.name, day) for each in chosen])
                except EmptySpan as why:
                    yield from (self._nothing(self.key(span, asset.name), why) for asset in chosen)
                    return
            for asset in chosen:
                entry = Entry(span, asset.tables[0], day)
                if made.contents[entry.table] is None:
                    context.log_event(self._withdrawn(entry, provenances[asset.name]))
                else:
                    metadata = display.metadata(self.store, entry, asset.name, made)
                    link = self.report_link(entry._replace(table=REPORT)) if asset.name in (REPORT, VERDICT) else {}
                    version = provenances[asset.name].data_version
                    yield self.event(entry, self.key(span, asset.name), version, link | metadata)

        return run_step

    def _withdrawn(self, entry: Entry, provenance: Provenance) -> dg.AssetObservation:
        why = {"not published": dg.MetadataValue.md(markdown_text(provenance.about["why"]))}
        partition = str(entry.day) if entry.day else None
        return dg.AssetObservation(self.key(entry.span, entry.table), partition=partition, metadata=why)

    def _latest_checked(self, span: Span) -> Day:
        return max(filter(None, self.store.days(span, "checks")), default=self.graph.study.schedule.start)

    def _checks(self, span: Span) -> dg.AssetsDefinition:
        graph, totals = self.graph, self.graph.method.totals_asset
        specs = [
            dg.AssetCheckSpec(
                check.name,
                asset=self.key(span, check.on),
                additional_deps=[] if check.on == totals else [self.key(span, totals)],
                description=check.asks,
                partitions_def=self.partitions,
            )
            for check in graph.method.checks_for(graph.study)
        ]

        @dg.multi_asset_check(name=f"{graph.name}__{span.name}__checks", specs=specs, can_subset=True)
        def checks(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
            has_no_day = self.partitions and not context.has_partition_key  # as from the UI's "Execute all"
            with self.working(context):
                day = self._latest_checked(span) if has_no_day else self._day(context)
                try:
                    findings = judge_stored(graph, self.store, span, day)
                except NotReadyError as error:
                    findings = {spec.name: [Finding("warn", f"Not assessed: {error}")] for spec in specs}
            for key in sorted(context.selected_asset_check_keys):
                result = display.check_result(key.asset_key, key.name, findings.get(key.name) or [_DOES_NOT_APPLY])
                yield display.without_a_partition(key, result, graph.dates(span, day)) if has_no_day else result

        return checks
