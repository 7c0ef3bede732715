"""A result's summary for the terminal and as Markdown."""

import re
import textwrap

import pandas as pd

from uplift_assets.report.blocks import Blocks
from uplift_assets.report.table import Table
from uplift_assets.results.result import Result

_WIDTH = 110


def printable(text: str) -> str:
    """A name with a line break or an escape code must not redraw the screen."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def for_a_terminal(text: str) -> str:
    """Windows pipes text in a code page that has no minus sign, and a number must not lose its own."""
    return printable(text).replace("−", "-")


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _text_table(table: Table) -> str:
    rows = [[for_a_terminal(cell) for cell in row] for row in [table.header, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([printable(table.title), *lines])


def profile_text(profile: pd.DataFrame) -> str:
    rows = [[*labels, f"{units:,}", f"{share:.1%}"] for *labels, units, share in profile.itertuples(index=False)]
    return _text_table(Table("Who gets which arm", list(profile.columns), rows))


def markdown_table(table: Table) -> str:
    rule = ["---" if at < table.text_columns else "---:" for at in range(len(table.header))]
    header, *rows = ([markdown_text(cell) for cell in row] for row in [table.header, *table.rows])
    return "\n".join(
        [f"**{markdown_text(table.title)}**", "", *(f"| {' | '.join(r)} |" for r in [header, rule, *rows])]
    )


def _first_screen(blocks: Blocks) -> list[tuple[str, str]]:
    """Labels and their text."""
    brief = blocks.brief
    found = [("What to do", brief.advice.text)] if brief.advice.text else []
    if tiles := [
        f"{tile.label} {tile.number}" + (f" ({tile.detail})." if tile.detail else ".") for tile in brief.tiles.tiles
    ]:
        found.append(("In figures", " ".join([brief.tiles.caption, *tiles])))
    return found + [(line.label, line.text) for line in brief.lines]


def as_text(result: Result) -> str:
    def paragraphs(labelled: list[tuple[str, str]]) -> str:
        texts = (for_a_terminal(f"{label.upper()}: {text}") for label, text in labelled)
        return "\n".join(textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False) for text in texts)

    blocks = Blocks(result)
    title = f"{printable(blocks.brief.advice.headline)}\n{printable(blocks.scope)}"
    verdicts = paragraphs([(notice.label, notice.text) for notice in blocks.notices()])
    parts = [title, paragraphs(_first_screen(blocks)), verdicts, *map(_text_table, blocks.summary())]
    return "\n\n".join(filter(None, [*parts, blocks.check_counts()]))


def as_markdown(result: Result) -> str:
    blocks = Blocks(result)
    labelled = [*_first_screen(blocks), *((notice.label.capitalize(), notice.text) for notice in blocks.notices())]
    said = [f"**{label}.** {markdown_text(text)}" for label, text in labelled]
    title = [f"### {markdown_text(blocks.brief.advice.headline)}", markdown_text(blocks.scope)]
    return "\n\n".join([*title, *said, *map(markdown_table, blocks.summary()), blocks.check_counts()])
