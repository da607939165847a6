"""The command line: the library's verbs, with the same option names."""

import gc
import io
import os
import sys
import warnings
from importlib import import_module
from typing import NoReturn

import click

from lmpick import __version__
from lmpick.cli.parameters import as_command
from lmpick.errors import LmpickError, printable

COMMANDS = ["describe", "fit", "select", "predict", "equation", "report"]
EXAMPLES = """\b
Examples:
  lmpick describe cars.csv
  lmpick fit cars.csv "mpg ~ wt + factor(cyl)" --check
  lmpick select cars.csv "mpg ~ ." --validate
  lmpick report cars.csv "mpg ~ ." -o cars.html
"""


class _Commands(click.Group):
    """Loads only the command that is asked for, since imports are most of a small job's time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Imports make many objects and no garbage, so collecting among them only costs time.
        gc.disable()
        module = import_module(f"lmpick.cli.{cmd_name}")
        gc.freeze()
        gc.enable()
        return as_command(cmd_name, module.command, module.EXAMPLES, module.EVERYDAY)


@click.group(
    cls=_Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="lmpick %(version)s")
def app() -> None:
    """Regression with R's formulas, and the proven best subset of predictors."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
    try:
        # Left to itself, click on Windows would take a formula's * for a pattern of files.
        sys.exit(app(prog_name="lmpick", standalone_mode=False, windows_expand_args=False) or 0)
    except LmpickError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer terms, levels or --threads, or a machine with more.")
    except OSError as error:
        _fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
    except click.UsageError as error:
        error.show()
        sys.exit(2)
    except click.Abort:  # Ctrl-C
        sys.exit(130)


def _fail(message: str) -> NoReturn:
    _complain("error", message)
    try:
        print(end="", flush=True)
    except OSError:  # Python would try again on its way out, and complain a second time
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(2)


def _complain(kind: str, message: str) -> None:
    print(f"{kind}: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
