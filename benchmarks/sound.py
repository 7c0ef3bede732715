"""Sound trials that look like the usual mistakes. Each function gives the rows and the study."""

from functools import partial

import numpy as np

import uplift_assets as ua
from benchmarks.leaks import GIVEN, draw_trial, predict, true_means, with_predictions
from benchmarks.mistakes import immature, logged_chances
from benchmarks.plain import dates, draw_arms, failed, ramp, study_of, table_of
from benchmarks.tables import percent, print_table

_ONE_SCORE = {"new": {"score": "new"}}


def honest_model(seed, model, outcome="amount", rows=6000):
    """Predictions that never saw the trial. Those with every arm's mean exactly right look most like a leak."""
    random = np.random.default_rng(seed)
    x, arm, y = draw_trial(random, rows, outcome)
    levels = true_means(x, outcome)
    uplift = levels - levels[:, :1]
    if model == "hedging":
        levels = levels - 0.7 * (uplift - uplift.mean(axis=0))
    elif model == "hedging both ways":  # as an S-learner does, here with an effect that varies as much as the noise
        levels = true_means(x, outcome, effect=1)
        y, middle = random.normal(levels[np.arange(rows), arm]), levels.mean(axis=1, keepdims=True)
        levels = middle + 0.3 * (levels - middle) + 0.7 * (levels - middle).mean(axis=0)
    elif model != "exact":
        levels = predict(model, *draw_trial(random, rows, outcome), x)
    return with_predictions(arm, y, levels), study_of({"m": GIVEN["levels"]})


def moving_level(seed, days=14, weekend=1.0, season=0.0, trend=0.0, shock=0.0, novelty=0.0, ramps=False, rows=14_000):
    """Mature outcomes. `season`, `trend` and `shock` move the level's log; `novelty` is an effect that wears off."""
    random = np.random.default_rng(seed)
    first, each, day = random.integers(7), np.arange(days), np.arange(rows) * days // rows
    weekday = (each + first) % 7
    logs = random.normal(0, season, 7)[weekday] + trend * (each - days / 2) + random.normal(0, shock, days)
    level = 0.3 * np.exp(logs) * np.where(weekday < 5, 1, weekend)
    arm = draw_arms(random.random(rows), ramp(day, days) if ramps else [0.5, 0.5])
    mean = level[day] * (1 + arm * (0.1 + novelty * np.exp(-3 * day / days)))
    table = table_of(arm, y=1.0 * (random.random(rows) < mean), day=dates(day, first), new=random.random(rows))
    return table, study_of(_ONE_SCORE, date="day")


def repeat_clients(seed, drawn, clients=4000, days=14):
    """What is `drawn`: each "client", each "row", or each "ramp" client once, against a share that rises."""
    random = np.random.default_rng(seed)
    trait = random.gamma(1, 1, clients)
    client = np.repeat(np.arange(clients), 1 + random.poisson(trait))
    day = random.integers(days, size=len(client))
    luck = random.random(len(client)) if drawn == "row" else random.random(clients)[client]
    arm = draw_arms(luck, ramp(day, days) if drawn == "ramp" else [0.5, 0.5])
    y, score = random.normal(size=(2, len(client)))
    rows = table_of(arm, client=client, day=dates(day), y=y, new=score + trait[client])
    return rows, study_of(_ONE_SCORE, client="client", date="day")


SOUND = {
    "a model that is exactly right": partial(honest_model, model="exact"),
    "a hedging model, binary": partial(honest_model, model="hedging", outcome="binary"),
    "a model that hedges both ways": partial(honest_model, model="hedging both ways"),
    "a tree from an earlier trial": partial(honest_model, model="T-learner, tree"),
    "weekends at half": partial(moving_level, weekend=0.5),
    "a weekly season of 20%, 28 days": partial(moving_level, days=28, season=0.2),
    "a fall of 3% a day": partial(moving_level, trend=-0.03),
    "daily shocks of 10%": partial(moving_level, shock=0.1),
    "an effect that wears off": partial(moving_level, novelty=0.3),
    "a ramp with a season and a trend": partial(moving_level, ramps=True, season=0.1, trend=0.02),
    "slow outcomes that have matured": partial(immature, waited=9, rows=14_000),
    "repeat clients, drawn whole": partial(repeat_clients, drawn="client"),
    "repeat clients, drawn by row": partial(repeat_clients, drawn="row"),
    "repeat clients, moved by a ramp": partial(repeat_clients, drawn="ramp"),
    "logged propensities": partial(logged_chances, is_mistaken=False, rows=6000),
}


def one_sound_trial(draw, seed):
    rows, study = draw(seed)
    study["estimate"]["replicates"] = 0  # no check rests on them
    return {"by": failed(ua.evaluate(study, rows))}


def sound(repeat):
    table = []
    for name, draw in SOUND.items():
        by = repeat(partial(one_sound_trial, draw))["by"]
        checks = ", ".join(f"`{check}`" for check in by.explode().value_counts().index)
        table.append([name, percent(by.map(bool).mean()), checks or "–"])
    print_table("Sound trials withheld, in %", ["trial", "withheld", "by"], table)
