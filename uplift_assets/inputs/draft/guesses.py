"""What each column is, from its name and its values. What the file does not show is asked, and never guessed."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uplift_assets.errors import InputError, listing, suggestion
from uplift_assets.inputs.draft import predictions
from uplift_assets.inputs.draft.arms import MOST_DOSES, bands, control_of, is_a_dose, possible_arms
from uplift_assets.inputs.draft.keys import is_an_id, key_settings, possible_propensities, propensity_settings
from uplift_assets.inputs.draft.names import other_words, sounds_like
from uplift_assets.inputs.draft.predictions import Family, Models
from uplift_assets.inputs.draft.profile import Column
from uplift_assets.study.labels import arm_key, name_key

_MOST_SIDE_OUTCOMES = 4


class Told(NamedTuple):
    """What the user settles, on the command line."""

    kind: str | None = None
    arm: str | None = None
    control: str | None = None
    outcomes: tuple[str, ...] = ()
    sheet: str | None = None


@dataclass
class Guesses:
    data: dict[str, str | list[str]] = field(default_factory=dict)
    models: Models = field(default_factory=dict)
    treated: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # with any, there is no draft
    notes: list[str] = field(default_factory=list)

    @property
    def is_forecast(self) -> bool:
        return "actual" in self.data


def _names(columns: list[Column]) -> str:
    return listing((column.name for column in columns), 20)


def _told_column(columns: list[Column], name: str, option: str) -> Column:
    for column in columns:
        if name_key(column.name) == name_key(name):
            return column
    raise InputError(f"{option}: there is no column {name!r}. {suggestion(name, (each.name for each in columns))}")


def _amounts(columns: list[Column], taken: list[object]) -> list[Column]:
    """Those that could be an outcome or a forecast."""
    varying = [each for each in columns if each.numbers is not None and np.nanstd(each.numbers) > 0]
    return [each for each in varying if not is_an_id(each) and each.name not in taken]


def _arm(guesses: Guesses, columns: list[Column], told: Told) -> Column | None:
    if told.arm:
        arm = _told_column(columns, told.arm, "--arm")
        if len(arm.labels) < 2:
            raise InputError(bands(arm) if arm.values[1:] else f"--arm: {arm.name!r} is the same in every row.")
        guesses.notes += [bands(arm)] if arm.numbers is not None and len(arm.labels) > MOST_DOSES else []
        return arm
    found, likely = possible_arms(columns)
    if told.control and not found:
        having = [each for each in columns if arm_key(told.control) in map(arm_key, each.labels) and each.labels[1:]]
        found = having[0] if len(having) == 1 else None
    if found and (others := [each for each in likely if each is not found]):
        guesses.notes.append(f"if what was drawn at random is {_names(others)} instead, run again with --arm")
    if not found:
        few = [each for each in columns if each.labels[1:] and each not in likely]
        guesses.questions += [
            f"Which column holds the arm that each row got? Give --arm. It could be {_names(likely + few) or 'none'}.",
            *map(bands, filter(is_a_dose, columns)),
        ]
    return found


def _control(guesses: Guesses, arm: Column, told: Told) -> str | None:
    if not told.control:
        if not (control := control_of(arm)):
            guesses.questions.append(f"Which arm is control? Give --control, one of {listing(arm.labels, 20)}.")
        return control
    for label in arm.labels:
        if arm_key(label) == arm_key(told.control):
            return label
    raise InputError(f"--control: {arm.name!r} has no arm {told.control!r}. {suggestion(told.control, arm.labels)}")


def _is_an_outcome(column: Column) -> bool:
    name = column.name
    is_other = sounds_like(name, "before", "prediction", "model", "uplift", "propensity", "recommended", "received")
    is_plain = not other_words(name, "outcome", "money", "filler", "of an outcome") or name.lower().startswith(
        "outcome"
    )
    return sounds_like(name, "outcome", "money") and is_plain and not is_other


def _outcomes(guesses: Guesses, candidates: list[Column], predicted: list[Column]) -> list[Column]:
    """The objective first: what the models predict, else what is called the outcome, else money."""

    def precedence(column: Column) -> tuple[int, bool, bool]:
        name = column.name
        return -predicted.count(column), not name.lower().startswith("outcome"), not sounds_like(name, "money")

    found = sorted((each for each in candidates if each in predicted or _is_an_outcome(each)), key=precedence)
    # Of `profit_04` and `profit_06`, one is from before the trial.
    stems = [other_words(each.name) for each in found]
    found = [each for each, stem in zip(found, stems, strict=True) if each in predicted or stems.count(stem) == 1]
    if not found:
        candidates = sorted(candidates, key=lambda each: not _is_an_outcome(each))
        guesses.questions.append(
            f"Which column is the outcome? Give --outcome. It could be {_names(candidates) or 'none'}."
        )
    return found[:1] + [each for each in found[1:] if not each.has_gaps][:_MOST_SIDE_OUTCOMES]


def _told_outcomes(columns: list[Column], told: Told, taken: list[object]) -> list[Column]:
    found = [_told_column(columns, name, "--outcome") for name in told.outcomes]
    if wrong := [each for each in found if each.name in taken]:
        raise InputError(f"--outcome: {_names(wrong)} is the arm. Give what was measured after the treatment.")
    return found


def _families(arm: Column, control: str, columns: list[Column]) -> list[Family]:
    found = predictions.families(arm, control, columns)
    used = [member for family in found for member in family.members]
    alone = [each for each in predictions.lone_predictions(columns) if each not in used and len(arm.labels) == 2]
    return found + [Family(c.name, "score" if sounds_like(c.name, "score") else "uplift", [c]) for c in alone]


def _propensity(guesses: Guesses, columns: list[Column], arm: Column, control: str) -> None:
    for column in possible_propensities(columns):
        if settings := propensity_settings(column, arm, control):
            guesses.data |= settings
            return
        guesses.notes.append(f"propensity: {column.name} does not fit the arms' shares, so it is not used")


def _trial(columns: list[Column], told: Told) -> Guesses:
    guesses = Guesses()
    arm = _arm(guesses, columns, told)
    control = arm and _control(guesses, arm, told)
    guesses.data |= key_settings(columns, arm) if arm else {}
    guesses.data |= {key: value for key, value in {"arm": arm and arm.name, "control": control}.items() if value}
    families = []
    if arm and control:
        guesses.treated = [label for label in arm.labels if label != control]
        _propensity(guesses, columns, arm, control)
        families = _families(arm, control, [each for each in columns if each.name not in guesses.data.values()])
    taken: list[object] = [value for key, value in guesses.data.items() if key != "control"]
    candidates = _amounts(columns, taken + [member.name for family in families for member in family.members])
    targets = [predictions.target_of(family, candidates) for family in families]
    outcomes = _told_outcomes(columns, told, [arm and arm.name])
    outcomes = outcomes or _outcomes(guesses, candidates, list(filter(None, targets)))
    if not outcomes:
        return guesses
    objective, names = outcomes[0], [each.name for each in outcomes]
    guesses.data["outcomes"] = names
    guesses.data |= {"goal": "minimise"} if sounds_like(objective.name, "bad") else {}
    # Levels that are near no outcome are no predictions of one. An effect is taken to be on the objective.
    matched = [
        (family, (target or objective).name)
        for family, found in zip(families, targets, strict=True)
        for target in [found or predictions.target_of(family, outcomes)]
        if (target.name in names if target else family.kind != "predicted")
    ]
    guesses.models = predictions.as_models(matched, objective.name)
    if arm and not guesses.models and (unused := predictions.lone_predictions(columns)):
        guesses.notes.append(f"{_names(unused)} is for one treated arm, but the arms are {listing(arm.labels)}")
    guesses.notes += [
        f"{each.name} is empty in some rows, which `evaluate` refuses: fill them in, or remove them"
        for each in filter(None, [arm, *outcomes])
        if each.has_gaps
    ]
    return guesses


def _forecasts_of(actual: Column, amounts: list[Column]) -> list[Column]:
    others = [each for each in amounts if each is not actual]
    near = [each for each in others if abs(each.mean - actual.mean) <= np.nanstd(actual.numbers)]  # type: ignore[arg-type]
    return [each for each in near if predictions.correlation(each, actual) > 0.2]


def _forecast(columns: list[Column], told: Told) -> Guesses:
    guesses = Guesses({**key_settings(columns, None)})
    amounts = _amounts(columns, list(guesses.data.values()))
    named = [each for each in amounts if sounds_like(each.name, "prediction", "model")]
    others = [each for each in amounts if each not in named]
    actuals = [each for each in others if sounds_like(each.name, "truth")] or others
    actuals = _told_outcomes(columns, told, []) or [each for each in actuals if _forecasts_of(each, named)]
    if len(actuals) != 1 or actuals[0].numbers is None:
        guesses.questions.append(
            f"Which column is the true value? Give --outcome. It could be {_names(amounts) or 'none'}."
        )
        return guesses
    guesses.data["actual"] = actuals[0].name
    forecasts = _forecasts_of(actuals[0], named) or (_forecasts_of(actuals[0], amounts) if told.kind else [])
    guesses.models = predictions.challengers_last({each.name: {("prediction",): each.name} for each in forecasts})
    if not forecasts:
        guesses.questions.append(f"No column looks like a forecast of {actuals[0].name!r}. Add one for each model.")
    return guesses


def guess(columns: list[Column], told: Told) -> Guesses:
    """A trial, unless nothing looks like an arm and some columns are named as forecasts of another."""
    if told.kind == "forecast":
        if told.arm or told.control:
            raise InputError("A forecast study has no arm. Leave out --arm and --control, or --kind.")
        return _forecast(columns, told)
    trial = _trial(columns, told)
    if told.kind or told.arm or told.control or trial.models:
        return trial
    forecast = _forecast(columns, told)
    if not (forecast.questions or possible_arms(columns)[1]):
        return forecast
    if "arm" not in trial.data:
        trial.questions.append("If it is no trial, but values beside their forecasts, give --kind forecast.")
    elif not forecast.questions and forecast.data["actual"] != trial.data["arm"]:
        trial.questions.append("Is it a trial, or values beside their forecasts? Give --kind uplift or forecast.")
    return trial
