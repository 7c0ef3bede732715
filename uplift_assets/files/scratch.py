"""A process's folder for copies of rows. If the process is killed, the next one removes it."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

_PREFIX = "uplift-assets-"


class Scratch:
    """The folder has a lock beside it, which the system frees however the process ends."""

    def __init__(self, parent: Path) -> None:
        _remove_abandoned(parent)
        self._folder = parent / (_PREFIX + uuid4().hex)
        lock = _lock_of(self._folder)
        lock.acquire()
        self.remove = weakref.finalize(self, _remove_own, self._folder, lock, os.getpid())

    @property
    def folder(self) -> Path:
        self._folder.mkdir(
            mode=0o700, parents=True, exist_ok=True
        )  # a long-lived process outlasts the cleaning of /tmp
        return self._folder


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """For one piece of work. By default in the system's temporary folder."""
    scratch = Scratch(Path(parent or tempfile.gettempdir()))
    try:
        yield scratch.folder
    finally:
        scratch.remove()


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, mode=0o600, thread_local=False)


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)


def _remove_own(folder: Path, lock: FileLock, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's alone
        _remove(folder, lock)


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}{'[0-9a-f]' * 32}"):
        with suppress(Timeout, OSError):  # in use, or another user's
            lock = _lock_of(folder)
            lock.acquire()
            _remove(folder, lock)
