"""A progress bar on standard error: only in a terminal, and only once work has taken a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    with tqdm(desc=label, total=total, unit=unit, unit_scale=total > 9999, delay=1, leave=False) as bar:
        yield bar.update
