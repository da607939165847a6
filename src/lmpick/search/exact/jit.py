"""How the kernel is compiled and cached."""

import gc
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernel allocates nothing, so it needs no reference counts, and it raises nothing.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


def compiled(function: Function) -> Function:
    """A part of the kernel, callable only from other compiled code."""
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    template_for = dispatcher.get_call_template

    def for_any_value(arguments: tuple[Any, ...], keywords: Any) -> Any:
        # Left alone, numba compiles a function again for each constant that is passed to it.
        return template_for(tuple(numba.types.unliteral(kind) for kind in arguments), keywords)

    dispatcher.get_call_template = for_any_value
    return cast(Function, dispatcher)


def entry_point(function: Function, arguments: tuple[Any, ...], name: str) -> Function:
    """Compile `function` for arguments like these, or load it from numba's cache."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    signature = tuple(numba.typeof(argument) for argument in arguments)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        note = "no cache folder is writable; set NUMBA_CACHE_DIR to keep it"
    else:
        note = "first use only"
    notice = _Notice(dispatcher, f"lmpick: compiling {name} ({note})")
    with numba.core.event.install_listener("numba:compile", notice), _no_collection():
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return cast(Function, dispatcher)


def source_fingerprint() -> str:
    """A hash of this package. Numba's own cache key covers only the entry point's file."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@contextmanager
def _no_collection() -> Iterator[None]:
    """The compiler makes millions of objects and little garbage."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Notice(numba.core.event.Listener):  # type: ignore[misc]
    def __init__(self, dispatcher: Any, note: str) -> None:
        self.dispatcher, self.note = dispatcher, note

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] is self.dispatcher:
            print(self.note, file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass
