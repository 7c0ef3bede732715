"""Running tasks through Dagster, without a daemon."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import dagster as dg

from uplift_assets.pipeline.assets import StudyAssets
from uplift_assets.pipeline.automation import study_definitions
from uplift_assets.pipeline.failures import CAUSE
from uplift_assets.pipeline.graph import Graph, Node
from uplift_assets.pipeline.hosting import Hosting
from uplift_assets.pipeline.instance import dagster_home, failed_nodes, owned_instance
from uplift_assets.pipeline.jobs import JobNames
from uplift_assets.pipeline.plan import Task
from uplift_assets.study import Study
from uplift_assets.warehouse.resources import Allowance

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the UI still gets every event
_RUNS_PER_WORKER = 4  # fewer would not repay starting a process


class Failure(NamedTuple):
    cause: str  # "input", "disk", "parents" or "crash"
    step: str
    message: str


@contextmanager
def _passing_on_interrupts() -> Iterator[None]:
    """Dagster takes Ctrl-C for the failure of one step. The system still tells this socket of it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, told = socket.socketpair()
    with heard, told:
        told.setblocking(False)
        before, hook = signal.set_wakeup_fd(told.fileno()), sys.unraisablehook
        # One that lands in a destructor would be printed as a crash.
        sys.unraisablehook = lambda lost: lost.exc_type is dg.DagsterExecutionInterruptedError or hook(lost)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            sys.unraisablehook = hook
            told.shutdown(socket.SHUT_WR)
            if {signal.SIGINT, signal.SIGTERM}.intersection(heard.recv(1024)):
                raise KeyboardInterrupt from None


class Runner:
    def __init__(self, study: Study, instance: dg.DagsterInstance, tags: dict[str, str]) -> None:
        self._assets = StudyAssets(Graph(study), Hosting(are_reports_served=True))
        self._instance, self._tags = instance, tags
        self._definitions = study_definitions(self._assets, study)
        self._names = JobNames.of(self._assets.graph)

    def _run(self, job: dg.JobDefinition, partition: str | None = None) -> list[Failure]:
        with _passing_on_interrupts():
            result = job.execute_in_process(_QUIET, self._instance, partition, raise_on_error=False, tags=self._tags)
        failures = []
        for event in result.get_step_failure_events():
            step, details = f"{event.step_key} {partition or ''}".strip(), event.step_failure_data
            if said := details.user_failure_data:
                failures.append(Failure(str(said.metadata[CAUSE].value), step, said.description or ""))
            else:
                failures.append(Failure("crash", step, str(details.error and (details.error.cause or details.error))))
        return failures or ([] if result.success else [Failure("crash", job.name, f"Run {result.run_id} failed.")])

    def evaluate(self, task: Task) -> list[Failure]:
        job = self._definitions.resolve_job_def(self._names.evaluate).get_subset(
            asset_selection={self._assets.key(node.span, node.asset) for node in task.nodes},
            asset_check_selection=set(self._assets.check_keys(task.nodes)),
        )
        return self._run(job, str(task.day) if task.day else None)

    def history(self) -> list[Failure]:
        return self._run(self._definitions.resolve_job_def(self._names.history))

    def failed(self) -> set[Node]:
        return failed_nodes(self._instance, self._assets)


_worker: list[Runner] = []


def _start_worker(study: Study, tags: dict[str, str], environment: dict[str, str]) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ.update(environment)
    study = Study.load(study)
    _worker.append(Runner(study, dg.DagsterInstance.from_config(str(dagster_home(study))), tags))


def _evaluate_in_worker(task: Task) -> list[Failure]:
    return _worker[0].evaluate(task)


@contextmanager
def _workers(study: Study, tags: dict[str, str], count: int) -> Iterator[ProcessPoolExecutor]:
    arguments = (study, tags, Allowance.of(study.resources).shared_among(count))
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker, arguments) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


class Runs(NamedTuple):
    evaluate: Callable[[list[Task]], Iterable[list[Failure]]]  # each task's failures, in order
    history: Callable[[], list[Failure]]
    failed: Callable[[], set[Node]]


@contextmanager
def open_runs(study: Study, expected: int) -> Iterator[Runs]:
    """Dagster's bookkeeping is half of a small run and uses one core, so many runs go side by side in processes."""
    with owned_instance(study) as (instance, tags), ExitStack() as stack:
        runner = Runner(study, instance, tags)
        count = min(Allowance.of(study.resources).threads, expected // _RUNS_PER_WORKER)
        if count < 2 or "memory://" in study.model_dump_json():  # such files exist in this process alone
            yield Runs(lambda tasks: map(runner.evaluate, tasks), runner.history, runner.failed)
        else:
            pool = stack.enter_context(_workers(study, tags, count))
            yield Runs(lambda tasks: pool.map(_evaluate_in_worker, tasks), runner.history, runner.failed)
