"""The part of `Fit` that looks for trouble."""

from collections.abc import Sequence
from typing import overload

import polars as pl

from lmpick.diagnostics import collinearity, influence
from lmpick.diagnostics.box_cox import box_cox
from lmpick.diagnostics.checks import Checks, Finding, check
from lmpick.diagnostics.serial import SerialTest, durbin_watson
from lmpick.diagnostics.variance import ChiSquaredTest, VarianceTests, breusch_pagan
from lmpick.results.box_cox import BoxCox
from lmpick.results.fit_base import FitBase
from lmpick.results.frames import printed
from lmpick.results.wrapper import Wrapper
from lmpick.show.printed import PrintedTable
from lmpick.tables import Frame, defined


class Findings(Wrapper[Checks], Sequence[Finding]):
    """What `Fit.check` found: a sequence of `Finding`, empty if nothing stands out."""

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | Sequence[Finding]:
        return self.record.findings[index]

    def __len__(self) -> int:
        return len(self.record.findings)


class BreuschPagan(Wrapper[VarianceTests]):
    """The result of `Fit.breusch_pagan`."""

    @property
    def studentized(self) -> ChiSquaredTest:
        """Koenker's form, which holds without normal errors."""
        return self.record.studentized

    @property
    def original(self) -> ChiSquaredTest:
        """The form that assumes normal errors."""
        return self.record.original


class DurbinWatson(Wrapper[SerialTest]):
    """The result of `Fit.durbin_watson`."""

    @property
    def statistic(self) -> float:
        """Near 2 for independent errors, and near 0 where neighbours are alike."""
        return self.record.statistic

    @property
    def p(self) -> float:
        """Against positive correlation; exact below 100 rows."""
        return self.record.p


class FitDiagnostics(FitBase):
    def check(self) -> Findings:
        """What to worry about, in plain words.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> "curvature" in [finding.kind for finding in fit.check()]
            True
        """
        return Findings(check(self.record))

    def influence(self, top: int | None = None) -> Frame:
        """The residual, leverage and influence of each row used.

        Other families than least squares follow R's `glm`: the residuals are deviance residuals.

        Args:
            top: only this many rows, by Cook's distance. It works on streamed data.

        Returns:
            `label, fitted, residual, leverage, std_residual, student_residual, cooks_distance,
                dffits`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> len(fit.influence(top=3))
            3
        """
        frame = influence.influence(self.record, top)
        rows = frame["row"].to_numpy()
        labels = self.record.data("influence").rows.labels(rows).alias("label")
        caption = "The influence of each row" if top is None else "The most influential rows"
        return self._by_row(frame.select(labels, pl.exclude("row")), rows, caption)

    def vif(self) -> Frame:
        """Variance inflation by term.

        Returns:
            `term, gvif, df, gvif_scaled`, where the last is `gvif ** (1 / (2 df))`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.vif()["df"].to_list()
            [1, 2]
        """
        table = PrintedTable(collinearity.vif(self.record), "Variance inflation")
        return printed(table, self._pandas)

    def breusch_pagan(self) -> BreuschPagan:
        """The test for unequal variance, in its studentized and its original form.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.breusch_pagan().studentized.df
            3
        """
        return BreuschPagan(breusch_pagan(self.record))

    def durbin_watson(self) -> DurbinWatson:
        """The test for serial correlation, in the fit's `order` or else that of the rows.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> round(fit.durbin_watson().statistic, 1)
            1.3
        """
        return DurbinWatson(durbin_watson(self.record))

    def box_cox(self, level: float = 0.95) -> BoxCox:
        """The power of the response under which the model is most likely, as `MASS::boxcox`.

        Args:
            level: of the interval.

        Returns:
            `.power, .conf_low, .conf_high` and `.plot()`. The power 0 is the logarithm.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.box_cox().conf_high < 1
            True
        """
        return BoxCox(box_cox(self.record, level))

    def press(self) -> float | None:
        """The sum of squared leave-one-out errors; None if a row has leverage one.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.press() > fit.stats.rss
            True
        """
        return defined(influence.press(self.record))
