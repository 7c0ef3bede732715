"""The method's claims and traps, each as one simulated run and a summary of many."""

import time

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.neighbors import NearestNeighbors

import uplift_assets as ua
from benchmarks.tables import percent, print_table
from benchmarks.worlds import true_curve
from uplift_assets.simulate import simulate_trial

ESTIMATORS = ["adjusted", "ipw", "matched"]


def _estimate(result, metric, **where):
    rows = result.metrics[(result.metrics["metric"] == metric) & (result.metrics["resample"] == "client")]
    for column, value in where.items():
        rows = rows[rows[column].isna() if value is None else rows[column] == value]
    return rows.iloc[0]


def _one_arm_study(model, data=None, **estimate):
    data = {"arm": "arm", "control": 0, "outcomes": ["y"], **(data or {})}
    return {"data": data, "models": {"m": model}, "estimate": estimate}


def estimators_on_discounts(seed):
    trial = simulate_trial(40_000, clients=10_000, seed=seed)
    studies = {
        name: trial.study(estimate={"estimator": name, "replicates": 0, "curves": ["ras"]}) for name in ESTIMATORS
    }
    results = {name: ua.evaluate(study, trial.rows) for name, study in studies.items()}
    return {name: _estimate(result, "ras_gain", model="challenger")["estimate"] for name, result in results.items()}


def variance(repeat):
    runs = repeat(estimators_on_discounts)
    rows = [
        [
            name,
            f"{runs[name].mean():.3f}",
            f"{runs[name].std():.3f}",
            f"{runs[name].var() / runs['adjusted'].var():.1f}",
        ]
        for name in ESTIMATORS
    ]
    print_table("`ras_gain` on the discount trial", ["estimator", "mean", "SD", "variance over the default's"], rows)


def orderings(seed):
    """Ten models that differ in noise, and in how they weigh the arms against each other."""
    random = np.random.default_rng([seed, 1])
    trial = simulate_trial(40_000, models={f"m{at}": random.uniform(0.3, 1.5) for at in range(10)}, seed=seed)
    rates, gains = np.array(list(trial.rates.values()))[:, None], []
    for model in trial.models:
        columns = [f"{model}_{arm}" for arm in trial.rates]
        levels = trial.rows[columns].to_numpy().T
        levels = levels[0] + (levels - levels[0]) * random.lognormal(0, 0.5, (len(columns), 1))
        trial.rows[columns] = levels.T
        x, y, worthwhile = true_curve(levels, rates * levels, trial.true_gmv, trial.true_cost, points=30)
        gains.append(np.interp(1.5, x[worthwhile], y[worthwhile]))
    study = trial.study(data={"outcomes": ["gmv"]}, estimate={"replicates": 0, "curves": ["ras", "qini", "aucc"]})
    result = ua.evaluate(study, trial.rows)
    return {
        metric: spearmanr(gains, [_estimate(result, metric, model=m, arm=None)["estimate"] for m in trial.models])[0]
        for metric in ("ras_aucc", "qini", "aucc")
    }


def ordering(repeat):
    runs = repeat(orderings)
    rows = [[f"`{name}`", f"{runs[name].mean():.2f}", f"{runs[name].sem():.3f}"] for name in runs]
    print_table("Rank correlation with true gain at a budget", ["metric", "mean", "its standard error"], rows)


def against_matching(seed, rows=20_000):
    """The mean effect in the top 30%. Matching pairs a treated row with the control nearest in ten features."""
    random = np.random.default_rng(seed)
    features, arm = random.standard_normal((rows, 10)), random.integers(2, size=rows)
    effect = 1 + 0.5 * features[:, 0]
    y = features[:, :4].sum(axis=1) + arm * effect + random.standard_normal(rows)
    top, frame = effect >= np.quantile(effect, 0.7), pd.DataFrame({"arm": arm, "y": y, "tau": effect})
    started = time.perf_counter()
    result = ua.evaluate(_one_arm_study({"uplift": {"y": "tau"}}, curves=["qini"], replicates=0), frame)
    between = time.perf_counter()
    nearest = NearestNeighbors(n_neighbors=1).fit(features[arm == 0]).kneighbors(features[arm == 1])[1][:, 0]
    matched = (y[arm == 1] - y[arm == 0][nearest])[top[arm == 1]].mean()
    return {
        "groups": _estimate(result, "uplift_at", at=0.3)["estimate"] - effect[top].mean(),
        "neighbours": matched - effect[top].mean(),
        "groups seconds": between - started,
        "neighbours seconds": time.perf_counter() - between,
    }


def matching(repeat):
    runs, large = repeat(against_matching), [against_matching(0, rows) for rows in (2000, 200_000)][-1]
    rows = [
        [name, f"{runs[name].mean():+.3f}", f"{np.sqrt((runs[name] ** 2).mean()):.3f}"]
        + [f"{seconds:.3f}" for seconds in (runs[f"{name} seconds"].median(), large[f"{name} seconds"])]
        for name in ("groups", "neighbours")
    ]
    print_table("Uplift in the top 30%", ["method", "bias", "RMSE", "seconds, 20,000 rows", "200,000 rows"], rows)


def featureless_out_of_fold(seed, rows=5000):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"arm": random.integers(2, size=rows), "fold": random.integers(5, size=rows)})
    frame["y"] = (random.random(rows) < 0.2 + 0.05 * frame["arm"]).astype(float)
    frame["tau"] = frame["fold"].map(
        {fold: frame[frame["fold"] != fold].groupby("arm")["y"].mean().diff()[1] for fold in range(5)}
    )
    studies = {
        name: _one_arm_study({"uplift": {"y": "tau"}}, data, curves=["qini"], replicates=0)
        for name, data in (("pooled", {}), ("within folds", {"fold": "fold"}))
    }
    return {name: _estimate(ua.evaluate(study, frame), "qini")["estimate"] for name, study in studies.items()}


def folds(repeat):
    runs = repeat(featureless_out_of_fold)
    rows = [[name, f"{runs[name].mean():+.3f}", percent((runs[name] < -1e-9).mean())] for name in runs]
    print_table("Qini of a model with no features", ["ranking", "mean", "% of runs below 0"], rows)


def confounded_rows(seed, rows=20_000):
    """Loyal customers were more often treated, and spend more anyway. The true effect averages 1."""
    random = np.random.default_rng(seed)
    loyalty, age = random.standard_normal((2, rows))
    arm, effect = (random.random(rows) < 0.15 + 0.7 * expit(2 * loyalty)).astype(int), 1 + 0.8 * age
    y = 2 * loyalty + np.abs(age) + arm * effect + random.standard_normal(rows)
    return pd.DataFrame({"arm": arm, "y": y, "loyalty": loyalty, "age": age, "tau": effect})


def confounded_study(is_observational):
    data = {"design": "observational", "covariates": ["loyalty", "age"]} if is_observational else {}
    return _one_arm_study({"uplift": {"y": "tau"}}, data, curves=["ras"])


def without_a_trial(seed):
    found, frame = {}, confounded_rows(seed)
    for name in ("as if randomised", "observational"):
        result = ua.evaluate(confounded_study(name == "observational"), frame)
        ate = _estimate(result, "ate")
        found[name, "ate"], found[name, "covers"] = ate["estimate"], ate["low"] <= 1 <= ate["high"]
        found[name, "withheld"] = result.verdicts["verdict"][0] == "withheld"
    return found


def observational(repeat):
    means = repeat(without_a_trial).mean()
    rows = [
        [name, f"{means[name, 'ate']:.3f}", percent(means[name, "covers"]), percent(means[name, "withheld"])]
        for name in ("as if randomised", "observational")
    ]
    print_table("Confounded data, true `ate` 1", ["design", "mean `ate`", "% covered", "% withheld"], rows)


STUDIES = {study.__name__: study for study in (variance, ordering, matching, folds, observational)}
