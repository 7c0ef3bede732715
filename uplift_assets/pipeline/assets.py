"""A study's asset graph. The work is in `steps`."""

import re
import warnings
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import dagster as dg

from uplift_assets.errors import InputError, NoRowsError, counted
from uplift_assets.pipeline import display, steps
from uplift_assets.pipeline.spans import DAY, Day, Span, spans
from uplift_assets.pipeline.store import REPORT, ROWS, Stamp, Store
from uplift_assets.pipeline.versions import digest, evaluating_version, reading_version
from uplift_assets.report.summary import markdown_text
from uplift_assets.study import Study
from uplift_assets.warehouse.database import sql_text

warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec")  # why Dagster is pinned

# By asset: its parents, the file that it stands for, and what it is.
_RESULTS = {
    "arm_totals": ([ROWS], "arm_totals", "Rows and sums for each date, stratum and arm."),
    "client_totals": ([ROWS], "client_totals", "The clients, and the groups in which they are resampled."),
    "ranked_totals": ([ROWS], "ranked_totals", "What each stretch of each model's ROI ranking costs and gains."),
    "curves": (["arm_totals", "client_totals", "ranked_totals"], "curves", "Every curve, with its band."),
    "scores": (["curves"], "metrics", "Every metric of every model; stored as `metrics`."),
    "intervals": (["scores"], "comparisons", "Paired differences; stored as `comparisons` and `verdicts`."),
    REPORT: (["intervals"], REPORT, "The page to read and pass on."),
}
_FORECAST_RESULTS = {
    "client_totals": _RESULTS["client_totals"],
    "scores": (["client_totals"], *_RESULTS["scores"][1:]),
    **{name: _RESULTS[name] for name in ("intervals", REPORT)},
}
_CHECKS = {
    "coverage": ("client_totals", "Are enough rows used, in every arm? If not, the verdict is withheld."),
    "missing_days": ("client_totals", "Does every day of the window have rows?"),
    "overlap": ("arm_totals", "Did every kind of row have a chance of every arm? If not, the verdict is withheld."),
    "group_ratio": ("curves", "Is each arm's share flat along the ranking? If not, the verdict is withheld."),
    "sample_ratio": ("scores", "Are the arms the size that the study declares? If not, the verdict is withheld."),
    "ate_error": ("scores", "Do the models' promises match what was measured?"),
    "enough_data": ("scores", "Does every arm have enough events for an interval to be trusted?"),
}


class Graph:
    def __init__(self, study: Study) -> None:
        self.study, self.store = study, Store(study)
        plain = re.sub(r"[^A-Za-z0-9_]+", "_", study.name)
        self.name = plain if study.name.isascii() else f"{plain}_{digest(study.name)[:6]}"
        start, end, zone = study.schedule.start, study.schedule.end, study.data.timezone
        self.partitions = None
        if study.data.date:
            after = str(end + timedelta(1)) if end else None
            self.partitions = dg.DailyPartitionsDefinition(str(start), after, timezone=zone)
        self.rows = self._rows_asset()
        self.results = {span: self._result_assets(span) for span in spans(study)}
        self.history = self._history_asset() if study.data.date else None

    def key(self, span: Span, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, *span.folder, name])

    def keys(self, rows: bool, results: list[Span]) -> list[dg.AssetKey]:
        return [self.rows.key] * rows + [key for span in results for key in sorted(self.results[span].keys)]

    def _day(self, context: dg.AssetExecutionContext) -> Day:
        return date.fromisoformat(context.partition_key) if self.partitions else None

    def _materialized(self, span: Span, name: str, file: str, day: Day, stamp: Stamp, metadata: dict[str, Any]) -> Any:
        return dg.MaterializeResult(
            asset_key=self.key(span, name),
            data_version=dg.DataVersion(digest(stamp["settings"], stamp["input"])),
            metadata={**metadata, "path": dg.MetadataValue.path(self.store.url(span, file, day))},
        )

    def _rows_asset(self) -> dg.AssetsDefinition:
        key = self.key(DAY, ROWS)
        spec = dg.AssetSpec(
            key,
            description="The input joined with the models' predictions. Only rows that pass validation are stored.",
            group_name=self.name,
            kinds={"duckdb", "pandera", "parquet"},
            code_version=reading_version(self.study),
            partitions_def=self.partitions,
            skippable=True,
        )
        about = "Are the rows valid? If not, they are not stored and their windows wait."
        check = dg.AssetCheckSpec("schema", asset=key, description=about, blocking=True, partitions_def=self.partitions)

        @dg.multi_asset(name=f"{self.name}__{ROWS}", specs=[spec], check_specs=[check])
        def trial_rows(context: dg.AssetExecutionContext) -> Iterator[Any]:
            day = self._day(context)
            try:
                stored = steps.publish_rows(self.study, day)
            except InputError as error:
                is_late = isinstance(error, NoRowsError) and day is not None
                severity = dg.AssetCheckSeverity.WARN if is_late else dg.AssetCheckSeverity.ERROR
                seen = {"seen": len(error.faults), "limit": 0}
                yield dg.AssetCheckResult(
                    passed=False, severity=severity, description=markdown_text(str(error)), metadata=seen
                )
                if is_late:
                    return
                raise dg.Failure(str(error), allow_retries=False) from None
            metadata = {display.ROW_COUNT: stored.count, display.COLUMN_SCHEMA: display.arrow_columns(stored.schema)}
            yield self._materialized(DAY, ROWS, ROWS, day, stored.stamp, metadata)
            description = f"All {counted(stored.count, 'row')} are valid."
            yield dg.AssetCheckResult(passed=True, description=description, metadata={"seen": 0, "limit": 0})

        return trial_rows

    def _check_homes(self, span: Span) -> dict[str, dg.AssetKey]:
        data, names = self.study.data, ["coverage"] + ["missing_days"] * (span != DAY)
        if self.study.kind == "uplift":
            names += ["group_ratio", "sample_ratio", "ate_error", "enough_data"]
            names += ["overlap"] * bool(data.propensity or data.design == "observational")
        return {name: self.key(span, _CHECKS[name][0]) for name in names}

    def _result_spec(self, span: Span, name: str, parents: list[str], file: str, about: str) -> dg.AssetSpec:
        study, window = self.study, dg.TimeWindowPartitionMapping(start_offset=1 - span.length)
        rows = dg.AssetDep(self.key(DAY, ROWS), partition_mapping=None if span == DAY else window)
        query = {"arm_totals": name, "client_totals": "forecast_" * (study.kind == "forecast") + name}.get(name)
        return dg.AssetSpec(
            self.key(span, name),
            deps=[rows if parent == ROWS else self.key(span, parent) for parent in parents],
            description=about + (f"\n\n```sql\n{sql_text(query)}```" if query else ""),
            group_name="_".join([self.name, *span.folder]),
            kinds={"plotly"} if name == REPORT else {"duckdb", "sql"} if query else {"numpy", "parquet"},
            code_version=digest(evaluating_version(study), span.looks(study), study.schedule.start),
            metadata={display.COLUMN_SCHEMA: display.result_columns(file)} if file in display.SCHEMAS else {},
            partitions_def=self.partitions,
            skippable=True,
        )

    def _result_assets(self, span: Span) -> dg.AssetsDefinition:
        """One step makes them all: the resampled sums between them are hundreds of megabytes, and quick to redo."""
        assets, homes = _RESULTS if self.study.kind == "uplift" else _FORECAST_RESULTS, self._check_homes(span)

        @dg.multi_asset(
            name=f"{self.name}__{span.name}",
            specs=[self._result_spec(span, name, *details) for name, details in assets.items()],
            check_specs=[
                dg.AssetCheckSpec(name, asset=key, description=_CHECKS[name][1], partitions_def=self.partitions)
                for name, key in homes.items()
            ],
            can_subset=True,
        )
        def results(context: dg.AssetExecutionContext) -> Iterator[Any]:
            day = self._day(context)
            try:
                result, stamp = steps.publish_result(self.study, span, day)
            except InputError as error:
                raise dg.Failure(str(error), allow_retries=False) from None
            metadata = display.result_metadata(result)
            for name, (_, file, _) in assets.items():
                if self.key(span, name) in context.selected_asset_keys:
                    yield self._materialized(span, name, file, day, stamp, metadata[name])
            selected = {check.name for check in context.selected_asset_check_keys}
            yield from display.check_results(result, {name: key for name, key in homes.items() if name in selected})

        return results

    def _history_asset(self) -> dg.AssetsDefinition:
        @dg.asset(
            key=self.key(DAY, steps.HISTORY),
            deps=[self.key(span, "scores") for span in spans(self.study)],
            description="Each metric across the stored days and windows: the mean difference, PRIO-10 and PRDU-5.",
            group_name=f"{self.name}_history",
            kinds={"pandas", "parquet"},
            code_version=evaluating_version(self.study),
            metadata={display.COLUMN_SCHEMA: display.result_columns(steps.HISTORY)},
        )
        def history() -> dg.MaterializeResult[None]:
            table, stamp = steps.publish_history(self.study)
            metadata = display.history_metadata(self.study, table)
            return self._materialized(DAY, steps.HISTORY, steps.HISTORY, None, stamp, metadata)

        return history
