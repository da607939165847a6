"""The command line: the library's verbs, with the same option names."""

import gc
import io
import sys
import warnings
from importlib import import_module

import click

from lmpick import __version__
from lmpick.cli.parameters import as_command
from lmpick.errors import LmpickError, printable

COMMANDS = ["describe", "fit", "select", "predict", "report"]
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
        return as_command(cmd_name, module.command, module.EXAMPLES)


@click.group(
    cls=_Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="lmpick %(version)s")
def app() -> None:
    """Linear regression with R's formulas, and the proven best subset of predictors."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
    try:
        sys.exit(app(prog_name="lmpick", standalone_mode=False) or 0)
    except LmpickError as error:
        _complain("error", str(error))
        sys.exit(2)
    except click.UsageError as error:
        error.show()
        sys.exit(2)
    except click.Abort:  # Ctrl-C
        sys.exit(130)


def _complain(kind: str, message: str) -> None:
    print(f"{kind}: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
