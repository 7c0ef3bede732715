"""`score` and predictions as arrays. Expected values are `evaluate`'s, which goes through DuckDB, or by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import uplift_assets as ua
from tests.helpers import assert_same_tables, one_arm_rows, one_arm_study, refusal, row
from uplift_assets.uplift.metrics.one_number import CURVE_OF, READ_AT_A_BUDGET

COSTS = {"mail": 0.5, "call": 2.0}
STUDY = {"data": {"arm": "arm", "control": "none", "outcomes": ["y"]}, "cost": {"rates": COSTS}}
QUICK = {"replicates": 50, "curves": ["ras"]}


def three_arms(rows=3000):
    random = np.random.default_rng(3)
    call, mail, base = random.normal([[2], [1], [5]], 1, (3, rows))
    arm = random.choice(["call", "mail", "none"], rows, p=[0.2, 0.3, 0.5])
    y = base + (arm == "call") * call + (arm == "mail") * mail + random.standard_normal(rows)
    frame = pd.DataFrame({"arm": arm, "y": y, "call": call, "mail": mail, "base": base})
    return frame.assign(w=random.uniform(0.5, 2, rows), p=frame["arm"].map({"call": 0.2, "mail": 0.3, "none": 0.5}))


ROWS = three_arms()
EFFECTS = ROWS[["call", "mail"]].to_numpy()
LEVELS = {"none": ROWS["base"], "mail": ROWS["base"] + ROWS["mail"], "call": ROWS["base"] + ROWS["call"]}


def scored(uplift=EFFECTS, **options):
    return ua.score(ROWS["y"], ROWS["arm"], uplift, **{"control": "none", "cost": COSTS} | options)


def test_by_hand():
    # Each arm's mean is its μ. The top half has treated 9 and 7 against a control of 2 and 2; the rest 3, 3 and 2, 2.
    y, arm, uplift = [9, 7, 2, 2, 3, 3, 2, 2], [1, 1, 0, 0, 1, 1, 0, 0], [2, 2, 2, 2, 1, 1, 1, 1]
    assert ua.score(y, arm, uplift, budget=0.5) == pytest.approx(6 / 2)
    assert ua.score(y, arm, uplift, cost=4, budget=1) == pytest.approx(6 / 4)
    assert ua.score(y, arm, uplift, metric="uplift_at", top=0.5) == pytest.approx(6)
    assert ua.score(y, arm, uplift) == pytest.approx((3 / 4 + (3 + 3.5) / 4) - 3.5 / 2)  # trapezoids, less flat's
    assert np.isnan(ua.score([1, 1, 1, 1], [0, 1, 0, 1], [4, 3, 2, 1], metric="qini"))


@pytest.mark.parametrize(
    ("uplift", "data", "options"),
    [
        (EFFECTS, {}, {}),
        (LEVELS, {"weight": "w", "goal": "minimise"}, {"weight": ROWS["w"], "goal": "minimise"}),
        (ROWS[["mail", "call"]].assign(fold=ROWS.index % 3), {"propensity": "p"}, {"propensity": ROWS["p"]}),
        (np.where(ROWS.index.to_numpy()[:, None] == 7, 99999, EFFECTS), {}, {}),
    ],
    ids=["effects", "weighted levels", "folds", "a placeholder"],
)
def test_every_metric_is_that_of_evaluate(uplift, data, options):
    study = STUDY | {"data": STUDY["data"] | data, "decision": {"budgets": [0.4], "value": 2}}
    result = ua.evaluate(study | {"estimate": {"replicates": 0}}, ROWS, predictions={"m": uplift})
    for metric in CURVE_OF:
        where = {"budget": 0.4} if metric in READ_AT_A_BUDGET else {"top": 0.2} if metric == "uplift_at" else {}
        value = {"value": 2} if metric == "net_gain" else {}
        expected = result.score("m", metric, **where)
        assert scored(uplift, metric=metric, **where, **value, **options) == pytest.approx(expected, nan_ok=True), (
            metric
        )


def test_many_batches_are_as_one():
    rows = one_arm_rows(150_000)
    expected = ua.evaluate(one_arm_study(estimate={"replicates": 0, "curves": ["ras"]}), rows).score("m")
    assert ua.score(rows["y"], rows["arm"], rows["tau"], control="off") == pytest.approx(expected)


# As causalml 0.18, EconML 0.17 and scikit-uplift 0.5 return them, for two treated arms.
SHAPES = {
    "causalml's meta-learners and forest, EconML's const_marginal_effect": EFFECTS,
    "EconML's, fitted on a column of outcomes": EFFECTS[:, None, :],
    "a mapping": {"MAIL": ROWS["mail"].tolist(), "call": ROWS["call"].to_numpy()},
    "a frame in another order": ROWS[["mail", "call"]].set_axis(ROWS.index).assign(max_delta=0),
    "Polars": pl.from_pandas(ROWS[["call", "mail"]]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_libraries_shapes(name):
    named = STUDY | {"models": {"m": {"uplift": {"y": "{arm}"}}}, "estimate": QUICK}
    expected = ua.evaluate(named, ROWS)
    assert_same_tables(ua.evaluate(STUDY | {"estimate": QUICK}, ROWS, predictions={"m": SHAPES[name]}), expected)
    assert scored(SHAPES[name]) == pytest.approx(expected.score("m"))


def test_the_shapes_for_one_treated_arm():
    rows = one_arm_rows()
    y, treated, tau = rows["y"], (rows["arm"] == "on") * 1, rows["tau"].to_numpy()
    expected = ua.score(y, treated, tau, metric="qini")  # scikit-uplift's predict, and EconML's effect
    tree = np.column_stack([np.full(len(tau), 0.25), 0.25 + tau])  # causalml's uplift tree: control first
    for uplift in (tau[:, None], tau[:, None, None], pd.DataFrame(tau), tau.tolist(), {1: tau}, tree):
        assert ua.score(y, treated.astype(bool), uplift, metric="qini") == pytest.approx(expected)


def test_series_go_by_their_index_unless_it_only_numbers_them():
    rows = one_arm_rows().set_index("id", drop=False).rename_axis(None).iloc[::2]
    score = lambda uplift, rows=rows: ua.score(rows["y"], rows["arm"], uplift, control="off")  # noqa: E731
    assert score(rows["tau"][::-1]) == score(rows["tau"].reset_index(drop=True)) == score(rows["tau"].to_numpy())
    shuffled = rows.reset_index(drop=True).sample(frac=1, random_state=0)
    with pytest.raises(ua.InputError, match="different indexes"):
        score(shuffled["tau"].reset_index(drop=True), shuffled)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"control": None}, "Set `control` to one of 'call', 'mail', 'none'"),
        ({"uplift": EFFECTS[:, 0]}, "has 1 column, but the treated arms are 'call', 'mail'"),
        ({"uplift": EFFECTS[1:]}, "2,999 rows, but y has 3,000"),
        ({"uplift": pd.DataFrame(LEVELS).to_numpy()}, "not clear which is 'none'"),
        ({"uplift": np.full((3000, 3), 1 / 3)}, "chances of classes"),
        ({"uplift": np.where(EFFECTS > 5, np.nan, EFFECTS)}, "not a finite number, such as nan at position"),
        ({"uplift": {"call": ROWS["call"]}}, "no column for the arm 'mail'"),
        ({"cost": {"call": 1}}, "not the arm 'mail'"),
        ({"cost": ROWS["w"]}, "differs from row to row"),
        ({"metric": "quini"}, "Did you mean 'qini'"),
        ({"metric": "gain"}, "Give `budget`"),
        ({"metric": "qini", "budget": 1}, "takes no budget"),
        ({"propensity": np.full(3000, 0.2)}, "does not fit the rows of"),
    ],
)
def test_refusals(changes, words):
    with pytest.raises(ua.InputError, match=words):
        scored(**changes)


def test_arrays_keep_a_declared_models_settings_and_their_policy_takes_arrays():
    study = STUDY | {"models": {"old": {"arm": "mail"}, "new": {"version": "v2"}}, "estimate": QUICK}
    study |= {"data": STUDY["data"] | {"unit": "id"}}
    frame = ROWS.assign(id=ROWS.index, new_call="text that is in the way")
    result = ua.evaluate(study, frame, predictions={"new": {"call": "call", "mail": "mail"}})
    assert row(result.verdicts, model="new", baseline="old")["verdict"] == "better"
    assert result.study.models["new"].version == "v2" and frame["new_call"][0].startswith("text")
    policy = result.policy("new", budget=0.4)
    expected = policy.allocate(frame.assign(new_call=ROWS["call"], new_mail=ROWS["mail"]))["arm"]
    assert all(policy.allocate(given)["arm"].equals(expected) for given in (EFFECTS, pd.DataFrame(LEVELS)))
    assert "in row order" in refusal(study, predictions={"new": EFFECTS})
    assert "not a model" in refusal(study | {"models": {}}, frame, predictions={"new": frame})  # it has ids


def test_forecasts_as_arrays():
    study = {"kind": "forecast", "data": {"actual": "y"}}
    result = ua.evaluate(study, ROWS, predictions={"old": np.full(3000, 5), "new": ROWS["base"]})
    assert result.score("new", "mae") == pytest.approx((ROWS["y"] - ROWS["base"]).abs().mean())


def test_one_number_of_a_result(trial):
    study = trial.study(decision={"budgets": [0.5, 1], "value": 0.5})
    result = ua.evaluate(study, trial.rows)
    found = result.score("challenger", against="champion")
    expected = row(result.comparisons, model="challenger", baseline="champion", metric="gain", outcome="gmv", at=0.5)
    assert (found, found.low, found.high) == tuple(expected[["estimate", "low", "high"]])
    assert (
        result.score("champion", budget="best")
        == row(result.metrics, model="champion", metric="net_gain", axis="best")["estimate"]
    )
    assert (
        result.score(metric="ate", arm=0.1, outcome="orders")
        == row(result.metrics, metric="ate", arm="10%", outcome="orders")["estimate"]
    )
    for asked, words in [
        ({}, "Say which model"),
        ({"model": "champion", "budget": 3}, "not read there. It is read at 'budget = 0.5"),
        ({"metric": "ate"}, "Set `arm`"),
        ({"metric": "quini"}, "Did you mean 'qini'"),
    ]:
        with pytest.raises(ua.InputError, match=words):
            result.score(**asked)
