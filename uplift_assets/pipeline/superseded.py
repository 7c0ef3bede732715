"""Keeping what is about to be replaced, with when and why."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from uplift_assets.pipeline.graph import POLICY, ROWS
from uplift_assets.pipeline.provenance import Provenance
from uplift_assets.pipeline.spans import day_name
from uplift_assets.pipeline.store import Entry, Store, write_parquet
from uplift_assets.results.tables import TABLES

SUPERSEDED = "superseded"
_KEPT = {*TABLES, ROWS, POLICY}  # totals and reports follow from these


def supersede(store: Store, entry: Entry, new: Provenance) -> None:
    """Copy the stored file, unless `new` is only the same thing made again."""
    if entry.table not in _KEPT:
        return
    old = store.provenance(entry)
    if old and (old.input == new.input if entry.table == ROWS else old.data_version == new.data_version):
        return
    if not entry.is_parquet:
        if content := store.read_bytes(entry.name):
            _keep(store, entry, pa.table({entry.table: [content.decode(errors="replace")]}).to_reader(), old, new)
    elif old and store.provenance(entry, verify=True):
        with store.parquet(entry.name) as file:
            _keep(store, entry, pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches()), old, new)


def _keep(store: Store, entry: Entry, rows: pa.RecordBatchReader, old: Provenance | None, new: Provenance) -> None:
    now = datetime.now(UTC)
    labels = {
        "partition": pa.scalar(day_name(entry.day)),
        "made_from": pa.scalar(old and old.input, pa.string()),
        "superseded_at": pa.scalar(now),
        "superseded_because": pa.scalar(old.why_replaced_by(new) if old else "a lost record of what made it"),
    }
    schema = pa.schema([*rows.schema, *(pa.field(name, value.type) for name, value in labels.items())])
    batches = (
        pa.record_batch([*batch.columns, *(pa.repeat(value, len(batch)) for value in labels.values())], schema=schema)
        for batch in rows
    )

    def fill(draft: Path) -> None:
        write_parquet(draft, pa.RecordBatchReader.from_batches(schema, batches), old)

    name = f"{day_name(entry.day)}_{now:%Y%m%dT%H%M%S%fZ}.parquet"
    store.write("/".join([SUPERSEDED, *entry.span.folder, entry.table, name]), fill, durable=True)
