"""A click command from a function's annotated parameters.

A parameter that is a dataclass stands for its fields, so that commands can share sets of options.
In the help, a field marked `Section` starts a heading, and the fields after it fall under that
heading too. So a new flag is listed beside its neighbours in the dataclass.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

EVERYDAY, OTHER = "Everyday options", "Other options"


@dataclass(frozen=True)
class Argument:
    help: str


@dataclass(frozen=True)
class Section:
    heading: str


class Option:
    """Without `names`, `max_size` is spelt `--max-size`."""

    def __init__(self, *names: str, help: str, metavar: str | None = None) -> None:
        self.names, self.help, self.metavar = names, help, metavar


def text(metavar: str, help: str, *names: str) -> Option:
    return Option(*names, metavar=metavar, help=help)


def flag(name: str, help: str) -> Option:
    return Option(f"--{name}", help=help)


class _Command(click.Command):
    headings: dict[str, str]  # of each parameter, in the order of the help

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_name = {parameter.name: parameter for parameter in self.get_params(ctx)}
        sections: dict[str, list[tuple[str, str]]] = {}
        for name in {**self.headings, **by_name}:
            if isinstance(option := by_name[name], click.Option) and (
                record := option.get_help_record(ctx)
            ):
                sections.setdefault(self.headings.get(name or "", OTHER), []).append(record)
        for heading in sorted(sections, key=lambda heading: heading == OTHER):
            with formatter.section(heading):
                formatter.write_dl(sections[heading], col_max=24)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Left to itself, click keeps the last value of an option that is given twice.
        for given, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            is_switch = getattr(given, "is_flag", False) and not given.secondary_opts
            if times > 1 and not (given.multiple or is_switch):
                joined = " Join the tests with &." if given.name == "subset" else ""
                raise click.UsageError(
                    f"{given.opts[0]} takes one value, and is given {times} times.{joined}", ctx
                )
        return super().parse_args(ctx, args)


def as_command(
    name: str, function: Callable[..., None], examples: str, everyday: Sequence[str]
) -> click.Command:
    """`everyday` names the parameters that the help lists first."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    members = {n: inspect.signature(group).parameters for n, group in groups.items()}

    def run(**given: Any) -> None:
        given = {n: (list(v) or None) if isinstance(v, tuple) else v for n, v in given.items()}
        built = {n: groups[n](**{field: given.pop(field) for field in members[n]}) for n in groups}
        function(**given, **built)

    flat = [member for n, p in own.items() for member in members.get(n, {n: p}).values()]
    markers = {parameter.name: get_args(parameter.annotation)[1] for parameter in flat}
    arguments = [f"{n.upper()}: {m.help}" for n, m in markers.items() if isinstance(m, Argument)]
    command = _Command(
        name,
        callback=run,
        params=list(map(_parameter, flat)),
        help="\n\n".join([function.__doc__ or "", *arguments]),
        epilog=examples,
    )
    command.headings = dict.fromkeys(everyday, EVERYDAY)
    for fields in members.values():
        command.headings |= {n: h for n, h in _headings(fields.values()) if n not in everyday}
    return command


def _headings(fields: Iterable[inspect.Parameter]) -> Iterable[tuple[str, str]]:
    heading = OTHER
    for field in fields:
        if isinstance(last := get_args(field.annotation)[-1], Section):
            heading = last.heading
        yield field.name, heading


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, marker, *_ = get_args(parameter.annotation)
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if isinstance(marker, Argument):
        required = parameter.default is parameter.empty
        return click.Argument([parameter.name], required=required)
    repeatable = get_origin(kind) is list
    return click.Option(
        [parameter.name, *(marker.names or ["--" + parameter.name.replace("_", "-")])],
        type=get_args(kind)[0] if repeatable else kind,
        default=() if repeatable else parameter.default,
        multiple=repeatable,
        is_flag=kind is bool,
        show_default=kind is not bool and parameter.default is not None,
        metavar=marker.metavar,
        help=marker.help,
    )
