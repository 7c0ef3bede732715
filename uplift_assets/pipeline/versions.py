"""Digests of the settings and the code that each step depends on."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from uplift_assets.inputs.fields import prediction_fields, trial_fields
from uplift_assets.study import Study
from uplift_assets.study.sections import FileFormat

_PACKAGE = Path(__file__).parents[1]
_READING = ("inputs/*.py", "study/labels.py", "sql/macros/*.sql", "sql/day_digests.sql")
_EVALUATING = ("api.py", "clients.py", "segments.py", "stats/*.py", "results/*.py", "report/*.py", "report/templates/*")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@cache
def _code(*patterns: str) -> str:
    return digest([path.read_text("utf-8") for pattern in patterns for path in sorted(_PACKAGE.glob(pattern))])


def reading_version(study: Study) -> str:
    """Changes with whatever decides which rows are read and whether they are valid."""
    fields = trial_fields(study) + [field for name in study.models for field in prediction_fields(study, name)]
    return digest(
        _code(*_READING),
        [(field.name, field.source, field.setting) for field in fields],
        study.data.model_dump(include={*FileFormat.model_fields, "control", "skip_dates"}),
        [sorted(study.cost.rates), sorted(study.data.shares), [model.is_long for model in study.models.values()]],
        [study.decision.metric == "f1", study.decision.threshold is None],
    )


def evaluating_version(study: Study) -> str:
    """Changes with whatever else a result depends on. Where files are, and when they are read, is not among it."""
    is_forecast = study.kind == "forecast"
    queries = [f"sql/{path.name}" for path in sorted(_PACKAGE.glob("sql/*.sql"))]
    return digest(
        _code(*_EVALUATING, f"{study.kind}/*.py", *(name for name in queries if ("forecast" in name) == is_forecast)),
        list(study.models),
        study.model_dump(
            exclude={
                "data": {"path", "query", "database", "known_clients"},
                "models": {"__all__": {"path"}},
                "schedule": True,
                "resources": True,
            }
        ),
    )
