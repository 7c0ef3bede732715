"""Which columns hold models' predictions, and of which outcome."""

import re
from typing import NamedTuple

import numpy as np

from uplift_assets.inputs.draft.names import other_words, sounds_like, tokens
from uplift_assets.inputs.draft.profile import Column
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.study.labels import arm_key
from uplift_assets.study.models import ANY_ARM
from uplift_assets.study.rules import NO_MODEL

Models = dict[str, dict[tuple[str, ...], str]]  # by name: each dotted key's column
_OF_A_MODEL = ("prediction", "model", "uplift")


class Family(NamedTuple):
    pattern: str
    kind: str  # predicted, uplift or score
    members: list[Column]  # control's first, if it has one


def correlation(one: Column, other: Column) -> float:
    assert one.numbers is not None and other.numbers is not None
    known = np.isfinite(one.numbers + other.numbers)
    with np.errstate(all="ignore"):
        return (
            float(np.nan_to_num(np.corrcoef(one.numbers[known], other.numbers[known])[0, 1])) if known[2:].any() else 0
        )


def families(arm: Column, control: str | None, columns: list[Column]) -> list[Family]:
    """Patterns such as `model_{arm}` that have a column for every arm (predicted) or every treated one (uplift)."""
    columns = [each for each in columns if each.numbers is not None and not each.is_whole]
    header, treated = [column.name for column in columns], [label for label in arm.labels if label != control]
    are_codes, found = all(label.isdigit() and len(label) == 1 for label in arm.labels), {}
    for name in header if treated else []:
        for match in re.finditer(rf"(?<![^\W_]){re.escape(treated[-1])}(?![^\W_])", name, re.IGNORECASE):
            pattern = name[: match.start()] + ANY_ARM + name[match.end() :]
            places = find_columns(header, [Field("prediction:", pattern, "number", "")])
            members = {member.name.removeprefix("prediction:"): columns[at[0]] for member, at in places.items()}
            wanted, level = [members.get(arm_key(label)) for label in treated], members.get(arm_key(control or ""))
            # Features are numbered too, and the chance of each arm is no prediction of an outcome.
            is_named = sounds_like(pattern.replace(ANY_ARM, ""), *_OF_A_MODEL)
            if not all(wanted) or (are_codes and not is_named) or pattern == ANY_ARM or _is_no_model(pattern):
                continue
            if level or not control or sounds_like(name, "uplift") or (is_named and treated[1:]):
                kind = "uplift" if sounds_like(name, "uplift") or not level else "predicted"
                found[pattern] = Family(
                    pattern, kind, list(filter(None, [level if kind == "predicted" else None, *wanted]))
                )
    return list(found.values())


def _is_no_model(name: str) -> bool:
    return sounds_like(name, "truth", "propensity")


def lone_predictions(columns: list[Column]) -> list[Column]:
    """Effects or scores, for one treated arm. A credit score or a test score is no model's."""

    def is_one(name: str) -> bool:
        is_score = sounds_like(name, "score") and sounds_like(name, *_OF_A_MODEL)
        return (sounds_like(name, "uplift") or is_score) and not _is_no_model(name)

    return [each for each in columns if each.numbers is not None and len(each.values) > 2 and is_one(each.name)]


def target_of(family: Family, candidates: list[Column]) -> Column | None:
    """The outcome that a pattern names, or else the one that its levels are near to, and go with."""
    words = set(tokens(family.pattern.replace(ANY_ARM, " ")))
    if named := [column for column in candidates if set(tokens(column.name)) <= words]:
        return max(named, key=lambda column: len(column.name))
    if family.kind != "predicted":
        return None
    mean = np.mean([member.mean for member in family.members])
    near = [column for column in candidates if abs(column.mean - mean) <= 0.3 * abs(column.mean)]
    likely = [column for column in near if sounds_like(column.name, "outcome", "money")] or near
    return likely[0] if len(likely) == 1 else None


def _model_name(pattern: str, outcome: str) -> str:
    words = [word for word in tokens(pattern.replace(ANY_ARM, " ")) if word not in tokens(outcome)]
    name = "_".join(word for word in words if not sounds_like(word, "prediction", "uplift", "score"))
    return f"model_{name}".rstrip("_") if name in NO_MODEL or not other_words(name) else name


def challengers_last(models: Models) -> Models:
    return dict(sorted(models.items(), key=lambda model: sounds_like(model[0], "challenger")))


def as_models(targets: list[tuple[Family, str]], objective: str) -> Models:
    """Only those that predict the objective."""
    models: Models = {}
    for family, outcome in targets:
        key = ("score",) if family.kind == "score" else (family.kind, outcome)
        name = _model_name(family.pattern, outcome)
        if any("score" in (key[0], other[0]) or other[-1] == outcome for other in models.get(name, {})):
            name = "_".join(tokens(family.pattern.replace(ANY_ARM, " ")))
        models.setdefault(name, {}).setdefault(key, family.pattern)
    ranking = {name: keys for name, keys in models.items() if any(key[-1] in (objective, "score") for key in keys)}
    return challengers_last(ranking)
