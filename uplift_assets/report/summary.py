"""A result's summary for the terminal and as Markdown."""

import re
import textwrap

import pandas as pd

from uplift_assets.report.blocks import Blocks, Table
from uplift_assets.results.result import Result

_WIDTH = 110


def printable(text: str) -> str:
    """A name with a line break or an escape code must not redraw the screen."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _text_table(table: Table) -> str:
    rows = [[printable(cell) for cell in row] for row in [table.header, *table.rows]]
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


def as_text(result: Result) -> str:
    blocks = Blocks(result)
    notices = [
        textwrap.fill(printable(f"{notice.label.upper()}: {notice.text}"), _WIDTH, subsequent_indent="  ")
        for notice in blocks.notices()
    ]
    title = printable(f"{result.study.name}: {blocks.scope}")
    return "\n\n".join([title, "\n".join(notices), *map(_text_table, blocks.summary()), blocks.check_counts()])


def as_markdown(result: Result) -> str:
    blocks = Blocks(result)
    notices = [f"**{notice.label.capitalize()}.** {markdown_text(notice.text)}" for notice in blocks.notices()]
    title = f"### {markdown_text(result.study.name)}"
    return "\n\n".join([title, blocks.scope, *notices, *map(markdown_table, blocks.summary()), blocks.check_counts()])
