"""Trials of many shapes, and their true values worked out without the package's engine."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

ARMS = ["none", "small", "large"]
COSTS = np.array([0.0, 1.0, 2.0])
EFFECTS = np.array([0.25, 0.4])  # each arm's mean relative effect
SPREAD = 0.7  # of the log effect between rows
BUDGET = 0.5
_TIE_LEVELS = 4


@dataclass(frozen=True)
class World:
    """Each model sees a row's two traits with some correlation, and predicts the true mean given what it sees."""

    clients: int
    rows_per_client: float = 1
    size_spread: float = 0
    outcome: str = "amount"  # or "conversion" (1%) or "heavy"
    shares: tuple[float, ...] = (0.4, 0.35, 0.25)
    ramp: bool = False
    by_client: bool = False
    tied: bool = False
    sight: tuple[float, float] = (0.7, 0.7)  # of old and new
    likeness: float = 0  # the correlation of the two models' errors
    discount: bool = False  # cost is a tenth of COSTS times the outcome
    drift: float = 0  # how far the small arm's share rises along old's ranking
    boast: float = 1  # what new multiplies its uplifts by

    def study(self, **estimate):
        rates = dict(zip(ARMS[1:], COSTS[1:] / (10 if self.discount else 1), strict=True))
        design = {"date": "day"} if self.ramp else {"shares": dict(zip(ARMS, self.shares, strict=True))}
        return {
            "data": {"client": "client", "arm": "arm", "control": "none", "outcomes": ["y"], **design},
            "cost": {"rates": rates, **({"per": "y"} if self.discount else {})},
            "models": {name: {"predicted": {"y": f"{name}_{{arm}}"}} for name in ("old", "new")},
            "decision": {"subsidy_rates": [0.05]} if self.discount else {"budgets": [BUDGET]},
            "estimate": {"curves": ["ras", "qini"], **estimate},
        }

    def cost(self, levels):
        return COSTS[:, None] * (levels / 10 if self.discount else np.ones_like(levels))

    def _predicted_effects(self, signal, sight):
        if not self.tied:
            return np.exp(SPREAD * sight * signal - (SPREAD * sight) ** 2 / 2)
        edges = ndtri(np.linspace(0, 1, _TIE_LEVELS + 1))
        return (_TIE_LEVELS * np.diff(ndtr(edges - SPREAD * sight)))[np.searchsorted(edges, signal) - 1]

    def population(self, random):
        """Each row's client, true means and predictions, the last two as arms × rows."""
        sizes = self.rows_per_client * random.lognormal(-(self.size_spread**2) / 2, self.size_spread, self.clients)
        client = np.repeat(np.arange(self.clients), np.floor(sizes + random.random(self.clients)).astype(int).clip(1))

        def normal(count):
            """A third of the variance belongs to the client."""
            own = random.standard_normal((count, self.clients))[:, client]
            return (own + 2**0.5 * random.standard_normal((count, len(client)))) / 3**0.5

        scale = 0.01 / 1.2 if self.outcome == "conversion" else 10
        base = scale * (np.ones(len(client)) if self.tied else np.exp(0.5 * normal(1)[0] - 0.125))
        traits, shared = normal(2), normal(2)

        def levels(effects):
            return base * (1 + np.vstack([np.zeros(len(client)), EFFECTS[:, None] * effects]))

        predictions = {}
        for name, sight, boast in zip(("old", "new"), self.sight, (1, self.boast), strict=True):
            error = self.likeness**0.5 * shared + (1 - self.likeness) ** 0.5 * normal(2)
            signal = sight * traits + (1 - sight**2) ** 0.5 * error
            predictions[name] = levels(boast * self._predicted_effects(signal, sight))
        return client, levels(np.exp(SPREAD * traits - SPREAD**2 / 2)), predictions

    def _chances(self, day, predicted):
        chances = np.tile(np.array(self.shares)[:, None], len(day))
        if self.ramp:
            treated = np.linspace(0.1, 0.6, 6)[day]
            chances = np.vstack([1 - treated, treated / 2, treated / 2])
        if self.drift:
            best_roi = ((predicted[1:] - predicted[0]) / self.cost(predicted)[1:]).max(axis=0)
            extra = self.drift * chances[1] * pd.Series(-best_roi).rank(pct=True).to_numpy()
            chances[0], chances[1] = chances[0] - extra, chances[1] + extra
        return chances

    def draw(self, seed):
        random = np.random.default_rng(seed)
        client, means, predictions = self.population(random)
        rows, day = len(client), random.integers(6, size=len(client))
        luck = random.random(self.clients)[client] if self.by_client else random.random(rows)
        arm = (luck > self._chances(day, predictions["old"]).cumsum(axis=0)[:-1]).sum(axis=0)
        mean = means[arm, np.arange(rows)]
        if self.outcome == "conversion":
            y = (random.random(rows) < mean).astype(float)
        elif self.outcome == "heavy":  # nine in ten spend nothing, and the rest a long-tailed amount
            y = mean * (random.random(rows) < 0.1) * 10 * random.lognormal(-(1.5**2) / 2, 1.5, rows)
        else:
            y = mean * random.gamma(4, 1 / 4, rows) * random.gamma(20, 1 / 20, self.clients)[client]
        columns = {f"{name}_{a}": levels[k] for name, levels in predictions.items() for k, a in enumerate(ARMS)}
        # Later days are busier, so that pooling them would mislead.
        y = y + 2.0 * (day - 2.5) * self.ramp
        days = np.datetime64("2026-03-02", "s") + day.astype("timedelta64[D]")
        return pd.DataFrame({"client": client, "day": days, "arm": np.array(ARMS)[arm], "y": y, **columns})

    def expected_rows(self, arm):
        random = np.random.default_rng(0)
        sizes = self.rows_per_client * random.lognormal(-(self.size_spread**2) / 2, self.size_spread, 4_000_000)
        return self.clients * np.maximum(sizes, 1).mean() * (0.175 if self.ramp else self.shares[arm])

    def truth(self):
        """By (model, metric). `qini_area` is the small arm's."""
        shape = World(2_000_000, outcome=self.outcome, tied=self.tied, sight=self.sight, discount=self.discount)
        values = dict(_per_unit_truth(replace(shape, outcome="amount" if self.outcome == "heavy" else self.outcome)))
        if self.sight[0] == self.sight[1]:  # by symmetry
            values |= {("old", metric): value for (model, metric), value in values.items() if model == "new"}
        return {key: value * (self.expected_rows(1) if key[1] == "qini_area" else 1) for key, value in values.items()}


def true_curve(value, cost, true_value, true_cost, points=150):
    """The budget optimiser itself: at each price of money, every row takes its most profitable arm."""
    arms, sample = len(value), slice(0, 20_000)
    ratios = [(value[b] - value[a])[sample] / (cost[b] - cost[a])[sample] for b in range(arms) for a in range(b)]
    prices = np.unique(np.quantile(np.concatenate(ratios), np.linspace(0, 1, points), method="nearest").round(9))
    prices = np.concatenate([[-1e9], (prices[1:] + prices[:-1]) / 2, [1e9]])
    prices, rows, curve = np.sort(np.append(prices, 1e-12))[::-1], np.arange(value.shape[1]), []
    for price in prices:
        choice = (value - price * cost).argmax(axis=0)
        curve.append([(true[choice, rows] - true[0]).mean() for true in (true_cost, true_value)])
    return *np.transpose(curve), prices > 0


@cache
def _per_unit_truth(world):
    _, means, predictions = world.population(np.random.default_rng(2**31))
    costs, effects = world.cost(means), (means - means[0]).mean(axis=1)
    flat_x = costs.mean(axis=1)
    truth = {("flat", "ate"): effects[1]}
    for name, levels in predictions.items():
        x, y, worthwhile = true_curve(levels, world.cost(levels), means, costs)
        axis, limit = (x / (means[0].mean() + y), 0.05) if world.discount else (x, BUDGET)
        truth[name, "gain"] = np.interp(limit, axis[worthwhile], y[worthwhile])
        truth[name, "ras_gain"] = (np.trapezoid(y, x) - np.trapezoid(effects, flat_x)) / flat_x[-1]
        depth = pd.Series(levels[0] - levels[1]).round(9).rank(pct=True).to_numpy()
        truth[name, "qini_area"] = ((means[1] - means[0]) * (0.5 - depth)).mean()
    return truth
