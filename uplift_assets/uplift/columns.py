"""Which numbers each row brings, and the view `arm_rows` that holds them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uplift_assets.inputs.arms import Arms, prediction_columns
from uplift_assets.inputs.assignments import with_rules
from uplift_assets.study import Study
from uplift_assets.study.models import Points, Prices
from uplift_assets.totals.views import PredictedRows
from uplift_assets.warehouse.database import Warehouse


@dataclass(frozen=True)
class Columns:
    """The lines of a batch's `numbers`: measures, then covariates, then predictions."""

    study: Study
    arms: list[str]
    names: list[str | None]  # None is a line of zeros, for control's uplift or score
    measures: slice
    covariates: slice
    predictions: dict[str, dict[str, slice]]  # by model and target: a line for each arm

    @classmethod
    def of(cls, study: Study, arms: Arms) -> "Columns":
        names: list[str | None] = [f"outcome:{name}" for name in study.summed]
        measures = slice(0, len(names))
        names += [f"covariate:{name}" for name in study.data.covariates]
        covariates = slice(measures.stop, len(names))
        predictions: dict[str, dict[str, slice]] = {model: {} for model in study.models}
        for model in study.models:
            for target, by_arm in prediction_columns(study, model, arms).items():
                predictions[model][target] = slice(len(names), len(names) + len(by_arm))
                names += by_arm
        return cls(study, arms.labels, names, measures, covariates, predictions)

    def needed_by(self, model: str) -> list[str]:
        return [name for lines in self.predictions[model].values() for name in self.names[lines] if name]

    def numbers(self, column: Callable[[str], np.ndarray], size: int, first_line: int = 0) -> np.ndarray:
        numbers = np.empty((len(self.names), size))
        for line, name in list(enumerate(self.names))[first_line:]:
            numbers[line] = column(name) if name else 0
        return numbers

    def points(self, model: str, prices: Prices, numbers: np.ndarray, rate: float = 0.0) -> Points:
        """With a subsidy rate, each cost is net of that share of the revenue that is predicted."""
        predicted = {target: numbers[lines] for target, lines in self.predictions[model].items()}
        goal = self.study.goal
        points = self.study.models[model].points(goal, prices, predicted)
        return points._replace(cost=points.cost - rate * predicted[goal.revenue]) if rate and goal.revenue else points


def define_arm_rows(warehouse: Warehouse, columns: Columns, others: dict[str, str], segment: str = "true") -> None:
    """Each row's own predictions, and `others`: SQL by its name in the view."""
    warehouse.define("arm_rows", _select(warehouse, columns, others, segment, "trial_rows"))


def define_first_predictions(
    warehouse: Warehouse, columns: Columns, others: dict[str, str], segment: str = "true", earlier: str | None = None
) -> None:
    """The same with each client's first predictions, which may be outside the segment, or in the table `earlier`."""
    every = [_select(warehouse, columns, {}, "true", rows) for rows in filter(None, ["trial_rows", earlier])]
    warehouse.define("all_rows", " union all by name ".join(f"({select})" for select in every))
    warehouse.define("own_rows", _select(warehouse, columns, others, segment, "trial_rows"))
    warehouse.define("first_predictions", keep=True)
    warehouse.define("arm_rows", "from first_predictions")


def _select(warehouse: Warehouse, columns: Columns, others: dict[str, str], segment: str, source: str) -> str:
    rows = PredictedRows(warehouse, columns.study, with_rules(warehouse, columns.study, columns.arms, source))
    needed = {model: columns.needed_by(model) for model in columns.study.models}
    predictions = {name: rows.column(name) for names in needed.values() for name in names}
    return rows.select(needed, others | predictions, segment)
