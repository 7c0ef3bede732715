"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from tqdm import tqdm


@contextmanager
def progress(label: str, total: int, unit: str, *, in_logs: bool = False) -> Iterator[Callable[[int], object]]:
    """A bar in a terminal, once work has taken a second. Elsewhere nothing, or with `in_logs` a line for each step."""
    if sys.stderr and sys.stderr.isatty():
        with tqdm(desc=label, total=total, unit=unit, unit_scale=total > 9999, delay=1, leave=False) as bar:
            yield bar.update
    else:
        steps = count(1)
        yield lambda _: in_logs and print(f"{label}: {next(steps)} of {total}{unit}", file=sys.stderr)
