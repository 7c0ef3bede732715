"""Which files a path names, on disk or behind an fsspec URL."""

import glob
import os
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from urllib.parse import unquote

import fsspec

from uplift_assets.errors import InputError
from uplift_assets.study import Study
from uplift_assets.study.labels import name_key

_FORMATS = {
    "parquet": (".parquet", ".pq"),
    "delimited": (".csv", ".tsv", ".tab", ".txt"),
    "json_lines": (".jsonl", ".ndjson"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
}
_NEVER_DATA = (".md", ".toml", ".crc", ".tmp", ".part")


@dataclass(frozen=True)
class File:
    filesystem: fsspec.AbstractFileSystem
    url: str

    @classmethod
    def at(cls, url: str) -> "File":
        if "://" not in url:
            return cls(fsspec.filesystem("file"), os.path.abspath(url))
        try:
            filesystem, path = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise InputError(f"{url}: {error}. Install the fsspec package for that kind of URL.") from None
        return cls(filesystem, path if "file" in filesystem.protocol else filesystem.unstrip_protocol(path))

    @property
    def is_remote(self) -> bool:
        return "://" in self.url

    @property
    def is_gzipped(self) -> bool:
        return self.url.lower().endswith(".gz")

    @property
    def format(self) -> str:
        name = self.url.lower().removesuffix(".gz")
        for kind, suffixes in _FORMATS.items():
            if name.endswith(suffixes):
                return kind
        raise InputError(
            f"{self.url}: the name does not say what kind of file this is. Use .parquet, .csv, .tsv, .jsonl or "
            '.xlsx, or leave it out with a pattern such as "trial/*.csv".'
        )

    @property
    def partitions(self) -> dict[str, str | None]:
        """The Hive-style `column=value` folders on the way to the file."""
        pairs = [part.split("=", 1) for part in PurePosixPath(self.url).parts[:-1] if "=" in part]
        return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}

    def partition_day(self, date_column: str | None) -> date | None:
        values = {name_key(key): value for key, value in self.partitions.items()}
        return iso_day(values.get(name_key(date_column or "")))


def iso_day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text or "")
    except ValueError:
        return None


def list_files(study: Study, paths: list[str]) -> list[File]:
    """The files under files, folders and globs, in name order. A path that matches nothing gives none."""
    found = {file.url: file for path in paths for file in _expand(study, path)}
    # A wide pattern must not take the study's own results for input, unless it asks for them by name.
    store = File.at(study.locate(study.schedule.store)).url.rstrip("/") + "/"
    is_asked_for = any(f"{File.at(study.locate(path)).url}/".startswith(store) for path in paths)
    return [found[url] for url in sorted(found) if is_asked_for or not url.startswith(store)]


def _expand(study: Study, path: str) -> list[File]:
    root = File.at(study.locate(path))
    filesystem = root.filesystem
    if filesystem.isfile(root.url):
        return [root]
    if filesystem.isdir(root.url):
        top = filesystem._strip_protocol(root.url)
        names = [name for name in filesystem.find(top) if not _is_hidden(PurePosixPath(name).relative_to(top).parts)]
    elif "://" in path:
        names = [name for name in filesystem.glob(root.url) if filesystem.isfile(name)]
    else:
        # Not fsspec's glob, which would read brackets in the study's own folder as a pattern.
        matches = glob.glob(os.path.expanduser(path), root_dir=study.folder, recursive=True)
        names = [name for match in matches if os.path.isfile(name := os.path.abspath(study.folder / match))]
    return [
        File(filesystem, filesystem.unstrip_protocol(name) if root.is_remote else name)
        for name in names
        if not _is_hidden(PurePosixPath(name).parts[-1:]) and not name.lower().endswith(_NEVER_DATA)
    ]


def _is_hidden(parts: tuple[str, ...]) -> bool:
    """Spark's markers and work folders, Excel's lock files, and dot files."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)
