"""Signs of life from a long step. Dagster's own launcher has none, so a reboot would leave its runs open for hours."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

_TAG = ".dagster/uplift_assets_alive_at"  # the UI hides tags that start like this
_EVERY_SECONDS = 30
SILENCE_IN_PROCESS = 180  # seconds
SILENCE_WITH_WORKERS = 900  # a step may wait for a free one


@contextmanager
def beating(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(_EVERY_SECONDS):
            with suppress(Exception):  # a beat that is lost must not fail the step
                instance.add_run_tags(run_id, {_TAG: str(time.time())})

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def close_if_silent(instance: dg.DagsterInstance, run: dg.DagsterRun, seconds: float) -> bool:
    """Whether it did. Dagster then tries the run again."""
    if run.status not in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING):
        return False
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    if time.time() - max([float(run.tags.get(_TAG, 0)), *(each.timestamp for each in events)]) < seconds:
        return False
    instance.report_run_failed(
        run, f"No sign of life for {seconds / 60:.0f} minutes: its process or machine has stopped."
    )
    return True
