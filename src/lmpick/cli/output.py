"""A command's result, as text or as one JSON object."""

import errno
import json
import math
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from types import SimpleNamespace
from typing import Any, TextIO

import polars as pl

import lmpick as lp
from lmpick.errors import OptionError
from lmpick.results.wrapper import Wrapper
from lmpick.show.document import Element, TableView
from lmpick.show.printed import whole_view
from lmpick.show.text import render_text
from lmpick.show.views import view

INFINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}


@dataclass(frozen=True)
class Output:
    """One piece of output, in each of its forms."""

    data: Mapping[str, Any]
    elements: Sequence[Element]
    table: Callable[[], "lp.PaperTable"] | None = None  # for a paper

    @staticmethod
    def of_table(key: str, frame: pl.DataFrame, caption: str) -> "Output":
        return Output({key: frame}, [TableView(frame, caption)])

    @staticmethod
    def of_wrapper(
        key: str,
        result: Wrapper[Any],
        *,
        skipped: Collection[str] = (),
        called: Collection[str] = (),
    ) -> "Output":
        """As JSON, a result is its properties, and the tables that the `called` methods give."""
        public = next(kind for kind in type(result).__mro__ if kind.__name__ in lp.__all__)
        names = [name for name, member in vars(public).items() if isinstance(member, property)]
        values = {name: getattr(result, name) for name in names if name not in skipped}
        if isinstance(result, pl.DataFrame):
            values = {"table": result, **values}
        values |= {name: getattr(result, name)() for name in called}
        return Output({key: values}, view(result.record), getattr(result, "table", None))

    @staticmethod
    def of_printed(key: str, frame: Any) -> "Output":
        """A table that has its own caption. Here it prints every row."""
        return Output({key: frame}, whole_view(frame.record), frame.table)

    @staticmethod
    def of_result(key: str, result: object) -> "Output":
        return Output({key: result}, view(result))


def emit(sections: Sequence[Output], as_json: bool) -> None:
    if as_json:
        merged = {key: value for section in sections for key, value in section.data.items()}
        text = json.dumps(plain(merged), indent=2)
    else:
        text = render_text(element for section in sections for element in section.elements)
    with standard_output() as out:
        print(text, file=out)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    if sys.stdout is None:
        raise OptionError("Cannot write to standard output: it is closed.")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:  # a reader such as head has had enough; click ends quietly
            raise
        raise OptionError(f"Cannot write to standard output: {error.strerror}.") from error


def plain(value: Any) -> Any:
    """JSON values: a table is a list of rows, and an undefined number is null.

    JSON has no infinite number, so that is text which Python and JavaScript both read as one.
    """
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [plain(item) for item in value]
    if isinstance(value, SimpleNamespace):
        return plain(vars(value))
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.name[0] != "_"}
    if isinstance(value, float):
        return value if math.isfinite(value) else INFINITE.get(value)
    return value if value is None or isinstance(value, int | str) else str(value)
