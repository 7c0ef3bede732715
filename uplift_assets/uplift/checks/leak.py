"""Whether a model was fitted on the evaluated rows, which makes it look wonderful. It leaves either of two marks.

Too exact: an honest model cannot know the trial's luck, so its residuals do not add up to 0 more nearly than chance.
The arm shows: honest predictions are independent of the arm that was drawn.

A third sign, outcomes that go beyond the predictions in every arm, is also that of an honest model that hedges. So it
fails no trial alone. It makes weaker marks suffice and, where it is strong, keeps the verdict undecided.
"""

from collections.abc import Iterator

import numpy as np

from uplift_assets.results.checks import Check, Finding
from uplift_assets.stats.hotelling import lower_tail, upper_tail, z_scores
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.hints import if_only_buyers, if_scored_again
from uplift_assets.uplift.trial import Trial

# Out of fold, the arm shows a little by way of the other folds, and residuals add up to about one row's noise.
_OUT_OF_FOLD_CAUTION = 10
_LEAST_NOISE_OUT_OF_FOLD = 0.0005
_ROWS_TO_MEMORISE = 200  # fewer may be an example without noise
_SUSPICION = 6  # times the level of the tests, where the third sign shows
_MOST_HEDGING = 0.08  # to reach it, an honest model must leave out effects that vary by a sixth of the noise


def _sums(trial: Trial, part: str, model: str) -> dict[str, np.ndarray]:
    """By quantity, groups × cuts. Empty where the model does not give what they need."""
    sums = trial.totals.sums.get(Key(part, model))
    return {name: trial.groups.as_drawn(sums[name]) for name in sums.quantities} if sums else {}


def _too_exact(residuals: dict[str, np.ndarray]) -> float:
    """A p-value, shared among three views: an S-learner's mark, a T-learner's, and a linear one's."""
    by_arm = residuals["residual"]
    views = {
        0.1: [by_arm.sum(axis=1, keepdims=True)],
        0.45: [by_arm, np.hstack([by_arm, residuals["residual_by_others"]])],
    }
    return float(np.fmin.reduce([lower_tail(view) / share for share, each in views.items() for view in each]))


def _exact_despite_folds(residuals: dict[str, np.ndarray], rows: int) -> bool:
    total, by_own = (z_scores(residuals[name].sum(axis=1)) for name in ("residual", "residual_by_own"))
    return bool(
        np.sqrt(rows) * abs(total) < _LEAST_NOISE_OUT_OF_FOLD and by_own > -0.01 and residuals["residual"].any()
    )


def _is_memorised(trial: Trial, residuals: dict[str, np.ndarray]) -> bool:
    """As by a tree that is grown in full. No residual is left, so the other tests have nothing to go by."""
    least, most = trial.design.ranges[trial.study.objective]
    rounding = trial.design.rows * (1e-6 * (most - least)) ** 2
    return trial.design.rows >= _ROWS_TO_MEMORISE and bool((residuals["residual"] ** 2).sum() < rounding)


def _arm_shows(trial: Trial, model: str) -> float:
    """A p-value. Without a trial, predictions go with the arm anyway."""
    if trial.study.data.design == "observational":
        return np.nan
    shape = upper_tail(np.hstack(list(_sums(trial, parts.ARM_IN_GAPS, model).values())))
    if not (levels := _sums(trial, parts.ARM_IN_LEVELS, model)):
        return shape
    spread = (1 - lower_tail(levels["spread"]) * np.sign(levels["spread"].sum())) / 2  # a leak only adds spread
    return float(np.fmin(spread / 0.7, shape / 0.3))


def _outdone_by(residuals: dict[str, np.ndarray], rows: np.ndarray) -> float:
    """The least correlation, over the arms, of residuals with how far a row's own arm is predicted above the others.

    It is 0 unless it is beyond chance in every arm.
    """
    if not residuals:
        return 0
    products = residuals["residual_by_own"] - residuals["residual_by_others"] / (len(rows) - 1)
    if z_scores(products).min() <= 3.5:
        return 0
    spread = np.maximum(products.std(axis=0), np.finfo(float).eps)
    return float(np.min(products.sum(axis=0) / (spread * np.sqrt(len(products) * rows))))


def _judge_model(trial: Trial, model: str) -> Finding:
    study, residuals = trial.study, _sums(trial, parts.RESIDUALS, model)
    if Key(parts.ARM_IN_GAPS, model) not in trial.totals.sums:
        return Finding("not_assessable", "Its predictions are the same for every row.", model=model)
    views = [each for each in (residuals, _sums(trial, parts.UNCAPPED_RESIDUALS, model)) if each]
    alpha = study.checks.significance / 2 / len(study.models) / (2 if residuals else 1)
    shows, exact, is_exact = _arm_shows(trial, model), np.nan, False
    vouched, outdone_by = study.models[model].fitted, _outdone_by(residuals, trial.design.by_arm("row_count"))
    if outdone_by:
        alpha *= _SUSPICION
    if study.is_out_of_fold(model):
        alpha /= _OUT_OF_FOLD_CAUTION
        is_exact = any(_exact_despite_folds(each, trial.design.rows) for each in views)
    elif residuals:
        exact = len(views) * float(np.fmin.reduce([_too_exact(each) for each in views]))
    least = float(np.fmin(shows, exact))
    cure = (
        "Score the rows with a model that never saw them, or out of fold with data.fold set. If you are sure, set "
        f'models.{model}.fitted = "elsewhere" or "out_of_fold".'
    )
    if is_exact or exact < alpha or any(_is_memorised(trial, each) for each in views):
        seen = f"{model}'s predictions match this trial's own outcomes more exactly than chance allows"
        or_else = "" if study.is_out_of_fold(model) else ", or out of fold with no data.fold"
        cause = f"It was fitted on these rows{or_else}."
    elif shows < alpha:
        seen = f"{model}'s predictions give away which arm each row drew"
        cause = (
            "It was fitted on these rows or on features measured after the treatment, or arms were not drawn at "
            f"random.{if_scored_again(trial)}{if_only_buyers(trial)}"
        )
    elif outdone_by and not vouched:
        detail = (
            f"In every arm, outcomes go further than {model} predicts. Either it hedges, or it was fitted on some of "
            f"these rows and its gain is not real. The data cannot tell which. {cure}"
        )
        doubt = f"{model} may have been fitted on some of these rows" if outdone_by > _MOST_HEDGING else None
        return Finding("warn", detail, least, alpha, model, doubt)
    elif np.isnan(least):
        return Finding("not_assessable", "There are too few clients, or no trial to test it by.", model=model)
    else:
        caveat = "" if residuals else " An uplift or score alone can hide that: predicted levels are tested better."
        return Finding("pass", f"Nothing shows that {model} was fitted on these rows.{caveat}", least, alpha, model)
    if vouched:
        detail = f'{seen}, although the study says fitted = "{vouched}". Make sure of that.'
        return Finding("warn", detail, least, alpha, model)
    return Finding("fail", f"{seen}. {cause} {cure}", least, alpha, model)


def judge(trial: Trial) -> Iterator[Finding]:
    return (_judge_model(trial, model) for model in trial.study.models)


CHECK = Check(
    "leak",
    "Were the predictions made without these rows' outcomes?",
    on=parts.RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.models,
)
