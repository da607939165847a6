"""Sizes past which lmpick refuses, before it builds anything large, and the machine's limits."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_COLUMNS = 10_000  # design columns; their triangular factor alone takes 800 MB
MAX_FORMULA_LENGTH = 500_000  # characters
MAX_NESTING = 50  # brackets, calls, signs and powers inside one another
MAX_KNOTS = 500
MAX_ORDERED_LEVELS = 95  # as in R
MAX_DEGREE = 30  # of poly()
MAX_MAGNITUDE = 1e100  # sums of squares of larger values would overflow

MANY_COLUMNS, MANY_OBJECTS = 1_000, 200_000
_M_ARENA_MAX = -8  # from malloc.h


def spare_address_space() -> None:
    """Under `ulimit -v`, stop glibc from reserving 64 MB of addresses for each of polars' threads.

    The reservations are never used, but they alone would exceed a cap of 2 GB.
    """
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves 1 GB

            if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
                mallopt(_M_ARENA_MAX, 2)


@contextmanager
def fewer_sweeps(columns: int) -> Iterator[None]:
    """Each column makes dozens of lasting objects, which would set off sweeps of the whole heap."""
    usual = gc.get_threshold()
    if columns < MANY_COLUMNS or not 0 < usual[0] < MANY_OBJECTS:
        yield
        return
    gc.set_threshold(MANY_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
