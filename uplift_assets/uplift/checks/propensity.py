"""Whether the propensity column holds the chance of treatment, as most libraries give it, and not of the row's arm."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.results.checks import Check, Finding
from uplift_assets.stats.hotelling import upper_tail, z_scores
from uplift_assets.totals.sums import Key
from uplift_assets.uplift import parts
from uplift_assets.uplift.trial import Trial

_MEANINGS = {"own_arm": "the chance of the arm that each row got", "treatment": "the chance of being treated"}


def _runs_the_same_way_in_both_arms(trial: Trial) -> bool:
    """The chance of a row's own arm runs opposite ways in the two, and so should its link with the outcome."""
    sums = trial.totals.sums[Key(parts.PROPENSITY_LINK)]
    weight, p, y, product = (trial.groups.as_drawn(sums[name]) for name in sums.quantities)
    mean_p, mean_y = p.sum(axis=0) / weight.sum(axis=0), y.sum(axis=0) / weight.sum(axis=0)
    if (np.abs(p - mean_p * weight).sum(axis=0) < 1e-9 * weight.sum(axis=0)).any():  # it does not vary
        return False
    control, treated = z_scores(product - mean_p * y - mean_y * p + mean_p * mean_y * weight)
    return bool(control * treated > 0 and min(abs(control), abs(treated)) > 3)


def judge(trial: Trial) -> Iterator[Finding]:
    study, sums, alpha = trial.study, trial.totals.sums, trial.study.checks.significance / 2
    if Key(parts.AS_GIVEN) not in sums:
        yield Finding("not_assessable", "With several treated arms, `overlap` judges the column.")
        return
    column, taken = study.data.propensity, study.data.propensity_of or "own_arm"
    (other,) = set(_MEANINGS) - {taken}
    fits, other_fits = (
        upper_tail(trial.groups.as_drawn(sums[Key(part)].by_group[:, 0]))
        for part in (parts.AS_GIVEN, parts.AS_CHANCE_OF_TREATMENT)
    )
    only_the_other_fits = fits < alpha and other_fits > max(fits, 1e-6)
    # Near one half both readings can balance the arms, and only the outcome tells them apart.
    the_other_fits_too = other_fits > max(0.001, fits / 1000)
    if only_the_other_fits or (the_other_fits_too and _runs_the_same_way_in_both_arms(trial)):
        detail = f'{column!r} holds {_MEANINGS[other]}, not {_MEANINGS[taken]}. Set data.propensity_of = "{other}".'
        yield Finding("fail", detail, fits, alpha)
    else:
        yield Finding("pass", f"Nothing shows that {column!r} is {_MEANINGS[other]}.")


CHECK = Check(
    "propensity",
    "Does the column hold the chance that the study takes it for?",
    on=parts.RANKED_TOTALS,
    judge=judge,
    applies=lambda study: study.data.propensity,
    explains=("overlap", "group_ratio", "leak"),
)
