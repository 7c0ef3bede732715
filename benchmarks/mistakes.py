"""Trials with one of the usual mistakes. Each function gives the rows and the study."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import uplift_assets as ua
from benchmarks.plain import SCORES, dates, study_of, table_of
from benchmarks.tables import percent, print_table


def order_rows(seed, extra=0.15, clients=20_000, spread=0.0):
    """A row for each order. `new` finds keen clients, who order `extra` more, in baskets of 80 and not 100.

    `old` finds the others, who add 3 to each basket. Per client `new` is better; per order it looks worse.
    """
    random = np.random.default_rng(seed)
    is_keen, is_treated = random.random((2, clients)) < 0.5
    rate = 2 * random.lognormal(-(spread**2) / 2, spread, clients)
    usual, added = (
        np.repeat(np.arange(clients), random.poisson(r)) for r in (rate, rate * extra * is_keen * is_treated)
    )
    usual_baskets = random.gamma(16, 100 / 16, len(usual)) + 3 * (is_treated & ~is_keen)[usual]
    client, y = np.r_[usual, added], np.r_[usual_baskets, random.gamma(16, 80 / 16, len(added))]
    rows = table_of(is_treated[client], client=client, y=y, old=1.0 - is_keen[client], new=1.0 * is_keen[client])
    return rows, study_of(SCORES, 0.4, client="client")


def immature(seed, days=10, is_slow=False, amounts=False, waited=0, rows=42_000):
    """`old` finds a real effect. `new` finds a third who only buy sooner: untreated, they wait 0 to 9 days.

    Others wait 0 or 1 day, or 2 days on average if `is_slow`. The data was taken `waited` days after its last date.
    """
    random = np.random.default_rng(seed)
    day, kind, is_treated = np.arange(rows) * days // rows, random.integers(3, size=rows), random.random(rows) < 0.5
    wait = random.geometric(1 / 3, rows) - 1 if is_slow else random.integers(0, 2, rows)
    wait = np.where((kind == 1) & ~is_treated, np.maximum(wait, random.integers(0, 10, rows)), wait)
    buys = random.random(rows) < 0.3 + 0.04 * (is_treated & (kind == 0))
    y = (buys & (day + wait < days + waited)) * (random.lognormal(3, 1, rows) if amounts else 1.0)
    table = table_of(is_treated, y=y, day=dates(day, random.integers(7)), old=1.0 * (kind == 0), new=1.0 * (kind == 1))
    return table, study_of(SCORES, 0.33, date="day")


def crossed(seed, share=0.6, visits=0.0, clients=8000):
    """`new` finds the third with an effect of 2, and `old` those with 1.6.

    A `share` of the former has a second device in the other arm: both rows show its one outcome, and it was treated.
    Clients also have `visits` further rows on average, in their own arm.
    """
    random = np.random.default_rng(seed)
    kind, is_treated = random.integers(3, size=clients), random.random(clients) < 0.5
    is_in_both = (kind == 0) & (random.random(clients) < share)
    y = random.normal(10 + np.array([2, 1.6, 0])[kind] * (is_treated | is_in_both), 2)
    own, other = np.repeat(np.arange(clients), 1 + random.poisson(visits, clients)), np.flatnonzero(is_in_both)
    client, arm = np.r_[own, other], np.r_[is_treated[own], ~is_treated[other]]
    rows = table_of(arm, client=client, y=y[client], old=1.0 * (kind[client] == 1), new=1.0 * (kind[client] == 0))
    return rows, study_of(SCORES, 0.3, client="client")


def logged_chances(seed, is_mistaken=True, centre=0.5, width=0.16, rows=20_000):
    """The chance of treatment and the outcome rise with a trait that `new` ranks by. Everyone's effect is 2."""
    random = np.random.default_rng(seed)
    trait = random.random(rows) - 0.5
    chance = centre + width * trait
    is_treated = random.random(rows) < chance
    y, p = random.normal(35 + 30 * trait + 2 * is_treated, 3), np.where(is_treated | is_mistaken, chance, 1 - chance)
    table = table_of(is_treated, p=p, y=y, old=random.random(rows), new=trait + random.random(rows))
    return table, study_of(SCORES, 0.3, propensity="p")


class Mistake(NamedTuple):
    draw: Callable
    wrong: set[str]  # the verdicts that are false
    check: str  # that names the cause


MISTAKES = {
    "order rows, 15% more orders": Mistake(order_rows, {"worse"}, "created_rows"),
    "order rows, 15% more, very unequal clients": Mistake(partial(order_rows, spread=0.8), {"worse"}, "created_rows"),
    "order rows, 10% more": Mistake(partial(order_rows, extra=0.1), {"worse"}, "created_rows"),
    "order rows, 5% more": Mistake(partial(order_rows, extra=0.05), {"worse"}, "created_rows"),
    "immature, 10 days": Mistake(immature, {"better"}, "maturity"),
    "immature, 10 days, amounts": Mistake(partial(immature, amounts=True), {"better"}, "maturity"),
    "immature, 14 days, everyone slow": Mistake(partial(immature, days=14, is_slow=True), {"better"}, "maturity"),
    "immature, 7 days, everyone slow": Mistake(partial(immature, days=7, is_slow=True), {"better"}, "maturity"),
    "a fifth of the clients in both arms": Mistake(crossed, {"worse"}, "crossover"),
    "a tenth in both arms, repeat visits": Mistake(partial(crossed, share=0.3, visits=1), {"worse"}, "crossover"),
    "chance of treatment, 42 to 58%": Mistake(logged_chances, {"better", "worse"}, "propensity"),
    "chance of treatment, 10 to 50%": Mistake(
        partial(logged_chances, centre=0.3, width=0.4), {"better", "worse"}, "propensity"
    ),
}


def one_mistake(mistake, seed):
    rows, study = mistake.draw(seed)
    result = ua.evaluate(study, rows)
    row = result.verdicts.iloc[0]
    unchecked = "better" if row["low"] > 0 else "worse" if row["high"] < 0 else "unsure"
    status = result.checks.set_index("check")["status"][mistake.check]
    return {
        "misleads": unchecked in mistake.wrong,
        "withheld": row["verdict"] == "withheld",
        "named": status == "fail",
        "flagged": status in ("fail", "warn"),
    }


def mistakes(repeat):
    table = []
    for name, mistake in MISTAKES.items():
        runs = repeat(partial(one_mistake, mistake))
        rate = runs[runs["misleads"]].mean()
        table.append(
            [name, percent(runs["misleads"].mean()), *(percent(rate[k]) for k in ("withheld", "named", "flagged"))]
        )
    header = ["mistake", "would mislead", "of those, withheld", "its own check fails", "fails or warns"]
    print_table("Mistakes, in % of runs", header, table)
