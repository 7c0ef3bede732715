"""Whether enough rows have every forecast, and whether skipping the others could explain a model's gain."""

from collections.abc import Iterator

from uplift_assets.errors import counted
from uplift_assets.forecast.comparison import DAY_TOTALS, Comparison, loss_column
from uplift_assets.results.checks import Check, Finding, unmatched_notes
from uplift_assets.results.words import digits
from uplift_assets.study.losses import FORECAST_METRICS


def _gains_that_skipping_could_explain(comparison: Comparison) -> Iterator[str]:
    study, metric = comparison.study, FORECAST_METRICS[comparison.study.decision.metric]
    total, loss = comparison.losses.by_group.sum(axis=0)[..., None], metric.losses[0]
    old = comparison.sums_of(study.baseline, total)
    for model in study.challengers:
        new = comparison.sums_of(model, total)
        change = (metric.compute(new) - metric.compute(old))[0]
        claims_a_gain = change > 0 if metric.better == "higher" else change < 0
        gain = (old[loss] - new[loss])[0]
        skipped = comparison.coverage.on_missed(model, loss_column(loss, study.baseline))
        if claims_a_gain and skipped > max(gain, 0):
            yield (
                f"{study.baseline}'s summed error on the rows that {model} skipped, {digits(skipped)}, is more "
                f"than all that {model} gains on the rest, {digits(gain)}"
            )


def judge(comparison: Comparison) -> Iterator[Finding]:
    coverage, limit = comparison.coverage, comparison.study.checks.coverage
    share, doubts = coverage.used / coverage.rows, list(_gains_that_skipping_could_explain(comparison))
    notes = [f"{coverage.used:,} of {counted(coverage.rows, 'row')} have every prediction", *coverage.gaps(), *doubts]
    detail = "; ".join(notes + unmatched_notes(comparison.scope)) + "."
    yield Finding("fail" if doubts or share < limit else "pass", detail, share, limit)


CHECK = Check("coverage", "Did every model predict enough of the rows?", on=DAY_TOTALS, judge=judge)
