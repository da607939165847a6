"""`compare`."""

from lmpick.errors import OptionError
from lmpick.model.comparison import UNSAID, side_by_side
from lmpick.results.fit import Fit
from lmpick.results.frames import printed
from lmpick.results.selection import Selection
from lmpick.show.printed import PrintedTable
from lmpick.show.views.model import SEARCHED, errors_phrase
from lmpick.tables import Frame

UNTESTED = (
    "A model is tested only if it nests with the one before. That cannot be shown for saved "
    "models, or for those that absorb different factors."
)


def compare(*models: Fit | Selection, criterion: str | None = None) -> Frame:
    """Models of the same rows and response, side by side.

    A fit that nests with the one before gets their F test; as in R, the error variance is that
    of the largest fit. A selection gets no test, since the search has invalidated it.

    Args:
        *models: two or more fits or selections.
        criterion: for the weights, as in `average`: "aic" (the default), "aicc" or "bic".

    Returns:
        `model, formula, terms, n, rank, df_residual, rss, sigma, r_squared, adj_r_squared, aic,
            bic, df, sum_sq, f, p, aicc, delta, weight`. The last two are the distance from the
            best by the criterion, and the Akaike weight. Models of several families have `family`.

    Examples:
        >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
        >>> lp.compare(fit.update(". ~ . - drv"), fit)["df"].to_list()
        [None, 2]
    """
    if len(models) < 2 or not all(isinstance(model, Fit | Selection) for model in models):
        raise OptionError("compare takes two or more fits or selections, as in compare(a, b).")
    records = [(model.fit if isinstance(model, Selection) else model).record for model in models]
    for record in records:
        record.require_unpenalised("compare()")
    names = [
        f"{model.method} ({model.criterion})" if isinstance(model, Selection) else f"model {number}"
        for number, model in enumerate(models, 1)
    ]
    testable = [isinstance(model, Fit) for model in models]
    frame = side_by_side(records, names, testable, criterion or UNSAID)
    searched = any(own.searched and tested for own, tested in zip(records, testable, strict=True))
    family, by = records[0].family, criterion or UNSAID
    shown = ["formula", "family", "df_residual", family.deviance_name, family.compared[-1]]
    shown += [*dict.fromkeys(["aic", "bic", by]), "df", "f", "chi_sq", "p", "delta", "weight"]
    notes = [f"Delta and the Akaike weight are by {by.upper().replace('CC', 'Cc')}."]
    if all(testable) and frame["df"].null_count() > 1:
        notes.append(UNTESTED)
    notes += [SEARCHED] * bool(searched and frame["p"].count())
    caption = f"Models compared{errors_phrase(records[-1])}"
    columns = shown if all(testable) else ["model", *shown]
    return printed(PrintedTable(frame, caption, notes, "", columns), records[0].pandas)
