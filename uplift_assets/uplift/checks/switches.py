"""Whether the dates of a switchback trial were drawn one by one. In long runs, a trend passes for an effect."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr

from uplift_assets.errors import counted
from uplift_assets.results.checks import Check, Finding
from uplift_assets.uplift.parts import ARM_TOTALS
from uplift_assets.uplift.trial import Trial


def judge(trial: Trial) -> Iterator[Finding]:
    _, rows = trial.design.by_slice("row_count", trial.design["date"])
    arm, alpha = rows.argmax(axis=1), trial.study.checks.significance
    shares, switches = np.bincount(arm) / len(arm), int(np.count_nonzero(np.diff(arm)))
    p_value = float(bdtr(switches, len(arm) - 1, 1 - shares @ shares))
    seen = f"The arm changes {counted(switches, 'time')} in {counted(len(arm), 'date')}"
    if p_value < alpha:
        detail = (
            f"{seen}, too seldom for dates that were drawn one by one. If weeks or other blocks were drawn, name "
            "each row's block in data.block. A comparison of before and after is no trial."
        )
        yield Finding("fail", detail, p_value, alpha)
    else:
        yield Finding("pass", f"{seen}.", p_value, alpha)


CHECK = Check(
    "switches",
    "Does the arm change as often as it would if dates were drawn?",
    on=ARM_TOTALS,
    judge=judge,
    applies=lambda study: study.data.randomised_by == "date" and not study.data.block,
)
