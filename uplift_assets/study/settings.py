"""A study's sections side by side, and what follows from them directly."""

import os
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, SerializeAsAny

from uplift_assets.study import limits
from uplift_assets.study.models import Goal, Model, as_model
from uplift_assets.study.sections import (
    Checks,
    Cost,
    Data,
    Decision,
    Estimate,
    Events,
    Guardrail,
    Lifetime,
    Name,
    Resources,
    Schedule,
    Section,
)

AnyModel = Annotated[SerializeAsAny[Model], BeforeValidator(as_model)]


class Limit(NamedTuple):
    """A place at which curves are read."""

    axis: Literal["budget", "subsidy_rate", "best", "baseline", "rule"]
    at: float | None = None


BEST = Limit("best")  # the budget with the highest net gain
AT_BASELINE = Limit("baseline")  # what the baseline spends, where that is a rule
AS_IT_STANDS = Limit("rule")  # a rule's own point


class Measure(NamedTuple):
    """A metric, and which of its values is meant."""

    metric: str
    outcome: str | None = None
    arm: str | None = None
    axis: str | None = None
    at: float | None = None


class Settings(Section):
    name: Name = "study"
    kind: Name = "uplift"
    data: Data
    events: Events = Events()
    cost: Cost = Cost()
    models: Annotated[dict[Name, AnyModel], Field(max_length=limits.MODELS)] = {}
    arms: dict[Name, Lifetime] = {}
    decision: Decision = Decision()
    guardrails: dict[Name, Guardrail] = {}
    estimate: Estimate = Estimate()
    checks: Checks = Checks()
    schedule: Schedule = Schedule()
    resources: Resources = Resources()
    folder: Path = Field(default_factory=Path.cwd, exclude=True)  # paths are relative to it

    # Set by `lifetimes`, for a study as of some dates:
    _idle_arms: list[str] = []
    _stopped_arms: list[str] = []
    _elsewhere: list[str] = []

    @property
    def idle_arms(self) -> list[str]:
        """Those that are not live on the last date."""
        return self._idle_arms

    @property
    def stopped_arms(self) -> list[str]:
        """Those of them that were live on an earlier one. Their rows are left out."""
        return self._stopped_arms

    @property
    def all_models(self) -> list[str]:
        """With those of the same result that are evaluated on other days."""
        return [*self.models, *self._elsewhere]

    @property
    def predicted_since(self) -> date | None:
        """The first date on which all these models predicted all these arms."""
        lifetimes = [*self.models.values(), *(arm for label, arm in self.arms.items() if label not in self.idle_arms)]
        return max(filter(None, [self.schedule.start, *(each.since for each in lifetimes)]), default=None)

    @property
    def objective(self) -> str:
        return self.data.actual or self.data.outcomes[0]

    @property
    def sign(self) -> float:
        return -1.0 if self.data.goal == "minimise" else 1.0

    @property
    def revenue(self) -> str | None:
        return self.cost.revenue or self.cost.per

    @property
    def measures(self) -> list[str]:
        """The outcomes, then any other column that cost or revenue is measured from."""
        return list(dict.fromkeys(name for name in [*self.data.outcomes, self.cost.basis, self.revenue] if name))

    def uncapped(self, measure: str) -> str:
        """Money is spent, and models are fitted, on the outcome as logged. So a capped one is summed both ways."""
        return f"{measure} (uncapped)" if measure in self.data.cap else measure

    @property
    def summed_basis(self) -> str | None:
        return self.cost.basis and self.uncapped(self.cost.basis)

    @property
    def summed_revenue(self) -> str | None:
        return self.revenue and self.uncapped(self.revenue)

    @property
    def summed(self) -> list[str]:
        """The measures, then those that are also needed without their cap."""
        names = [*self.measures, self.uncapped(self.objective), self.summed_basis, self.summed_revenue]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def reported(self) -> list[str]:
        """The objective, then the side outcomes, ratios among them."""
        return [*self.data.outcomes, *self.data.ratios]

    @property
    def goal(self) -> Goal:
        return Goal(self.objective, self.sign, self.measures, self.cost, self.revenue)

    @property
    def spending_limits(self) -> list[Limit]:
        """Those that the user set, per unit."""
        decision = self.decision
        budgets = [*decision.budgets, *(total / (decision.population or 1) for total in decision.total_budgets)]
        rates = [Limit("subsidy_rate", rate) for rate in decision.subsidy_rates]
        return list(dict.fromkeys(rates + [Limit("budget", budget) for budget in budgets]))

    @property
    def baseline_rule(self) -> str | None:
        name = self.decision.baseline or next(iter(self.models), "")
        return name if self.is_rule(name) and len(self.all_models) > 1 else None

    @property
    def readings(self) -> list[Limit]:
        """Every place at which all models are read."""
        best = [BEST] if self.decision.value else []
        at_baseline = [AT_BASELINE] if self.baseline_rule else []
        return [*self.spending_limits, *best, *at_baseline]

    @property
    def verdict_limit(self) -> Limit | None:
        """None where the verdict is about all budgets together."""
        return next(iter(self.readings), None)

    @property
    def rates_with_own_order(self) -> list[float]:
        """Under a subsidy rate, revenue pays for part of the cost. That changes the best order for other objectives."""
        is_other = self.data.outcomes and self.revenue != self.objective
        return sorted({rate for rate in self.decision.subsidy_rates if rate and is_other})

    def rate_in_order(self, model: str, limit: Limit | None) -> float:
        """The share of its predicted revenue that a model takes off each cost, to rank for this limit."""
        if limit and limit.axis == "subsidy_rate" and limit.at in self.rates_with_own_order and model in self.models:
            return limit.at if limit.at and self.revenue and self.models[model].predicts(self.revenue) else 0.0
        return 0.0

    @property
    def days_to_mature(self) -> int:
        if self.data.matures_after == 0:  # the user vouches that everything is in
            return 0
        return max(self.data.matures_after or 0, self.events.within_days or 0)

    def is_retired(self, model: str) -> bool:
        """In a study as of some dates, only a model that ended before the last of them has an end."""
        return model in self.models and self.models[model].until is not None

    def is_rule(self, model: str) -> bool:
        return model in self.models and self.models[model].is_rule

    def is_bare_score(self, model: str) -> bool:
        return model in self.models and not (self.models[model].promises or self.is_rule(model))

    def is_out_of_fold(self, model: str | None) -> bool:
        """Whether other rows of this trial trained the models that scored each row."""
        if model not in self.models:
            return False
        fitted = self.models[model].fitted
        return fitted == "out_of_fold" or (fitted is None and bool(self.data.fold) and not self.is_rule(model))

    @property
    def locations(self) -> list[str]:
        """Every file, folder, pattern and URL that input is read from."""
        data = self.data
        others = [path for model in self.models.values() for path in model.path]
        return [*data.path, *others, *self.events.path, *filter(None, [data.database, data.known_clients])]

    def locate(self, path: str) -> str:
        return path if "://" in path else str(self.folder / os.path.expanduser(path))
