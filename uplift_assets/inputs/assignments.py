"""A rule's arms: whether the trial has them, and the columns of 0 and 1 that stand for them."""

from collections.abc import Iterator

from uplift_assets.errors import listing
from uplift_assets.inputs.contract import Breach, describe
from uplift_assets.inputs.fields import assignment_name, nearest_name, prediction_name
from uplift_assets.inputs.tables import Table
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import arm_key
from uplift_assets.study.models import SCORE, RuleModel
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted

_MOST_SPELLINGS = 10 * limits.ARMS
_MOST_NAMED = 3


def _spellings(warehouse: Warehouse, view: str, model: str) -> dict[str, int]:
    select = filled("inputs/rule_arms", rows=view, named=quoted(assignment_name(model)), most=str(_MOST_SPELLINGS))
    return dict(warehouse.rows(select))


def rule_faults(study: Study, model: str, arms: list[str], table: Table) -> Iterator[str]:
    """Only an arm that the trial ran can be measured."""
    rule, known = study.models[model], set(map(arm_key, arms))
    if not isinstance(rule, RuleModel):
        return
    if rule.arm and arm_key(rule.arm) not in known:
        yield f"models.{model}.arm is {rule.arm!r}, which the trial did not run. {nearest_name(rule.arm, arms)}"
    if rule.assignment and (column := assignment_name(model)) not in table.absent:
        counts = _spellings(table.warehouse, table.view, model)
        cure = f"A rule names one of {listing(arms, 30)} in every row, control for those who get nothing."
        for spelling in [each for each in counts if arm_key(each) not in known][:_MOST_NAMED]:
            breach = Breach(column, "not an arm of the trial", cure)
            yield describe(table, breach, counts[spelling], f"{quoted(column)} = ?", spelling)


def with_rules(warehouse: Warehouse, study: Study, arms: list[str], source: str) -> str:
    """A view of these rows in which each rule has a prediction for each arm: 1 if it names it, and else 0."""
    keys, added = list(map(arm_key, arms)), []
    for model, rule in study.models.items():
        if not isinstance(rule, RuleModel):
            continue
        if rule.arm:
            named, spellings = literal(rule.arm), [rule.arm]
        else:
            named, spellings = quoted(assignment_name(model)), list(_spellings(warehouse, source, model))
        place = {spelling: keys.index(arm_key(spelling)) for spelling in spellings if arm_key(spelling) in keys}
        index = f"({list(place.values())}::integer[])[list_position({literal(list(place))}::varchar[], {named})]"
        added += [
            f"({index} = {at})::double as {quoted(prediction_name(model, SCORE, key))}" for at, key in enumerate(keys)
        ]
    if not added:
        return source
    view = warehouse.new_name("with_rules")
    warehouse.define(view, f"select *, {', '.join(added)} from {source}")
    return view
