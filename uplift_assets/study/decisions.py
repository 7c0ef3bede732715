"""Settings about money, rules and side outcomes that do not make sense together."""

from collections.abc import Iterator

from uplift_assets.errors import suggestion
from uplift_assets.study.labels import name_key
from uplift_assets.study.models import RuleModel
from uplift_assets.study.rules import repeats
from uplift_assets.study.settings import Settings


def decision_faults(study: Settings) -> Iterator[str]:
    decision, data = study.decision, study.data
    if decision.total_budgets and not decision.population:
        yield "decision.total_budgets needs decision.population, the number of units that the money is for."
    if decision.currency and study.cost.fixed is None and not (study.cost.rates or study.cost.column):
        yield f"decision.currency needs [cost]: say what each arm costs in {decision.currency}, or 0 if it is free."
    for name, model in study.models.items():
        if (
            isinstance(model, RuleModel)
            and not model.path
            and name_key(model.assignment or "") == name_key(data.arm or "-")
        ):
            yield (
                f"models.{name}.assignment is the arm that the trial drew. Name a column with the arm that the rule "
                "would have given each row."
            )
    if data.ratios:
        yield from repeats("data.ratios with data.outcomes", [*study.measures, *data.ratios])
    for name, sums in data.ratios.items():
        for part in sums:
            if part not in data.outcomes:
                yield f"data.ratios.{name} names {part!r}, which is not an outcome. Add it to data.outcomes."
    yield from _guardrail_faults(study)


def _guardrail_faults(study: Settings) -> Iterator[str]:
    side_outcomes = study.reported[1:]
    if study.guardrails and not study.models:
        yield (
            "[guardrails] bound a challenger's change against the baseline, so they need [models]. To judge an arm, "
            'give it and control as rules, as in models.NAME.arm = "10%".'
        )
    for name, bounds in study.guardrails.items():
        if name in study.data.outcomes[:1]:
            yield f"guardrails.{name}: that is the objective. Bound it with decision.min_gain."
        elif name not in side_outcomes:
            hint = suggestion(name, side_outcomes) if side_outcomes else ""
            yield f"guardrails.{name} is not a side outcome. Add it to data.outcomes or data.ratios. {hint}".strip()
        if bounds.min is None and bounds.max is None:
            yield f"guardrails.{name} needs min or max, as in {{ min = -0.005 }}."
        elif bounds.min is not None and bounds.max is not None and bounds.min >= bounds.max:
            yield f"guardrails.{name}: min must be under max."
