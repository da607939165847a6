"""Where the parts of a pass run: on this machine's cores, or on a given executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from lmpick.errors import OptionError
from lmpick.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")

REMOTE_WINDOW = 64  # tasks in flight on an executor whose size is unknown


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    threads: int = 1

    @staticmethod
    def of(executor: Any = None, threads: int | None = None) -> "Workers":
        """From a user's options: a Dask `Client`, any `Executor`, or None."""
        if threads is None:
            affinity = getattr(os, "sched_getaffinity", None)
            threads = len(affinity(0)) if affinity else os.cpu_count() or 1
        if not isinstance(threads, int) or threads < 1:
            raise OptionError(f"threads is a whole number from 1, not {threads!r}.")
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
        if executor is not None and not isinstance(executor, Executor):
            raise OptionError("executor is a Dask Client or a concurrent.futures.Executor.")
        return Workers(executor, threads)

    def map(
        self, job: Callable[[Item], Result], items: Sequence[Item], doing: str
    ) -> Iterator[Result]:
        """Results in the order of `items`, with few enough in flight to bound the memory."""
        return tracked(self._results(job, items), len(items), doing)

    def _results(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        with ExitStack() as stack:
            stack.enter_context(one_blas_thread())
            if self.executor is None and min(self.threads, len(items)) <= 1:
                yield from map(job, items)
                return
            executor = self.executor or stack.enter_context(ThreadPoolExecutor(self.threads))
            window = REMOTE_WINDOW if self.executor else 2 * self.threads
            pending: deque[Future[Result]] = deque()
            try:
                for item in items:
                    pending.append(executor.submit(job, item))
                    if len(pending) >= window:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()


def one_blas_thread() -> AbstractContextManager[Any]:
    """On tall, narrow blocks BLAS threads only get in the way of ours."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it can be found

    return ThreadpoolController()


def merged(items: Iterable[Result]) -> Result | None:
    """The sum in order, None if there are no items. It is paired off, so errors grow slowly."""
    sums: list[Any] = []
    for count, item in enumerate(items, 1):
        sums.append(item)
        for _ in range((count & -count).bit_length() - 1):
            sums[-2:] = [sums[-2] + sums[-1]]
    return reduce(lambda later, earlier: earlier + later, reversed(sums)) if sums else None
