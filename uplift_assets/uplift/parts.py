"""The names under which a trial's sums are kept: what `totals/` writes, and what everything later reads."""

from uplift_assets.totals.sums import Key

ARM_TOTALS = "arm_totals"
CLIENT_TOTALS = "client_totals"
RANKED_TOTALS = "ranked_totals"
CLIENT_PAIRS = "client_pairs"

# With a cut for each arm: `weight` (Σw of its rows), `ipw_weight` (Σw/p), `starved_weight` (of rows with next to no
# chance of it), each measure's `score`, and each model's `promised` value and cost.
LEVELS = Key("levels")

# With a cut for each stretch of a model's ranking:
RAS = "ras"  # what the steps add to each measure's `score`, and to `cost`
PROMISED = "promised"  # what they add to the predicted `value` and `cost`
ARM_MIX = "arm_mix"  # the weight that they move into each arm
BALANCE = "balance"  # in 20 bands, each arm's Σw/p and everybody's Σw, for rows' first steps and for later ones
NEIGHBOURS = "mt_aucc"  # what steps between neighbouring arms add to `objective` and `cost`
QINI = "qini"  # for control and one arm, Σw/p of 1 (`rows`) and of the `objective`
AUCC = "aucc"  # the same, and of `cost`
TOC = "toc"  # Σw of 1 (`weight`) and of one arm's `effect`

SIDES = ("control", "treated")
STEPS = ("first", "later")


def score(measure: str) -> str:
    return f"score:{measure}"


def promised(what: str, model: str) -> str:
    return f"promised_{what}:{model}"


def of_arm(what: str, arm: str) -> str:
    return f"{what}:{arm}"
