"""A step's failure as Dagster stores it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from uplift_assets.errors import DiskError, InputError, NoRowsError
from uplift_assets.errors.secrets import redacted
from uplift_assets.files.disks import as_disk_error
from uplift_assets.pipeline.publishing import NotReadyError
from uplift_assets.pipeline.store import Store

CAUSE = "cause"  # in a failure's metadata: "input", "disk", "parents" or "crash"


@contextmanager
def plain_failures(store: Store, *, can_retry: bool = True) -> Iterator[None]:
    """Dagster stores a failure with all its causes, so only words that hold no id or password go on."""
    try:
        yield
        return
    except Exception as caught:
        error, trace = as_disk_error(caught, f"The store {store.root.url}") or caught, traceback.format_exc()
    if not isinstance(error, InputError):
        failure = dg.Failure(redacted(trace), {CAUSE: "crash"})
        if can_retry and isinstance(error, OSError):  # a network or a shared disk may be back in a moment
            raise dg.RetryRequested(max_retries=2, seconds_to_wait=2) from failure
        raise failure
    causes = {DiskError: "disk", NotReadyError: "parents", NoRowsError: "parents"}
    raise dg.Failure(
        str(error.without_ids()),
        {CAUSE: next((cause for kind, cause in causes.items() if isinstance(error, kind)), "input")},
        allow_retries=False,
    ) from None
