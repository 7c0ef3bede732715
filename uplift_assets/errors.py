"""The one error that bad input raises, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something is wrong with a study or its data. `faults` holds one message for each thing found."""

    def __init__(self, *faults: str) -> None:
        super().__init__(*faults)
        self.faults = list(dict.fromkeys(faults))

    def __str__(self) -> str:
        if len(self.faults) == 1:
            return self.faults[0]
        return f"{len(self.faults)} faults:\n" + "\n".join(f"- {fault}" for fault in self.faults)


class NoRowsError(InputError):
    """The input holds no rows for the dates asked for."""


def refuse(faults: list[str]) -> None:
    if faults:
        raise InputError(*faults)


def listing(names: Iterable[object], most: int = 12) -> str:
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = get_close_matches(wrong, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(known, 30)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
