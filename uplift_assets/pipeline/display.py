"""What the Dagster UI shows on each asset and check."""

import base64
from collections.abc import Iterator
from typing import Any

import dagster as dg
import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.report.blocks import Blocks, Table
from uplift_assets.report.sketch import ras_svg
from uplift_assets.report.summary import markdown_table, markdown_text
from uplift_assets.results import words
from uplift_assets.results.evaluation import Evaluation
from uplift_assets.results.findings import verdict_comparisons, verdict_measure
from uplift_assets.results.tables import SCHEMAS
from uplift_assets.study import Study

COLUMN_SCHEMA = "dagster/column_schema"
ROW_COUNT = "dagster/row_count"
_WORST_FIRST = ["fail", "warn", "pass", "not_assessable"]


def result_columns(table: str) -> dg.TableSchema:
    columns = SCHEMAS[table].columns.items()
    return dg.TableSchema([dg.TableColumn(name, str(c.dtype).split("[")[0], c.description) for name, c in columns])


def arrow_columns(schema: pa.Schema) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(field.name, str(field.type)) for field in schema])


def _numbers(values: dict[str, Any]) -> dict[str, float]:
    """The UI plots each of these by partition."""
    return {label: float(value) for label, value in values.items() if value is not None and np.isfinite(value)}


def result_metadata(result: Evaluation) -> dict[str, dict[str, Any]]:
    """By asset."""
    study, blocks = result.study, Blocks(result)
    measures = {blocks.measure, blocks.measure._replace(metric="ras_aucc", axis=None, at=None)}
    scores = {
        f"{measure.metric}: {model}": row["estimate"]
        for measure in sorted(measures, key=str)
        for model in study.models
        if (row := blocks.metric(model, *measure))
    }
    changes = verdict_comparisons(study, result.comparisons)
    changes = changes[(changes["segment"] == "all") & (changes["resample"] == "client")]
    ends = {
        f"{row['model']} − {row['baseline']}{suffix}": row[column]
        for row in changes.to_dict("records")
        for column, suffix in (("estimate", ""), ("low", ": low"), ("high", ": high"))
    }
    answer = {"verdict": dg.MetadataValue.md("\n\n".join(markdown_text(n.text) for n in blocks.notices()[:1]))}
    summary, picture = dg.MetadataValue.md(result.to_markdown()), {}
    if svg := ras_svg(result):
        encoded = base64.b64encode(svg.encode()).decode()
        picture = {"curve": dg.MetadataValue.md(f"![RAS curves](data:image/svg+xml;base64,{encoded})")}
    totals = {name: pa.table(columns) for name, columns in result.totals.items()}
    metadata: dict[str, dict[str, Any]] = {
        **{name: {COLUMN_SCHEMA: arrow_columns(table.schema), ROW_COUNT: len(table)} for name, table in totals.items()},
        "curves": {**picture, ROW_COUNT: len(result.curves)},
        "scores": {**_numbers(scores), ROW_COUNT: len(result.metrics)},
        "intervals": {**answer, **_numbers(ends), ROW_COUNT: len(result.comparisons)},
        "report": {**answer, **picture, "summary": summary},
    }
    metadata["client_totals"] |= {"rows used": result.rows, "clients": result.clients}
    return metadata


def check_results(result: Evaluation, homes: dict[str, dg.AssetKey]) -> Iterator[dg.AssetCheckResult]:
    """One for each check, speaking for the model that did worst on it."""
    for name, asset in homes.items():
        rows = result.checks[result.checks["check"] == name].to_dict("records")
        worst = min(rows, key=lambda row: (_WORST_FIRST.index(row["status"]), -np.nan_to_num(row["value"])))
        details = dict.fromkeys(row["detail"] for row in rows if row["status"] == worst["status"])
        yield dg.AssetCheckResult(
            asset_key=asset,
            check_name=name,
            passed=worst["status"] not in ("fail", "warn"),
            severity=dg.AssetCheckSeverity.ERROR if worst["status"] == "fail" else dg.AssetCheckSeverity.WARN,
            description=markdown_text(" ".join(details)),
            metadata={"status": worst["status"], **_numbers({"seen": worst["value"], "limit": worst["limit"]})},
        )


def history_metadata(study: Study, history: pd.DataFrame) -> dict[str, Any]:
    rows = [
        [r.span, r.model, str(r.periods), words.digits(r.mean_difference, signed=True), *map(words.percent, r[-2:])]
        for r in verdict_measure(study).rows_of(history).itertuples()
    ]
    header = ["span", "model", "periods", "mean difference", "PRIO-10", "PRDU-5"]
    table = Table(f"Against {study.baseline}", header, rows, 2)
    return {"summary": dg.MetadataValue.md(markdown_table(table)), ROW_COUNT: len(history)}
