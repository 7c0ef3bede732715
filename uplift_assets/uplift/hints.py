"""Causes of an imbalance between arms that the shape of the table suggests, as sentences to end a finding with."""

from uplift_assets.uplift.parts import CLIENT_SUMMARY
from uplift_assets.uplift.trial import Trial


def if_only_buyers(trial: Trial) -> str:
    if not trial.design.is_never_zero:
        return ""
    return (
        f" {trial.study.objective} is never 0: if these are orders or buyers, add all who were assigned, with [events]."
    )


def if_scored_again(trial: Trial) -> str:
    study, tables = trial.study, trial.totals.tables
    if not (study.data.date and study.decision.assign == "row" and CLIENT_SUMMARY in tables):
        return ""
    (counts,) = tables[CLIENT_SUMMARY].to_pylist()
    if counts["in_several_arms"] >= counts["with_several_rows"] / 10:
        return ""
    return ' Clients keep their arm: if they are scored again after it, set decision.assign = "client".'
