"""Digests of values, and of the code that a function runs."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*(?:from|import) uplift_assets\b([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@cache
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")


@cache
def _resources() -> list[Path]:
    return [*(PACKAGE / "sql").rglob("*.sql"), *PACKAGE.glob("*/templates/*")]


def _module_files(*parts: str) -> Iterator[Path]:
    path = PACKAGE.joinpath(*parts)
    return (file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file())


@cache
def _used_by(file: Path) -> list[Path]:
    """The modules that a file imports, and the SQL files and templates whose names it quotes."""
    text = _text(file)
    used = [each for each in _resources() if re.search(rf'["/]{each.stem}({each.suffix})?"', text)]
    for module, names in _IMPORT.findall(text):
        parts = module.split(".")[1:]
        used += _module_files(*parts)
        used += [each for name in re.findall(r"\w+", names) for each in _module_files(*parts, name)]
    return used


def source_files(*modules: str) -> list[Path]:
    """Everything of ours that these modules can run, found by following their imports."""
    found = {file for module in modules for file in _module_files(*module.split(".")[1:])}
    new = set(found)
    while new := {used for file in new for used in _used_by(file)} - found:
        found |= new
    return sorted(found, key=Path.as_posix)


@cache
def code_fingerprint(*modules: str) -> str:
    return digest([_text(file) for file in source_files(*modules)])
