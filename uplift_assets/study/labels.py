"""When two spellings name the same column or arm."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

MISSING = ("", "na", "n/a", "#n/a", "#н/д", "null", "nan", "<na>", "\\n")
_NUMBER = re.compile(r"([+-]?\d{1,18}(?:[.,]\d{1,18})?) ?(%?)")


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def arm_key(label: str) -> str:
    """7, 7.0 and "7" are one arm. So are 5% and 0.05, and true and 1: spreadsheets turn one into the other."""
    key = name_key(label)
    if number := _NUMBER.fullmatch(key):
        value = Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1)
        return f"{value.normalize() + 0:f}"
    return {"true": "1", "false": "0"}.get(key, key)


def tidy_label(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label.strip())


def lookalikes(labels: Iterable[str]) -> list[str]:
    """Labels such as 1.1 and 1.10, or 1 and 01: one number, but written as if they were different names."""
    by_value: dict[str, dict[str, str]] = {}
    for label in sorted(labels):
        if (number := _NUMBER.fullmatch(name_key(label))) and not number[2]:
            digits = re.sub(r"\.00?$", "", number[1].replace(",", "."))
            by_value.setdefault(arm_key(label), {})[digits] = label
    return next((list(by_digits.values()) for by_digits in by_value.values() if len(by_digits) > 1), [])
