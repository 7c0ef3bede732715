"""The SQL in docs/policy.md gives the arms that `allocate` does."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import ROOT
from uplift_assets.simulate import simulate_trial

SQL = "\n".join(re.findall(r"```sql\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL))
ARMS = ["0%", "10%", "20%"]
ORDERS = {"predicted": {"orders": "challenger_{arm}", "gmv": "champion_{arm}"}}
CASES = {
    "a rate on the outcome": ({}, {"budget": 1.0}),
    "nothing to spend": ({}, {"budget": 0}),
    "more than can be spent": ({}, {"budget": 50}),
    "a fixed cost too": ({"cost": {"fixed": {"10%": 0.5, "20%": 0.1}}}, {"budget": 1.5}),
    "a free arm": ({"cost": {"rates": {"10%": 0, "20%": 0.2}}}, {"budget": 0}),
    "a dear control": (
        {"data": {"control": "10%"}, "cost": {"rates": {"0%": 0, "10%": 0.1, "20%": 0.2}}},
        {"budget": 0},
    ),
    "less is better": ({"data": {"goal": "minimise"}, "cost": {"per": None}}, {"budget": 0.05}),
    "by client": ({"decision": {"assign": "client"}, "data": {"weight": "w"}}, {"budget": 1.0}),
    "net of revenue": (
        {"data": {"outcomes": ["orders"]}, "models": {"challenger": ORDERS}, "decision": {"subsidy_rates": [0.05]}},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_documented_sql(case, tmp_path, monkeypatch):
    trial, (changes, limit) = simulate_trial(3000, arms=3, days=3, seed=1), CASES[case]
    # Rounding makes ties, which the draw must split.
    rows = trial.rows.round({name: 0 for name in trial.rows if name != "day"}).assign(w=1 + np.arange(3000) % 3)
    if case == "less is better":
        rows[[f"challenger_{arm}" for arm in ARMS]] *= -1
    changes = changes | {"models": {"champion": None, **changes.get("models", {})}}
    result = ua.evaluate(trial.study(**changes, estimate={"curves": ["ras"], "replicates": 0, "cuts": 8}), rows)
    policy = result.policy("challenger", **limit, insist=True)
    monkeypatch.chdir(tmp_path)
    policy.save("policy.json")

    rows["client_id"] = [f" {client}.0" if at % 2 else str(client) for at, client in enumerate(rows["client_id"])]
    keys = rows.rename(columns={"order_id": "unit", "client_id": "client", "w": "weight"}).astype({"unit": str})
    revenue = "champion" if policy.revenue_share else "challenger"
    predictions = pd.concat(
        keys.assign(arm=arm, objective=rows[f"challenger_{arm}"], basis=rows[f"{revenue}_{arm}"]) for arm in ARMS
    )[["unit", "client", "day", "weight", "arm", "objective", "basis"]].assign(revenue=lambda table: table["basis"])
    predictions["basis"] = predictions["basis"] if result.study.cost.per else 1.0
    with duckdb.connect() as connection:
        connection.register("predictions", predictions)
        in_sql = dict(connection.execute(SQL).fetchall())
    allocated = policy.allocate(rows)
    assert in_sql == dict(zip(allocated["unit"].astype(str), allocated["arm"], strict=True))
    assert allocated["arm"].nunique() > 1 or case == "nothing to spend"
