"""What stands on the page after the first screen, and in which order."""

from typing import NamedTuple

from uplift_assets.report.blocks import Blocks
from uplift_assets.report.paired import paired_table
from uplift_assets.report.table import Table

SLIDER, VERDICTS = "slider", "verdicts"  # the two items that are neither a table nor a chart's name
HALF_WIDTH = ["arm_mix", "promised", "steps", "qini", "decile", "uplift", "aucc", "toc", "mt_aucc"]


class Section(NamedTuple):
    heading: str
    items: list[Table | str]


def sections(blocks: Blocks) -> list[Section]:
    """A trial that failed a check shows only what went wrong. Its estimates are in the tables' files."""
    trust = Section("Can the data be trusted?", [blocks.checks(), "group_ratio"])
    if blocks.brief.is_withheld:
        return [trust]
    study = blocks.study
    at_limits = [blocks.totals(), blocks.budgets(), blocks.side_outcomes(), blocks.arms(), blocks.segments()]
    return [
        Section("What the money buys", [SLIDER, "ras", "net_gain", *HALF_WIDTH[:2]]),
        Section("The verdict in full", [VERDICTS, blocks.verdicts(), blocks.guardrails(), "intervals", "difference"]),
        Section(
            "How steady it is",
            [
                paired_table(study, blocks.numbers),
                "trend",
                "segments",
                blocks.top_clients(),
                "concentration",
                blocks.influence(),
            ],
        ),
        Section("Each limit and arm", [*at_limits]),
        Section("Each model's scores", [blocks.models(), blocks.ranking_metrics(), *HALF_WIDTH[2:]]),
        trust,
    ]
