"""How many threads BLAS may start while a pass runs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache

from threadpoolctl import ThreadpoolController


@dataclass
class _Limit:
    """The setting belongs to the whole process: the first pass in sets it, the last restores it."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    passes: int = 0
    undo: ExitStack = field(default_factory=ExitStack)


_LIMIT = _Limit()


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """No more than the process had already, in case its owner set a limit."""
    with _LIMIT.lock:
        if not _LIMIT.passes:
            allowed = [library.num_threads for library in _blas().lib_controllers]
            _LIMIT.undo.enter_context(_blas().limit(limits=min([most, *allowed])))
        _LIMIT.passes += 1
    try:
        yield
    finally:
        with _LIMIT.lock:
            _LIMIT.passes -= 1
            if not _LIMIT.passes:
                _LIMIT.undo.close()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it can be found

    return ThreadpoolController().select(user_api="blas")
