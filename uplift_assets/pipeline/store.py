"""The store: one Parquet file for each table and partition, each stamped with what made it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from uplift_assets.errors import InputError
from uplift_assets.files.release import VERSION
from uplift_assets.inputs.files import File, iso_day
from uplift_assets.pipeline.spans import Day, Span
from uplift_assets.pipeline.versions import digest
from uplift_assets.study import Study

FORMAT = 1
STAMP_KEY = "uplift_assets"
ROWS = "trial_rows"
REPORT = "report"
LAST_WRITTEN = "verdicts"  # a result whose verdicts file stands is whole
Stamp = dict[str, Any]


def folder_name(study: Study) -> str:
    """The study's name, unless it could mean something else in a path."""
    if re.fullmatch(r"\w([\w. -]{0,80}\w)?", study.name):
        return study.name
    return re.sub(r"\W+", "_", study.name).strip("_")[:40] + "_" + digest(study.name)[:6]


def _bytes(content: pa.Table | str | Path, stamp: Stamp) -> bytes:
    if isinstance(content, str):
        return content.encode()
    sink = pa.BufferOutputStream()
    pq.write_table(content.replace_schema_metadata({STAMP_KEY: json.dumps(stamp)}), sink)  # type: ignore[union-attr]
    return bytes(sink.getvalue())


class Store:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.root = File.at(f"{study.locate(study.schedule.store).rstrip('/')}/{folder_name(study)}")
        self._files = self.root.filesystem

    def url(self, span: Span, table: str, day: Day) -> str:
        name = f"{day or 'all'}.{'html' if table == REPORT else 'parquet'}"
        return "/".join([self.root.url, *span.folder, table, name])

    def new_stamp(self, settings: str, rows: str) -> Stamp:
        return {"format": FORMAT, "study": self.study.name, "version": VERSION, "settings": settings, "input": rows}

    def stamp(self, span: Span, table: str, day: Day) -> Stamp | None:
        """None if the file is missing or damaged, which makes it due to be written again."""
        url = self.url(span, table, day)
        self._files.invalidate_cache(url)
        try:
            with self._files.open(url, "rb") as binary:
                stamp: Stamp = json.loads((pq.read_metadata(binary).metadata or {})[STAMP_KEY.encode()])
        except (FileNotFoundError, pa.ArrowInvalid, KeyError):
            return None
        if stamp["format"] > FORMAT:
            raise InputError(f"{url} was written by uplift_assets {stamp['version']} in a newer format. Upgrade.")
        return stamp

    def has(self, span: Span, table: str, day: Day) -> bool:
        return bool(self._files.exists(self.url(span, table, day)))

    def days(self, span: Span, table: str) -> set[Day]:
        names = {Path(name).stem for name in self._listing(self.url(span, table, None).rsplit("/", 1)[0])}
        return {iso_day(name) for name in names if name == "all" or iso_day(name)}

    def read(self, span: Span, table: str, day: Day) -> pd.DataFrame:
        with self._files.open(self.url(span, table, day), "rb") as binary:
            return pq.read_table(binary).to_pandas()

    def _listing(self, folder: str) -> list[str]:
        self._files.invalidate_cache(folder)
        try:
            return list(self._files.ls(folder, detail=False))
        except FileNotFoundError:
            return []

    def _state(self, *parts: str) -> str:
        return "/".join([self.root.url, ".state", *parts])

    def lock(self, step: str, day: Day) -> AbstractContextManager[Any]:
        """The system frees it when a run is killed. Remote stores have no locks."""
        if self.root.is_remote:
            return nullcontext()
        self._make_folder(self._state("locks", step))
        return FileLock(self._state("locks", f"{step}-{day}"))

    def _make_folder(self, url: str) -> None:
        try:
            self._files.makedirs(url.rsplit("/", 1)[0], exist_ok=True)
        except OSError as error:
            raise InputError(f"The store {self.root.url} cannot be written: {error}. Set schedule.store.") from None

    def publish(
        self,
        span: Span,
        day: Day,
        contents: Mapping[str, pa.Table | str | Path],
        stamp: Stamp,
        replaces: list[str],
    ) -> None:
        """Draft everything, withdraw what it replaces, and rename the drafts in. A Path is a finished file.

        A run that is killed part-way leaves some of the old result or some of the new, never both.
        """
        prefix = f"{span.name}-{next(iter(contents))}-{day}-"
        if not self.root.is_remote:  # the caller holds the lock, so these are a killed run's
            for name in self._listing(self._state("drafts")):
                if Path(name).name.startswith(prefix):
                    self._files.rm_file(name)
        drafts = {table: self._state("drafts", f"{prefix}{uuid4().hex}.tmp") for table in contents}
        for table, content in contents.items():
            self._make_folder(drafts[table])
            if isinstance(content, Path):
                self._files.put_file(str(content), drafts[table])
            else:
                self._files.pipe_file(drafts[table], _bytes(content, stamp))
        self.withdraw(span, replaces, day)
        for table in sorted(contents, key=lambda table: table == LAST_WRITTEN):
            self._move(drafts[table], self.url(span, table, day))

    def _move(self, draft: str, final: str) -> None:
        self._make_folder(final)
        if self.root.is_remote:
            self._files.cp_file(draft, final)
            self._files.rm_file(draft)
        else:
            Path(draft).replace(final)

    def withdraw(self, span: Span, tables: list[str], day: Day) -> None:
        for table in sorted(tables, key=lambda table: table != LAST_WRITTEN):
            with suppress(FileNotFoundError):
                self._files.rm_file(self.url(span, table, day))

    def recall(self, *name: str) -> Any:
        """A note that a step left. Notes can always be worked out again."""
        try:
            return json.loads(self._files.cat_file(self._state(*name)))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def note(self, *name: str, value: Any) -> None:
        """A value of None removes the note."""
        if value is None:
            with suppress(FileNotFoundError):
                self._files.rm_file(self._state(*name))
            return
        draft = self._state("drafts", f"note-{uuid4().hex}.tmp")
        self._make_folder(draft)
        self._files.pipe_file(draft, json.dumps(value).encode())
        self._move(draft, self._state(*name))

    def refusal(self, step: str, day: Day) -> Any:
        """The stamp and faults of the input that a step last refused, while that stands."""
        return self.recall("refused", step, str(day or "all"))

    def set_refusal(self, step: str, day: Day, stamp: Stamp | None, faults: Any = None) -> None:
        self.note("refused", step, str(day or "all"), value=stamp and stamp | {"faults": faults})

    def refused_days(self, step: str) -> Iterator[Day]:
        return (iso_day(Path(name).name) for name in self._listing(self._state("refused", step)))
