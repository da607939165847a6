"""Checks of the columns, which need no residuals."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from lmpick.diagnostics.checks.base import Check, Examination, Finding
from lmpick.diagnostics.codes import codes_by_column
from lmpick.diagnostics.collinearity import vif
from lmpick.diagnostics.copies import near_copies
from lmpick.diagnostics.numbering import row_numbers
from lmpick.errors import counted, listing
from lmpick.formula.syntax import names_in
from lmpick.model.aliasing import unidentified_names, unidentified_note
from lmpick.model.record import Model

VIF = 10
ROWS_PER_COEFFICIENT = 5


def _missing_codes(seen: Examination) -> Iterator[Finding]:
    for name, codes in codes_by_column(seen.model.design, seen.rows).items():
        held = (f"{code:.15g} in {counted(n, 'row')}" for code, n in codes.counts.items())
        spelt = [f"{code:.15g}" for code in codes.counts]
        flags = " ".join(f"--na={code}" for code in spelt)
        yield Finding(
            "missing_code",
            f"{name} is {listing(held)}, while its other values lie between {codes.low:.6g} and "
            f"{codes.high:.6g}. If that is a code for a missing value, the fit is wrong: make it "
            f"missing, as na={spelt} ({flags}) does for every column of a file.",
            float(sum(codes.counts.values())),
            terms=(name,),
        )


def _collinearity(seen: Examination) -> Iterator[Finding]:
    model = seen.model
    if model.aliased:
        causes = "absorbed factors and " * bool(model.design.formula.absorbed) + "earlier columns"
        yield Finding(
            "collinearity",
            f"The {causes} determine {listing(model.aliased)} exactly, so those effects "
            f"cannot be told apart. {unidentified_note(model)}".strip(),
            np.inf,
            terms=(*model.aliased, *unidentified_names(model)),
        )
    # x is collinear with its own square or interaction by construction, which does no harm.
    # So each column of the data is represented by the first term that uses it.
    design, first = model.design, []
    used: set[str] = set()
    for position, term in enumerate(design.formula.terms):
        columns = {name for label in term for name in names_in(design.formula.variables[label])}
        if used.isdisjoint(columns):
            first.append(position)
        used |= columns
    inflation = vif(model, first).select("term", vif=pl.col("gvif_scaled") ** 2)
    high = inflation.filter(pl.col("vif") > VIF).sort("vif", descending=True)
    if len(high):
        yield Finding(
            "collinearity",
            "Other predictors nearly determine "
            f"{listing(f'{term} (VIF {value:,.0f})' for term, value in high.rows())}. Such "
            "coefficients are unstable, and so are predictions for new rows in which these "
            "predictors do not move together as they do here.",
            high["vif"][0],
            terms=tuple(high["term"]),
        )


def _row_numbers(seen: Examination) -> Iterator[Finding]:
    model = seen.model
    for name in row_numbers(model):
        yield Finding(
            "row_number",
            f"{name} merely numbers the rows, so its effect comes from how they were sorted, and "
            "means nothing for new rows. Leave it out or, if the rows are in time order and it "
            f"stands for a trend, say so with order={name!r}.",
            float(model.stats.n),
            terms=(name,),
        )


def _near_copies(seen: Examination) -> Iterator[Finding]:
    for copy in near_copies(seen.model):
        message = copy.sentence(seen.model.design)
        yield Finding("near_copy", message, copy.correlation, terms=(copy.name,))


def too_many_columns(model: Model) -> str:
    return (
        f"The model has too many columns: {counted(len(model.design.names), 'coefficient')} for "
        f"{counted(model.triangle.distinct, 'distinct row')}. It would fit any response exactly, "
        "so its estimates mean nothing."
    )


def _too_few_rows(seen: Examination) -> Iterator[Finding]:
    model = seen.model
    # A level's effect costs a row, and a short panel is no fault.
    n, rank = model.stats.n - model.triangle.absorbed, model.solution.rank
    if (
        n < ROWS_PER_COEFFICIENT * rank and "events" not in model.family.offers
    ):  # those count instead
        yield Finding(
            "too_few_rows",
            f"There are only {n / rank:.1f} rows per coefficient ({counted(n, 'row')}, "
            f"{counted(rank, 'coefficient')}), so the fit will look better than it predicts.",
            n / rank,
        )


def _exact_fit(seen: Examination) -> Iterator[Finding]:
    if seen.model.exact and seen.model.separation is None:
        message = "The fit is exact: the response is a combination of the predictors."
        yield Finding("exact_fit", message, seen.model.stats.r_squared)


_check = partial(Check, needs_residuals=False)
CHECKS = {
    "missing_code": _check(
        _missing_codes,
        2,
        "A value of {terms} may be a code for “missing”. If so, the model is wrong.",
        of_the_data=True,
    ),
    "near_copy": _check(
        _near_copies,
        1,
        "{terms} is nearly a copy of {y}, and may not be known when you need to predict.",
        of_the_data=True,
    ),
    "exact_fit": _check(
        _exact_fit, 3, "The predictors give {y} exactly, so it was probably computed from them."
    ),
    "row_number": _check(
        _row_numbers,
        4,
        "{terms} only numbers the rows, and says nothing about new ones.",
        of_the_data=True,
    ),
    "too_few_rows": _check(_too_few_rows, 5, "There are too few rows for so large a model."),
    "collinearity": _check(
        _collinearity,
        11,
        "Predictors overlap, so the directions are unreliable for {terms}.",
        "collinearity",
    ),
}
