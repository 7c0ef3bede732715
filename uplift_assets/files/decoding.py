"""Bytes to text."""

import io
from typing import IO

import chardet

_USUAL = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1251", "cp1252"]
_SAMPLE_BYTES = 1 << 20


def as_text(binary: IO[bytes], encoding: str | None = None) -> io.TextIOWrapper:
    if encoding is None:
        sample = binary.read(_SAMPLE_BYTES)
        sample += io.BytesIO(binary.read(_SAMPLE_BYTES)).readline()  # so as not to cut a character in two
        binary.seek(0)
        found = chardet.detect(sample, max_bytes=2 * _SAMPLE_BYTES, include_encodings=_USUAL, no_match_encoding="utf-8")
        encoding = found["encoding"]
    return io.TextIOWrapper(binary, encoding="utf-8" if encoding in (None, "ascii") else encoding)
