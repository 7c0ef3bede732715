"""The names under which a trial's sums are kept: what `totals/` writes, and what everything later reads."""

from typing import NamedTuple

from uplift_assets.totals.sums import SIZES, Key

ARM_TOTALS = "arm_totals"
CLIENT_TOTALS = "client_totals"
RANKED_TOTALS = "ranked_totals"

# Small results of the SQL files of these names:
CLIENT_PAIRS = "client_pairs"
CLIENT_SUMMARY = "client_summary"
CROSSINGS = "client_crossings"

# With a cut for each arm: `weight` (Σw of its rows), `ipw_weight` (Σw/p), `starved_weight` (of rows with next to no
# chance of it), each measure's `score`, the objective's `noise` (Σw·(y − μ)/p), and each model's `promised` value and
# cost.
LEVELS = Key("levels")

# With a cut for each stretch of a model's ranking:
RAS = "ras"  # what the steps add to each measure's `score`, and to `cost`
PROMISED = "promised"  # what they add to the predicted `value` and `cost`
ARM_MIX = "arm_mix"  # the weight that they move into each arm
NOISE = "noise"  # what they add to the objective's noise, by the arm that each row got
BALANCE = "balance"  # in 20 bands, each arm's Σw/p and everybody's Σw, for rows' first steps and for later ones
NEIGHBOURS = "mt_aucc"  # what steps between neighbouring arms add to `objective` and `cost`
QINI = "qini"  # for control and one arm, Σw/p of 1 (`rows`) and of the `objective`
AUCC = "aucc"  # the same, and of `cost`
TOC = "toc"  # Σw of 1 (`weight`) and of one arm's `effect`

# For the checks alone, from `totals/audits/`:
RESIDUALS = "residuals"  # by arm, a model's residuals, alone and times its predictions
UNCAPPED_RESIDUALS = "uncapped_residuals"  # the same, where the objective has a cap
ARM_IN_GAPS, ARM_IN_LEVELS = "arm_in_gaps", "arm_in_levels"  # how far its predictions give away the arm
RECENT = "recent"  # with a cut for each of the latest dates, the `recent` quantities
SIZES_BY_ARM = "sizes_by_arm"  # by arm, how far its clients' numbers of rows stand out
AS_GIVEN, AS_CHANCE_OF_TREATMENT = "propensity_as_given", "propensity_of_treatment"  # the balance under each reading
PROPENSITY_LINK = "propensity_link"  # by arm, the moments of the propensity and the objective

THIRDS = ("bottom", "middle", "top")
SIDES = ("control", "treated")
STEPS = ("first", "later")


class Order(NamedTuple):
    """Which of a model's rankings of steps is meant."""

    rate: float = 0.0  # the share of predicted revenue that is taken off each cost
    is_overall: bool = False  # a segment's steps, between the cuts of all rows

    def name(self, part: str) -> str:
        return f"{'overall_' if self.is_overall else ''}{part}{f'_at_{self.rate!r}' if self.rate else ''}"


BY_ROI = Order()


def is_of_a_path(key: Key) -> bool:
    """Those that verdicts, policies and plans are read from, which are a small part of all."""
    return key.part.startswith((LEVELS.part, SIZES.part, RAS, PROMISED, ARM_MIX, NOISE))


def score(measure: str) -> str:
    return f"score:{measure}"


def promised(what: str, model: str) -> str:
    return f"promised_{what}:{model}"


def of_arm(what: str, arm: str) -> str:
    return f"{what}:{arm}"


def recent(third: str, side: str, what: str) -> str:
    return f"{third}_{side}_{what}"
