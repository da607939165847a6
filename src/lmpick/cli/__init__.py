"""The command line: the library's verbs, with the same option names."""

import io
import sys
import warnings
from typing import Annotated

import typer

from lmpick import __version__
from lmpick.cli import describe, fit, predict, report, select
from lmpick.cli.options import with_option_groups
from lmpick.errors import LmpickError
from lmpick.show.text import printable

EXAMPLES = """\b
Examples:
  lmpick describe cars.csv
  lmpick fit cars.csv "mpg ~ wt + factor(cyl)" --check
  lmpick select cars.csv "mpg ~ ." --validate
  lmpick report cars.csv "mpg ~ ." -o cars.html
"""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (describe, fit, select, predict, report):
    name = module.__name__.rpartition(".")[2]
    app.command(name, epilog=module.EXAMPLES)(with_option_groups(module.command))


@app.callback(invoke_without_command=True, epilog=EXAMPLES)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Linear regression with R's formulas, and the proven best subset of predictors."""
    if version:
        print(f"lmpick {__version__}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
    try:
        app(prog_name="lmpick")
    except LmpickError as error:
        _complain("error", str(error))
        sys.exit(2)


def _complain(kind: str, message: str) -> None:
    print(f"{kind}: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
