"""Where the parts of a pass run: on this machine's cores, or on a given executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from lmpick.arguments import check_whole
from lmpick.errors import ExecutorError, LmpickError, OptionError
from lmpick.limits import usable_cores
from lmpick.merging import merged
from lmpick.passes.blas import blas_threads
from lmpick.passes.cluster import FEWEST_IN_FLIGHT, Cluster
from lmpick.progress import tracked
from lmpick.sources.base import Part

Item = TypeVar("Item")
Run = TypeVar("Run", bound=Sized)  # of rows: a frame or a block
Result = TypeVar("Result")
Batch = TypeVar("Batch", covariant=True)

WIDE = 512  # columns; on narrower blocks, BLAS's threads cost more than they save


class Batched(Protocol[Batch]):
    def batches(self) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class Workers:
    executor: Executor | Cluster | None = None
    threads: int = 1
    rows_here: bool = False  # the parts hold rows in this process, which is where they stay

    @staticmethod
    def of(executor: Any = None, threads: int | None = None) -> "Workers":
        """From a user's options: a Dask `Client`, any `Executor`, or None."""
        threads = usable_cores() if threads is None else check_whole("threads", threads, 1)
        if hasattr(executor, "get_executor"):
            executor = Cluster(executor)
        elif executor is not None and not isinstance(executor, Executor):
            raise OptionError(
                "executor is a Dask Client or a concurrent.futures.Executor, "
                f"not a {type(executor).__name__}."
            )
        if executor is not None and _closed(executor):
            raise ExecutorError("The executor has been closed, or has lost its connection.")
        return Workers(executor, threads)

    def map(
        self, job: Callable[[Item], Result], items: Sequence[Item], doing: str, width: int = 0
    ) -> Iterator[Result]:
        """Results in the order of `items`, with few enough in flight to bound the memory.

        Once the executor has been closed, the work is done here. With fewer items than cores,
        BLAS gets the spare ones if the job's matrices have a great enough `width`.
        """
        return tracked(self._results(job, items, width), len(items), doing)

    def total(
        self,
        work: Callable[[Run], Result],
        parts: Sequence[Batched[Run]],
        doing: str,
        width: int = 0,
    ) -> Result | None:
        """One pass: every batch's result, merged in order by `+`. `work` must pickle."""
        return merged(self.map(partial(_over_batches, work), parts, doing, width))

    def blas(self, width: int) -> AbstractContextManager[None]:
        """For work on a triangle in this thread."""
        return blas_threads(self.threads if width >= WIDE else 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (None, self.threads)  # a connection means nothing in another process

    def _results(
        self, job: Callable[[Item], Result], items: Sequence[Item], width: int
    ) -> Iterator[Result]:
        executor, lanes = self.executor, max(1, min(self.threads, len(items)))
        shares_memory = isinstance(executor, ThreadPoolExecutor)
        stays = self.rows_here and not shares_memory and any(isinstance(i, Part) for i in items[:1])
        with replace(self, threads=self.threads // lanes).blas(width):
            if executor is not None and not stays and not _closed(executor):
                yield from _on_given(executor, (_Job(job, item) for item in items))
            elif lanes == 1:
                yield from map(job, items)
            else:
                with ThreadPoolExecutor(lanes, "lmpick") as pool:
                    yield from _in_order(pool, (partial(job, item) for item in items), 2 * lanes)


@dataclass(frozen=True)
class _Job(Generic[Item, Result]):
    """One opaque callable: Dask would search the arguments of a task for keys of its own."""

    job: Callable[[Item], Result]
    item: Item

    def __call__(self) -> Result:
        with one_blas_thread():
            return self.job(self.item)

    def __repr__(self) -> str:
        return "lmpick"  # Dask names the task after this


def _over_batches(work: Callable[[Run], Result], part: Batched[Run]) -> Result | None:
    return merged(work(batch) for batch in part.batches() if len(batch))


def _closed(executor: Executor | Cluster) -> bool:
    if isinstance(executor, Cluster):
        return executor.closed
    try:
        executor.submit(int).cancel()  # the only way that the interface has to ask
    except RuntimeError:
        return True
    return False


def _on_given(executor: Executor | Cluster, tasks: Iterable[_Job[Any, Result]]) -> Iterator[Result]:
    try:
        in_flight = executor.in_flight if isinstance(executor, Cluster) else FEWEST_IN_FLIGHT
        yield from _in_order(executor, tasks, in_flight)
    except LmpickError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
        if isinstance(error, CancelledError):
            reason = "its tasks were cancelled, as happens when the scheduler is lost"
        raise ExecutorError(
            f"The executor failed before the work was done ({type(error).__name__}: {reason}). "
            "Every worker, and a Dask scheduler, needs this version of lmpick."
        ) from error


def _in_order(
    executor: Executor | Cluster, tasks: Iterable[Callable[[], Result]], in_flight: int
) -> Iterator[Result]:
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(task))
            if len(pending) >= in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On tall, narrow blocks BLAS threads only get in the way of ours."""
    with blas_threads(1):
        yield
