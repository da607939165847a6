"""Many searches under one time limit, here or on an executor."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType
from typing import Protocol, TypeVar

from lmpick.arguments import within
from lmpick.errors import OptionError
from lmpick.passes.workers import Workers


class Timed(Protocol):
    @property
    def cut_short(self) -> bool: ...


Item = TypeVar("Item")
Result = TypeVar("Result", bound=Timed)

TimeLimit = float | EllipsisType | None  # the dots stand for the search's own limit
PAUSE = 0.1  # seconds that a busy machine may take from a search


def seconds_for(own: float | None, time_limit: TimeLimit) -> float | None:
    seconds = own if isinstance(time_limit, EllipsisType) else time_limit
    if seconds is not None and not within(seconds, 0, math.inf):
        raise OptionError(f"time_limit is a number of seconds, not {seconds!r}.")
    return seconds


@dataclass(frozen=True)
class Deadline:
    end: float | None  # by the wall clock, which other machines share

    @staticmethod
    def after(seconds: float | None) -> "Deadline":
        return Deadline(None if seconds is None else time.time() + seconds)

    @property
    def left(self) -> float:
        return math.inf if self.end is None else max(self.end - time.time(), 0.0)

    def share(self, searches: int) -> float | None:
        """The seconds for the next of this many searches. What it does not use passes on."""
        if self.end is None:
            return None
        left = self.left
        return max(left / searches, min(PAUSE, 2 * left / (searches + 1)))


def until_done(
    run: Callable[[list[int]], Iterable[tuple[int, Result]]], count: int, deadline: Deadline
) -> list[Result]:
    """The results of `count` searches, of which `run` makes those that it is given, by number.

    A search that its share of the time cut short runs again with the time that the others left.
    So a pause, or a first use that compiles, changes no answer while the limit itself is far.
    """
    share = deadline.left / count
    results = dict(run(list(range(count))))
    while pending := [number for number, result in results.items() if result.cut_short]:
        if not deadline.left / len(pending) > 2 * share:
            break
        share = deadline.left / len(pending)
        results |= {number: again for number, again in run(pending) if not again.cut_short}
    return list(results.values())


def spread(
    job: Callable[[Item, float | None], Result],
    items: Sequence[Item],
    seconds: float | None,
    workers: Workers,
    doing: str,
) -> list[Result]:
    """Every item's search, each with its share of the time."""
    # Rows that are read between the searches must not leave the later ones no time at all.
    least = 0.0 if seconds is None else min(1.0, seconds / len(items) / 4)
    deadline = Deadline.after(seconds)

    def run(numbers: list[int]) -> Iterable[tuple[int, Result]]:
        counted = [(len(numbers) - done, items[number]) for done, number in enumerate(numbers)]
        timed = partial(_timed, job, deadline, least)
        return zip(numbers, for_searches(workers).map(timed, counted, doing), strict=True)

    return until_done(run, len(items), deadline)


def for_searches(workers: Workers) -> Workers:
    """A short search is mostly Python and a long one starts threads, so here they take turns."""
    return workers if workers.executor is not None else replace(workers, threads=1)


def _timed(
    job: Callable[[Item, float | None], Result],
    deadline: Deadline,
    least: float,
    counted: tuple[int, Item],
) -> Result:
    seconds = deadline.share(counted[0])
    return job(counted[1], None if seconds is None else max(seconds, least))
