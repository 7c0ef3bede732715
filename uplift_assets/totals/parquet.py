"""Totals as one Parquet file: a long table that leaves out empty cells, with an index in its metadata.

A row is one cut of one part, for one resampling group (`by = 'group'`) or one day (`by = 'day'`). Its quantities are
in columns of their own. Rows with `by = 'cut'` give a ranking's thresholds, and `by = 'table'` a small SQL result.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.stats.groups import Groups
from uplift_assets.study.dates import Dates
from uplift_assets.totals.sums import EmptySegment, Key, Scope, Segment, SegmentTotals, Sums

INDEX_KEY = "uplift_assets_totals"
_LABELS = pa.schema([(name, pa.string()) for name in ("segment", "part", "model", "ranked_arm", "by")])
_PLACES = pa.schema([("group", pa.int32()), ("day", pa.int32()), ("cut", pa.int32()), ("threshold", pa.float64())])
_ROW_GROUP = 1 << 20


def _schema(every: list[SegmentTotals]) -> pa.Schema:
    quantities = dict.fromkeys(name for each in every for sums in each.sums.values() for name in sums.quantities)
    sums = pa.schema([(name, pa.float64()) for name in quantities])
    return pa.unify_schemas(
        [_LABELS, _PLACES, sums, *(table.schema for each in every for table in each.tables.values())]
    )


def _filled_cells(values: np.ndarray, by: str, quantities: list[str]) -> pa.Table:
    flat = values.reshape(-1, len(quantities))
    filled = np.flatnonzero(flat.any(axis=1))
    place, cut = np.divmod(filled.astype(np.int32), values.shape[1])
    return pa.table({by: place, "cut": cut, **dict(zip(quantities, flat.take(filled, axis=0).T, strict=True))})


class _Writer:
    def __init__(self, file: pq.ParquetWriter) -> None:
        self._file, self._row_groups = file, 0

    def write(self, rows: pa.Table, labels: list[str | None]) -> list[int]:
        """Returns the row groups that hold them."""
        if not len(rows):
            return []
        for field, label in zip(_LABELS, labels, strict=True):
            rows = rows.append_column(field, pa.repeat(pa.scalar(label, pa.string()), len(rows)))
        schema = self._file.schema
        columns = [rows[f.name] if f.name in rows.column_names else pa.nulls(len(rows), f.type) for f in schema]
        self._file.write_table(pa.table(columns, schema=schema), _ROW_GROUP)
        first = self._row_groups
        self._row_groups += -(-len(rows) // _ROW_GROUP)
        return list(range(first, self._row_groups))

    def write_sums(self, segment: str, key: Key, sums: Sums) -> dict[str, Any]:
        pieces = {
            "group": _filled_cells(sums.by_group, "group", sums.quantities),
            "day": _filled_cells(sums.by_day, "day", sums.quantities),
        }
        if sums.thresholds is not None:
            pieces["cut"] = pa.table({"cut": np.arange(len(sums.thresholds)), "threshold": sums.thresholds})
        return {
            "key": key,
            "quantities": sums.quantities,
            "groups": len(sums.by_group),
            "days": len(sums.by_day),
            "cuts": sums.by_group.shape[1],
            "positive_cuts": sums.positive_cuts,
            "row_groups": {by: self.write(rows, [segment, *key, by]) for by, rows in pieces.items()},
        }

    def write_segment(self, totals: SegmentTotals) -> dict[str, Any]:
        tables = {
            name: {
                "columns": rows.column_names,
                "row_groups": self.write(rows, [totals.name, name, None, None, "table"]),
            }
            for name, rows in totals.tables.items()
        }
        return {
            "name": totals.name,
            "scope": asdict(totals.scope),
            "rows_used": totals.rows_used,
            "groups": asdict(totals.groups),
            "days": totals.days,
            "tables": tables,
            "sums": [self.write_sums(totals.name, key, sums) for key, sums in totals.sums.items()],
        }


def write_totals(path: Path, segments: Iterable[Segment], metadata: Mapping[str, str], *, stretches: int) -> None:
    """The first segment is that of all rows. No other of its stretch has a quantity that it lacks."""
    rest = iter(segments)
    held = list(islice(rest, 1 if stretches == 1 else None))
    schema = _schema([each for each in held if isinstance(each, SegmentTotals)])
    options = {"compression": "zstd", "use_dictionary": _LABELS.names, "write_statistics": False}
    with pq.ParquetWriter(path, schema, write_page_checksum=True, **options) as file:
        writer, index = _Writer(file), []
        for segment in chain((held.pop(0) for _ in range(len(held))), rest):
            index.append(segment._asdict() if isinstance(segment, EmptySegment) else writer.write_segment(segment))
        file.add_key_value_metadata({INDEX_KEY: json.dumps(index, default=str), **metadata})


class _StoredSums(Mapping[Key, Sums]):
    """Each part is read when it is asked for, so a check reads little, and an estimate holds little."""

    def __init__(self, content: pa.Buffer, footer: pq.FileMetaData, index: list[dict[str, Any]]) -> None:
        self._content, self._footer = content, footer
        self._index = {Key(*entry["key"]): entry for entry in index}

    def __iter__(self) -> Iterator[Key]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, key: object) -> bool:
        return key in self._index

    def read(self, row_groups: list[int], columns: list[str]) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self._content), metadata=self._footer, page_checksum_verification=True)
        return file.read_row_groups(row_groups, columns, use_threads=False).select(columns)

    def __getitem__(self, key: Key) -> Sums:
        entry = self._index[key]
        quantities, row_groups = entry["quantities"], entry["row_groups"]
        dense = {}
        for by in ("group", "day"):
            dense[by] = np.zeros((entry[f"{by}s"], entry["cuts"], len(quantities)))
            if row_groups[by]:
                place, cut, *values = (c.to_numpy() for c in self.read(row_groups[by], [by, "cut", *quantities]))
                dense[by][place, cut] = np.column_stack(values)
        thresholds = self.read(row_groups["cut"], ["threshold"])[0].to_numpy() if "cut" in row_groups else None
        return Sums(quantities, dense["group"], dense["day"], thresholds, entry["positive_cuts"])


def read_totals(content: pa.Buffer) -> list[Segment]:
    footer = pq.read_metadata(pa.BufferReader(content))
    segments: list[Segment] = []
    for entry in json.loads(footer.metadata[INDEX_KEY.encode()]):
        if "why" in entry:
            segments.append(EmptySegment(**entry))
            continue
        sums, scope = _StoredSums(content, footer, entry["sums"]), entry["scope"]
        scope |= {"days": list(map(date.fromisoformat, scope["days"])), "asked": Dates.between(**scope["asked"])}
        scope["period"] = Dates.between(**scope["period"])
        segments.append(
            SegmentTotals(
                name=entry["name"],
                scope=Scope(**scope),
                rows_used=entry["rows_used"],
                groups=Groups(**entry["groups"]),
                days=list(map(date.fromisoformat, entry["days"])),
                tables={name: sums.read(**table) for name, table in entry["tables"].items()},
                sums=sums,
            )
        )
    return segments


def followed_clients(metadata: Mapping[bytes, bytes]) -> set[str]:
    """The ids that a file of totals holds. Any other Parquet file gives none."""
    index = json.loads(metadata.get(INDEX_KEY.encode(), b"[]"))
    return {client for entry in index if "groups" in entry for client in entry["groups"]["followed"]}
