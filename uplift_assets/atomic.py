"""Writing a local file so that a reader sees the old one or the new one, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from uplift_assets.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft beside the file, which takes its place if the block ends well."""
    final = Path(path)
    draft = final.with_name(f".{uuid4().hex}.tmp")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{final} cannot be written: {error.strerror or error}. Close it if it is open, or choose another place."
        ) from None
