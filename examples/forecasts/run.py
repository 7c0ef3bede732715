"""A new forecast has the lower error. Does that hold across clients, and across weeks?"""

import uplift_assets as ua
from uplift_assets.simulate import simulate_forecasts

study = {
    "name": "shipment_volume",
    "kind": "forecast",
    "data": {"actual": "volume", "client": "client", "date": "day"},
    "models": {"old": {"prediction": "old"}, "new": {"prediction": "new"}},
    "decision": {"metric": "mae", "min_gain": 0.03},
}
result = ua.evaluate(study, data=simulate_forecasts(rows=60_000, weekly_shock=2.2))
print(result)
print("\n", result.influence.head())
result.write("out")
