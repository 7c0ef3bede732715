"""Loading a study, and saying what is wrong with it."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from uplift_assets.errors import InputError, refuse, suggestion
from uplift_assets.errors.secrets import keep_secret, redacted
from uplift_assets.files.decoding import as_text
from uplift_assets.study.kinds import KINDS, misplaced_settings
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.models import MODEL_KINDS
from uplift_assets.study.rules import lifetime_faults, shared_faults
from uplift_assets.study.settings import Measure, Settings
from uplift_assets.study.variables import expanded, secrets_of

Amend = Callable[[Settings], Settings]


class Study(Settings):
    """A validated study. Make one with `Study.load(path_or_dict)`."""

    _file: Path | None = None
    _secrets: set[str] = set()

    def __init__(self, /, **settings: Any) -> None:
        with _explaining():
            super().__init__(**settings)
        refuse(self._contradictions())

    @classmethod
    def load(cls, source: "StudyLike", *, amend: Amend | None = None) -> "Study":
        """`amend` may complete the settings before they are held against each other."""
        if isinstance(source, Study):
            keep_secret(source._secrets)  # it may have come from another process
            return cls._of(dict(amend(source)), source._secrets, source._file) if amend else source
        if isinstance(source, Mapping):
            return cls._from_settings({str(key): value for key, value in source.items()}, amend)
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"A study is a path, a dict or a Study, not a {type(source).__name__}.")
        path = Path(source)
        try:
            settings = {"name": path.stem, "folder": path.absolute().parent, **_read_toml(path)}
            return cls._from_settings(settings, amend, path.absolute())
        except InputError as error:
            raise InputError(*(f"{path}: {fault}" for fault in error.faults)) from None

    @classmethod
    def _from_settings(cls, settings: dict[str, Any], amend: Amend | None, file: Path | None = None) -> "Study":
        values, secrets = expanded(settings), secrets_of(settings)
        keep_secret(secrets)
        if amend:
            with _explaining():
                unamended = Settings(**values)
            values = dict(amend(unamended))
        return cls._of(values, secrets, file)

    @classmethod
    def _of(cls, values: dict[str, Any], secrets: set[str], file: Path | None) -> "Study":
        study = cls(**values)
        study._secrets, study._file = secrets, file
        return study

    def _contradictions(self) -> Iterator[str]:
        if self.kind not in KINDS:
            yield f"kind cannot be {self.kind!r}. {suggestion(self.kind, KINDS)}"
            return
        yield from misplaced_settings(self)
        yield from shared_faults(self)
        yield from lifetime_faults(self)
        baselines = [*self.models, *self.without_a_model]
        if self.decision.baseline not in (None, *baselines):
            yield f"decision.baseline {self.baseline!r} is not a model. {suggestion(self.baseline, baselines)}"
        yield from KINDS[self.kind].faults(self)

    @property
    def file(self) -> Path | None:
        """The file that it was loaded from, if any."""
        return self._file

    @property
    def without_a_model(self) -> tuple[str, ...]:
        return KINDS[self.kind].without_a_model

    @property
    def baseline(self) -> str:
        """What challengers must beat. A lone uplift model has only `best_mix` to beat."""
        if len(self.all_models) <= 1 and self.without_a_model and self.decision.baseline in (None, *self.models):
            return self.without_a_model[-1]
        return self.decision.baseline or next(iter(self.models))

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.models if name != self.baseline]

    def rivals(self, model: str) -> list[str]:
        """What a model is compared with, the baseline first."""
        return [name for name in dict.fromkeys([self.baseline, *self.without_a_model]) if name != model]

    @property
    def verdict_sign(self) -> float:
        """Times a difference in the verdict's metric, it gives the improvement."""
        return -1.0 if self.kind == "forecast" and FORECAST_METRICS[self.decision.metric].better == "lower" else 1.0

    @property
    def verdict_measure(self) -> Measure:
        return KINDS[self.kind].verdict_measure(self)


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


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = [_explain(detail) for detail in error.errors()]
    else:
        return
    raise InputError(*faults) from None


def _explain(detail: Mapping[str, Any]) -> str:
    place = [part for part in detail["loc"] if isinstance(part, str)]
    setting = ".".join(place)
    if detail["type"] == "extra_forbidden":
        return f"unknown key {setting!r}. {_nearest_key(place)}"
    if detail["type"] == "missing":
        return (
            f"{setting} is incomplete: give two columns, as in ['gmv', 'orders']."
            if place[1:]
            else "[data] is missing."
        )
    message = re.sub(r"^Value error, |after validation", "", detail["msg"]).replace("Input should", "it should")
    return f"{setting} cannot be {redacted(repr(detail['input'])):.80}: {message.strip()}."


def _nearest_key(place: list[str]) -> str:
    if place[0] == "guardrails":
        return "A guardrail has min, max or both."
    if place[0] == "arms":
        return "An arm has since, until or both."
    keys = {"models": [key for kind in MODEL_KINDS for key in kind.model_fields]}
    for name, field in Settings.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys[name] = list(field.annotation.model_fields)
    for name in sorted(keys, key=lambda name: name == "models"):
        if place[-1] in keys[name]:
            return f"It belongs under [{name}]."
    known = keys[place[0]] if len(place) > 1 else [key for key in Settings.model_fields if key != "folder"]
    return suggestion(place[-1], dict.fromkeys(known))
