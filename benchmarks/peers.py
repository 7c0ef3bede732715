"""Our whole call, validation and checks included, against each installed peer on the same rows."""

import importlib
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import uplift_assets as ua
from benchmarks.tables import print_table
from uplift_assets.simulate import simulate_trial


def seconds(work, repeats=5):
    """The median. Work that takes over ten seconds runs once, and quick work often."""
    times = []
    while (len(times) < repeats or sum(times) < 0.5) and sum(times) < 10:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def peer(module, name):
    try:
        with warnings.catch_warnings(action="ignore"):
            return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):  # the `maq` on the package index is another project
        return None


def maq_curve(trial, replicates):
    """maq gets ready-made arrays: only its scores and its fit are timed."""
    maq, ipw_scores = peer("maq", "MAQ"), peer("maq", "get_ipw_scores")
    levels = trial.rows[[f"m_{arm}" for arm in trial.rates]].to_numpy()
    reward, cost = levels[:, 1:] - levels[:, :1], (levels * list(trial.rates.values()))[:, 1:]
    arm, y = pd.Index(list(trial.rates)).get_indexer(trial.rows["discount"]), trial.rows["gmv"].to_numpy()
    shares = np.tile(np.bincount(arm) / len(arm), (len(arm), 1))
    return maq and (lambda: maq(n_bootstrap=replicates).fit(reward, cost, ipw_scores(y, arm, shares)))


def like_the_peer(trial, curve, replicates, **changes):
    """One curve of one outcome, by IPW, with rows as clients."""
    return trial.study(
        data={"outcomes": ["gmv"], "unit": None, "client": None},
        estimate={"curves": [curve], "replicates": replicates, "estimator": "ipw"},
        **changes,
    )


def contests():
    """(work, our call, the peer's name, its call or None)."""
    trials = {rows: simulate_trial(rows, models={"m": 0.5}, seed=7) for rows in (10**6, 200_000, 10_000)}
    for rows, replicates in ((10**6, 0), (10**6, 200), (200_000, 200), (10_000, 200)):
        trial = trials[rows]
        ours = partial(ua.evaluate, like_the_peer(trial, "ras", replicates), trial.rows)
        yield f"RAS curve, {rows:,} rows, {replicates} replicates", ours, "maq", maq_curve(trial, replicates)
    trial = trials[10**6]
    ours = partial(ua.evaluate, trial.study(estimate={"curves": ["ras"], "replicates": 0}), trial.rows)
    yield "RAS curve, 1,000,000 rows, with ids, `adjusted` and a side outcome", ours, "maq", maq_curve(trial, 0)

    trial = simulate_trial(10**6, arms=2, models={"m": 0.5}, seed=7)
    rows = trial.rows.assign(gmv=(trial.rows["gmv"] > 20) * 1)  # scikit-uplift takes only 0 and 1
    table = pd.DataFrame({"y": rows["gmv"], "w": (rows["discount"] != "0%") * 1, "m": rows["m_20%"] - rows["m_0%"]})
    causalml, sklift = peer("causalml.metrics", "qini_score"), peer("sklift.metrics", "qini_auc_score")
    for replicates in (200, 0):
        work = f"Qini, 1,000,000 rows, {replicates} replicates"
        ours = partial(ua.evaluate, like_the_peer(trial, "qini", replicates, cost={"per": None}), rows)
        intervals = {"return_ci": True, "n_bootstrap": replicates} if replicates else {}
        yield work, ours, "causalml", causalml and partial(causalml, table, **intervals)
    yield work, ours, "scikit-uplift", sklift and partial(sklift, table["y"], table["m"], table["w"])
    for some in (table, table[:10_000]):
        for metric in ("qini", "ras_gain"):
            ours = partial(ua.score, some["y"], some["w"], some["m"], metric=metric)
            yield f"`ua.score`, `{metric}`, {len(some):,} rows", ours, "causalml", causalml and partial(causalml, some)


def peers(folder):
    lines = []
    for work, ours, name, theirs in contests():
        ours()
        with warnings.catch_warnings(action="ignore"):
            own, other = seconds(ours), seconds(theirs) if theirs else None
        lines.append(
            [work, f"{own:.3g}", name, *([f"{other:.3g}", f"{other / own:.1f}×"] if other else ["not installed", ""])]
        )
    print_table("Against the peers, in seconds", ["work", "ours", "peer", "theirs", "ratio"], lines)
