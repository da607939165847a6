"""`average`."""

from collections.abc import Sequence

from lmpick.errors import OptionError
from lmpick.resampling.averaging import average_fits
from lmpick.results.average import Average
from lmpick.results.fit import Fit
from lmpick.results.selection import Selection


def average(
    *models: Fit | Selection | Sequence[Fit | Selection], criterion: str | None = None
) -> Average:
    """Models of the same rows and response, averaged by their Akaike weights.

    Args:
        *models: two or more fits or selections, or one list of them.
        criterion: "aic" (the default), "aicc" or "bic".

    Examples:
        >>> fits = [lp.fit(f"hwy ~ {x}", "examples/mpg.csv") for x in ("displ", "cyl")]
        >>> lp.average(fits, criterion="aicc").weights["weight"].round(1).to_list()
        [0.9, 0.1]
    """
    given = [model for own in models for model in (own if isinstance(own, list | tuple) else [own])]
    fits = [model.fit if isinstance(model, Selection) else model for model in given]
    records = [fit.record for fit in fits if isinstance(fit, Fit)]
    if len(records) < max(2, len(fits)):
        raise OptionError("average takes two or more fits or selections, as in average(a, b).")
    for record in records:
        record.require_unpenalised("average()")
    return Average(average_fits(records, criterion), records[0].pandas)
