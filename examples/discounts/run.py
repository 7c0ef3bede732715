"""A simulated discount trial, from rows to a deployed policy. Because it is simulated, the truth can be checked."""

import uplift_assets as ua
from uplift_assets.simulate import simulate_trial

trial = simulate_trial(rows=200_000, seed=1)
study = {
    "name": "ride_discounts",
    "data": {
        "unit": "order_id",
        "client": "client_id",
        "arm": "discount",
        "control": "0%",
        "outcomes": ["gmv", "orders"],
    },
    "cost": {"rates": {"5%": 0.05, "10%": 0.10, "15%": 0.15, "20%": 0.20}, "per": "gmv"},
    "models": {
        "champion": {"predicted": {"gmv": "champion_{arm}"}},
        "challenger": {"predicted": {"gmv": "challenger_{arm}"}},
    },
    "decision": {"budgets": [1.0]},
}
result = ua.evaluate(study, data=trial.rows)
print(result)
result.write("out")

policy = result.policy("challenger", budget=1.0)
tomorrow = simulate_trial(rows=200_000, seed=2)
spend, gain = tomorrow.true_result(policy.allocate(tomorrow.rows)["arm"])
print(f"\nExpected: spend {policy.expected_spend:.2f} and gain {policy.expected_gain:.2f} per order.")
print(f"True, on new orders: spend {spend:.2f} and gain {gain:.2f}.")
