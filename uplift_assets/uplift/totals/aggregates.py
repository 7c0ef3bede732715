"""The two SQL aggregates of a trial: by date, stratum and arm, and by client."""

import math

from uplift_assets.errors import InputError
from uplift_assets.inputs.rows import Rows
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import arm_key
from uplift_assets.totals.clients import rows_in, sum_by_client
from uplift_assets.totals.segments import Aggregates, Selection
from uplift_assets.uplift.columns import Columns, define_arm_rows, define_first_predictions
from uplift_assets.uplift.parts import ARM_TOTALS, CLIENT_TOTALS
from uplift_assets.warehouse.database import filled, literal, quoted

_MOST_LINES = 10 * limits.CELLS
# Times a cap. Real tails hold next to nothing beyond it, and one typing error cannot swamp the cost.
_BEYOND_BELIEF = 30
TOO_MANY_CELLS = (
    f"data.strata: dates × strata make more than the limit of {limits.CELLS:,} cells. Is a stratum an id? "
    "Use coarser strata, or give data.propensity."
)


def find_folds(study: Study, rows: Rows) -> list[str]:
    if not study.data.fold:
        return []
    select = f"select distinct fold from trial_rows limit {limits.FOLDS + 1}"
    folds = sorted(fold for (fold,) in rows.warehouse.rows(select))
    if len(folds) > limits.FOLDS:
        raise InputError(
            f"data.fold: {study.data.fold!r} has more than the limit of {limits.FOLDS} values. Is it an id?"
        )
    return folds


def _trial_columns(study: Study, rows: Rows, columns: Columns, caps: dict[str, str]) -> dict[str, str]:
    """SQL for all but the predictions, by its name in the view."""
    assert rows.arms is not None
    cases = " ".join(f"when {literal(spelling)} then {index}" for spelling, index in rows.arms.spellings.items())
    strata = [f"lower(nfc_normalize({quoted(f'stratum:{name}')}))" for name in study.data.strata]
    others = {name: quoted(name) for name in columns.names[: columns.covariates.stop] if name}
    for name in study.data.cap:
        if study.uncapped(name) in study.summed:
            others[f"outcome:{study.uncapped(name)}"] = quoted(f"outcome:{name}")
    others |= {f"outcome:{name}": capped for name, capped in caps.items() if name in study.summed}
    others |= {
        "arm_index": f"(case arm {cases} end)::utinyint",
        "stratum": f"concat_ws(' / ', {', '.join(strata)})" if strata else "''",
        "objective": others[f"outcome:{study.objective}"],
    }
    index = others["arm_index"]
    others |= {f"in_arm:{arm_key(label)}": f"{index} = {at}" for at, label in enumerate(rows.arms.labels)}
    if study.data.propensity:
        in_control = "1 - propensity" if study.data.propensity_of == "treatment" else "propensity"
        others["propensity"] = f"if({index} = 0, {in_control}, propensity)"
    return others


def _chosen(study: Study, rows: Rows, selection: Selection) -> str:
    """Without the rows of an arm that has stopped. Those of the others are still a trial."""
    assert rows.arms is not None
    is_live = f"list_contains({literal(list(rows.arms.spellings))}::varchar[], arm)"
    return f"({selection.condition}) and {is_live}" if study.stopped_arms else selection.condition


def _clipped(column: str, least: float, most: float) -> str:
    return f"greatest(least({column}, {float(most)!r}::double), {float(least)!r}::double)"


def _caps(study: Study, rows: Rows) -> dict[str, str]:
    """Each capped outcome in SQL. Quantiles are of all rows, whatever their arm or segment, to favour no arm."""
    caps = {}
    for name, share in study.data.cap.items():
        ((count,),) = rows.warehouse.rows("select count(*) from trial_rows")
        outcome, from_the_end = quoted(f"outcome:{name}"), count - math.ceil(round(share * count, 6)) + 1
        ((upper, lower),) = rows.warehouse.rows(filled("outcome_cap", outcome=outcome, from_the_end=str(from_the_end)))
        if upper <= lower:
            raise InputError(f"data.cap: {name!r} would be {upper:g} in every row. Raise the cap above {share:g}.")
        # A huge refund is as wild as a huge order, but small amounts are not.
        caps[name] = _clipped(outcome, min(lower, 0), upper)
        far = _BEYOND_BELIEF * max(abs(lower), abs(upper))
        caps[study.uncapped(name)] = _clipped(outcome, -far, far)
    return caps


def define_trial(study: Study, rows: Rows, selection: Selection, folds: list[str]) -> Columns:
    """Define the view `arm_rows` as it is ranked: with caps, folds, and the predictions that a policy acts on."""
    assert rows.arms is not None
    columns = Columns.of(study, rows.arms)
    others = _trial_columns(study, rows, columns, _caps(study, rows))
    if folds:
        others["fold_index"] = f"(list_position({literal(folds)}, fold) - 1)::utinyint"
    if study.decision.assign == "client" and study.models:
        define_first_predictions(rows.warehouse, columns, others, _chosen(study, rows, selection), rows.earlier)
    else:
        define_arm_rows(rows.warehouse, columns, others, _chosen(study, rows, selection))
    return columns


def sum_by_arm(rows: Rows) -> str:
    assert rows.arms is not None
    most_rows = min(2 * len(rows.arms) * limits.CELLS + 1, _MOST_LINES)
    table = rows.warehouse.hold("arm_totals", {"arms": rows.arms.labels, "most_rows": most_rows})
    if rows.warehouse.rows(f"select count(*) from {table}") == [(most_rows,)]:
        raise InputError(TOO_MANY_CELLS)
    return table


def aggregate(study: Study, rows: Rows, selection: Selection) -> Aggregates:
    """Of the outcomes as logged: a cap depends on all the days together, so it would not add up."""
    assert rows.arms is not None
    columns = Columns.of(study, rows.arms)
    define_arm_rows(
        rows.warehouse, columns, _trial_columns(study, rows, columns, caps={}), _chosen(study, rows, selection)
    )
    rows.warehouse.define("used_rows", "from arm_rows where complete")
    by_arm = sum_by_arm(rows)
    by_client = sum_by_client(rows.warehouse, "client_totals", "used_rows", rows_in(rows.warehouse, by_arm))
    return {ARM_TOTALS: by_arm, CLIENT_TOTALS: by_client}
