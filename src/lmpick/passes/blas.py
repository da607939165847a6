"""How many threads BLAS may start while lmpick is at work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController


@dataclass
class _Limits:
    """The setting belongs to the whole process, so the lowest limit that is in force holds."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    in_force: list[int] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)  # each library's setting before the first

    def apply(self) -> None:
        # OpenBLAS obeys only the first thread to set it, and the last to leave may be another.
        OpenBLASController.clear_controlling_thread(force=True)
        for library, most in zip(_libraries(), self.owners, strict=True):
            library.set_num_threads(min([most, *self.in_force]))
        OpenBLASController.clear_controlling_thread()


_LIMITS = _Limits()


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    with _LIMITS.lock:
        if not _LIMITS.in_force:
            _LIMITS.owners = [library.num_threads for library in _libraries()]
        _LIMITS.in_force.append(most)
        _LIMITS.apply()
    try:
        yield
    finally:
        with _LIMITS.lock:
            _LIMITS.in_force.remove(most)
            _LIMITS.apply()


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it can be found

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
