"""What the assets do: validate a day into the store, evaluate stored days, and summarise the history."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.api import evaluate_rows
from uplift_assets.errors import InputError, NoRowsError, listing
from uplift_assets.inputs.rows import held_rows, read_rows
from uplift_assets.pipeline.arrivals import Arrival, day_source, day_totals, find_arrivals
from uplift_assets.pipeline.spans import DAY, Day, Span, spans
from uplift_assets.pipeline.store import LAST_WRITTEN, REPORT, ROWS, STAMP_KEY, Stamp, Store
from uplift_assets.pipeline.versions import digest, evaluating_version, reading_version
from uplift_assets.report.page import report_html
from uplift_assets.results.evaluation import Evaluation
from uplift_assets.results.history import history_table
from uplift_assets.results.tables import SCHEMAS, TABLES
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.warehouse.database import file_list, literal, open_warehouse
from uplift_assets.warehouse.resources import Allowance

HISTORY = "history"


class HeldError(InputError):
    """A result waits for a day that has failed or is out of date."""


@dataclass(frozen=True)
class StoredRows:
    stamp: Stamp
    count: int
    schema: pa.Schema


def result_files(study: Study) -> list[str]:
    totals = ["arm_totals", "ranked_totals"] * (study.kind == "uplift")
    return ["client_totals", *totals, *TABLES, REPORT]


def is_same(stored: Stamp | None, wanted: Stamp) -> bool:
    return stored is not None and all(stored[key] == wanted[key] for key in ("settings", "input"))


def publish_rows(study: Study, day: Day) -> StoredRows:
    """A day that fails has its older rows withdrawn, so that nothing later can read them; its results stay."""
    store, version = Store(study), reading_version(study)
    with store.lock(ROWS, day), store.lock(DAY.name, day):
        try:
            stored = _validate_into(store, study, day, version)
        except InputError as error:
            is_missing = isinstance(error, NoRowsError) and day is not None
            seen = ""
            with suppress(InputError):
                seen = "" if is_missing else find_arrivals(study, store, Dates(day, day)).get(day, Arrival()).digest
            store.set_refusal(ROWS, day, None if is_missing else store.new_stamp(version, seen), error.faults)
            store.withdraw(DAY, [ROWS, *result_files(study) * is_missing], day)
            raise
        store.set_refusal(ROWS, day, None)
        return stored


def _validate_into(store: Store, study: Study, day: Day, version: str) -> StoredRows:
    source = day_source(study, store, day)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        rows = read_rows(warehouse, study, source, Dates(day, day), once=True)
        stamp = store.new_stamp(version, Arrival(sum(day_totals(warehouse).values())).digest)
        stamp["unmatched"] = rows.unmatched
        copy, before = warehouse.scratch / "rows.parquet", store.stamp(DAY, ROWS, day)
        metadata = f"kv_metadata {{{STAMP_KEY}: {literal(json.dumps(stamp))}}}"
        warehouse.connection.execute(f"copy trial_rows to {literal(copy)} ({metadata})")
        if not is_same(before, stamp):
            result = store.stamp(DAY, LAST_WRITTEN, day)
            still_holds = result is not None and result["input"] == inputs_digest({day: stamp["input"]})
            store.publish(DAY, day, {ROWS: copy}, stamp, [] if still_holds else result_files(study))
        return StoredRows(stamp, pq.read_metadata(copy).num_rows, pq.read_schema(copy))


def inputs_digest(digests: dict[Day, str]) -> str:
    return digest([(day, digests[day]) for day in sorted(digests, key=str)])


def result_settings(study: Study, span: Span, day: Day, version: str) -> str:
    return digest(version, str(span.dates(study, day)), span.looks(study))


def _stored_days(store: Store, study: Study, span: Span, day: Day) -> dict[Day, Stamp]:
    days, version = span.days(study, day), reading_version(study)
    if failed := sorted(set(store.refused_days(ROWS)) & set(days), key=str):
        which = listing(failed) if day else "the input"
        raise HeldError(f"Held: {which} failed validation. Correct it, and this runs again.")
    stamps = {each: stamp for each in days if (stamp := store.stamp(DAY, ROWS, each))}
    if outdated := [each or "the input" for each, stamp in stamps.items() if stamp["settings"] != version]:
        raise HeldError(f"Held: {listing(outdated)} was read under other settings. Run `uplift-assets backfill`.")
    return stamps


def _contents(result: Evaluation) -> Iterator[tuple[str, pa.Table | str]]:
    for name, columns in result.totals.items():
        yield name, pa.table({key: pa.array(values, from_pandas=True) for key, values in columns.items()})
    for name in TABLES:
        yield name, _checked(name, getattr(result, name))
    yield REPORT, report_html(result)


def _checked(name: str, table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(SCHEMAS[name].validate(table), preserve_index=False)


def publish_result(study: Study, span: Span, day: Day) -> tuple[Evaluation, Stamp]:
    """The same steps as `ua.evaluate`, from the validated rows on."""
    store, settings = Store(study), result_settings(study, span, day, evaluating_version(study))
    with store.lock(span.name, day):
        days = _stored_days(store, study, span, day)
        if not days:
            store.withdraw(span, result_files(study), day)
            raise NoRowsError(f"No validated rows are stored for {span.dates(study, day)}. Materialize {ROWS} first.")
        stamp = store.new_stamp(settings, inputs_digest({each: rows["input"] for each, rows in days.items()}))
        unmatched = {name: sum(rows["unmatched"].get(name, 0) for rows in days.values()) for name in study.models}
        try:
            with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
                warehouse.need_filesystem(store.root.url, store.root.filesystem)
                files = file_list([store.url(DAY, ROWS, each) for each in days])
                select = f"from read_parquet({files}, union_by_name = true, hive_partitioning = false)"
                rows = held_rows(warehouse, study, select, span.dates(study, day), unmatched)
                result = evaluate_rows(study, rows, span.looks(study))
        except InputError as error:
            store.set_refusal(span.name, day, stamp, error.faults)
            raise
        if _stored_days(store, study, span, day) != days:
            raise HeldError("A day was corrected while this ran. It runs again with the new rows.")
        store.publish(span, day, dict(_contents(result)), stamp, result_files(study))
        store.set_refusal(span.name, day, None)
        return result, stamp


def history_stamp(study: Study, store: Store) -> tuple[Stamp, list[tuple[Span, Day]]]:
    """Also returns the results that it covers."""
    stamps = {
        (span, day): (stamp["settings"], stamp["input"])
        for span in spans(study)
        for day in sorted(store.days(span, LAST_WRITTEN), key=str)
        if (stamp := store.stamp(span, LAST_WRITTEN, day))
    }
    return store.new_stamp(evaluating_version(study), digest(list(stamps.values()))), list(stamps)


def publish_history(study: Study) -> tuple[pd.DataFrame, Stamp]:
    store = Store(study)
    with store.lock(HISTORY, None):
        stamp, results = history_stamp(study, store)
        periods = []
        for span, day in results:
            with store.lock(span.name, day), suppress(FileNotFoundError):  # it may be being replaced
                metrics = store.read(span, "metrics", day)
                main = metrics[(metrics["segment"] == "all") & (metrics["resample"] == "client")]
                periods.append(main.assign(span=span.name, date=str(day)))
        if not periods:
            raise NoRowsError("No results are stored yet. Materialize some days first.")
        history = history_table(study, pd.concat(periods, ignore_index=True))
        store.publish(DAY, None, {HISTORY: _checked(HISTORY, history)}, stamp, [])
        return history, stamp
