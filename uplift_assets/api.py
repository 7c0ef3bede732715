"""Evaluating a study in one call."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from uplift_assets.errors import InputError
from uplift_assets.evaluation.evaluation import Evaluation, evaluate_totals
from uplift_assets.evaluation.given_predictions import Given, load_with
from uplift_assets.evaluation.sources import Input, protected_files
from uplift_assets.evaluation.totals import Totals
from uplift_assets.study import Study, StudyLike
from uplift_assets.study.dates import Dates


def evaluate(
    study: StudyLike,
    data: Any = None,
    *,
    predictions: Mapping[str, Any] | None = None,
    events: Any = None,
    start: date | str | None = None,
    end: date | str | None = None,
) -> Evaluation:
    """Evaluate a study: a path to a TOML file, a dict of the same shape, or a Study.

    `data` is a pandas, Polars or Arrow table, a path, or `Totals`, in place of `data.path`. `predictions` gives, by
    model, an array in the frame's row order, a Series, a mapping from arm to column, or a table in place of its own
    file. `events` is a table in place of `events.path`. `start` and `end` choose dates, both included. Raises
    InputError with every fault found in the study or its data.
    """
    dates = Dates.between(start, end)
    if isinstance(data, Totals):
        if dates or predictions or events is not None:
            raise InputError(
                "Totals already have their dates, predictions and events. Choose those when you make them."
            )
        data.refuse_other_settings(study := Study.load(study))
        return evaluate_totals(study, data.segments, protected_files(study, data.inputs))
    study, own = load_with(study, Given(data, predictions, events))
    given = Input(study, own, dates)
    return evaluate_totals(study, given.totals(), given.protected)
