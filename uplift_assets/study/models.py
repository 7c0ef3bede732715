"""The kinds of model. Each class holds its settings, the columns that they name, and how those rank rows."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from uplift_assets.errors import suggestion
from uplift_assets.study.sections import Cost, Lifetime, Locations, Name

ANY_ARM = "{arm}"
SCORE = ""  # the target of a bare score or a forecast, which no outcome can be called


class Prediction(NamedTuple):
    target: str  # the outcome that it predicts, or SCORE
    column: str  # in the user's file; "{arm}" makes it a family of columns
    setting: str
    includes_control: bool


class Goal(NamedTuple):
    """What a study asks of its models."""

    objective: str
    sign: float  # −1 where less of the objective is better
    measures: list[str]
    cost: Cost
    revenue: str | None


class Prices(NamedTuple):
    rates: np.ndarray  # by arm
    fixed: np.ndarray  # by arm, on top of the rate times its basis
    cheapest: int  # the arm from which every path starts


class Points(NamedTuple):
    """What a model expects of each arm for each row. Both are arms × rows, control first."""

    value: np.ndarray
    cost: np.ndarray


class Model(Lifetime):
    study_kind: ClassVar[str] = "uplift"
    promises: ClassVar[bool] = False  # its values are in the objective's units, so 0 means no gain
    is_rule: ClassVar[bool] = False  # it names an arm and ranks nothing, so it is a point and not a curve
    most_treated_arms: ClassVar[int | None] = None

    path: Locations = []
    version: Name | None = None
    fitted: Literal["elsewhere", "out_of_fold"] | None = None
    promoted: datetime.date | None = None  # it is the baseline from then on

    @property
    def is_long(self) -> bool:
        """Whether its file has a row for each unit and arm."""
        return False

    def predictions(self) -> list[Prediction]:
        raise NotImplementedError

    def predicts_level(self, outcome: str) -> bool:
        return any(each.target == outcome and each.includes_control for each in self.predictions())

    def faults(self, goal: Goal) -> Iterator[str]:
        """Each continues a sentence that starts with `models.NAME`."""
        return iter(())

    def points(self, goal: Goal, prices: Prices, predicted: Mapping[str, np.ndarray]) -> Points:
        """`predicted` is arms × rows by target, with 0 for control where that is not predicted."""
        raise NotImplementedError

    def predicts(self, outcome: str) -> bool:
        return any(each.target == outcome for each in self.predictions())


class OutcomeModel(Model):
    """Predicts outcomes under each arm, as levels or as effects against control."""

    promises = True

    predicted: dict[Name, Name] = {}
    uplift: dict[Name, Name] = {}
    layout: Literal["wide", "long"] = "wide"

    @property
    def is_long(self) -> bool:
        return self.layout == "long"

    def predictions(self) -> list[Prediction]:
        levels = [Prediction(name, column, f"predicted.{name}", True) for name, column in self.predicted.items()]
        return levels + [Prediction(name, column, f"uplift.{name}", False) for name, column in self.uplift.items()]

    def faults(self, goal: Goal) -> Iterator[str]:
        targets, cost = {**self.predicted, **self.uplift}, goal.cost
        for target in targets:
            if target not in goal.measures:
                yield f" predicts {target!r}, which is not an outcome. {suggestion(target, goal.measures)}"
            if target in self.predicted and target in self.uplift:
                yield f" has both predicted.{target} and uplift.{target}. Keep one."
        if goal.objective not in targets:
            yield f" must predict the objective: give predicted.{goal.objective}, uplift.{goal.objective} or score."
        if cost.per and cost.per not in self.predicted:
            yield f" needs predicted.{cost.per}: cost is a rate × that level, which an uplift alone does not give."
        if cost.column and cost.column not in targets:
            yield f" must predict the logged cost: give predicted.{cost.column} or uplift.{cost.column}."
        for target, column in targets.items():
            if self.is_long and ANY_ARM in column:
                yield f': with layout = "long", {column!r} must be one plain column name, without {ANY_ARM}.'
            if not self.is_long and target in self.predicted and ANY_ARM not in column:
                yield f'.predicted.{target} needs a column for each arm, as in "{column}_{ANY_ARM}".'
            if column.count(ANY_ARM) > 1:
                yield f": {column!r} may hold {ANY_ARM} only once."

    def points(self, goal: Goal, prices: Prices, predicted: Mapping[str, np.ndarray]) -> Points:
        value = predicted[goal.objective]
        basis = predicted[goal.cost.basis] if goal.cost.basis else np.ones(value.shape[1])
        cost = prices.rates[:, None] * basis
        cost += prices.fixed[:, None]
        return Points(value if goal.sign > 0 else -value, cost)


class ScoreModel(Model):
    """A bare ranking for one treated arm. It may be shifted or rescaled."""

    most_treated_arms = 1

    score: Name

    def predictions(self) -> list[Prediction]:
        return [Prediction(SCORE, self.score, "score", False)]

    def points(self, goal: Goal, prices: Prices, predicted: Mapping[str, np.ndarray]) -> Points:
        """The score is the value of a move that costs 1, or that saves 1 where control is the dearer arm."""
        cost = np.zeros_like(predicted[SCORE])
        cost[1] = -1 if prices.cheapest else 1
        return Points(predicted[SCORE], cost)


class RuleModel(Model):
    """Names each row's arm: in a column, or the same for everybody. It "predicts" 1 for that arm and 0 for the rest."""

    is_rule = True

    assignment: Name | None = None
    arm: Name | None = None

    def predictions(self) -> list[Prediction]:
        return [Prediction(SCORE, self.assignment or "", "assignment" if self.assignment else "arm", True)]

    def faults(self, goal: Goal) -> Iterator[str]:
        if self.assignment and self.arm:
            yield " has both assignment, a column, and arm, one arm for everybody. Keep one."
        if self.arm and self.path:
            yield " gives everybody one arm, so it reads no file. Remove its path."

    def points(self, goal: Goal, prices: Prices, predicted: Mapping[str, np.ndarray]) -> Points:
        """One step with a key of 1, from the cheapest arm to the one that is named."""
        named = predicted[SCORE]
        step = (np.arange(len(named))[:, None] == named.argmax(axis=0)).astype(float)
        step[prices.cheapest] = 0
        return Points(step, step)


class ForecastModel(Model):
    study_kind = "forecast"

    prediction: Name

    def predictions(self) -> list[Prediction]:
        return [Prediction(SCORE, self.prediction, "prediction", True)]


MODEL_KINDS: list[type[Model]] = [ScoreModel, RuleModel, ForecastModel, OutcomeModel]


def own_keys(kind: type[Model]) -> list[str]:
    return [key for key in kind.model_fields if key not in Model.model_fields]


def as_model(settings: Any) -> Any:
    """The kind whose keys are given."""
    if not isinstance(settings, Mapping):
        return settings
    settings = {key: value for key, value in settings.items() if value is not None}
    if settings.get("layout") == "wide":  # any kind may state the default
        del settings["layout"]
    chosen = [kind for kind in MODEL_KINDS if settings.keys() & own_keys(kind)] or [OutcomeModel]
    if len(chosen) > 1:
        keys = [key for kind in chosen for key in own_keys(kind) if key in settings]
        raise ValueError(f"{' and '.join(keys)} are different ways of giving a model; keep one")
    return chosen[0].model_validate(settings)
