"""Models fitted on the evaluated rows, and honest ones fitted out of fold."""

from functools import partial

import numpy as np
from scipy.special import expit, logit
from sklearn import ensemble, linear_model, neighbors, tree

import uplift_assets as ua
from benchmarks.plain import study_of, table_of
from benchmarks.tables import percent, print_table

_FOREST = {"n_estimators": 40, "min_samples_leaf": 5, "max_features": "sqrt", "random_state": 0}
_BOOSTING = {"max_iter": 60, "max_bins": 63, "early_stopping": False, "random_state": 0}
_TREE = {"max_depth": 5, "min_samples_leaf": 20, "random_state": 0}
LEARNERS = {  # for an amount, for a yes or no, and their options
    "linear": (linear_model.LinearRegression, linear_model.LogisticRegression, {}),
    "tree": (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, _TREE),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, _FOREST),
    "boosting": (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier, _BOOSTING),
}
MODELS = [*(f"T-learner, {name}" for name in LEARNERS), "S-learner, boosting"]
GIVEN = {"levels": {"predicted": {"y": "m_{arm}"}}, "uplift": {"uplift": {"y": "tau"}}, "score": {"score": "tau"}}


def true_means(x, outcome, effect=0.15):
    """Rows × two arms. One feature moves the effect, and three the level."""
    level = 0.5 * x[:, 0] + 0.3 * x[:, 1] + 0.2 * x[:, 0] * (x[:, 2] > 0)
    index = np.column_stack([level, level + effect * (1 + x[:, 3])])
    return 5 + index if outcome == "amount" else expit(logit(0.2) + index)


def draw_trial(random, rows, outcome, effect=0.15):
    x, arm = random.normal(size=(rows, 8)), random.integers(2, size=rows)
    mean = true_means(x, outcome, effect)[np.arange(rows), arm]
    return x, arm, random.normal(mean) if outcome == "amount" else (random.random(rows) < mean).astype(float)


def _fitted(learner, x, y):
    regressor, classifier, options = LEARNERS[learner]
    if not np.isin(y, (0, 1)).all():
        return regressor(**options).fit(x, y).predict
    model = classifier(**options).fit(x, y)
    return lambda new: model.predict_proba(new)[:, 1]


def predict(model, x, arm, y, new):
    """Rows of `new` × two arms."""
    kind, learner = model.split(", ")
    if kind == "T-learner":
        return np.column_stack([_fitted(learner, x[arm == k], y[arm == k])(new) for k in (0, 1)])
    one = _fitted(learner, np.column_stack([x, arm]), y)
    return np.column_stack([one(np.column_stack([new, np.full(len(new), k)])) for k in (0, 1)])


def with_predictions(arm, y, levels, **columns):
    return table_of(arm, y=y, m_0=levels[:, 0], m_1=levels[:, 1], tau=levels[:, 1] - levels[:, 0], **columns)


def fitted_in_sample(model, outcome, seed, rows=6000, share=1.0):
    """Fitted on that share of the rows, as early stopping or a forgotten split leaves it."""
    x, arm, y = draw_trial(np.random.default_rng(seed), rows, outcome)
    seen = slice(round(share * rows))
    return with_predictions(arm, y, predict(model, x[seen], arm[seen], y[seen], x))


def fitted_out_of_fold(model, outcome, seed, rows=2000, folds=5, effect=0.15):
    x, arm, y = draw_trial(np.random.default_rng(seed), rows, outcome, effect)
    fold, levels = np.arange(rows) % folds, np.empty((rows, 2))
    for own in (fold == k for k in range(folds)):
        levels[own] = predict(model, x[~own], arm[~own], y[~own], x[own])
    means = true_means(x, outcome, effect)
    return with_predictions(arm, y, levels, fold=fold, true_effect=means[:, 1] - means[:, 0])


def _status(rows, given, **data):
    study = study_of({"m": GIVEN[given]}, **data) | {"estimate": {"curves": ["ras"], "replicates": 0}}
    return ua.evaluate(study, rows).checks.set_index("check")["status"]["leak"]


def one_leak(model, outcome, share, seed):
    rows = fitted_in_sample(model, outcome, seed, share=share)
    found = {given: _status(rows, given) for given in GIVEN}
    return {"flagged": found["levels"] in ("fail", "warn")} | {given: found[given] == "fail" for given in GIVEN}


def leaks(repeat):
    table = []
    for model, share in [*((model, 1.0) for model in MODELS), ("T-learner, boosting", 0.8)]:
        for outcome in ("amount", "binary"):
            name = model if share == 1 else f"{model}, on {share:.0%} of the rows"
            rates = repeat(partial(one_leak, model, outcome, share)).mean()
            table.append([name, outcome, *map(percent, rates[["levels", "flagged", "uplift", "score"]])])
    header = ["model", "outcome", "levels: withheld", "withheld or warned", "uplift: withheld", "score: withheld"]
    print_table("Leaks caught at 6,000 rows, in %", header, table)


def one_blurred_leak(seed):
    rows, levels = fitted_in_sample("T-learner, linear", "amount", seed), ["m_0", "m_1"]
    with_placeholder = rows.copy()
    with_placeholder.loc[0, levels] = 99999
    found = {
        "one row's predictions are 99999": _status(with_placeholder, "levels"),
        "the outcome has a cap at 0.99": _status(rows, "levels", cap={"y": 0.99}),
        "predictions are rounded to a tenth of the noise": _status(rows.round(dict.fromkeys(levels, 1)), "levels"),
        "predictions are rounded to the size of the noise": _status(rows.round(dict.fromkeys(levels, 0)), "levels"),
    }
    return {name: status == "fail" for name, status in found.items()}


def blurred_leaks(repeat):
    table = [[name, percent(rate)] for name, rate in repeat(one_blurred_leak).mean().items()]
    print_table("A linear T-learner's leak, blurred, in %", ["where", "withheld"], table)


LOOSE = {
    "boosting, early stopping": partial(
        ensemble.HistGradientBoostingRegressor, max_iter=40, early_stopping=True, random_state=0
    ),
    "15 nearest neighbours": partial(neighbors.KNeighborsRegressor, 15),
}


def loosely_fitted(learner, seed, rows=6000):
    """T-learners on two features, which leave faint marks. Everyone's effect is the same."""
    random = np.random.default_rng(seed)
    x, arm = random.normal(size=(rows, 2)), random.integers(2, size=rows)
    y = random.normal(20 + 3 * x[:, 0] + arm, 5)
    levels = np.column_stack([LOOSE[learner]().fit(x[arm == k], y[arm == k]).predict(x) for k in (0, 1)])
    return with_predictions(arm, y, levels)


def one_loose_leak(learner, seed):
    result = ua.evaluate(study_of({"m": GIVEN["levels"]}, 0.3), loosely_fitted(learner, seed))
    return {word: result.verdicts["verdict"][0] == word for word in ("withheld", "undecided", "better")}


def loose_leaks(repeat):
    table = [[learner, *map(percent, repeat(partial(one_loose_leak, learner)).mean())] for learner in LOOSE]
    print_table(
        "Loose fits on the evaluated rows, in %", ["T-learner", "withheld", "undecided", "false `better`"], table
    )


def one_out_of_fold(model, outcome, effect, seed):
    """The truth is what treating the top 30% of each fold earns over treating 30% at random."""
    rows = fitted_out_of_fold(model, outcome, seed, effect=effect)
    result = ua.evaluate(study_of({"m": GIVEN["score"]}, 0.3, fold="fold"), rows)
    place = rows.groupby("fold")["tau"]
    above, through = (place.rank(method=end, ascending=False) / place.transform("size") for end in ("min", "max"))
    above -= 1 / place.transform("size")
    treated = ((0.3 - above) / (through - above)).clip(0, 1)  # tied rows share what is left
    truth = ((treated - 0.3) * rows["true_effect"]).mean()
    row = result.comparisons.query("metric == 'gain' and baseline == 'flat' and resample == 'client'").iloc[0]
    verdict = result.verdicts["verdict"][0]
    return {
        "covered": row["low"] <= truth <= row["high"],
        "better": verdict == "better",
        "withheld": verdict == "withheld",
    }


OUT_OF_FOLD = {
    "linear, no effect": ("T-learner, linear", "amount", 0),
    "linear, a real effect": ("T-learner, linear", "amount", 0.15),
    "tree, no effect, binary": ("T-learner, tree", "binary", 0),
    "tree, a real effect": ("T-learner, tree", "amount", 0.15),
}


def out_of_fold(repeat):
    table = []
    for name, (model, outcome, effect) in OUT_OF_FOLD.items():
        rate = repeat(partial(one_out_of_fold, model, outcome, effect)).mean()
        table.append(
            [name, percent(rate["covered"]), "–" if effect else percent(rate["better"]), percent(rate["withheld"])]
        )
    print_table("Out of fold, 2,000 rows, in %", ["T-learner", "covered", "false `better`", "withheld"], table)
