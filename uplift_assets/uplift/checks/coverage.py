"""Whether enough of the trial is in use."""

from collections.abc import Iterator

from uplift_assets.errors import counted
from uplift_assets.results.checks import Check, Finding, unmatched_notes
from uplift_assets.results.words import digits, percent
from uplift_assets.uplift.parts import ARM_TOTALS
from uplift_assets.uplift.trial import Trial


def judge(trial: Trial) -> Iterator[Finding]:
    study, design, used = trial.study, trial.design, trial.design.is_used
    kept = design.by_arm("row_count") / design.by_arm("row_count", used_only=False)
    worst, limit = 0.0 if design.absent_arms else float(kept.min()), study.checks.coverage
    notes = [f"{design.rows:,} of {counted(trial.scope.rows, 'row')} are used"]
    if used.all():
        notes += design.gaps()
    else:
        total, weight = design[f"sum:{study.objective}"], design["weight"]
        outside, inside = (digits(total[lines].sum() / weight[lines].sum()) for lines in (~used, used))
        notes += [f"arm {design.arms[kept.argmin()]!r} keeps {percent(kept.min())} of its rows", *design.gaps()]
        notes.append(f"mean {study.objective} is {outside} in the rows left out and {inside} in the rest")
    detail = "; ".join(notes + unmatched_notes(trial.scope)) + "."
    yield Finding("pass" if worst >= limit else "fail", detail, worst, limit)


CHECK = Check("coverage", "Are enough rows used, in every arm?", on=ARM_TOTALS, judge=judge, explains=("maturity",))
