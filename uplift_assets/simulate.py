"""A discount trial with known truth, for the demo, tests and benchmarks.

Clients of unequal size come back many times. Some respond to any discount, and others only to a deep one, so responses
are not concave. Each model sees a client's sensitivity through more or less noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

DEEPEST_DISCOUNT = 0.2
MODEL_NOISE = {"champion": 1.6, "challenger": 0.4}


@dataclass(frozen=True)
class Trial:
    rows: pd.DataFrame
    rates: dict[str, float]  # by arm, control first
    true_gmv: np.ndarray  # arms × rows: what each row would spend under each arm, on average
    models: list[str]

    @property
    def true_cost(self) -> np.ndarray:
        return np.array(list(self.rates.values()))[:, None] * self.true_gmv

    def true_result(self, arms: Sequence[str] | pd.Series) -> tuple[float, float]:
        """The extra cost and GMV per row of giving each row the arm listed."""
        index, rows = pd.Index(list(self.rates)).get_indexer(arms), np.arange(len(self.rows))
        return float(self.true_cost[index, rows].mean()), float((self.true_gmv[index, rows] - self.true_gmv[0]).mean())

    def study(self, **changes: Mapping[str, Any]) -> dict[str, Any]:
        """A study of these rows. Each keyword updates that section; a value of None removes a setting."""
        control, *treated = self.rates
        data = {"unit": "order_id", "client": "client_id", "arm": "discount", "control": control}
        study: dict[str, Any] = {
            "data": data | {"outcomes": ["gmv", "orders"]} | ({"date": "day"} if "day" in self.rows else {}),
            "cost": {"rates": {arm: self.rates[arm] for arm in treated}, "per": "gmv"},
            "models": {name: {"predicted": {"gmv": f"{name}_{{arm}}"}} for name in self.models},
        }
        for name, settings in changes.items():
            study[name] = {
                key: value for key, value in {**study.get(name, {}), **settings}.items() if value is not None
            }
        return study


def _response(sensitivity: np.ndarray, stubbornness: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The relative rise in spend, arms × clients: part concave, and part waiting for a deep discount."""
    depth = (rates / DEEPEST_DISCOUNT)[:, None]
    at_once, when_deep = np.sqrt(depth), expit(12 * (depth - 0.7)) - expit(-12 * 0.7)
    return 0.5 * ndtr(sensitivity) ** 2 * (at_once + ndtr(2 * stubbornness) * (when_deep - at_once))


def simulate_trial(
    rows: int = 40_000,
    *,
    clients: int | None = None,
    arms: int = 5,
    days: int = 0,
    first_day: date = date(2026, 12, 1),
    models: Mapping[str, float] = MODEL_NOISE,
    shares: Sequence[float] | None = None,
    size_spread: float = 0.8,
    randomise_clients: bool = False,
    responsiveness: float = 1,
    seed: int = 0,
) -> Trial:
    """`arms` counts control. `models` gives each one's noise, 0 for the truth. With `days` 0 there is no date.

    `responsiveness` multiplies every effect.
    """
    random = np.random.default_rng(seed)
    clients = clients or max(rows // 4, 1)
    rates = np.round(np.linspace(0, DEEPEST_DISCOUNT, arms) if arms > 2 else [0, DEEPEST_DISCOUNT], 3)
    labels = [f"{100 * rate:g}%" for rate in rates]
    chances = np.array(shares) if shares else 1 / np.sqrt(np.arange(1, arms + 1))
    sizes = random.lognormal(0, size_spread, clients)
    client = random.permutation(np.repeat(np.arange(clients), random.multinomial(rows, sizes / sizes.sum())))
    arm = random.choice(arms, clients if randomise_clients else rows, p=chances / chances.sum())
    arm = arm[client] if randomise_clients else arm

    base = random.lognormal(2.8, 0.6, clients)[client] * random.lognormal(0, 0.2, rows)
    traits = random.standard_normal((2, clients))
    true_gmv = base * (1 + responsiveness * _response(traits[0], traits[1], rates)[:, client])
    expected = true_gmv[arm, np.arange(rows)]
    table: dict[str, Any] = {"order_id": np.arange(rows), "client_id": client}
    if days:
        table["day"] = np.datetime64(first_day, "s") + (np.arange(rows) * days // rows).astype("timedelta64[D]")
    table["discount"] = pd.Series(labels).array.take(arm)
    table["gmv"] = np.round(expected * random.gamma(8, 1 / 8, rows), 2)
    table["orders"] = random.poisson(expected / base)
    for name, noise in models.items():
        seen = (traits + noise * random.standard_normal(traits.shape)) / np.hypot(1, noise)
        level = base * random.lognormal(-0.005, 0.1, rows)
        # A model that sees less hedges towards the average response, as a calibrated one would.
        response, trust = responsiveness * _response(seen[0], seen[1], rates), 1 / np.hypot(1, noise)
        response = trust * response + (1 - trust) * response.mean(axis=1, keepdims=True)
        response = response[:, client] * random.lognormal(-0.5 * (0.02 * noise) ** 2, 0.02 * noise, (arms, rows))
        table |= {f"{name}_{label}": level * (1 + response[at]) for at, label in enumerate(labels)}
    return Trial(pd.DataFrame(table), dict(zip(labels, rates.tolist(), strict=True)), true_gmv, list(models))


def simulate_forecasts(
    rows: int = 20_000, *, clients: int | None = None, days: int = 84, weekly_shock: float = 0.0, seed: int = 0
) -> pd.DataFrame:
    """Orders with an `old` and a slightly better `new` forecast. A weekly shock throws `new` off for everybody."""
    random = np.random.default_rng(seed)
    clients = clients or max(rows // 10, 1)
    sizes = random.lognormal(0, 1, clients)
    client, day = random.choice(clients, rows, p=sizes / sizes.sum()), random.integers(days, size=rows)
    usual = random.lognormal(3.5, 0.4, clients)[client]
    shock = weekly_shock * random.standard_normal(days // 7 + 1)[day // 7]
    return pd.DataFrame(
        {
            "client": client,
            "day": np.datetime64("2026-01-05", "s") + day.astype("timedelta64[D]"),
            "volume": usual + 5 * random.standard_normal(rows),
            "old": usual + 4 * random.standard_normal(clients)[client],
            "new": usual + 3 * random.standard_normal(clients)[client] + shock,
        }
    )
