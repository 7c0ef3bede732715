"""The same export twice among a table's files. Without a unit column, nothing else would show its rows as repeats."""

import gzip
import hashlib
import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from uplift_assets.errors import InputError, listing
from uplift_assets.files.decoding import as_text
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.files import File
from uplift_assets.study.labels import name_key

_HEAD_BYTES = 1 << 16


class _Glance(NamedTuple):
    header: list[str]
    has_rows: bool


def refuse_copies(files: list[File]) -> None:
    """Only files of one size are opened, and only those that also start alike are read to the end."""
    for group in _alike([files], _stem):
        raise InputError(
            f"{listing(file.url for file in group)} look like one table saved in two ways, so its rows would "
            "count twice. Remove one, or rename it if it holds other rows."
        )
    groups = _alike([files], lambda file: file.size)
    groups = _alike(groups, lambda file: hashlib.sha256(file.filesystem.head(file.url, _HEAD_BYTES)).digest())
    for group in _alike(_alike(groups, _digest), _cells_from_folders):
        if _glance(group[0]).has_rows:  # days without rows rightly give equal files
            raise InputError(
                f"{listing(file.url for file in group)} are the same file, so its rows would count twice. Keep one."
            )


def _alike(groups: list[list[File]], key: Callable[[File], Hashable]) -> list[list[File]]:
    """Each group split by a key, without the files that are left alone."""
    split: dict[Hashable, list[File]] = {}
    for number, group in enumerate(groups):
        for file in group if len(group) > 1 else []:
            with reading_errors(file.url):
                split.setdefault((number, key(file)), []).append(file)
    return [group for group in split.values() if len(group) > 1]


def _stem(file: File) -> str:
    return re.sub(r"\.\w+(\.gz)?$", "", file.url, flags=re.IGNORECASE)


def _digest(file: File) -> bytes:
    with file.filesystem.open(file.url, "rb") as binary:
        return hashlib.file_digest(binary, "sha256").digest()


def _cells_from_folders(file: File) -> Hashable:
    """Equal files give different rows where their Hive folders add a column that they lack."""
    own = set(map(name_key, _glance(file).header))
    return frozenset((key, value) for key, value in file.partitions.items() if name_key(key) not in own)


def _glance(file: File) -> _Glance:
    try:
        with file.filesystem.open(file.url, "rb") as stored:
            if file.format == "parquet":
                about = pq.read_metadata(stored)
                return _Glance(about.schema.names, about.num_rows > 0)
            if file.format in ("delimited", "json_lines"):
                binary: Any = gzip.GzipFile(fileobj=stored) if file.is_gzipped else stored
                first, _, rest = as_text(binary).read(_HEAD_BYTES).strip().partition("\n")
                return _Glance(re.split(r'[\t;|,"]', first), bool(rest) or first.startswith("{"))
    except (OSError, EOFError, ValueError, pa.ArrowException):
        pass  # if it is damaged, reading it will say so
    return _Glance([], has_rows=True)
