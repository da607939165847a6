"""`Fit`: the wrapper of a fitted model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lmpick.diagnostics.quantiles import residual_quantiles
from lmpick.files import PathLike
from lmpick.inference.coefficients import coefficient_table, ratio_name
from lmpick.model import saved, tables
from lmpick.model.covariance import with_covariance
from lmpick.model.families import Statistics
from lmpick.model.fitting import updated
from lmpick.results.fit_diagnostics import FitDiagnostics
from lmpick.results.fit_groups import FitGroups
from lmpick.results.fit_predictions import FitPredictions
from lmpick.results.fit_tests import FitTests
from lmpick.results.paper import PaperTable
from lmpick.results.wrapper import Wrapper
from lmpick.show.document import Element, paragraph
from lmpick.show.equation import equation
from lmpick.show.html import render_html
from lmpick.show.paper.models import TableOptions, model_layout
from lmpick.show.text import render_text
from lmpick.show.views import view
from lmpick.show.views.model import SEARCHED, Printed, Printout
from lmpick.tables import Frame


class Stats(Statistics):
    """The statistics of a whole model, as attributes. An undefined one is None.

    They are `n, rank, df_residual, rss, sigma, r_squared, adj_r_squared, f, df_model, f_p,
    log_lik, aic, aicc, bic`, and `extract_aic, extract_bic` on the scale of R's `step`.

    Those of the other families are `n, rank, df_residual, deviance, null_deviance, r_squared`
    (1 less their ratio), `dispersion` (Pearson's), `theta, log_lik, aic, aicc, bic`.
    """

    __slots__ = ("_note",)

    def __init__(self, note: str = "", **values: Any) -> None:
        super().__init__(**values)
        self._note = note

    def __repr__(self) -> str:
        return render_text(self._view())

    def _repr_html_(self) -> str:
        return render_html(self._view())

    def _view(self) -> list[Element]:
        return [*view(Statistics(**vars(self))), paragraph(self._note)]


class FitSummary(Wrapper[Printout]):
    """What `Fit.summary` gives, to be printed."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled summary is what it prints, without the model's rows."""
        return FitSummary, (Printed(view(self.record)),)


class Fit(FitPredictions, FitTests, FitGroups, FitDiagnostics):
    """A fitted model. Made by `lp.fit`, `lp.load` or a `Selection`.

    Printing it gives the summary. Its tables are polars frames, or pandas frames when pandas
    came in.

    Examples:
        >>> import lmpick as lp
        >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
        >>> round(fit.stats.r_squared, 3)
        0.736
    """

    @property
    def formula(self) -> str:
        """The formula written out, with no dot or star."""
        return self.record.design.formula.text

    @property
    def terms(self) -> list[str]:
        """The terms, in the model's order."""
        return self.record.design.formula.labels

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns depend on earlier ones, and which have no estimate."""
        return self.record.aliased

    @property
    def family(self) -> str:
        """The family's name."""
        return self.record.family.name

    @property
    def separated(self) -> list[str]:
        """The coefficients with no finite estimate. They are ±inf, and the rest their limits."""
        return self.record.separated

    @property
    def stats(self) -> Stats:
        """R², sigma, the F test and the information criteria."""
        return Stats(SEARCHED if self.record.searched else "", **vars(self.record.stats))

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self.record.row_counts.incomplete

    @cached_property
    def residual_quantiles(self) -> list[float]:
        """The minimum, quartiles and maximum of the weighted or the deviance residuals."""
        return list(map(float, residual_quantiles(self.record)))

    def summary(
        self,
        level: float = 0.95,
        robust: str | None = None,
        *,
        exponentiate: bool | None = None,
        intervals: str = "wald",
    ) -> FitSummary:
        """What printing the fit shows, as R's `summary` does.

        Args:
            level: of the intervals.
            robust: a kind of robust standard error, such as "HC3".
            exponentiate: show ratios beside the coefficients, and give the intervals of those. By
                default a logistic or a count model does.
            intervals: "wald" or "profile".

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> print(fit.summary(level=0.9))
            hwy ~ displ + drv
            ...
        """
        model = with_covariance(self.record, robust)
        return FitSummary(Printout(model, level, exponentiate, intervals))

    def gaps(self) -> Frame:
        """The columns that cost rows.

        Returns:
            `column, missing, regained`: how many rows lack it, and how many lack nothing else.

        Examples:
            >>> data = {"x": [1, 2, 3, None, 5], "y": [2, 1, 4, 3, 6]}
            >>> lp.fit("y ~ x", data).gaps().rows()
            [('x', 1, 1)]
        """
        return self._deliver(tables.gaps(self.record))

    def coefficients(
        self,
        level: float = 0.95,
        robust: str | None = None,
        *,
        standardised: bool = False,
        exponentiate: bool = False,
        intervals: str = "wald",
    ) -> Frame:
        """The estimates, with tests and intervals.

        Args:
            level: of the intervals.
            robust: a kind of robust standard error, such as "HC3"; by default the fit's own.
            standardised: in standard deviations of the response and of each numeric variable.
                In a logistic or a count model, the response is not scaled.
            exponentiate: give the estimates and their limits as odds ratios or rate ratios. The
                standard error stays that of the coefficient.
            intervals: "wald", or "profile" for those of the likelihood, as R's `confint` gives.

        Returns:
            `term, estimate, std_error, t, p, conf_low, conf_high`; null for an aliased one.
                A logistic or a count model has `z` for `t`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.coefficients()["estimate"].round(2).to_list()
            [30.83, -2.91, 4.79, 5.26]
        """
        model = with_covariance(self.record, robust)
        options = {"standardised": standardised, "exponentiate": exponentiate}
        frame = coefficient_table(model, level, intervals=intervals, **options)
        what = "standardised " * standardised
        what += f"{ratio_name(model)}s" if exponentiate else "coefficients"
        kind = "profile " * (intervals == "profile")
        caption = f"{what.capitalize()} and their {100 * level:g}% {kind}intervals"
        return self._tested(frame, caption, model)

    def table(self) -> PaperTable:
        """This model alone, as `lp.table` sets it for a paper.

        Returns:
            A table to print, with `.to_markdown()`, `.to_latex()` and `.to_html()`.

        Examples:
            >>> lp.fit("hwy ~ displ", "examples/mpg.csv").table().to_frame().row(2)
            ('displ', '-3.531***')
        """
        layout = model_layout([self.record], None, None, TableOptions())
        return PaperTable(layout, self._pandas)

    def vcov(self, robust: str | None = None) -> Frame:
        """The covariance of the estimates.

        Args:
            robust: a kind of robust standard error, such as "HC3".

        Returns:
            A row and a column for each coefficient, in the same order.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.vcov().columns
            ['(Intercept)', 'displ', 'drvf', 'drvr']
        """
        model = with_covariance(self.record, robust)
        return self._deliver(
            tables.by_coefficient(model, model.estimates.covariance), model.design.names
        )

    def fixed_effects(self) -> Frame:
        """The effects of the factors after the formula's bar, as fixest's `fixef` gives them.

        The first factor's effects hold the constant. Each other factor has a level at zero in
        every group of levels that the rows connect.

        Returns:
            `factor, level, estimate`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ | drv", "examples/mpg.csv")
            >>> fit.fixed_effects()["estimate"].round(2).to_list()
            [30.83, 35.62, 36.08]
        """
        return self._deliver(tables.fixed_effects(self.record))

    def model_matrix(self) -> Frame:
        """The design, as R's `model.matrix` gives it.

        Returns:
            A column for each coefficient, and a row for each row used.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.model_matrix().row(0)
            (1.0, 1.8, 1.0, 0.0)
        """
        return self._by_row(*tables.model_matrix(self.record))

    def equation(
        self,
        style: str = "text",
        digits: int | None = None,
        *,
        scale: str = "model",
        dialect: str | None = None,
    ) -> str:
        """The fitted equation. `[drv = f]` is 1 for that level, and otherwise 0.

        As text or LaTeX, a logistic or a count model has its link on the left.

        Args:
            style: "text" or "latex"; or "sql" or "excel", for an expression that gives the `fit`
                of `predict` from the data's own columns, with every digit.
            digits: significant digits; by default enough to be within 1% of sigma in every row.
            scale: for "sql" and "excel", as for `predict`.
            dialect: "sqlite", "duckdb", "postgres", "mysql", "tsql", "bigquery" or "snowflake".
                It needs the extra `lmpick[sql]`. Without it, the SQL is for the first three.

        Examples:
            >>> fit = lp.fit("hwy ~ displ", "examples/mpg.csv")
            >>> fit.equation(digits=3)
            'hwy = 35.7 - 3.53 * displ'
            >>> fit.equation("sql")
            'CASE WHEN ... THEN 35.69...e0 - 3.53...e0 * CAST("displ" AS DOUBLE PRECISION) END'
        """
        return equation(self.record, style, digits, scale, dialect)

    def update(self, formula: str) -> "Fit":
        """Fit a changed formula to the same data. A selected model keeps the rows of its search.

        Args:
            formula: in which `.` is the present side, as in ". ~ . - hp".

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.update("log(.) ~ . - drv").formula
            'log(hwy) ~ displ'
        """
        return Fit(updated(self.record, formula))

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one offline HTML file about this model, and give its path.

        Args:
            path: the file. Only another HTML file is replaced.
            **options: `title`, `plane` for the 3-D picture, and `seed` and `folds` to validate.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.report("mpg.html").name
            'mpg.html'
        """
        from lmpick.show.report import write  # matplotlib loads slowly

        return Path(write(self.record, path, **options).path)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, without its rows. `lp.load` reads it back.

        Args:
            path: the file. Only another saved model is replaced.

        Examples:
            >>> lp.fit("hwy ~ displ", "examples/mpg.csv").save("model.json")
        """
        saved.save(self.record, np.array(self.residual_quantiles), path)
