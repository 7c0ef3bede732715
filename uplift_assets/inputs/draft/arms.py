"""Which column is the arm, and which arm is control. Either is left open unless the file shows it."""

import numpy as np

from uplift_assets.inputs.draft.names import other_words, sounds_like, tokens
from uplift_assets.inputs.draft.predictions import families, lone_predictions
from uplift_assets.inputs.draft.profile import Column
from uplift_assets.study import limits
from uplift_assets.study.labels import arm_key

_ENOUGH = 2  # of evidence
MOST_DOSES = 12
_FOLLOWS_A_MODEL = 0.15  # the share of a prediction's variance that the arm explains


def control_of(column: Column) -> str | None:
    """By the labels alone. The largest arm is as often the treated one."""
    labels = column.labels
    if sounds_like(column.name, "control") and set(map(arm_key, labels)) <= {"0", "1", "yes", "no"}:
        is_its_flag = not other_words(column.name, "control", "filler", "arm if alone")
        return next((each for each in labels if arm_key(each) in ("1", "yes")), None) if is_its_flag else None
    named = [each for each in labels if sounds_like(each, "control") and not sounds_like(each, "nothing")]
    empty = [each for each in labels if arm_key(each) == "0" or sounds_like(" ".join(tokens(each)[:1]), "nothing")]
    found = named or empty
    return found[0] if len(found) == 1 else None


def _by_name(name: str) -> int:
    if sounds_like(name, "before", "received", "propensity"):
        return 0
    if sounds_like(name, "arm"):
        return 2 if len(other_words(name, "arm", "arm if alone", "filler")) < 2 else 1
    if sounds_like(name, "arm if alone", "control"):
        return 1 if other_words(name, "arm if alone", "control", "filler") else 2
    return int(sounds_like(name, "perhaps an arm") and not other_words(name, "perhaps an arm", "filler"))


def _by_labels(column: Column) -> int:
    if column.numbers is not None or not (control := control_of(column)):
        return 0
    return 2 if sounds_like(control, "control") else 1


def _follows_a_model(column: Column, columns: list[Column]) -> bool:
    """An arm that was drawn at random says nothing of what a model predicts."""
    by_arm = [each.members for each in families(column, control_of(column), columns)]
    predicted = [np.subtract(each[-1].numbers, each[0].numbers if each[1:] else 0) for each in by_arm]  # type: ignore[arg-type]
    for values in [*predicted, *(each.numbers for each in lone_predictions(columns) if each.numbers is not None)]:
        known = np.isfinite(values) & (column.arm_index >= 0)
        arm, values = column.arm_index[known], values[known]
        means = np.bincount(arm, values) / np.maximum(np.bincount(arm), 1)
        if len(arm) and means[arm].var() > (_FOLLOWS_A_MODEL + 3 * len(means) / len(arm)) * values.var() > 0:
            return True
    return False


def _evidence(column: Column, columns: list[Column]) -> int:
    if len(column.labels) < 2 or sounds_like(column.name, "recommended", "prediction", "uplift", "fold"):
        return 0
    if sounds_like(column.name, "model") or len(column.values) > len(column.code) / 2:
        return 0
    found = _by_name(column.name) + _by_labels(column)
    found += 2 * bool(families(column, control_of(column), columns) and (found or column.numbers is None))
    has_propensity = any(sounds_like(each.name, "propensity") for each in columns)
    return min(found, 1) if found and not has_propensity and _follows_a_model(column, columns) else found


def _are_one_grouping(one: Column, other: Column) -> bool:
    pairs = np.unique([one.arm_index, other.arm_index], axis=1)
    return pairs.shape[1] == len(one.labels) == len(other.labels)


def possible_arms(columns: list[Column]) -> tuple[Column | None, list[Column]]:
    """The arm if it is clear, and every column that has some sign of being it, the likeliest first."""
    evidence = {column: _evidence(column, columns) for column in columns}
    ranked = sorted(filter(evidence.get, columns), key=lambda column: -evidence[column])
    if not ranked or evidence[best := ranked[0]] < _ENOUGH:
        return None, ranked
    close = max(evidence[best] - 1, _ENOUGH)
    rivals = [each for each in ranked[1:] if evidence[each] >= close and not _are_one_grouping(best, each)]
    return (None if rivals or is_a_dose(best) else best), ranked


def is_a_dose(column: Column) -> bool:
    is_amount = column.numbers is not None or all(each.endswith("%") for each in column.values)
    is_named = sounds_like(column.name, "dose") and not other_words(column.name, "dose", "filler")
    return is_amount and is_named and len(column.labels or column.values) > MOST_DOSES


def bands(column: Column) -> str:
    return (
        f"{column.name!r} has {len(column.labels or column.values):,} different values. If it is a dose, put it in a "
        f"few bands, such as none, low and high, and give those as the arm. There may be {limits.ARMS} arms at most."
    )
