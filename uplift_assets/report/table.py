"""A table of plain text, which the terminal, Markdown and HTML each print in their own way."""

from dataclasses import dataclass, replace

from uplift_assets.results import words
from uplift_assets.results.differences import Range

MOST_ROWS = 300
_MOST_NUMBERS = 4  # side by side on A4


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the others hold numbers
    note: str = ""

    def in_parts(self) -> list["Table"]:
        """Narrow enough for paper. Each part repeats the rows' names."""
        names, numbers = range(self.text_columns), range(self.text_columns, len(self.header))
        if len(numbers) <= _MOST_NUMBERS + 1:
            return [self] if self.rows else []
        parts = []
        for start in range(0, len(numbers) if self.rows else 0, _MOST_NUMBERS):
            kept = [*names, *numbers[start : start + _MOST_NUMBERS]]
            header, *rows = ([row[at] for at in kept] for row in [self.header, *self.rows])
            later = {"title": f"{self.title}, continued", "note": ""} if start else {}
            parts.append(replace(self, header=header, rows=rows, **later))  # type: ignore[arg-type]
        return parts


def cell(found: Range, *, signed: bool = False) -> str:
    return words.with_interval(*found, signed=signed)
