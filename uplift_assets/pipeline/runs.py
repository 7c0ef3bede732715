"""Running a plan's work through Dagster, without a daemon."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import dagster as dg

from uplift_assets.pipeline.assets import Graph
from uplift_assets.pipeline.automation import study_definitions
from uplift_assets.pipeline.instance import dagster_home, owned_instance
from uplift_assets.pipeline.plan import Plan, Work, history_due
from uplift_assets.pipeline.spans import DAY, Day
from uplift_assets.pipeline.store import ROWS
from uplift_assets.study import Study
from uplift_assets.warehouse.progress import progress
from uplift_assets.warehouse.resources import Allowance

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the UI still gets every event
_RUNS_PER_WORKER = 4  # fewer would not repay starting a process
Task = tuple[Day, Work]


class Runner:
    def __init__(self, study: Study, instance: dg.DagsterInstance, tags: dict[str, str]) -> None:
        self.graph, self._instance, self._tags = Graph(study), instance, tags
        self._definitions = study_definitions(self.graph, lambda: study, dg.in_process_executor)

    def run(self, job: str, **which: Any) -> list[str]:
        """Returns the errors of the steps that failed."""
        definition = self._definitions.resolve_job_def(f"{self.graph.name}_{job}")
        result = definition.execute_in_process(_QUIET, self._instance, raise_on_error=False, tags=self._tags, **which)
        failures = [(event.step_key, event.step_failure_data.error) for event in result.get_step_failure_events()]
        return [
            f"{step} {which.get('partition_key') or ''}: {error and (error.cause or error)}" for step, error in failures
        ]

    def evaluate(self, task: Task) -> list[str]:
        day, work = task
        keys = self.graph.keys(work.rows, work.results)
        return self.run("evaluate", partition_key=str(day) if day else None, asset_selection=keys)


_worker: list[Runner] = []


def _start_worker(study: Study, tags: dict[str, str], environment: dict[str, str]) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ.update(environment)
    _worker.append(Runner(study, dg.DagsterInstance.from_config(str(dagster_home(study))), tags))


def _evaluate_in_worker(task: Task) -> list[str]:
    return _worker[0].evaluate(task)


@contextmanager
def _evaluator(study: Study, runner: Runner, tags: dict[str, str], runs: int) -> Iterator[Callable[..., Any]]:
    """Dagster's bookkeeping is half of a small run and uses one core, so many runs go side by side in processes."""
    allowance = Allowance.of(study.resources)
    workers = min(allowance.threads, runs // _RUNS_PER_WORKER)
    if workers < 2 or "memory://" in study.model_dump_json():  # such files exist in this process alone
        yield lambda tasks: map(runner.evaluate, tasks)
        return
    arguments = (study, tags, allowance.shared_among(workers))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, arguments) as pool:
        yield lambda tasks: pool.map(_evaluate_in_worker, tasks)


def run_plan(study: Study, plan: Plan) -> list[str]:
    """Days first, then the windows whose days all passed. Returns the errors of the steps that failed."""
    days = [(day, Work(work.rows, [DAY] * (DAY in work.results))) for day, work in plan.work.items()]
    windows = [(day, Work(False, [span for span in work.results if span != DAY])) for day, work in plan.work.items()]
    errors, runs = [], sum(map(bool, (work for _, work in days + windows)))
    with owned_instance(study) as (instance, tags):
        runner = Runner(study, instance, tags)
        with (
            _evaluator(study, runner, tags, runs) as evaluate,
            progress("Backfilling", runs, " runs", in_logs=True) as advance,
        ):
            for tasks in (days, windows):
                refused = set(runner.graph.store.refused_days(ROWS))
                for day, work in tasks:
                    work.results = [s for s in work.results if s == DAY or refused.isdisjoint(s.days(study, day))]
                for failures in evaluate([(day, work) for day, work in tasks if work]):
                    errors += failures
                    advance(1)
        return errors + (runner.run("history") if history_due(study) else [])
