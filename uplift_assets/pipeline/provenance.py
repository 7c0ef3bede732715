"""What made a stored file."""

import json
from dataclasses import asdict, dataclass, field, fields
from datetime import date
from typing import Any

from uplift_assets.errors import InputError, listing
from uplift_assets.files.release import VERSION
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.study.stages import changed_settings

FORMAT = 2
METADATA_KEY = "uplift_assets"
SKIPPED = "skipped"  # in place of the rows of a day in data.skip_dates
_EARLIER = "the window to "


@dataclass(frozen=True)
class Provenance:
    """Format 1 has the first five fields."""

    settings: str  # a digest of the settings and code of the asset and of those before it
    input: str  # a digest of the validated rows
    study: str = ""
    format: int = FORMAT
    version: str = VERSION  # of the package
    code: str = ""  # a digest of that code alone
    values: dict[str, Any] = field(default_factory=dict)  # those settings
    days: dict[str, str] = field(default_factory=dict)  # each day's `input`
    about: dict[str, Any] = field(default_factory=dict)  # what later assets need to know beside the table

    @classmethod
    def parse(cls, text: bytes | str, place: str) -> "Provenance":
        found = json.loads(text)
        if found["format"] > FORMAT:
            raise InputError(f"{place} was written by uplift_assets {found['version']} in a newer format. Upgrade.")
        return cls(**{each.name: found[each.name] for each in fields(cls) if each.name in found})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def data_version(self) -> str:
        return digest(self.settings, self.input)

    def why_replaced_by(self, new: "Provenance") -> str:
        if self.format < new.format:
            return f"an upgrade from {self.version} to {new.version}"
        reasons = []
        if changed := changed_settings(self.values, new.values):
            reasons.append(f"a change of {', '.join(changed)}")
        if days := sorted(day for day in self.days | new.days if self.days.get(day) != new.days.get(day)):
            reasons.append(f"other rows for {listing(days)}")
        if self.code != new.code:
            is_upgrade = self.version != new.version
            reasons.append(f"an upgrade from {self.version} to {new.version}" if is_upgrade else "a change of code")
        return "; ".join(reasons) or "a change of [schedule]"


def earlier_window(day: date | None) -> str:
    """What stands in `days` for a window that a running verdict also rests on."""
    return f"{_EARLIER}{day}"


def input_digest(days: dict[str, str]) -> str:
    own = {day: version for day, version in days.items() if not day.startswith(_EARLIER)}
    return digest(days) if len(own) == len(days) else f"{digest(own)}+{digest(days)}"


def own_input(input: str) -> str:
    """Without the earlier windows."""
    return input.partition("+")[0]
