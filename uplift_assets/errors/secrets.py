"""Passwords and signatures, kept out of every message, log and stored file."""

import re
from urllib.parse import unquote

_HIDDEN = "***"
_SHORTEST = 4  # hiding "1" wherever it stands would garble every message
_QUOTED = r"'(?P<secret>(?:[^']|'')+)'"
_SECRET_NAME = r"\w*(?:password|passwd|pwd|secret|token|signature|credential|account_?key|api_?key|key_id)\w*|sig"
_IN_URLS = [
    r"://[^/\s:@'\"]*:(?P<secret>[^\s'\"]+)@",  # a login
    r"://[^\s'\"?]*\?(?P<secret>[\w.-]+=[^\s'\"]*[^\s'\".,:;)])",  # a signed URL's parameters
]
_IN_QUERIES = [
    *_IN_URLS,
    r"[\w.-]+:(?P<secret>[^\s'\"@:/][^\s'\"]*)@[\w.\[-]",  # a login with no scheme
    rf"\b(?:{_SECRET_NAME}|connection_string)\s*(?::?=|=>)?\s*{_QUOTED}",
    rf"\b(?:{_SECRET_NAME})\s*=\s*''(?P<secret>.+?)''",  # quoted within a connection string
    rf"\b(?:{_SECRET_NAME})\s*=\s*(?P<secret>[^\s'\"&;]+)",
    r"\b(?:bearer|basic) (?P<secret>[\w.~+/=-]{8,})",
]
_known: set[str] = set()


def secrets_in(text: str) -> set[str]:
    """What looks like a password, key or signature in a query or URL."""
    return {match["secret"] for pattern in _IN_QUERIES for match in re.finditer(pattern, text, re.IGNORECASE)}


def keep_secret(values: set[str]) -> None:
    """From now on `redacted` hides these, in whatever form a library repeats them."""
    forms = {form for value in values for form in (value, unquote(value), value.replace("''", "'"))}
    _known.update(form for form in forms if len(form) >= _SHORTEST)


def redacted(text: str) -> str:
    for value in sorted(_known, key=len, reverse=True):
        text = text.replace(value, _HIDDEN)
    for pattern in _IN_URLS:
        text = re.sub(pattern, lambda match: match[0].replace(match["secret"], _HIDDEN), text)
    return text
