"""Out-of-fold predictions and the scorer. Expected values are scikit-learn's own, or follow from the design."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import uplift_assets as ua
from tests.helpers import status

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(3000, 2)), columns=["a", "b"], index=np.arange(3000) * 2 + 7)
ARM = pd.Series(RANDOM.choice(["control", "coupon"], 3000), X.index, name="arm")
Y = X["b"] + (ARM == "coupon") * 2 * X["a"] + RANDOM.normal(size=3000)
CLIENT, DAY = RANDOM.integers(400, size=3000), pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(3000) % 30, "D")
STUDY = {"data": {"arm": "arm", "control": "control", "outcomes": ["y"]}, "estimate": {"curves": ["ras"]}}


@pytest.mark.parametrize("learner", [LinearRegression(), LogisticRegression()])
def test_a_t_learner_equals_one_fitted_by_hand(learner):
    y = Y > 0 if hasattr(learner, "predict_proba") else Y
    found = ua.cross_predict(learner, X, y, ARM, folds=3)
    assert list(found) == ["control", "coupon", "fold"] and found.index.equals(X.index)
    training, held_out = (found["fold"] != 1) & (ARM == "coupon"), found["fold"] == 1
    fitted = learner.fit(X[training], y[training])
    by_hand = fitted.predict(X[held_out]) if y is Y else fitted.predict_proba(X[held_out])[:, 1]
    assert found.loc[held_out, "coupon"].to_numpy() == pytest.approx(by_hand)


@pytest.mark.parametrize("forward", [None, DAY])
def test_no_model_sees_the_clients_or_the_future_of_the_rows_that_it_scores(forward):
    def spy(features, y, arm, held_out):
        assert not set(features["client"]) & set(held_out["client"])
        assert forward is None or features["day"].max() < held_out["day"].min()
        return held_out["a"]

    found = ua.cross_predict(spy, X.assign(client=CLIENT, day=DAY), Y, ARM, client=CLIENT, forward=forward)
    scored = found["fold"].notna()
    assert scored.sum() == (3000 if forward is None else 2500) and found["coupon"][scored].equals(X["a"][scored])
    result = ua.evaluate(STUDY, pd.DataFrame({"arm": ARM, "y": Y}), predictions={"m": found})
    assert result.rows == scored.sum() and "out-of-fold" in result.verdicts["reason"][0]
    assert ua.score(Y, ARM, found) == pytest.approx(result.score("m"))


def test_a_model_that_memorises_wins_nothing():
    noise, tree = pd.Series(RANDOM.normal(size=3000), X.index), DecisionTreeRegressor(random_state=0)
    in_sample = {arm: tree.fit(X[arm == ARM], noise[arm == ARM]).predict(X) for arm in ("control", "coupon")}
    rows = pd.DataFrame({"arm": ARM, "y": noise})
    assert status(ua.evaluate(STUDY, rows, predictions={"m": in_sample}), "leak") == "fail"
    honest = ua.evaluate(STUDY, rows, predictions={"m": ua.cross_predict(tree, X, noise, ARM)})
    assert honest.verdicts["verdict"][0] == "undecided"


class ClassTransformation(BaseEstimator):
    """With the calls of scikit-uplift's and causalml's estimators."""

    def __init__(self, feature="a"):
        self.feature = feature

    def fit(self, X, y, treatment):
        self.line_ = LinearRegression().fit(X[[self.feature]], y * np.where(treatment == 1, 2, -2))
        return self

    def predict(self, X):
        return self.line_.predict(X[[self.feature]])


class LikeEconML:
    def fit(self, Y, T, *, X):
        self.means_ = pd.Series(Y).groupby(T).mean()

    def effect(self, X, T0, T1):
        return np.full(len(X), self.means_[T1] - self.means_[T0])


def test_econml_is_asked_for_effects_against_control_whichever_arm_sorts_first():
    arm = ARM.replace({"control": "none"})
    assert set(ua.cross_predict(LikeEconML(), X, (arm == "coupon") * 3, arm, control="none")["coupon"]) == {3}


def test_searches_find_the_model_that_sees_the_effect():
    scorer = pickle.loads(pickle.dumps(ua.make_scorer(ARM, budget=0.5)))
    search = GridSearchCV(ClassTransformation(), {"feature": ["b", "a"]}, scoring=scorer, error_score="raise")
    search.fit(X, Y, treatment=(ARM == "coupon") * 1)
    assert search.best_params_ == {"feature": "a"}
    assert search.best_score_ == pytest.approx(2 / np.sqrt(2 * np.pi), abs=0.1)  # E[2a; a > 0]
    assert ua.score(Y, ARM, ua.cross_predict(search.best_estimator_, X, Y, ARM), budget=0.5) > 0.7


def test_an_uplift_estimator_is_scored_alike_however_the_arm_is_given():
    treated = (ARM == "coupon") * 1
    fitted = ClassTransformation().fit(X, Y, treated)
    expected = ua.score(Y, treated, fitted.predict(X))
    assert ua.make_scorer("t")(fitted, X.assign(t=treated), Y) == expected
    backwards = ClassTransformation().fit(X, Y, 1 - treated)
    assert ua.make_scorer(1 - treated, control=1)(backwards, X, Y) == pytest.approx(expected)
    piped = ua.cross_predict(make_pipeline("passthrough", ClassTransformation()), X, Y, 1 - treated, control=1)
    assert piped["0"].equals(ua.cross_predict(ClassTransformation(), X, Y, ARM)["coupon"])


def test_sparse_features():
    dense, sparse = (ua.cross_predict(LinearRegression(), each, Y, ARM) for each in (X, coo_matrix(X)))
    pd.testing.assert_frame_equal(dense, sparse, atol=1e-4)


def test_with_the_arm_among_the_features_any_estimator_is_asked_about_each_arm():
    features, tree = X.assign(arm=(ARM == "coupon") * 1), DecisionTreeRegressor(max_depth=5, random_state=0)
    fitted = tree.fit(features, Y)
    by_hand = ua.score(Y, features["arm"], {arm: fitted.predict(features.assign(arm=arm)) for arm in (0, 1)})
    assert ua.make_scorer("arm")(fitted, features, Y) == ua.make_scorer(features["arm"])(fitted, features, Y) == by_hand
    by_name = cross_val_score(tree, features, Y, scoring=ua.make_scorer("arm"))
    assert cross_val_score(tree, features.to_numpy(), Y.to_numpy(), scoring=ua.make_scorer(2)) == pytest.approx(by_name)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ua.make_scorer(ARM.to_numpy()), "must be a pandas Series"),
        (lambda: ua.make_scorer("arm", metric="gain"), "Give `budget`"),
        (lambda: ua.make_scorer("arm")(None, X, Y), "X has no column 'arm'"),
        (lambda: ua.make_scorer(ARM)(None, X.to_numpy(), Y.to_numpy()), "by its pandas index"),
        (lambda: ua.make_scorer(ARM)(LinearRegression(), X, Y), "never saw the arm"),
        (
            lambda: ua.make_scorer(ARM.reset_index(drop=True))(None, X[:9], Y[9:18].reset_index(drop=True)),
            "reset_index",
        ),
        (lambda: ua.score(Y.to_numpy(), ARM, X["a"].sort_values()), "different indexes"),
        (lambda: ua.cross_predict(LinearRegression, X, Y, ARM), "must be an estimator"),
        (lambda: ua.cross_predict(LinearRegression(), X.assign(spend=Y), Y, ARM), "'spend' is y itself"),
        (lambda: ua.cross_predict(LinearRegression(), X, Y, ARM, client=CLIENT % 3), "3 clients cannot fill 5"),
        (lambda: ua.cross_predict(LinearRegression(), X, Y, ARM, forward=DAY.strftime("%d/%m/%Y")), "to_datetime"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ua.InputError, match=words):
        call()
