"""The result tables. One Pandera schema for each gives its columns, types, order and description."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa

from uplift_assets.study import Study
from uplift_assets.study.settings import Measure

Row = dict[str, Any]
_ARROW = {"str": pa.large_string(), "float64": pa.float64(), "int64": pa.int64()}
_VERDICTS = ["better", "worse", "no_useful_gain", "undecided", "withheld"]
_COLUMNS: dict[str, tuple[str, str]] = {
    "model": ("str", "A model of the study, or flat or best_mix"),
    "version": ("str", "The model's version, as the study gives it"),
    "baseline": ("str", "What the model is compared with"),
    "metric": ("str", "The metric's name"),
    "outcome": ("str", "The outcome measured"),
    "arm": ("str", "The arm; null for all arms together, or their mean"),
    "axis": (
        "str",
        "What `at` measures: budget, subsidy_rate, best, baseline, rule, top, largest_clients or largest_contributors",
    ),
    "at": ("float64", "The place on that axis"),
    "segment": ("str", "all, COLUMN=VALUE or new_clients"),
    "resample": ("str", "What was drawn for the interval: client, day or week"),
    "estimate": ("float64", "The value; beside a baseline, model minus baseline"),
    "low": ("float64", "The interval's lower end"),
    "high": ("float64", "The interval's upper end"),
    "std_error": ("float64", "The standard deviation of the replicates"),
    "total": ("float64", "The estimate for the whole of decision.population, or a segment's part of it"),
    "total_low": ("float64", "The lower end of that"),
    "total_high": ("float64", "The upper end of that"),
    "rows": ("int64", "Rows used"),
    "clients": ("int64", "Clients among them"),
    "coverage": ("float64", "The share of rows that could be used"),
    "note": ("str", "Why a value is null or should be read with care"),
    "curve": ("str", "The curve's name"),
    "threshold": ("float64", "The lowest ranking key taken at this point"),
    "x": ("float64", "Extra cost per unit, or the share of the ranking"),
    "y": ("float64", "The curve's value"),
    "subsidy_rate": ("float64", "Total cost over total revenue at this point"),
    "check": ("str", "The check's name"),
    "status": ("str", "pass, warn, fail or not_assessable"),
    "value": ("float64", "What the check saw"),
    "limit": ("float64", "What it allows"),
    "detail": ("str", "What was seen and what to do"),
    "verdict": ("str", ", ".join(_VERDICTS)),
    "data_needed": ("float64", "When undecided, roughly how many times the data would settle it"),
    "days_needed": ("float64", "The same as a number of further days, where days add to it"),
    "changed_to": ("float64", "The latest window's own difference, where it disagrees with the long run"),
    "since": ("str", "The first day that the verdict rests on, as YYYY-MM-DD"),
    "wins_from": ("float64", "The least budget of the longest range in which the model is shown to win"),
    "wins_to": ("float64", "The greatest budget of that range"),
    "min": ("float64", "The least change that is allowed"),
    "max": ("float64", "The greatest change that is allowed"),
    "bound": ("str", "holds, broken or unsettled"),
    "reason": ("str", "The verdict in a sentence"),
    "client": ("str", "The client's id"),
    "size": ("float64", "Its rows, weighted"),
    "share": ("float64", "Its share of the net difference"),
    "without": ("float64", "The difference with this client left out"),
    "date": ("str", "The day, as YYYY-MM-DD"),
    "span": ("str", "day, or a window such as last_7d"),
    "periods": ("int64", "Days or windows on which both have a value"),
    "mean_difference": ("float64", "The mean over them of model minus baseline"),
    "prio_10": ("float64", "The share of them that improve by over 10%"),
    "prdu_5": ("float64", "The share of them that worsen by under 5%, or not at all"),
}
_ALLOWED = {
    "verdict": _VERDICTS,
    "status": ["pass", "warn", "fail", "not_assessable"],
    "bound": ["holds", "broken", "unsettled"],
    "resample": ["client", "day", "week"],
}
_NEVER_NULL = {"metric", "segment", "resample", "curve", "check", "status", "detail", "verdict", "reason"}
_MEASURE = "metric outcome arm axis at"
_TOTALS, _WINS = "total total_low total_high", "wins_from wins_to"
_ESTIMATE = f"{_MEASURE} segment resample estimate low high std_error rows clients coverage note version {_TOTALS}"


def _schema(description: str, names: str) -> pandera.DataFrameSchema:
    columns = {
        name: pandera.Column(
            _COLUMNS[name][0],
            checks=[pandera.Check.isin(_ALLOWED[name])] if name in _ALLOWED else [],
            nullable=name not in _NEVER_NULL,
            description=_COLUMNS[name][1],
        )
        for name in names.split()
    }
    return pandera.DataFrameSchema(columns, strict=True, ordered=True, description=description)


SCHEMAS = {
    "metrics": _schema("Every metric of every model, with its interval.", f"model {_ESTIMATE}"),
    "comparisons": _schema("Paired differences: model minus baseline.", f"model baseline {_ESTIMATE}"),
    "curves": _schema(
        "The points of every curve, with bands that hold point by point, but for `difference_band`.",
        "model curve outcome arm segment threshold x y low high baseline subsidy_rate",
    ),
    "checks": _schema("Whether the data can be trusted.", "check model status value limit detail"),
    "verdicts": _schema(
        "Each model against the baseline, flat and best_mix, on the one metric fixed beforehand.",
        f"model baseline verdict metric outcome axis at estimate low high data_needed reason {_TOTALS} {_WINS} "
        "since rows days_needed changed_to",
    ),
    "guardrails": _schema(
        "Each challenger's change in each guarded outcome, where the verdict is read.",
        "model baseline outcome min max estimate low high bound",
    ),
    "influence": _schema(
        "The clients that move the verdict's difference most.", "model baseline metric client size share without"
    ),
    "trend": _schema("The verdict's metric on each day alone.", "date model metric estimate"),
    "history": _schema(
        "How steadily a challenger beats the baseline across stored days or windows.",
        f"span model baseline {_MEASURE} periods mean_difference prio_10 prdu_5",
    ),
}
TABLES = [name for name in SCHEMAS if name != "history"]


def as_arrow(name: str, table: pd.DataFrame) -> pa.Table:
    """With the schema's types: pandas 2 would give none to a column of text that is all null."""
    types = pa.schema({column: _ARROW[_COLUMNS[column][0]] for column in SCHEMAS[name].columns})
    return pa.Table.from_pandas(table, types, preserve_index=False)


def table_from_columns(name: str, columns: Mapping[str, Any]) -> pd.DataFrame:
    length = len(next(iter(columns.values()), ()))
    arrays = {}
    for column in SCHEMAS[name].columns:
        kind, values = _ARROW[_COLUMNS[column][0]], columns.get(column)
        if values is None:
            values = pa.nulls(length, kind)
        elif isinstance(values, list | np.ndarray):
            values = pa.array(values, kind)
        arrays[column] = values
    return pa.table(arrays).to_pandas(use_threads=False)


def table_from_rows(name: str, rows: list[dict[str, Any]]) -> pd.DataFrame:
    return table_from_columns(name, {column: [row.get(column) for row in rows] for column in SCHEMAS[name].columns})


def totals_of(numbers: Mapping[str, float], units: float | None) -> Row:
    """From an estimate per unit and its interval."""
    ends = {"total": "estimate", "total_low": "low", "total_high": "high"}
    return {total: units * numbers[name] for total, name in ends.items()} if units else {}


def records(table: pd.DataFrame) -> list[Row]:
    """With None for nulls."""
    return pa.Table.from_pandas(table, preserve_index=False).to_pylist()


def rows_of(table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    matches = [
        table[name].isna() if value is None else table[name] == value for name, value in measure._asdict().items()
    ]
    return table[np.all(matches, axis=0)]


def main_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Those for all rows, resampled by client."""
    return table[(table["segment"] == "all") & (table["resample"] == "client")]


def verdict_comparisons(study: Study, comparisons: pd.DataFrame) -> pd.DataFrame:
    """The verdict's differences from the baseline, in every segment and way of resampling."""
    return rows_of(comparisons[comparisons["baseline"] == study.baseline], study.verdict_measure)
