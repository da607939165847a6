"""`lmpick equation`."""

from typing import Annotated

import lmpick as lp
from lmpick.cli.fit import Dialect
from lmpick.cli.output import standard_output
from lmpick.cli.parameters import Argument, Option, text

EXAMPLES = """\b
Examples:
  lmpick equation model.json
  lmpick equation model.json --style sql --dialect mysql > model.sql
"""
EVERYDAY = ["style", "dialect", "scale"]


def command(
    model: Annotated[str, Argument(help="A model saved by --save or Fit.save.")],
    *,
    style: Annotated[str | None, text("NAME", "text, latex, sql or excel.")] = None,
    dialect: Dialect = None,
    scale: Annotated[str, Option(metavar="NAME", help="model, response or link.")] = "model",
    digits: Annotated[int | None, text("N", "The significant digits.")] = None,
) -> None:
    """Print a saved model's equation alone, as text, LaTeX, SQL or an Excel formula."""
    style = style or ("sql" if dialect else "text")
    equation = lp.load(model).equation(style, digits, scale=scale, dialect=dialect)
    with standard_output() as out:
        print(equation, file=out)
