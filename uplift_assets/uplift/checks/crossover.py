"""Whether some clients stand in several arms, although most keep to one. That dilutes every effect."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from uplift_assets.results.checks import Check, Finding
from uplift_assets.results.words import percent
from uplift_assets.uplift import parts
from uplift_assets.uplift.trial import Trial, has_client_audit


def _is_beyond(mixed: float, allowed: float) -> bool:
    return bool(mixed > allowed + 3 * np.sqrt(allowed))


def _fits_neither_design(crossings: pa.Table, limit: float) -> bool:
    """Too many are mixed for a trial of clients, and the wrong number for a trial of rows."""
    clients, mixed, by_row, variance, by_client = (
        crossings[name].to_numpy()
        for name in ("client_count", "mixed", "mixed_if_by_row", "variance_if_by_row", "mixed_if_by_client")
    )
    is_far = (mixed < 0.75 * by_row) | (clients - mixed < 0.75 * (clients - by_row))
    is_unlike_rows = is_far & (np.abs(mixed - by_row) > 3.5 * np.sqrt(variance) + 1)
    return _is_beyond(mixed.sum(), by_client.sum() + limit * clients.sum()) and bool(is_unlike_rows.any())


def judge(trial: Trial) -> Iterator[Finding]:
    study, tables, limit = trial.study, trial.totals.tables, trial.study.checks.crossover
    (counts,) = tables[parts.CLIENT_SUMMARY].to_pylist()
    share = counts["in_several_arms"] / counts["all_clients"]
    seen = f"{percent(share)} of the clients stand in several arms"
    cure = "Keep each client in the arm that it was first given, with all of its outcomes"
    if study.data.randomised_by == "client" and share > limit:
        yield Finding(
            "fail", f"{seen}, although data.randomised_by says that clients were drawn. {cure}.", share, limit
        )
    elif parts.CROSSINGS in tables and _fits_neither_design(tables[parts.CROSSINGS], limit):
        detail = (
            f"{seen}: too many if clients were drawn, and not as many as if rows were. {cure}. If arms were drawn "
            'again by design, for each session or day, set data.randomised_by = "row".'
        )
        yield Finding("fail", detail, share, limit)
    elif share > limit:
        yield Finding("pass", f"{seen}, as they do where rows are drawn one by one, or shares change.")
    else:
        yield Finding("pass", f"{seen}.", share, limit)


CHECK = Check(
    "crossover",
    "Do all clients keep to one arm, if most do?",
    on=parts.CLIENT_TOTALS,
    judge=judge,
    applies=has_client_audit,
    explains=("sample_ratio", "group_ratio", "leak", "created_rows"),
)
