"""What a study's query gave when it was last asked. It may be slow, so a run asks it, and never the sensor."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta

from uplift_assets.errors import DiskError, InputError
from uplift_assets.inputs.files import iso_day
from uplift_assets.inputs.query import takes_dates
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline.digests import are_the_same_rows, rough_digests
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.scanning import input_version, scan
from uplift_assets.pipeline.spans import Day, day_name, is_daily
from uplift_assets.pipeline.store import Store
from uplift_assets.study.dates import ALL_DATES, Dates

_NOTE = "query"
_WHOLE_EVERY_SECONDS = 24 * 3600


@dataclass
class Polled:
    version: str
    digests: dict[str, str] = field(default_factory=dict)  # by the day's name
    last_event: str | None = None
    whole_at: float = 0  # when every date was last asked for
    faults: list[str] = field(default_factory=list)  # why the last try failed


def query_version(graph: Graph) -> str:
    return digest(input_version(graph), graph.study.data.query, graph.study.data.database)


def last_polled(graph: Graph, store: Store) -> Polled:
    note, version = store.recall(_NOTE), query_version(graph)
    return Polled(**note) if note and note["version"] == version else Polled(version)


@contextmanager
def _editing(graph: Graph, store: Store) -> Iterator[Polled]:
    with store.lock(_NOTE):
        yield (polled := last_polled(graph, store))
        store.note(_NOTE, asdict(polled))


def remember(graph: Graph, store: Store, day: Day, rows: str) -> None:
    """What a day's run has just read is newer than the last poll. An empty digest means no rows."""
    with _editing(graph, store) as polled:
        polled.digests.pop(day_name(day), None)
        polled.digests |= {day_name(day): rows} if rows else {}


def poll(graph: Graph, store: Store, dates: Dates = ALL_DATES) -> Polled:
    """A query that takes no dates gives them all."""
    study = graph.study
    dates = dates if takes_dates(study) and is_daily(study) else ALL_DATES
    try:
        found = scan(study, Source("data.path"), rough_digests, dates, joined=True)
    except InputError as error:
        if not isinstance(error, DiskError):
            with suppress(DiskError), _editing(graph, store) as polled:
                polled.faults = list(error.without_ids().faults)
        raise
    with _editing(graph, store) as polled:
        before = polled.digests
        polled.digests = {name: rows for name, rows in before.items() if (day := iso_day(name)) and day not in dates}
        for name, rows in found.digests.items():
            polled.digests[name] = before[name] if are_the_same_rows(before.get(name), rows) else rows
        polled.last_event, polled.faults = found.last_event, []
        polled.whole_at = polled.whole_at if dates else time.time()
    return polled


def poll_in_turn(graph: Graph, store: Store) -> Polled:
    """For the dates of the latest window and after, and once a day for all."""
    polled = last_polled(graph, store)
    days = [day for name in polled.digests if (day := iso_day(name)) and day <= date.today()]
    if not days or time.time() - polled.whole_at > _WHOLE_EVERY_SECONDS:
        return poll(graph, store)
    return poll(graph, store, Dates(max(days) - timedelta(graph.longest.length + graph.study.days_to_mature)))
