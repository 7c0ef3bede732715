"""The validated rows under the short column names that the SQL files and the kernels use: the view `arm_rows`."""

from dataclasses import dataclass

from uplift_assets.errors import InputError
from uplift_assets.inputs.arms import Arms, prediction_columns
from uplift_assets.results.clients import client_column
from uplift_assets.study import Study, limits
from uplift_assets.warehouse.database import Warehouse, literal, quoted


@dataclass(frozen=True)
class Layout:
    """Which line of a batch's `numbers` holds what: outcomes (y_), then covariates (x_), then predictions (p_)."""

    columns: list[str]
    outcomes: slice
    covariates: slice
    predictions: dict[tuple[str, str], slice]  # by model and target: a line for each arm
    unpredicted: set[int]  # lines of zeros, for control's uplift or score

    @classmethod
    def of(cls, study: Study, arms: Arms) -> "Layout":
        columns = [f"y_{at}" for at in range(len(study.measures))]
        outcomes = slice(0, len(columns))
        columns += [f"x_{at}" for at in range(len(study.data.covariates))]
        covariates, predictions, unpredicted = slice(outcomes.stop, len(columns)), {}, set()
        for model in study.models:
            for target, names in prediction_columns(study, model, arms).items():
                lines = predictions[model, target] = slice(len(columns), len(columns) + len(names))
                unpredicted |= {lines.start + at for at, name in enumerate(names) if name is None}
                columns += [f"p_{line}" for line in range(lines.start, lines.stop)]
        return cls(columns, outcomes, covariates, predictions, unpredicted)


def define_predicted_rows(
    warehouse: Warehouse, study: Study, arms: Arms, layout: Layout, columns: list[str], condition: str = "true"
) -> None:
    """Define `arm_rows` as `columns` and the predictions that a policy acts on."""
    held, columns, has = set(warehouse.column_names("trial_rows")), [*columns], []
    for at, model in enumerate(study.models):
        sources = {
            f"p_{line}": quoted(name) if name in held else "null::double"
            for target, names in prediction_columns(study, model, arms).items()
            for line, name in enumerate(names, layout.predictions[model, target].start)
            if name
        }
        columns += [f"{source} as {alias}" for alias, source in sources.items()]
        has.append(f"coalesce(isfinite({' + '.join(sources.values())}), false)")
        columns.append(f"{has[-1]} as has_{at}")
    columns += [
        f"{' and '.join(has)} as complete",
        f"{client_column(study) if client_column(study) in held else 'null::varchar'} as client",
        f"{'day' if 'day' in held else 'null::date'} as day",
        f"{'weight' if 'weight' in held else '1::double'} as weight",
    ]
    select = f"select {', '.join(columns)} from trial_rows where {condition}"
    if study.decision.assign == "client":
        warehouse.define("own_rows", select)
        warehouse.define("first_predictions", keep=True)
        select = "from first_predictions"
    warehouse.define("arm_rows", select)


def define_arm_rows(warehouse: Warehouse, study: Study, arms: Arms, layout: Layout, condition: str) -> int:
    """Returns the number of folds."""
    data = study.data
    cases = " ".join(f"when {literal(spelling)} then {index}" for spelling, index in arms.spellings.items())
    strata = [f"lower(nfc_normalize({quoted('stratum:' + name)}))" for name in data.strata]
    cell = ["trial_rows.day"] * bool(data.date) + strata
    columns = [
        f"(case arm {cases} end)::utinyint as arm_index",
        f"{'hash(' + ', '.join(cell) + ')' if cell else '0::ubigint'} as cell",
        f"concat_ws(' / ', {', '.join(strata) or 'null'}) as stratum",
        *(f"{quoted('outcome:' + name)} as y_{at}" for at, name in enumerate(study.measures)),
        *(f"{quoted('covariate:' + name)} as x_{at}" for at, name in enumerate(data.covariates)),
        *["propensity"] * bool(data.propensity),
    ]
    folds = [None]
    if data.fold:
        found = warehouse.rows(f"select distinct fold from trial_rows where {condition} limit {limits.FOLDS + 1}")
        folds = sorted(fold for (fold,) in found)
        if len(folds) > limits.FOLDS:
            raise InputError(f"data.fold: {data.fold!r} has more than the limit of {limits.FOLDS} values. Is it an id?")
        columns.append(f"(list_position({literal(folds)}, fold) - 1)::utinyint as fold_index")
    define_predicted_rows(warehouse, study, arms, layout, columns, condition)
    return len(folds)
