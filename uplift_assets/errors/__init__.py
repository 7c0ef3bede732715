"""The errors that users see, and the phrases that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

from uplift_assets.errors.secrets import redacted


class Fault(str):
    """A message that quotes an id or a whole row. `public` says the same without it."""

    public: str

    def __new__(cls, text: str, public: str = "") -> "Fault":
        fault = super().__new__(cls, text)
        fault.public = public or text
        return fault


class InputError(ValueError):
    """Something is wrong with a study or its data. `faults` holds one message for each thing found."""

    def __init__(self, *faults: str) -> None:
        self.faults = [
            Fault(redacted(fault), redacted(getattr(fault, "public", ""))) for fault in dict.fromkeys(faults)
        ]
        super().__init__(*self.faults)

    def __str__(self) -> str:
        if len(self.faults) == 1:
            return str(self.faults[0])
        return f"{len(self.faults)} faults:\n" + "\n".join(f"- {fault}" for fault in self.faults)

    def without_ids(self) -> "InputError":
        """For what is stored or shown in Dagster, which gets passed around."""
        return type(self)(*(fault.public for fault in self.faults))


class NoRowsError(InputError):
    """The input holds no rows for the dates asked for."""


class DiskError(InputError):
    """A place that we write to is full, read-only or not ours. The input is not at fault."""


def refuse(faults: Iterable[str]) -> None:
    if faults := list(faults):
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
