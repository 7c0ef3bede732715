"""Whether a model's promises match what was measured, for each arm and at each budget."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.results import words
from uplift_assets.results.checks import Check, Finding, why_it_passes
from uplift_assets.results.findings import widening
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, effective_count, jackknife_error, t_quantile
from uplift_assets.uplift.parts import RANKED_TOTALS
from uplift_assets.uplift.promises import Promise, promises_by_arm
from uplift_assets.uplift.readings import Reader
from uplift_assets.uplift.trial import Trial


def _promises(trial: Trial, model: str) -> Iterator[Promise]:
    """With each group left out in turn, which gives a standard error with no draws."""
    study, reader = trial.study, Reader(trial, trial.jackknife)
    for promise in promises_by_arm(trial.design, reader.levels, model):
        yield promise._replace(where=f"under {promise.where!r}")
    if study.spending_limits and trial.is_by_group and model in trial.ranked_models:
        for limit in study.spending_limits:
            path = reader.path(model, limit)
            assert path.promised
            read, where = path.place(limit).read, f"at {words.place(study, *limit)}"
            yield Promise(
                study.objective,
                where,
                read(path.promised.value),
                read(study.sign * path.effects[study.uncapped(study.objective)]),
            )
            yield Promise("cost", where, read(path.promised.cost), read(path.cost))


def _judge_model(trial: Trial, model: str) -> Finding:
    study, limit = trial.study, trial.study.checks.ate_error
    if not study.models[model].promises:
        return Finding(
            "not_assessable",
            f"A {'rule' if study.is_rule(model) else 'bare score'} promises nothing.",
            None,
            limit,
            model,
        )
    if trial.groups.drawn < FEWEST_FOR_VERDICT:
        return Finding("not_assessable", "There are too few clients.", None, limit, model)
    promises = [each for each in _promises(trial, model) if np.isfinite(each.promised[0] - each.measured[0])]
    effective = effective_count(trial.by_group("weight").sum(axis=1))
    bound = t_quantile(study.checks.significance / (2 * len(promises) * len(study.models)), effective)
    promised, measured = np.array([(each.promised[0], each.measured[0]) for each in promises]).T
    error = widening(study, model) * np.array([jackknife_error(each.promised - each.measured) for each in promises])
    gap, tiny = np.abs(promised - measured), np.finfo(float).tiny
    with np.errstate(over="ignore"):
        relative = gap / np.maximum(np.abs(measured), tiny)
        surprise = np.nan_to_num(gap / np.maximum(bound * error, tiny))
    trips = (surprise > 1) & (relative > limit) & (gap > trial.design.tolerance(study.objective))
    at = int(np.where(trips, relative, -1).argmax() if trips.any() else surprise.argmax())
    seen = (
        f"{model} promised {words.digits(promised[at])} {promises[at].outcome} {promises[at].where} and the trial "
        f"measured {words.digits(measured[at])}"
    )
    value = float(relative[at]) if measured[at] else None
    if not trips.any():
        return Finding("pass", f"Promises hold. At worst, {seen}. {why_it_passes(value, limit)}", value, limit, model)
    detail = (
        f"{seen}. That leaves the verdict and the policy alone, which rest on measured values, but do not plan with "
        "the model's own numbers until it is recalibrated."
    )
    return Finding("warn", detail, value, limit, model)


def judge(trial: Trial) -> Iterator[Finding]:
    return (_judge_model(trial, model) for model in trial.study.models)


CHECK = Check(
    "ate_error",
    "Do the models' promises match what was measured?",
    on=RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.models,
)
