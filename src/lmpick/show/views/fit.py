"""Views of a fit and of its diagnostics."""

from dataclasses import asdict

import polars as pl

from lmpick.design.account import Account
from lmpick.diagnostics.check import Findings
from lmpick.diagnostics.quantiles import EXACT_UP_TO
from lmpick.diagnostics.robust import BreuschPagan, standard_errors
from lmpick.errors import counted, listing
from lmpick.fitted import Fit
from lmpick.model.stats import Stats
from lmpick.show.document import Code, Element, Table, number, p_value, paragraph
from lmpick.show.views.base import view

STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}


def rows_used(account: Account, weights: str | None) -> list[str]:
    """Sentences on how many rows were used, and which columns cost the rest."""
    weighted = f", weighted by {weights}" if weights else ""
    if account.used == account.read:
        return [f"Rows: all {account.read:,} used{weighted}."]
    lines = [f"Rows: {account.used:,} of {account.read:,} used{weighted}."]
    if account.incomplete:
        lines.append(f"Gaps cost {counted(account.incomplete, 'row')}: {account.costs(10)}.")
    optional = [pair for pair in account.only.most_common() if pair[0] not in account.essential]
    if len(account.missing) > 1 and optional:
        name, count = optional[0]
        lines.append(f"Leaving out {name} would win back {count:,}.")
    if account.zero_weight:
        lines.append(f"A weight of 0 leaves out {counted(account.zero_weight, 'row')}.")
    return [" ".join(lines)]


@view.register
def fit_view(fit: Fit, level: float = 0.95, robust: str | None = None) -> list[Element]:
    model, stats, weights = fit._model, fit.stats, fit._model.design.weights
    names = ("min", "q1", "median", "q3", "max")
    quantiles = [number(value) for value in fit.residual_quantiles]
    sampled = " (quartiles from a sample)" * (stats.n > EXACT_UP_TO)
    coefficients = model.coefficients(level, standard_errors(model, robust))
    stars = [
        next((s for cut, s in STARS.items() if p is not None and p < cut), "")
        for p in coefficients["p"]
    ]
    errors = f"{robust.upper()} standard errors and " if robust else ""
    residual_df = f"{stats.df_residual:,} degrees of freedom"
    centred = "" if model.solution.intercept else " (uncentred, with no intercept)"
    return [
        Code(fit.formula),
        paragraph(*rows_used(model.account, weights)),
        paragraph(
            f"{'Weighted residuals' if weights else 'Residuals'}{sampled}:",
            ", ".join(f"{name} {value}" for name, value in zip(names, quantiles, strict=True)),
        ),
        Table(
            coefficients.insert_column(5, pl.Series(" ", stars, dtype=pl.String)),
            f"Coefficients, with {errors}{100 * level:g}% intervals:",
            null="NA",
        ),
        paragraph(
            "Stars: " + ", ".join(f"{mark} p < {cut}" for cut, mark in STARS.items()),
            f"Aliased, as earlier columns determine them: {listing(fit.aliased, 20)}."
            * bool(fit.aliased),
        ),
        paragraph(
            f"Residual standard error {number(stats.sigma)} on {residual_df}",
            f"R² {stats.r_squared:.4f}, adjusted R² {stats.adj_r_squared:.4f}{centred}",
            f"F {number(stats.f)} on {stats.df_model} and {residual_df}, "
            f"p {p_value(stats.f_p)}" * (stats.f is not None),
            f"AIC {stats.aic:.2f}, BIC {stats.bic:.2f}" if stats.aic is not None else "",
        ),
        paragraph(
            "A row has leverage one, so HC2 and HC3 errors are undefined; HC0 and HC1 are not."
            * (coefficients["std_error"].null_count() > len(fit.aliased)),
            "The fit is exact, so its standard errors and tests are rounding error." * model.exact,
            *model.notes,
        ),
    ]


@view.register
def _(stats: Stats) -> list[Element]:
    values = asdict(stats)
    texts = [
        str(value) if isinstance(value, int) else number(value, 7) for value in values.values()
    ]
    return [Table(pl.DataFrame({"statistic": list(values), "value": texts}))]


@view.register
def _(test: BreuschPagan) -> list[Element]:
    forms = [{"form": form, **result} for form, result in asdict(test).items()]
    return [Table(pl.DataFrame(forms), "Breusch-Pagan test for unequal variance:")]


@view.register
def _(findings: Findings) -> list[Element]:
    nothing = (
        "Nothing stands out: no curvature, unequal variance, non-normal residuals, influential "
        "rows or collinearity."
    )
    return [paragraph(*([f"- {finding.message}" for finding in findings] or [nothing]))]
