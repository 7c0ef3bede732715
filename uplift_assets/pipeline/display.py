"""What the Dagster UI shows on each asset and check."""

import base64
from typing import Any

import dagster as dg
import numpy as np
import pandas as pd
import pyarrow as pa

from uplift_assets.pipeline.graph import CHECKS, POLICY, REPORT, VERDICT, Asset
from uplift_assets.pipeline.rows import StoredRows
from uplift_assets.pipeline.steps import Made
from uplift_assets.pipeline.store import Entry, Store
from uplift_assets.report.blocks import Blocks
from uplift_assets.report.sketch import ras_svg
from uplift_assets.report.summary import as_markdown, markdown_table, markdown_text
from uplift_assets.report.table import Table
from uplift_assets.results import words
from uplift_assets.results.checks import Finding
from uplift_assets.results.result import Result
from uplift_assets.results.tables import SCHEMAS, main_rows, records, rows_of, verdict_comparisons
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.uplift.policy.policy import Policy

COLUMN_SCHEMA = "dagster/column_schema"
ROW_COUNT = "dagster/row_count"
_WORST_FIRST = ["fail", "warn", "pass", "not_assessable"]


def result_columns(table: str) -> dg.TableSchema:
    columns = SCHEMAS[table].columns.items()
    return dg.TableSchema([dg.TableColumn(name, str(c.dtype).split("[")[0], c.description) for name, c in columns])


def declared_columns(asset: Asset) -> dict[str, Any]:
    return {COLUMN_SCHEMA: result_columns(asset.tables[0])} if asset.tables[0] in SCHEMAS else {}


def _shape(schema: pa.Schema, rows: int) -> dict[str, Any]:
    return {COLUMN_SCHEMA: dg.TableSchema([dg.TableColumn(f.name, str(f.type)) for f in schema]), ROW_COUNT: rows}


def rows_metadata(stored: StoredRows) -> dict[str, Any]:
    kept = stored.provenance.about.get("kept")
    return _shape(stored.schema, stored.rows) | ({"note": kept} if kept else {})


def _numbers(values: dict[str, Any]) -> dict[str, float]:
    """The UI plots each of these by partition."""
    return {label: float(value) for label, value in values.items() if value is not None and np.isfinite(value)}


def _picture(result: Result) -> dict[str, Any]:
    svg = ras_svg(result)
    if not svg:
        return {}
    return {
        "curve": dg.MetadataValue.md(
            f"![RAS curves](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
        )
    }


def _scores(result: Result) -> dict[str, Any]:
    measure, main = result.study.verdict_measure, main_rows(result.metrics)
    measures = [measure, measure._replace(metric="ras_aucc", axis=None, at=None)]
    rows = [row for each in measures for row in records(rows_of(main, each)) if row["model"] in result.study.models]
    scores = _numbers({f"{row['metric']}: {row['model']}": row["estimate"] for row in rows})
    return scores | {"rows used": result.rows, "clients": result.clients}


def _differences(table: pd.DataFrame) -> dict[str, Any]:
    suffixes = {"estimate": "", "low": ": low", "high": ": high"}
    return _numbers(
        {
            f"{r['model']} − {r['baseline']}{suffix}": r[name]
            for r in records(table)
            for name, suffix in suffixes.items()
        }
    )


def _answer(result: Result) -> dict[str, Any]:
    """The words are plain text, for alerts to compare. The reasons are a paragraph for each challenger."""
    verdicts = records(result.verdicts[result.verdicts["baseline"] == result.study.baseline])
    each = {f"verdict: {row['model']}": row["verdict"] for row in verdicts}
    word = ", ".join(f"{row['model']}: {row['verdict']}" if verdicts[1:] else row["verdict"] for row in verdicts)
    reasons = [markdown_text(row["reason"]) for row in verdicts] or ["There is no verdict here."]
    said = {"verdict": word, **each} if verdicts else {}
    since = min((row["since"] for row in verdicts if row["since"]), default=result.dates.first)
    said |= {"dates": str(Dates.between(since, result.dates.last))} if result.dates else {}
    return said | {"reason": dg.MetadataValue.md("\n\n".join(reasons))}


def _policy(rule: Policy) -> dict[str, Any]:
    numbers = {"spend": rule.expected_spend, "spend: low": rule.spend_low, "spend: high": rule.spend_high}
    numbers |= {"gain": rule.expected_gain, "net gain": rule.expected_net_gain}
    shares = zip(rule.arms, rule.expected_shares or [], strict=True)
    return _numbers(numbers | {f"share: {arm}": share for arm, share in shares})


def verdict_metadata(result: Result, about: dict[str, Any]) -> dict[str, Any]:
    verdicts = result.verdicts[result.verdicts["baseline"] == result.study.baseline]
    said = {"what to do": about["advice"], "next trial": about["plan"]}
    texts = {label: dg.MetadataValue.md(markdown_text(text)) for label, text in said.items() if text}
    return _answer(result) | texts | _differences(verdicts)


def metadata(store: Store, entry: Entry, asset: str, made: Made) -> dict[str, Any]:
    result = made.result
    if asset == POLICY:
        return made.about | _policy(made.policy)
    if result is None:
        with store.parquet(entry.name) as file:
            return _shape(file.schema_arrow, file.metadata.num_rows)
    if asset == REPORT:
        return {**_answer(result), **_picture(result), "summary": dg.MetadataValue.md(as_markdown(result))}
    count = {ROW_COUNT: len(getattr(result, entry.table))}
    if asset == VERDICT:
        return verdict_metadata(result, made.about) | count
    if asset == CHECKS:
        return {"checks": Blocks(result).check_counts(), "dates": str(result.dates)} | count
    if asset == "intervals":
        return _differences(main_rows(verdict_comparisons(result.study, result.comparisons))) | count
    return (_picture(result) if asset == "curves" else _scores(result)) | count


def check_result(asset: dg.AssetKey, name: str, findings: list[Finding]) -> dg.AssetCheckResult:
    """It speaks for the model that did worst."""
    worst = min(findings, key=lambda each: (_WORST_FIRST.index(each.status), -(each.value or 0)))
    details = dict.fromkeys(each.detail for each in findings if each.status == worst.status)
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=worst.status not in ("fail", "warn"),
        severity=dg.AssetCheckSeverity.ERROR if worst.status == "fail" else dg.AssetCheckSeverity.WARN,
        description=markdown_text(" ".join(details)),
        metadata={"status": worst.status, **_numbers({"seen": worst.value, "limit": worst.limit})},
    )


def without_a_partition(key: dg.AssetCheckKey, result: dg.AssetCheckResult, dates: Dates) -> dg.AssetCheckEvaluation:
    """Dagster would fail to make this itself, as it looks for the run's partition."""
    said = f"On the latest dates, {dates}: {result.description}"
    return dg.AssetCheckEvaluation(
        key.asset_key, key.name, result.passed, result.metadata, severity=result.severity, description=said
    )


def history_metadata(study: Study, history: pd.DataFrame) -> dict[str, Any]:
    rows = [
        [
            row.span,
            row.model,
            row.baseline,
            str(row.periods),
            words.digits(row.mean_difference, signed=True),
            words.percent(row.prio_10),
            words.percent(row.prdu_5),
        ]
        for row in rows_of(history, study.verdict_measure).itertuples()
    ]
    header = ["span", "model", "against", "periods", "mean difference", "PRIO-10", "PRDU-5"]
    table = Table("Across the stored periods", header, rows, 3)
    return {"summary": dg.MetadataValue.md(markdown_table(table)), ROW_COUNT: len(history)}
