"""Views of diagnostics."""

from dataclasses import asdict

import polars as pl

from lmpick.diagnostics.checks import CHECKS, Checks
from lmpick.diagnostics.serial import SerialTest
from lmpick.diagnostics.variance import VarianceTests
from lmpick.show.document import Element, TableView, paragraph
from lmpick.show.views.base import view

AMONG_COLUMNS = (
    "Nothing stands out among the columns: none copies the response, numbers the rows, or has a "
    "code for missing values."
)


@view.register
def _(test: VarianceTests) -> list[Element]:
    forms = [{"form": form, **result} for form, result in asdict(test).items()]
    return [TableView(pl.DataFrame(forms), "Breusch-Pagan test for unequal variance:")]


@view.register
def _(test: SerialTest) -> list[Element]:
    method = "exact" if test.exact else "normal approximation"
    figures = pl.DataFrame({"statistic": test.statistic, "p": test.p, "method": method})
    order = test.order or "the rows"
    return [
        TableView(figures, f"Durbin-Watson test for positive correlation in the order of {order}:")
    ]


@view.register
def _(checks: Checks) -> list[Element]:
    if checks.findings:
        return [paragraph(*(f"- {finding.message}" for finding in checks.findings))]
    subjects = [CHECKS[name].subject for name in checks.by_name if CHECKS[name].subject]
    if len(subjects) < 2:
        return [paragraph(AMONG_COLUMNS)]
    nothing = f"Nothing stands out: no {', '.join(subjects[:-1])} or {subjects[-1]}."
    return [paragraph(nothing)]
