"""A study's sections side by side, and what follows from them directly."""

import os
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
    Name,
    Resources,
    Schedule,
    Section,
)

AnyModel = Annotated[SerializeAsAny[Model], BeforeValidator(as_model)]


class Limit(NamedTuple):
    """A place at which curves are read."""

    axis: Literal["budget", "subsidy_rate"]
    at: float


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
    models: Annotated[dict[Name, AnyModel], Field(min_length=1, max_length=limits.MODELS)]
    decision: Decision = Decision()
    estimate: Estimate = Estimate()
    checks: Checks = Checks()
    schedule: Schedule = Schedule()
    resources: Resources = Resources()
    folder: Path = Field(default_factory=Path.cwd, exclude=True)  # paths are relative to it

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
    def goal(self) -> Goal:
        return Goal(self.objective, self.sign, self.measures, self.cost)

    @property
    def spending_limits(self) -> list[Limit]:
        """The verdict uses the first."""
        rates = [Limit("subsidy_rate", rate) for rate in self.decision.subsidy_rates]
        return list(dict.fromkeys(rates + [Limit("budget", budget) for budget in self.decision.budgets]))

    @property
    def days_to_mature(self) -> int:
        if self.data.matures_after == 0:  # the user vouches that everything is in
            return 0
        return max(self.data.matures_after or 0, self.events.within_days or 0)

    def is_bare_score(self, model: str) -> bool:
        return model in self.models and not self.models[model].promises

    def is_out_of_fold(self, model: str | None) -> bool:
        """Whether other rows of this trial trained the models that scored each row."""
        if model not in self.models:
            return False
        fitted = self.models[model].fitted
        return fitted == "out_of_fold" or (fitted is None and self.data.fold is not None)

    @property
    def locations(self) -> list[str]:
        """Every file, folder, pattern and URL that input is read from."""
        data = self.data
        others = [path for model in self.models.values() for path in model.path]
        return [*data.path, *others, *self.events.path, *filter(None, [data.database, data.known_clients])]

    def locate(self, path: str) -> str:
        return path if "://" in path else str(self.folder / os.path.expanduser(path))
