"""An exact binomial test of each arm's size overall, on each date and in each stratum, at the effective sample size."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from uplift_assets.results.checks import Check, Finding, why_it_passes
from uplift_assets.results.words import percent
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.hints import if_only_buyers
from uplift_assets.uplift.parts import ARM_TOTALS, CLIENT_PAIRS
from uplift_assets.uplift.trial import Trial

_WHERE = {"all": "overall", "date": "on {}", "stratum": "in {!r}"}


class _Slices(NamedTuple):
    """All of the trial first."""

    names: list[tuple[str, str]]  # what it is sliced by, and the date or stratum
    weight: np.ndarray  # slices × arms
    squared_weight: np.ndarray
    declared: np.ndarray  # slices × arms


def _slices(design: Design) -> _Slices:
    labels = {"all": np.full(len(design.arm_totals), "")}
    if len(np.unique(design["date"])) > 1 and design.study.data.randomised_by != "date":
        labels["date"] = design["date"].astype(str)
    if design.study.data.strata:
        labels["stratum"] = design["stratum"]
    names, weights, squares, declared = [], [], [], []
    expected = design["weight"][:, None] * design.propensities[design.cells.of_line]
    for by, of_line in labels.items():
        values, weight = design.by_slice("weight", of_line)
        names += [(by, str(value)) for value in values]
        weights.append(weight)
        squares.append(design.by_slice("squared_weight", of_line)[1].sum(axis=1))
        place = np.searchsorted(values, of_line)
        declared.append(np.column_stack([np.bincount(place, arm) for arm in expected.T]) / weight.sum(axis=1)[:, None])
    return _Slices(names, *map(np.concatenate, (weights, squares, declared)))


def _effective_sizes(trial: Trial, slices: _Slices) -> np.ndarray:
    """(Σw)² / Σw², with Σw² grown by how often two rows of one client share an arm beyond chance."""
    squares = slices.squared_weight
    if CLIENT_PAIRS in trial.totals.tables:
        all_pairs, same_arm_pairs = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for row in trial.totals.tables[CLIENT_PAIRS].to_pylist():
            all_pairs[row["slice_by"], row["slice"]] += row["all_pairs"]
            same_arm_pairs[row["slice_by"], row["slice"]] += row["same_arm_pairs"]
        pairs = np.maximum([all_pairs[name] for name in slices.names] - squares, 0)
        if pairs[0]:
            shares = slices.weight[0] / slices.weight[0].sum()
            seen, by_chance = (same_arm_pairs["all", ""] - squares[0]) / pairs[0], shares @ shares
            squares = squares + np.clip((seen - by_chance) / (1 - by_chance), 0, 1) * pairs
    return np.asarray(slices.weight.sum(axis=1) ** 2 / squares)


def judge(trial: Trial) -> Iterator[Finding]:
    study, design, limit = trial.study, trial.design, trial.study.checks.sample_ratio
    if not study.data.shares:
        yield Finding("not_assessable", "Declare data.shares to have the arms' sizes tested.", limit=limit)
        return
    slices = _slices(design)
    declared = slices.declared
    shares, size = slices.weight / slices.weight.sum(axis=1, keepdims=True), _effective_sizes(trial, slices)[:, None]
    got, rest = shares * size, (1 - shares) * size
    tail = np.where(shares > declared, betainc(got, rest + 1, declared), betainc(rest, got + 1, 1 - declared))
    off = np.abs(shares / declared - 1)
    trips = (2 * tail * tail.size < study.checks.significance) & (off > limit)
    place, arm = np.unravel_index((np.where(trips, tail, np.inf) if trips.any() else tail).argmin(), tail.shape)
    by, name = slices.names[place]
    seen = (
        f"arm {design.arms[arm]!r} has {percent(shares[place, arm])} {_WHERE[by].format(name)}, against "
        f"{percent(float(declared[place, arm]))} declared"
    )
    if trips.any() and (cure := design.cure_for_missing_arms()):
        detail = f"Arm sizes do not fit: {seen}. Unless rows were lost, {cure}."
    elif trips.any():
        detail = (
            f"Arm sizes do not fit: {seen}. Look for rows lost from one arm in logging or a join. If the shares "
            "change by design, give data.shares_since, or remove data.shares so that they are counted."
            f"{if_only_buyers(trial)}"
        )
    else:
        detail = f"Arm sizes fit the declared shares. At worst, {seen}. {why_it_passes(off[place, arm], limit)}"
    yield Finding("fail" if trips.any() else "pass", detail, float(off[place, arm]), limit)


CHECK = Check(
    "sample_ratio", "Are the arms the size that the study declares?", on=ARM_TOTALS, judge=judge, explains=("maturity",)
)
