"""The columns that a study asks for, and finding them in a header."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from uplift_assets.errors import listing, suggestion
from uplift_assets.study import Study
from uplift_assets.study.labels import arm_key, name_key
from uplift_assets.study.models import ANY_ARM, RuleModel

Kind = Literal["number", "id", "label", "arm", "date"]


@dataclass(frozen=True)
class Field:
    name: str  # in the validated rows
    source: str  # in the user's file; "{arm}" makes it a family of columns
    kind: Kind
    setting: str
    optional: bool = False

    @property
    def role(self) -> str:
        return self.name.split(":")[0]

    @property
    def is_family(self) -> bool:
        return self.role == "prediction" and ANY_ARM in self.source


def prediction_name(model: str, target: str, arm: str = "") -> str:
    """A prediction's column in the validated rows. Without an arm it is the model's only one for that target."""
    return f"prediction:{model}:{target}:{arm}"


def key_fields(study: Study) -> dict[str, Field]:
    data = study.data
    keys: list[tuple[str, str | None, Kind, str]] = [
        ("unit", data.unit, "id", "unit"),
        ("client", data.client, "id", "client"),
        ("day", data.date, "date", "date"),
        ("arm", data.arm, "arm", "arm"),
        ("weight", data.weight, "number", "weight"),
        ("propensity", data.propensity, "number", "propensity"),
        ("fold", data.fold, "label", "fold"),
        ("block", data.block, "label", "block"),
        ("actual", data.actual, "number", "actual"),
    ]
    return {name: Field(name, source, kind, f"data.{key}") for name, source, kind, key in keys if source}


def trial_fields(study: Study) -> list[Field]:
    """Everything but the predictions."""
    data = study.data
    return [
        *key_fields(study).values(),
        *(
            Field(f"outcome:{name}", name, "number", "data.outcomes" if name in data.outcomes else "[cost]")
            for name in study.measures
            if name not in study.events.outcomes
        ),
        *(Field(f"covariate:{name}", name, "number", "data.covariates") for name in data.covariates),
        *(Field(f"stratum:{name}", name, "label", "data.strata") for name in data.strata),
        *(Field(f"segment:{name}", name, "label", "data.segments") for name in data.segments),
    ]


def assignment_name(model: str) -> str:
    """A rule's column of arms in the validated rows."""
    return f"assignment:{model}"


def prediction_fields(study: Study, name: str) -> list[Field]:
    if isinstance(rule := study.models[name], RuleModel):
        setting = f"models.{name}.assignment"
        return [Field(assignment_name(name), rule.assignment, "arm", setting)] if rule.assignment else []
    return [
        Field(
            prediction_name(name, prediction.target), prediction.column, "number", f"models.{name}.{prediction.setting}"
        )
        for prediction in study.models[name].predictions()
    ]


def find_columns(header: list[str], fields: Iterable[Field]) -> dict[Field, list[int]]:
    """Where each field stands in a header, whatever its letter case and spaces. A family gives a field per member."""
    keys = [name_key(name) for name in header]
    found: dict[Field, list[int]] = {}
    for field in fields:
        if not field.is_family:
            exact = [at for at, name in enumerate(header) if name == field.source]
            found[field] = exact or [at for at, key in enumerate(keys) if key == name_key(field.source)]
            continue
        before, after = name_key(field.source).split(ANY_ARM, 1)
        members: dict[str, list[int]] = {}
        for at, key in enumerate(keys):
            if len(key) > len(before + after) and key.startswith(before) and key.endswith(after):
                members.setdefault(arm_key(key[len(before) : len(key) - len(after)]), []).append(at)
        for arm, places in members.items():
            found[replace(field, name=field.name + arm, source=header[places[0]].strip())] = places
    return found


def places_of(header: list[str], fields: Iterable[Field]) -> list[int]:
    """The columns that are worth reading. With none, the first stands in, so that rows can be counted."""
    return sorted({place for places in find_columns(header, fields).values() for place in places}) or [0]


def columns_held(header: list[str], fields: Iterable[Field]) -> int:
    """How many of the study's columns a row names: the header is the row that names the most."""
    telling = [field for field in fields if field.source.strip() != ANY_ARM and not field.optional]
    return sum(bool(places) for places in find_columns(header, telling).values())


def nearest_name(wrong: str, known: Iterable[str]) -> str:
    """A suggestion that never offers other digits: 30% is no slip of the pen for 0%."""
    known = list(known)
    same_digits = [name for name in known if re.findall(r"\d+", name) == re.findall(r"\d+", wrong)]
    if get_close_matches(wrong, same_digits):
        return suggestion(wrong, same_digits)
    return f"Choose from {listing(known, 30)}."
