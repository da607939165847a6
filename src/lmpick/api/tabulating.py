"""`table`."""

from lmpick.arguments import Names
from lmpick.errors import OptionError
from lmpick.results.fit import Fit
from lmpick.results.paper import PaperTable
from lmpick.results.selection import Selection
from lmpick.show.paper.models import Keep, TableOptions, model_layout


def table(
    *models: Fit | Selection,
    keep: Keep = None,
    names: Names | None = None,
    digits: int | None = None,
    intervals: bool | str = False,
    level: float = 0.95,
    exponentiate: bool = False,
    standardised: bool = False,
    r_squared_change: bool = False,
) -> PaperTable:
    """Models side by side, as papers print them. One that a search chose is marked, without stars.

    Args:
        *models: fits or selections. They need not share their rows, response or family.
        keep: the terms or coefficients to show, in order; a dict also renames them. By default
            all, except that a factor with many levels is one line.
        names: a heading for each model.
        digits: decimals; by default three, or what each coefficient's size calls for.
        intervals: show intervals in place of standard errors: True or "wald", or "profile".
        level: of those intervals.
        exponentiate: show odds ratios and rate ratios, with intervals. A model whose coefficients
            are not logarithms of ratios keeps them.
        standardised: as for `Fit.coefficients`.
        r_squared_change: add a line for the change in R² from the model before, with its stars.

    Returns:
        A table to print, with `.to_markdown()`, `.to_latex()` and `.to_html()`.

    Examples:
        >>> fit = lp.fit("hwy ~ displ", "examples/mpg.csv")
        >>> lp.table(fit, fit.update(". ~ . + drv"), keep="displ").to_frame().row(0)
        ('displ', '-3.531***', '-2.914***')
    """
    if not models or not all(isinstance(model, Fit | Selection) for model in models):
        raise OptionError("table takes fits or selections, as in table(a, b) or table(*models).")
    records = [(model.fit if isinstance(model, Selection) else model).record for model in models]
    for record in records:
        record.require_unpenalised("table()")
    options = TableOptions(digits, intervals, level, exponentiate, standardised, r_squared_change)
    layout = model_layout(records, names, keep, options)
    return PaperTable(layout, records[0].pandas)
