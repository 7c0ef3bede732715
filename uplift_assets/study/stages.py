"""The stage of an evaluation that first needs each setting. A change leaves the earlier stages' results standing."""

from enum import IntEnum
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from uplift_assets.study.kinds import KINDS
from uplift_assets.study.settings import Settings


class Stage(IntEnum):
    ROWS = 1
    TOTALS = 2
    ESTIMATES = 3
    CHECKS = 4
    VERDICT = 5
    NEVER = 6  # where and when things run, which changes no number


# The first pattern that fits decides. A setting that is not listed counts from the rows on, which is always safe.
_FIRST_NEEDED = {
    "data.path": Stage.NEVER,
    "data.query": Stage.NEVER,
    "data.database": Stage.NEVER,
    "data.driver": Stage.NEVER,
    "data.skip_dates": Stage.NEVER,  # it chooses days, as the dates asked for do
    "data.matures_after": Stage.CHECKS,
    "data.cap": Stage.TOTALS,
    "data.ratios": Stage.ESTIMATES,
    "data.goal": Stage.TOTALS,
    "data.design": Stage.TOTALS,
    "models.*.path": Stage.NEVER,
    "events.path": Stage.NEVER,
    "models.*.since": Stage.TOTALS,
    "models.*.until": Stage.TOTALS,
    "arms": Stage.NEVER,  # what follows from them is in the other settings
    "models.*.fitted": Stage.ESTIMATES,
    "models.*.version": Stage.ESTIMATES,
    "decision.assign": Stage.TOTALS,
    "decision.baseline": Stage.ESTIMATES,
    "decision.budgets": Stage.ESTIMATES,
    "decision.subsidy_rates": Stage.ESTIMATES,
    "decision.total_budgets": Stage.ESTIMATES,
    "decision.population": Stage.ESTIMATES,
    "decision.value": Stage.ESTIMATES,
    "decision.currency": Stage.VERDICT,
    "guardrails": Stage.VERDICT,
    "decision.min_gain": Stage.VERDICT,
    "estimate.replicates": Stage.ESTIMATES,
    "estimate.confidence": Stage.ESTIMATES,
    "estimate.interval": Stage.ESTIMATES,
    "estimate.seed": Stage.ESTIMATES,
    "estimate.*": Stage.TOTALS,
    "checks.overlap": Stage.TOTALS,
    "checks.enough_data": Stage.ESTIMATES,
    "checks.*": Stage.CHECKS,
    "name": Stage.VERDICT,
    "schedule.*": Stage.NEVER,
    "resources.*": Stage.NEVER,
}


@cache
def _first_needed(name: str) -> Stage:
    return next((first for pattern, first in _FIRST_NEEDED.items() if fnmatchcase(name, pattern)), Stage.ROWS)


def _flat(study: Settings) -> dict[str, Any]:
    dumped = study.model_dump(mode="json")
    sections = {f"models.{name}": model for name, model in dumped.pop("models").items()} | dumped
    flat: dict[str, Any] = {"models": list(study.models)} | {
        name: sections.pop(name) for name in ("guardrails", "arms")
    }
    sections["decision"]["baseline"] = study.decision.baseline or next(iter(study.models), None)
    for name, section in sections.items():
        flat |= (
            {f"{name}.{key}": value for key, value in section.items()} if isinstance(section, dict) else {name: section}
        )
    return flat


def settings_up_to(study: Settings, stage: Stage) -> dict[str, Any]:
    """By dotted name, every setting that a stage's result depends on."""
    found, has_lifetimes = {}, any(model.lifetime for model in study.models.values())
    for name, value in _flat(study).items():
        first = _first_needed(name)
        if name in KINDS[study.kind].needed_for_totals or (name == "decision.baseline" and has_lifetimes):
            first = Stage.TOTALS
        if first <= stage:
            found[name] = value
    found["arms"] = study.stopped_arms
    found["data.known_clients"] = bool(study.data.known_clients)
    if Stage.TOTALS <= stage < Stage.ESTIMATES:
        found["decision.subsidy_rates"] = study.rates_with_own_order
        found["estimate.replicates"] = bool(study.estimate.replicates)  # without any, sums are not kept by group
    return found


def changed_settings(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Of a model that came or went, only `models` is named."""
    shared = [name for name in after if name in before]
    return [name for name in shared if before[name] != after[name]]
