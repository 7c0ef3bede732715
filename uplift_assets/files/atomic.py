"""Writing a local file so that a reader sees the old one or the new one, never a part."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from uplift_assets.errors import InputError
from uplift_assets.files.disks import writing

AnyPath = str | os.PathLike[str]


def is_same_file(one: AnyPath, other: AnyPath) -> bool:
    """Through links too, and in any letter case where the disk ignores it."""
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return Path(one).resolve() == Path(other).resolve()


def refuse_to_overwrite(path: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """An input that ends in a slash stands for the files in its subfolders."""
    for each in inputs:
        is_stored = str(each).endswith("/") and Path(each).resolve() in Path(path).resolve().parent.parents
        if is_same_file(path, each) or (is_stored and os.path.exists(path)):
            what = "in the store" if is_stored else "an input or the study"
            raise InputError(f"{path} is {what}, and would be overwritten. Write to another place.")


@contextmanager
def replacing(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Iterator[Path]:
    """Yields a draft beside the file, which takes its place if the block ends well. No input is ever replaced."""
    refuse_to_overwrite(path, inputs)
    final = Path(path)
    draft = final.with_name(f".{uuid4().hex}.tmp")
    with writing(final):
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
