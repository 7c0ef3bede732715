"""Predictions that come as arrays become columns of the frame, and models of the study."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError, suggestion
from uplift_assets.inputs.arrays import ArmColumn, ByArm, RowOrder, by_arm, is_table
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.inputs.parts import Extended, frame_columns
from uplift_assets.study import Study, StudyLike
from uplift_assets.study.labels import name_key
from uplift_assets.study.models import ANY_ARM, ForecastModel, Model, OutcomeModel, RuleModel, ScoreModel
from uplift_assets.study.settings import Settings

_FOLD_COLUMN = "cross_predict's fold"


class Given(NamedTuple):
    """What takes the place of the study's own files."""

    data: Any
    predictions: Mapping[str, Any] | None
    events: Any


def load_with(source: StudyLike, given: Given) -> tuple[Study, Given]:
    """What is left in `predictions` are tables to be joined on the unit."""
    if given.predictions is None:
        return Study.load(source), given
    if not isinstance(given.predictions, Mapping):
        raise InputError('`predictions` gives each model a name, as in predictions={"new": uplift}.')
    merger = _Merger(given)
    return Study.load(source, amend=merger.amend), merger.given


def _has_ids(study: Settings, name: str, values: Any) -> bool:
    """Whether it is a table that is joined, and not taken in row order."""
    if not (is_table(values) or hasattr(values, "collect")):
        return False
    header = set(map(name_key, frame_columns(values, f"The frame of {name!r}")[0]))
    if name not in study.models:
        return name_key(study.data.unit or "") in header and name_key(study.data.unit or "") not in _levels(values)
    sources = [Field("prediction:", each.column, "number", "") for each in study.models[name].predictions()]
    named = [field for field in sources if field.source != ANY_ARM]
    return name_key(study.data.unit or "") in header or any(find_columns(list(header), named).values())


def _levels(values: Any) -> list[str]:
    return [name_key(str(level)) for level in values.index.names] if isinstance(values, pd.DataFrame) else []


class _Merger:
    def __init__(self, given: Given) -> None:
        self.given, self._columns = given, dict[str, Any]()
        self._fold: np.ndarray | None = None  # −1 in rows that were used only for training

    def amend(self, study: Settings) -> Settings:
        every = dict(self.given.predictions or {})
        in_order = {name: values for name, values in every.items() if not _has_ids(study, name, values)}
        if not in_order or not (study.data.actual or (study.data.outcomes and study.data.arm and study.data.control)):
            return study
        frame = self.given.data
        if frame is None or not (is_table(frame) or isinstance(frame, Mapping) or hasattr(frame, "collect")):
            raise InputError(
                f"`predictions` for {next(iter(in_order))!r} are in row order, so pass those rows as a frame in "
                "`data`. Or give a table with the column of data.unit, to be joined on it."
            )
        self._header, self._column_at = frame_columns(frame, "The frame")
        self._order = RowOrder("the frame", len(self._column_at(0)), getattr(frame, "index", None))
        models = study.models | {name: self._model(study, name, values) for name, values in in_order.items()}
        data, kept = study.data, None
        if self._fold is not None:
            data, kept = data.model_copy(update={"fold": _FOLD_COLUMN}), np.asarray(self._fold >= 0)
            self._columns[_FOLD_COLUMN] = self._fold
        joined = {name: values for name, values in every.items() if name not in in_order}
        self.given = self.given._replace(data=Extended(frame, self._columns, kept), predictions=joined)
        return study.model_copy(update={"models": models, "data": data})

    def _values(self, given: Any) -> Any:
        """A name stands for that column of the frame."""
        if not isinstance(given, str):
            return given
        (places,) = find_columns(self._header, [Field("column", given, "number", "")]).values()
        if not places:
            raise InputError(f"The frame has no column {given!r}. {suggestion(given, self._header)}")
        return self._column_at(places[0]).to_pandas().to_numpy()

    def _model(self, study: Settings, name: str, given: Any) -> Model:
        declared, said = study.models.get(name), f"predictions[{name!r}]"
        given = {k: self._values(v) for k, v in given.items()} if isinstance(given, Mapping) else self._values(given)
        shared = {key: getattr(declared, key) for key in Model.model_fields if declared and key != "path"}
        column = f"{name}'s prediction"
        if study.kind == "forecast" or isinstance(declared, ScoreModel | RuleModel):
            self._columns[column] = self._order.column(said, given)
            if isinstance(declared, RuleModel):
                return RuleModel(assignment=column, **shared)
            return (
                ScoreModel(score=column, **shared)
                if study.kind == "uplift"
                else ForecastModel(prediction=column, **shared)
            )
        arms = ArmColumn.of(f"The frame's column {study.data.arm!r}", self._values(study.data.arm))
        found = by_arm(said, given, arms.labels, arms.control(study.data.control), self._order)
        self._columns |= {f"{name}_{arm}": values for arm, values in found.columns.items()}
        self._note_fold(study, name, found)
        sources: dict[str, dict[str, str]] = {
            kind: {target: each for target, each in getattr(declared, kind, {}).items() if target != study.objective}
            for kind in ("predicted", "uplift")
        }
        sources["predicted" if found.are_levels else "uplift"][study.objective] = f"{name}_{ANY_ARM}"
        return OutcomeModel.model_validate(sources | shared)

    def _note_fold(self, study: Settings, name: str, found: ByArm) -> None:
        """Rows are ranked within cells that are of one fold for every model."""
        if found.fold is None:
            return
        folds = [pd.factorize(found.fold)[0]]
        if self._fold is not None:
            folds.append(self._fold)
        elif study.data.fold:
            folds.append(pd.factorize(self._values(study.data.fold))[0])
        cell = np.unique(folds, axis=1, return_inverse=True)[1].reshape(-1)
        self._fold = np.where(np.min(folds, axis=0) < 0, -1, cell)
