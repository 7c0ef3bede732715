"""A commented study, drafted from a file's columns."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from uplift_assets.errors import InputError, listing
from uplift_assets.inputs.draft.guesses import Guesses, Told, guess
from uplift_assets.inputs.draft.profile import profile
from uplift_assets.study.labels import arm_key

_MEANINGS = {
    "unit": "the id of a row",
    "client": "intervals resample whole clients",
    "date": "arm shares are counted for each date",
    "fold": "out-of-fold predictions are ranked within their fold",
    "sheet": "the one that is read",
    "randomised_by": "each date has only one arm",
    "propensity": "how likely the arm was",
    "propensity_of": "it is the chance of being treated, in control's rows too",
    "goal": "less of the objective is better",
    "arm": "the treatment that each row got",
    "control": "the arm that the others are measured against",
    "outcomes": "the first is the objective",
    "actual": "the true value",
}
_HINTS = {
    "client": '# client = "customer_id"  # set this if one person has several rows, or intervals are too narrow',
    "date": '# date = "day"  # set this if the arms\' shares changed over time, or to run on a schedule',
}


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's strings are TOML's too


def _key(*parts: str) -> str:
    return ".".join(part if re.fullmatch(r"[A-Za-z_][\w-]*", part, re.ASCII) else _toml(part) for part in parts)


def _cost(guesses: Guesses) -> tuple[list[str], str]:
    """Its lines, and what was guessed."""
    objective = guesses.data["outcomes"][0]
    has_levels = all(("predicted", objective) in settings for settings in guesses.models.values())
    are_discounts = has_levels and all(re.fullmatch(r"\d+(\.\d+)?%", arm) for arm in guesses.treated)
    rates = ", ".join(f"{_toml(arm)} = {arm_key(arm) if are_discounts else 1}" for arm in guesses.treated)
    lines = [
        "[cost]",
        f"rates = {{ {rates} }}",
        f"per = {_toml(objective)}  # cost = rate × this; leave out for a fixed cost",
    ]
    if are_discounts:
        return lines, f"cost: each arm is a discount on {objective}"
    return [
        *lines[:1],
        *(f"# {line}" for line in lines[1:]),
    ], "cost: every treated unit costs 1, until you fill in [cost]"


def _lines(guesses: Guesses, path: str) -> Iterator[str]:
    yield "# Drafted by `uplift-assets init`. Paths are relative to this file."
    if guesses.is_forecast:
        yield 'kind = "forecast"'
    yield from ["", "[data]", f"path = {_toml(path)}"]
    yield from (f"{key} = {_toml(value)}  # {_MEANINGS[key]}" for key, value in guesses.data.items())
    yield from (hint for key, hint in _HINTS.items() if key not in guesses.data)
    yield '# segments = ["city"]  # each value is also evaluated on its own'
    if not (guesses.is_forecast or "goal" in guesses.data):
        yield '# goal = "minimise"  # if less of the objective is better, as with churn'
    if not guesses.is_forecast:
        yield from ["", *_cost(guesses)[0]]
    yield from ["", "# The first model is the baseline."]
    for name, settings in guesses.models.items():
        yield from [f"[{_key('models', name)}]", *(f"{_key(*key)} = {_toml(c)}" for key, c in settings.items()), ""]
    if not guesses.models:
        key = "prediction" if guesses.is_forecast else _key("predicted", guesses.data["outcomes"][0])
        column = "champion" if guesses.is_forecast else "champion_{arm}"
        yield from ["# [models.champion]", f'# {key} = "{column}"', ""]
    yield "[decision]"
    if guesses.is_forecast:
        yield '# metric = "mae"  # or "mae_per_client", "rmse", "f1"'
    else:
        yield "# budgets = [0.2]  # extra cost per unit; without one, the verdict is about all budgets"
        yield "# value = 0.2  # what one unit of the objective is worth; it gives the net gain and the best budget"
    yield "# min_gain = 0.0  # the least improvement that is worth a release"


def _as_saved(data: str, folder: Path) -> str:
    """Relative to the study, unless it was given in full or is on another drive."""
    if "://" in data or os.path.isabs(data) or Path(data).absolute().drive != folder.drive:
        return data
    return Path(os.path.relpath(data, folder)).as_posix()


def draft_study(data: str, folder: Path, told: Told) -> tuple[str, list[str]]:
    """The text of a study to be saved in `folder`, and what was found."""
    guesses, path = guess(profile(data, told.sheet), told), _as_saved(data, folder)
    guesses.data |= {"sheet": told.sheet} if told.sheet else {}
    said = [f"{key}: {value if isinstance(value, str) else ', '.join(value)}" for key, value in guesses.data.items()]
    if guesses.questions:
        known = [f"Found so far: {'; '.join(said)}."] if said else []
        lines = [f"{data} does not show all that a study needs, so none is written yet.", *guesses.questions, *known]
        raise InputError("\n  ".join(lines))
    for at, (name, settings) in enumerate(guesses.models.items()):
        sources = "; ".join(f"{' '.join(key)} in {column}" for key, column in settings.items())
        said.append(f"model {name}: {sources}" if at else f"model {name} (the baseline): {sources}")
    if not guesses.is_forecast:
        said.append(_cost(guesses)[1])
    if guesses.treated:
        said.append(f"treated arms: {listing(guesses.treated)}")
    if "client" not in guesses.data:
        said.append("client: none found, so each row counts as its own client")
    if not guesses.models:
        said.append("models: no predictions found. Without [models], `evaluate` reads out the arms' effects.")
    said += guesses.notes
    return "\n".join(_lines(guesses, path)) + "\n", said
