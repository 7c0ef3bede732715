"""`${VARIABLE}` in a study's settings, and which of its settings are secret."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from uplift_assets.errors import InputError
from uplift_assets.errors.secrets import secrets_in

# "gmv_${arm}" is a pattern for columns such as gmv_$5.
_VARIABLE = re.compile(r"\$(\$?)\{(?!arm\})([A-Za-z_]\w*)\}", re.ASCII)


def expanded(settings: Any, setting: str = "") -> Any:
    """With each variable's value in its place. `$${NAME}` stands for the text `${NAME}`."""
    if isinstance(settings, Mapping):
        return {key: expanded(value, f"{setting}.{key}".lstrip(".")) for key, value in settings.items()}
    if isinstance(settings, list):
        return [expanded(value, setting) for value in settings]
    if not isinstance(settings, str):
        return settings

    def value_of(match: re.Match[str]) -> str:
        is_escaped, name = match.groups()
        if is_escaped:
            return match[0][1:]
        if name not in os.environ:
            raise InputError(f"{setting} needs the environment variable {name}, which is not set. Set it.")
        return os.environ[name]

    return _VARIABLE.sub(value_of, settings)


def _queries_and_urls(settings: Any, key: object = None) -> Iterator[str]:
    if isinstance(settings, Mapping):
        for inner, value in settings.items():
            yield from _queries_and_urls(value, inner)
    elif isinstance(settings, list):
        for value in settings:
            yield from _queries_and_urls(value, key)
    elif isinstance(settings, str) and (key in ("query", "database") or "://" in expanded(settings, str(key))):
        yield settings


def secrets_of(settings: Mapping[str, Any]) -> set[str]:
    """Whatever looks like a password in a query or URL, and every variable in a query."""
    found: set[str] = set()
    for text in _queries_and_urls(settings):
        found |= secrets_in(expanded(text))
    data = settings.get("data")
    if isinstance(data, Mapping) and isinstance(data.get("query"), str):
        found |= {os.environ[name] for is_escaped, name in _VARIABLE.findall(data["query"]) if not is_escaped}
    return found
