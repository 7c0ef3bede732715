"""Which columns say whose row it is, of which date and fold, and how likely its arm was."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.inputs.draft.names import other_words, sounds_like
from uplift_assets.inputs.draft.profile import Column
from uplift_assets.stats.propensity import misfitting_arms
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT

_ROWS_PER_DAY_AND_ARM = 10


def is_an_id(column: Column) -> bool:
    name = column.name
    is_named = sounds_like(name, "id") or (
        sounds_like(name, "client", "cluster") and not other_words(name, "client", "cluster", "filler", "nothing")
    )
    is_a_row_number = column.is_unique and column.numbers is not None and np.ptp(column.numbers) < 2 * len(column.code)
    return column.is_whole and (is_named or (is_a_row_number and len(column.code) > 100))


def _keeps_one_arm(group: np.ndarray, arm: Column) -> bool:
    known = (group >= 0) & (arm.arm_index >= 0)
    pairs = np.unique([group[known], arm.arm_index[known]], axis=1)
    return bool(pairs.shape[1] <= 1.05 * len(np.unique(group[known])))


def _client(ids: list[Column], arm: Column | None) -> Column | None:
    """The largest thing that was drawn whole, or else a person. A product's or a city's id is neither."""
    repeated = [
        each for each in ids if len(each.values) >= FEWEST_FOR_VERDICT and not (each.is_unique or each.has_gaps)
    ]
    drawn_whole = [each for each in repeated if arm and _keeps_one_arm(each.code, arm)]
    people = [each for each in repeated if sounds_like(each.name, "client") or not other_words(each.name, "id")]
    return min(drawn_whole or people, key=lambda each: len(each.values), default=None)


def _date(columns: list[Column], arm: Column | None) -> Column | None:
    """Shares are counted by date, so one that leaves a few rows to each is of no use."""
    dates = [each for each in columns if each.days is not None and not sounds_like(each.name, "other date")]
    dates = [each for each in dates if not each.has_gaps and each.days is not None and each.days.any()]
    plain = [each for each in dates if not other_words(each.name, "date", "arm", "arm if alone")] or dates
    if len(plain) != 1 or plain[0].days is None:
        return None
    usual_rows = np.median(np.bincount(plain[0].days + 1)[plain[0].days + 1])
    return plain[0] if not arm or usual_rows >= _ROWS_PER_DAY_AND_ARM * len(arm.labels) else None


def key_settings(columns: list[Column], arm: Column | None) -> dict[str, str]:
    """By the key under [data]."""
    ids = [column for column in columns if column is not arm and is_an_id(column)]
    folds = [each for each in columns if arm and sounds_like(each.name, "fold") and each.labels[1:]]
    roles = {
        "unit": next((each for each in ids if each.is_unique and sounds_like(each.name, "id", "client")), None),
        "client": _client(ids, arm),
        "date": (date := _date(columns, arm)),
        "fold": next(iter(folds), None),
    }
    settings = {role: column.name for role, column in roles.items() if column}
    is_switchback = arm and date and date.days is not None and _keeps_one_arm(date.days, arm)
    return settings | ({"randomised_by": "date"} if is_switchback else {})


def possible_propensities(columns: list[Column]) -> Iterator[Column]:
    for column in columns:
        name = column.name
        is_named = sounds_like(name, "propensity") or (sounds_like(name, "prediction") and sounds_like(name, "arm"))
        is_named = is_named and not other_words(name, "propensity", "prediction", "arm", "score", "filler", "truth")
        if is_named and column.numbers is not None and not column.has_gaps and not column.is_whole:
            yield from [column] if column.numbers.min() > 0 and column.numbers.max() <= 1 else []


def _predicts(chance: np.ndarray, is_treated: np.ndarray) -> bool:
    """Whether rows with a higher chance of treatment were treated that much more often, within noise."""
    departure = chance - chance.mean()
    excess = departure * (is_treated - chance)
    return bool(abs(excess.sum()) <= 4 * np.sqrt((excess**2).sum()) + 1e-9)


def propensity_settings(column: Column, arm: Column, control: str) -> dict[str, str]:
    """Empty where it fits the arms under neither reading, as a propensity to buy would not."""
    assert column.numbers is not None
    index, chance = arm.arm_index[arm.arm_index >= 0], column.numbers[arm.arm_index >= 0]
    is_treated, has_two_arms = index != arm.labels.index(control), len(arm.labels) == 2
    flipped = np.where(is_treated, chance, 1 - chance)
    if not misfitting_arms(index, chance) and (not has_two_arms or _predicts(flipped, is_treated)):
        return {"propensity": column.name}
    if has_two_arms and not misfitting_arms(index, flipped) and _predicts(chance, is_treated):
        return {"propensity": column.name, "propensity_of": "treatment"}
    return {}
