"""Whether the treatment decides how many rows a client has, as in a table of orders from a trial of clients.

Then rows of different arms are not alike, and a coupon that brings extra small orders looks like a loss.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from uplift_assets.results.checks import Check, Finding
from uplift_assets.stats.hotelling import upper_tail
from uplift_assets.uplift import parts
from uplift_assets.uplift.trial import Trial, has_client_audit

_CURE = (
    "Give a row for each client that was assigned, with 0 for those who did nothing. [events] sums a table of orders "
    "into that"
)


def _p_value(terms: np.ndarray) -> float:
    """The null is that a client's size and first score are independent of its arm. From groups × arms × terms."""
    arms = terms.shape[1]
    if arms == 2:  # one arm's terms are the other's, negated
        return upper_tail(terms[:, 1])
    # A small arm understates its own variance, so it must also stand out against that of all arms.
    scaled = terms / np.sqrt(np.maximum((terms**2).sum(axis=(0, 2)), np.finfo(float).tiny))[:, None]
    pooled, totals = np.einsum("gki,gkj->ij", scaled, scaled) / arms, scaled.sum(axis=0)
    distances = np.einsum("ki,ij,kj->k", totals, np.linalg.pinv(pooled), totals)
    own = [upper_tail(terms[:, arm]) for arm in range(arms)]
    return float(arms * np.fmin.reduce(np.maximum(own, chdtrc(np.linalg.matrix_rank(pooled), distances))))


def judge(trial: Trial) -> Iterator[Finding]:
    study, sums = trial.study, trial.totals.sums
    keys = [key for key in sums if key.part == parts.SIZES_BY_ARM]
    if not keys:
        yield Finding("pass", "Clients all have as many rows, or do not keep to one arm.")
        return
    alpha, p_value = (
        study.checks.significance / 2 / len(keys),
        float(np.fmin.reduce([_p_value(sums[key].by_group) for key in keys])),
    )
    if p_value < alpha:
        seen = "Clients keep to one arm, and how many rows they have depends on that arm, so the treatment creates rows"
        yield Finding("fail", f"{seen}, such as orders. {_CURE}.", p_value, alpha)
    elif trial.design.is_never_zero and study.data.randomised_by is None:
        detail = (
            f"Clients keep to one arm, have different numbers of rows, and {study.objective} is never 0. If a row is "
            f"an order, a change in their number that is too small to see can still reverse the verdict. {_CURE}. If "
            'the rows were fixed before the draw, as a household\'s members are, set data.randomised_by = "client".'
        )
        yield Finding("warn", detail, p_value, alpha)
    elif np.isnan(p_value):
        yield Finding("not_assessable", "There are too few clients, or they are all alike.")
    else:
        yield Finding("pass", "How many rows a client has does not depend on its arm.", p_value, alpha)


CHECK = Check(
    "created_rows",
    "Does a client have as many rows whichever arm it got?",
    on=parts.CLIENT_TOTALS,
    judge=judge,
    applies=has_client_audit,
    explains=("sample_ratio", "group_ratio", "leak"),
)
