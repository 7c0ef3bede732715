"""The store: one file for each table and partition, each with its provenance."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from uplift_assets.errors import InputError
from uplift_assets.files.disks import writing
from uplift_assets.files.scratch import scratch_folder
from uplift_assets.inputs.files import File, iso_day
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.provenance import METADATA_KEY, Provenance
from uplift_assets.pipeline.spans import Day, Span, day_name
from uplift_assets.study import Study

STATE = ".state"  # whatever is in it can be worked out again
_SUFFIXES = {"report": ".html", "policy": ".json"}
_SIGNS_OF_CHANGE = (
    "mtime",
    "created",
    "modify",
    "ETag",
    "etag",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "updated",
)
DAMAGE = (pa.ArrowException, OSError, KeyError, TypeError, json.JSONDecodeError, UnicodeError)  # from parsing a file


class Entry(NamedTuple):
    """One stored file."""

    span: Span
    table: str
    day: Day

    @property
    def is_parquet(self) -> bool:
        return self.table not in _SUFFIXES

    @property
    def name(self) -> str:
        return "/".join([*self.span.folder, self.table, day_name(self.day) + _SUFFIXES.get(self.table, ".parquet")])

    @property
    def provenance_name(self) -> str:
        """A page or a policy is passed on as it is, so its provenance is kept apart, with a digest of its bytes."""
        return self.name if self.is_parquet else f"{STATE}/provenance/{self.name}"


def signs_of_change(details: dict[str, Any]) -> list[str]:
    """A file's size, and whatever its file system changes when it is written."""
    return [str(details.get("size")), *(str(details[sign]) for sign in _SIGNS_OF_CHANGE if details.get(sign))]


def folder_name(study: Study) -> str:
    """The study's name, unless it could mean something else in a path."""
    if re.fullmatch(r"\w([\w. -]{0,80}\w)?", study.name):
        return study.name
    return re.sub(r"\W+", "_", study.name).strip("_")[:40] + "_" + digest(study.name)[:6]


def write_parquet(path: Path, rows: pa.Table | pa.RecordBatchReader, provenance: Provenance | None) -> None:
    """With checksums, by which damage shows."""
    metadata = {METADATA_KEY: provenance.to_json()} if provenance else {}
    options: dict[str, Any] = {"compression": "zstd", "write_page_checksum": True}
    if isinstance(rows, pa.Table):  # a result, whose numbers seldom repeat
        numbers = [field.name for field in rows.schema if field.type == pa.float64()]
        labels = [name for name in rows.column_names if name not in numbers]
        options |= {"use_byte_stream_split": numbers, "use_dictionary": labels}
    with pq.ParquetWriter(path, rows.schema.with_metadata(metadata), **options) as file:
        for batch in [rows] if isinstance(rows, pa.Table) else rows:
            file.write(batch)


class Store:
    """Names are relative to the study's folder in the store, with forward slashes."""

    def __init__(self, study: Study) -> None:
        self.root = File.at(f"{study.locate(study.schedule.store).rstrip('/')}/{folder_name(study)}")
        self._files = self.root.filesystem
        if self.root.url.startswith(("http://", "https://")):
            raise InputError(f"schedule.store is {self.root.url}, which cannot be written. Give a folder or a bucket.")

    def url(self, name: str) -> str:
        return f"{self.root.url}/{name}"

    def listing(self, folder: str) -> dict[str, dict[str, Any]]:
        """What the file system says of each thing in a folder, by its last name."""
        self._files.invalidate_cache(self.url(folder))
        try:
            return {
                each["name"].rstrip("/").rpartition("/")[2]: each
                for each in self._files.ls(self.url(folder), detail=True)
            }
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def signatures(self, folder: str) -> dict[str, str]:
        """Each file's `signs_of_change`. A tick asks this of every stored file, and fsspec takes thrice as long."""
        if self.root.is_remote:
            return {name: " ".join(signs_of_change(details)) for name, details in self.listing(folder).items()}
        found = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.url(folder)) as files:
            for file in files:
                with suppress(FileNotFoundError):  # another run has just removed it
                    status = file.stat()
                    found[file.name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return found

    def every_file(self, folder: str = "") -> list[str]:
        self._files.invalidate_cache()
        top = self._files._strip_protocol(self.root.url)
        return [PurePosixPath(path).relative_to(top).as_posix() for path in self._files.find(f"{top}/{folder}")]

    def days(self, span: Span, table: str) -> list[Day]:
        stems = [name.partition(".")[0] for name in self.listing("/".join([*span.folder, table]))]
        return [iso_day(stem) for stem in sorted(stems) if stem == "all" or iso_day(stem)]

    def size(self, name: str) -> int | None:
        self._files.invalidate_cache(self.url(name))
        try:
            return int(self._files.size(self.url(name)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_bytes(self, name: str) -> bytes | None:
        self._files.invalidate_cache(self.url(name))
        try:
            return bytes(self._files.cat_file(self.url(name)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    @contextmanager
    def parquet(self, name: str) -> Iterator[pq.ParquetFile]:
        self._files.invalidate_cache(self.url(name))
        with self._files.open(self.url(name), "rb") as binary:
            yield pq.ParquetFile(binary, page_checksum_verification=True)

    def read_table(self, entry: Entry) -> pa.Table:
        with self.parquet(entry.name) as file:
            return file.read(use_threads=False)

    def read(self, entry: Entry) -> pd.DataFrame:
        return self.read_table(entry).to_pandas(use_threads=False)

    def download(self, name: str, to: Path) -> None:
        self._files.get_file(self.url(name), str(to))

    def provenance(self, entry: Entry, *, verify: bool = False) -> Provenance | None:
        """None if the file is missing or damaged. With `verify`, all of it is read to find out."""
        try:
            if entry.is_parquet:
                with self.parquet(entry.name) as file:
                    found = Provenance.parse(file.metadata.metadata[METADATA_KEY.encode()], self.url(entry.name))
                    for _ in file.iter_batches(use_threads=False) if verify else []:
                        pass
                return found
            found = Provenance.parse(self.read_bytes(entry.provenance_name) or "", self.url(entry.name))
            return found if found.about["sha256"] == _sha256(self.read_bytes(entry.name)) else None
        except DAMAGE as error:
            if _is_the_systems(error):
                raise
            return None

    @contextmanager
    def lock(self, *name: str) -> Iterator[None]:
        """Saves work where two runs meet. Nothing rests on it: a store behind a URL has no locks."""
        if self.root.is_remote:
            yield
            return
        lock = FileLock(self.url(f"{STATE}/locks/{'-'.join(name)}"))
        with writing(f"The store {self.root.url}"):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def write(self, name: str, fill: Callable[[Path], object], *, durable: bool = False) -> None:
        """`fill` writes a local draft, which then takes the file's place in one move."""
        beside = None if self.root.is_remote else self.url(f"{STATE}/drafts")  # a rename cannot cross disks
        with writing(f"The store {self.root.url}"), scratch_folder(beside) as folder:
            draft = folder / "draft"
            fill(draft)
            self._files.makedirs(self.url(name).rsplit("/", 1)[0], exist_ok=True)
            if self.root.is_remote:
                uploaded = self.url(f"{STATE}/drafts/{uuid4().hex}")
                self._files.makedirs(self.url(f"{STATE}/drafts"), exist_ok=True)
                self._files.put_file(str(draft), uploaded)
                self._files.cp_file(uploaded, self.url(name))
                self._files.rm_file(uploaded)
                return
            if durable:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.replace(self.url(name))

    def write_text(self, entry: Entry, text: str | None, provenance: Provenance) -> None:
        """A text of None records that there is nothing to publish."""
        content = None if text is None else text.encode()
        if content is None:
            self.remove(entry.name)
        else:
            self.write(entry.name, lambda draft: draft.write_bytes(content))
        signed = replace(provenance, about=provenance.about | {"sha256": _sha256(content)})
        self.write(entry.provenance_name, lambda draft: draft.write_text(signed.to_json()))

    def remove(self, name: str) -> None:
        with writing(f"The store {self.root.url}"), suppress(FileNotFoundError):
            self._files.rm_file(self.url(name))

    def recall(self, name: str) -> Any:
        """A note that a step left, or None."""
        try:
            return json.loads(self.read_bytes(f"{STATE}/{name}") or "null")
        except ValueError:
            return None

    def note(self, name: str, value: Any) -> None:
        """A value of None removes the note."""
        if value is not None:
            self.write(f"{STATE}/{name}", lambda draft: draft.write_text(json.dumps(value)))
        elif self.read_bytes(f"{STATE}/{name}") is not None:
            self.remove(f"{STATE}/{name}")


def _sha256(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _is_the_systems(error: BaseException) -> bool:
    """A file that cannot be reached is not damaged, and must not be replaced. Arrow's own errors have no number."""
    is_absent = isinstance(error, FileNotFoundError | NotADirectoryError)
    return isinstance(error, OSError) and not is_absent and (error.errno is not None or type(error) is not OSError)
