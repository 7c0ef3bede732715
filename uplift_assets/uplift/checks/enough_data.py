"""The bootstrap cannot see the spread of a handful of clients or conversions."""

from collections.abc import Iterator

import numpy as np

from uplift_assets.errors import counted
from uplift_assets.results.checks import Check, Finding
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT
from uplift_assets.uplift.parts import ARM_TOTALS
from uplift_assets.uplift.trial import Trial


def _thin(seen: str, found: int, needed: int, cure: str) -> Finding:
    why = f"too thin to trust an interval: {seen}, and {needed} are needed"
    return Finding("warn", f"The data is {why}. {cure}", found, needed, doubt=f"the data is {why}")


def judge(trial: Trial) -> Iterator[Finding]:
    study, design = trial.study, trial.design
    clients = np.count_nonzero(trial.level_sums["weight"], axis=0)
    if clients.min() < FEWEST_FOR_VERDICT:
        seen = f"arm {design.arms[clients.argmin()]!r} has {counted(int(clients.min()), 'client')}"
        yield _thin(seen, int(clients.min()), FEWEST_FOR_VERDICT, "Add clients.")
        return
    events = np.minimum(design.by_arm("not_zero"), design.by_arm("not_one"))
    fewest, limit = int(events.min()), study.checks.enough_data
    seen = f"arm {design.arms[events.argmin()]!r} has {counted(fewest, 'informative row')} of {study.objective}"
    if fewest >= limit:
        yield Finding("pass", f"The thinnest {seen}.", fewest, limit)
    else:
        cure = "Check that [events] covers every arm, or use more days." if study.events.outcomes else "Use more days."
        yield _thin(seen, fewest, limit, f"Rows count unless they are 0 (or 1, where that is usual). {cure}")


def too_thin(trial: Trial) -> str | None:
    """Every estimate carries this as its note."""
    return next(judge(trial)).doubt


CHECK = Check("enough_data", "Has every arm enough clients and events for an interval?", on=ARM_TOTALS, judge=judge)
