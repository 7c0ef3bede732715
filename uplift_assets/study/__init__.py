"""The study: everything about an evaluation, validated once."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError

from uplift_assets import limits
from uplift_assets.decoding import as_text
from uplift_assets.errors import InputError, refuse, suggestion
from uplift_assets.study.rules import contradictions
from uplift_assets.study.sections import (
    Checks,
    Cost,
    Data,
    Decision,
    Estimate,
    Model,
    Name,
    Resources,
    Schedule,
    Section,
)


class Study(Section):
    """A validated study. Make one with `Study.load(path_or_dict)`."""

    name: Name = "study"
    kind: Literal["uplift", "forecast"] = "uplift"
    data: Data
    cost: Cost = Cost()
    models: Annotated[dict[Name, Model], Field(min_length=1, max_length=limits.MODELS)]
    decision: Decision = Decision()
    estimate: Estimate = Estimate()
    checks: Checks = Checks()
    schedule: Schedule = Schedule()
    resources: Resources = Resources()
    folder: Path = Field(default_factory=Path.cwd, exclude=True)  # paths are relative to it

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(*(_explain(detail) for detail in error.errors())) from None
        refuse(list(contradictions(self)))

    @classmethod
    def load(cls, source: "StudyLike") -> "Study":
        if isinstance(source, Study):
            return source
        if isinstance(source, Mapping):
            return cls(**{str(key): value for key, value in source.items()})
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"A study is a path, a dict or a Study, not a {type(source).__name__}.")
        path = Path(source)
        try:
            return cls(**{"name": path.stem, "folder": path.absolute().parent, **_read_toml(path)})
        except InputError as error:
            raise InputError(*(f"{path}: {fault}" for fault in error.faults)) from None

    @property
    def objective(self) -> str:
        return self.data.actual or self.data.outcomes[0]

    @property
    def sign(self) -> float:
        return -1.0 if self.data.goal == "minimise" else 1.0

    @property
    def cost_basis(self) -> str | None:
        """The column that cost is measured from; None where cost is fixed."""
        return self.cost.column or self.cost.per

    @property
    def revenue(self) -> str | None:
        return self.cost.revenue or self.cost.per

    @property
    def measures(self) -> list[str]:
        """The outcomes, then any other column that cost or revenue is measured from."""
        return list(dict.fromkeys(name for name in [*self.data.outcomes, self.cost_basis, self.revenue] if name))

    @property
    def baseline(self) -> str:
        """What challengers must beat. A lone uplift model has only `flat` to beat."""
        alone = len(self.models) == 1 and self.kind == "uplift"
        if alone and self.decision.baseline in (None, *self.models):
            return "flat"
        return self.decision.baseline or next(iter(self.models))

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.models if name != self.baseline]

    @property
    def spending_limits(self) -> list[tuple[str, float]]:
        """(axis, amount) of every place at which curves are read. The verdict uses the first."""
        rates = [("subsidy_rate", rate) for rate in self.decision.subsidy_rates]
        return list(dict.fromkeys(rates + [("budget", budget) for budget in self.decision.budgets]))

    def locate(self, path: str) -> str:
        return path if "://" in path else str(self.folder / os.path.expanduser(path))


StudyLike = str | os.PathLike[str] | Mapping[str, Any] | Study


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as binary:
            return tomllib.loads(as_text(binary).read())
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a study file; `uplift-assets init` drafts one.") from None
    except UnicodeError:
        raise InputError("this is not text. Give a study file in TOML, saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'not valid TOML: {error}. Put text in straight "quotes" and write paths with forward slashes.'
        ) from None


def _explain(detail: Mapping[str, Any]) -> str:
    place = [part for part in detail["loc"] if isinstance(part, str)]
    setting = ".".join(place)
    if detail["type"] == "extra_forbidden":
        return f"unknown key {setting!r}. {_nearest_key(place)}"
    if detail["type"] == "missing":
        return f"[{setting}] is missing; every study needs [data] and at least one [models.NAME]."
    message = re.sub(r"^Value error, |after validation", "", detail["msg"]).replace("Input should", "it should")
    return f"{setting} cannot be {detail['input']!r:.80}: {message.strip()}."


def _nearest_key(place: list[str]) -> str:
    sections: dict[str, type[BaseModel]] = {}
    for name, field in Study.model_fields.items():
        kind: Any = get_args(field.annotation)[1] if get_origin(field.annotation) is dict else field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            sections[name] = kind
    for name, section in sections.items():
        if place[-1] in section.model_fields:
            return f"It belongs under [{name}]."
    home = sections[place[0]] if len(place) > 1 else Study
    return suggestion(place[-1], [key for key in home.model_fields if key != "folder"])
