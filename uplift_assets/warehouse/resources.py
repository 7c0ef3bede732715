"""How much of the machine one evaluation may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from uplift_assets.errors import InputError
from uplift_assets.study.sections import Resources

Item = TypeVar("Item")
Result = TypeVar("Result")
_ENVIRONMENT = {"threads": "UPLIFT_THREADS", "memory": "UPLIFT_MEMORY"}


@dataclass(frozen=True)
class Allowance:
    threads: int
    memory: int

    @classmethod
    def of(cls, resources: Resources) -> "Allowance":
        """The environment overrides the study: it knows the machine."""
        given: dict[str, Any] = {key: os.environ[name] for key, name in _ENVIRONMENT.items() if os.environ.get(name)}
        try:
            machine = Resources(**given)
        except ValidationError as error:
            raise InputError(*(f"{_ENVIRONMENT[str(e['loc'][0])]}: {e['msg']}." for e in error.errors())) from None
        memory = machine.memory or resources.memory
        # DuckDB needs about 125 MB for each thread.
        threads = machine.threads or resources.threads or min(os.cpu_count() or 1, 8)
        return cls(min(threads, memory // 250_000_000) if memory else threads, memory or max(threads, 4) * 250_000_000)

    def shared_among(self, processes: int) -> dict[str, str]:
        """The environment that gives each process its part."""
        memory = f"{self.memory // processes // 1_000_000}MB"
        return {_ENVIRONMENT["threads"]: str(self.threads // processes), _ENVIRONMENT["memory"]: memory}

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order, taking items only as threads come free, so that a long stream is never held whole."""
        rest = iter(items)
        items = chain(first := list(islice(rest, 2)), rest)
        if len(first) < 2:  # not worth a thread
            yield from map(work, first)
            return
        with ThreadPoolExecutor(self.threads) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > self.threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Our own threads already use the cores that are allowed."""
    return _native_pools().limit(limits=1, user_api="blas")
