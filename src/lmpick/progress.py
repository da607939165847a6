"""One line of progress on a terminal's stderr, for work that turns out to be slow."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.1
LENGTHS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """A function that shows its text in place. The line is wiped at the end."""
    # A notebook is no terminal, but it honours a carriage return too.
    visible = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    due, drawn = time.monotonic() + QUIET_SECONDS, 0

    def show(text: str) -> None:
        nonlocal due, drawn
        if visible and time.monotonic() >= due:
            line = text[: shutil.get_terminal_size().columns - 1].ljust(drawn)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            due, drawn = time.monotonic() + REDRAW_SECONDS, len(line)

    try:
        yield show
    finally:
        if drawn:
            print(f"\r{' ' if drawn else ''}\r", end="", file=sys.stderr, flush=True)


def roughly(seconds: float) -> str:
    """An estimated time in words, to one digit."""
    for unit, length in LENGTHS.items():
        if seconds >= 1.5 * length:
            count = float(f"{seconds / length:.0e}")
            return "centuries" if unit == "years" and count > 100 else f"about {count:.0f} {unit}"
    return "about a second"


def tracked(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    with status() as show:
        for done, item in enumerate(items, 1):
            show(f"{doing}: {done:,} of {total:,}")
            yield item
