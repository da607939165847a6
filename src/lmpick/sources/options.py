"""The options that settle how a file is read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from lmpick.errors import OptionError, listing, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as a caller may spell them."""

    sep: str | None
    decimal: str | None
    thousands: str | None
    skip: int | None
    encoding: str | None
    na: str | float | Iterable[str | float] | None
    keep_na: str | Iterable[str] | None
    sheet: str | int | None
    dates: str | None
    units: str | Iterable[str] | None
    skip_footer: int | None
    drop_rows: int | Iterable[int] | None
    rename_repeats: bool
    header: bool | None


@dataclass(frozen=True)
class ReadOptions:
    """An option left at its default is decided from the data, or refused where it cannot be."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip: int | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    keep_na: tuple[str, ...] = ()
    sheet: str | int | None = None
    dates: str | None = None
    units: tuple[str, ...] = ()
    skip_footer: int | None = None
    drop_rows: tuple[int, ...] = ()
    rename_repeats: bool = False
    header: bool | None = None

    def __post_init__(self) -> None:
        _check_choice("decimal", self.decimal, (".", ","))
        _check_choice("thousands", self.thousands, (",", ".", " ", "'"))
        _check_choice("dates", self.dates, DATE_ORDERS)
        if not isinstance(self.header, bool | None):
            raise OptionError(f"header is True or False, not {self.header!r}; skip counts lines.")
        check_count("skip", self.skip, least=0)
        check_count("skip_footer", self.skip_footer, least=0)
        for row in self.drop_rows:
            check_count("drop_rows", row, least=1)
        if self.decimal and self.decimal == self.thousands:
            raise OptionError(f"decimal and thousands cannot both be '{self.decimal}'.")
        if self.sep is not None and (
            not isinstance(self.sep, str) or len(self.sep) != 1 or self.sep in '"\r\n\0'
        ):
            raise OptionError(f"sep must be one character, 'tab' or 'space', not {self.sep!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise OptionError(
                    f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252."
                ) from None

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the options state or imply."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


def read_options(given: ReadKeywords) -> ReadOptions:
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    known = [field.name for field in fields(ReadOptions)]
    for name in values.keys() - known:
        raise OptionError(f"There is no reading option '{name}'. {suggestion(name, known)}")
    for name in values.keys() & {"na", "keep_na", "units"}:
        values[name] = tuple(str(word).strip() for word in _several(values[name]))
    if "drop_rows" in values:
        values["drop_rows"] = _several(values["drop_rows"])
    if isinstance(values.get("sep"), str):
        values["sep"] = _SEPARATOR_NAMES.get(values["sep"], values["sep"])
    return ReadOptions(**values)


def option(name: str, *values: str | int) -> str:
    """An option spelled for both Python and the command line: `na='?' (--na '?')`."""
    if isinstance(values[0], bool):
        return f"{name}={values[0]} (--{'' if values[0] else 'no-'}{name})"
    flags = " ".join(f"--{name.replace('_', '-')} {value!r}" for value in values)
    return f"{name}={values[0] if len(values) == 1 else list(values)!r} ({flags})"


def dropping(rows: Iterable[int], options: ReadOptions, passed_over: int = 0) -> str:
    """The option that leaves out these rows as well as those that are left out already."""
    every = sorted({*rows, *options.drop_rows})
    if every[0] == 1:  # which puts a survey's rows of questions back
        every = [*range(1, passed_over + 1), *(row + passed_over for row in every)]
    return option("drop_rows", *every)


def advised(remedy: str) -> str:
    """With the call that takes the reading options which it names."""
    return f"{remedy} In Python, reading options go to lp.read." if "(--" in remedy else remedy


def check_count(name: str, value: object, least: int) -> None:
    if value is not None and (not isinstance(value, int) or value < least):
        raise OptionError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise OptionError(f"{name} must be one of {listing(map(repr, choices))}, not {value!r}.")


def _several(value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
