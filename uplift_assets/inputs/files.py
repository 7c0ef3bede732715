"""Which files a path names, on disk or behind an fsspec URL."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

from uplift_assets.errors import InputError
from uplift_assets.inputs.failures import failure
from uplift_assets.study import Study
from uplift_assets.study.labels import name_key

_FORMATS = {
    "parquet": (".parquet", ".pq"),
    "delimited": (".csv", ".tsv", ".tab", ".txt"),
    "json_lines": (".jsonl", ".ndjson"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "stata": (".dta",),
}
# Only what cannot hold rows is passed over. Any other unknown file might, so it gets a message.
_NEVER_DATA = re.compile(
    r".*\.(md|rst|pdf|docx?|pptx?|html|png|jpe?g|svg|toml|ya?ml|ini|py|ipynb|r|sql|sh|lnk|crc|md5|sha256|lock|tmp|part)"
    r"|(readme|license)(\.txt)?|(eh)?thumbs\.db|icon\r|.*:zone\.identifier",
    re.IGNORECASE,
)
# Spark's markers and work folders, Excel's lock files, dot files, and a disk's own folders.
_HIDDEN = re.compile(r"([._]|~\$)[^=]*|lost\+found|\$RECYCLE\.BIN|System Volume Information|@eaDir")
_RESULT_FILE = re.compile(r"(metrics|comparisons|curves|checks|verdicts|guardrails|influence|trend)\.csv|result\.json")
_SERVER = re.compile(r"(?P<scheme>\w+://)(?P<login>[^/]*@)(?P<host>[^/]*)")


@dataclass(frozen=True)
class File:
    filesystem: fsspec.AbstractFileSystem
    url: str
    details: dict[str, Any] | None = field(default=None, compare=False)  # from a server's listing

    @classmethod
    def at(cls, url: str) -> "File":
        if "://" not in url:
            return cls(fsspec.filesystem("file"), os.path.abspath(url))
        try:
            filesystem, path = fsspec.url_to_fs(url)
        except OSError as error:
            raise InputError(failure(f"{url}: cannot be reached", error, "Check the address and the login.")) from None
        except (ImportError, ValueError) as error:
            raise InputError(f"{url}: {error}. Install the fsspec package for that kind of URL.") from None
        return cls.at(path) if "file" in filesystem.protocol else cls(filesystem, url).on_same_server(path)

    @property
    def size(self) -> int:
        return int((self.details or self.filesystem.info(self.url))["size"] or 0)

    def on_same_server(self, path: str) -> "File":
        """The file that fsspec calls `path`, a name that leaves out the host."""
        if "host" in self.filesystem.storage_options and path.startswith("/"):
            return File(self.filesystem, _server_of(self.url) + path)
        return File(self.filesystem, self.filesystem.unstrip_protocol(path))

    @property
    def is_remote(self) -> bool:
        return "://" in self.url

    @property
    def name(self) -> str:
        return _segments(self.url)[-1]

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def format(self) -> str:
        for kind, suffixes in _FORMATS.items():
            if self.name.lower().removesuffix(".gz").endswith(suffixes):
                return kind
        raise InputError(
            f"{self.url}: the name does not say what kind of file this is. Use .parquet, .csv, .tsv, .jsonl, "
            '.xlsx or .dta, or leave it out with a pattern such as "trial/*.csv".'
        )

    @property
    def partitions(self) -> dict[str, str | None]:
        """The Hive-style `column=value` folders on the way to the file."""
        pairs = [folder.split("=", 1) for folder in _segments(self.url)[:-1] if "=" in folder]
        return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}

    def partition_day(self, date_column: str | None) -> date | None:
        """The date in its folder's name. Rows that have a date of their own may be of any day."""
        values = {name_key(key): value for key, value in self.partitions.items()}
        return iso_day(values.get(name_key(date_column or "")))


def iso_day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text or "")
    except ValueError:
        return None


def _segments(path: str) -> list[str]:
    return re.split(r"[/\\]", path.split("?")[0] if path.startswith(("http://", "https://")) else path)


def _server_of(url: str) -> str:
    """The scheme and host, without the login."""
    return _SERVER.sub(r"\g<scheme>\g<host>", "/".join(url.split("/")[:3]))


def list_files(study: Study, paths: list[str]) -> list[File]:
    """The files under files, folders and globs, in name order. A path that matches nothing gives none."""
    found: dict[str, File] = {}
    for path in paths:
        try:
            found |= {file.url: file for file in _files_at(study, path)}
        except InputError:
            raise
        except Exception as error:  # each kind of remote store has errors of its own
            cure = "Check the address, the login and the permissions."
            raise InputError(failure(f"{study.locate(path)}: cannot be listed", error, cure)) from None
    return [found[url] for url in sorted(found)]


def _files_at(study: Study, path: str) -> list[File]:
    root = File.at(_with_login(study, study.locate(path)))
    root.filesystem.invalidate_cache()  # fsspec would keep a listing for the life of the process
    if root.filesystem.isfile(root.url):
        return [root]
    is_folder = root.filesystem.isdir(root.url)
    if root.is_remote:
        with suppress(FileNotFoundError):  # isdir and glob take a server that refuses for an empty one
            root.filesystem.info(re.split(r"/[^/]*[*?[]", root.url)[0])
        listed = (root.filesystem.find if is_folder else root.filesystem.glob)(root.url, detail=True)
        files = [
            replace(root.on_same_server(name), details=about)
            for name, about in listed.items()
            if about["type"] != "directory"
        ]
    elif is_folder:
        files = _local_matches(Path(root.url), "**/*")
    else:
        files = _local_matches(study.folder, root.url if "://" in path else os.path.expanduser(path))
    return _data_files(study, root, files)


def _with_login(study: Study, url: str) -> str:
    """A listed file's URL has no login, so that it can be shown and stored. The study has it."""
    for location in study.locations:
        if (server := _SERVER.match(location)) and url.startswith(_server_of(location) + "/"):
            return url.replace(_server_of(location), server[0], 1)
    return url


def _local_matches(folder: Path, pattern: str) -> list[File]:
    """Not fsspec's glob, which would read brackets in the folder's own name as a pattern."""
    folder_pattern = Path(glob.escape(str(folder)), pattern).parent
    for match in glob.glob(f"{folder_pattern}{os.sep}", recursive=True):
        if not any(_HIDDEN.fullmatch(part) and part not in folder_pattern.parts for part in Path(match).parts):
            os.scandir(match).close()  # raises for a folder that glob would pass over as unreadable
    matches = [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]
    return [File.at(str(match)) for match in matches if not match.is_dir()]


def _data_files(study: Study, root: File, files: list[File]) -> list[File]:
    """Without what is hidden, what cannot hold rows, and what we wrote ourselves, unless the path names it."""
    named, store = _segments(root.url), _segments(File.at(study.locate(study.schedule.store)).url.rstrip("/"))
    if named[: len(store)] == store:
        store.append(study.name)  # the input shares the store's folder
    kept = []
    for file in files:
        segments = _segments(file.url)
        if "_delta_log" in segments:
            raise InputError(
                f"{root.url} holds a Delta table, whose folder keeps rows that were replaced. Export it, or read it "
                "with data.query."
            )
        is_hidden = any(_HIDDEN.fullmatch(segment) and segment not in named for segment in segments)
        is_stored = segments[: len(store)] == store and named[: len(store)] != store
        if not (is_hidden or is_stored or _NEVER_DATA.fullmatch(file.name) or _is_result(file)):
            kept.append(file)
    return kept


def _is_result(file: File) -> bool:
    """Whether `evaluate --out` wrote it: the result.json beside it then starts with our name."""
    marker = file.url.removesuffix(file.name) + "result.json"
    if not _RESULT_FILE.fullmatch(file.name) or not file.filesystem.isfile(marker):
        return False
    return b'"uplift_assets"' in file.filesystem.head(marker, 200)
