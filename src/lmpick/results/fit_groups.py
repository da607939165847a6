"""The part of `Fit` that answers questions about groups."""

from typing import Any

from lmpick.arguments import Names
from lmpick.inference.dimensions import At
from lmpick.inference.means import MarginalMeans, marginal_means
from lmpick.inference.pairs import PairedMeans, paired_means, slopes_or_steps
from lmpick.results.fit_base import FitBase
from lmpick.results.frames import PolarsResult, ResultFrame
from lmpick.tables import Frame


class GroupEstimates(ResultFrame[MarginalMeans | PairedMeans]):
    """The frame that `means`, `pairs` and `slopes` give."""


class PolarsGroupEstimates(GroupEstimates, PolarsResult):  # type: ignore[misc]
    pass


class FitGroups(FitBase):
    def means(
        self,
        terms: Names | None = None,
        *,
        by: Names | None = None,
        at: At = None,
        level: float = 0.95,
        scale: str = "model",
        weights: str = "equal",
    ) -> Frame:
        """Marginal means, as emmeans: other factors count equally, and numbers are at their means.

        Args:
            terms: the column, or columns, whose levels get a mean each; by default one in all.
            by: further columns, within whose levels the means are given.
            at: one value or several for any column, as in {"age": [30, 60]}.
            level: of the intervals.
            scale: "model" is the scale on which the model is linear, such as the log odds.
                "response" takes the mean back to a probability, a count or, from `log(y)`, y.
            weights: "equal", or "proportional" to count other factors' levels as the rows do.

        Returns:
            The levels, then `estimate, std_error, df, conf_low, conf_high`; null where the data
                cannot identify the mean. The table has `.plot()` and `.table()`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.means("drv")["estimate"].round(1).to_list()
            [20.7, 25.5, 26.0]
        """
        return self._groups(marginal_means(self.record, terms, by, at, level, scale, weights))

    def pairs(
        self,
        terms: Names,
        *,
        by: Names | None = None,
        at: At = None,
        against: Any = None,
        adjust: str = "tukey",
        level: float = 0.95,
        slope: str | None = None,
        scale: str = "model",
        weights: str = "equal",
    ) -> Frame:
        """Differences between marginal means: each level less each later one.

        Args:
            terms: the column, or columns, whose levels to compare.
            by: further columns. Each of their levels has its own family of comparisons.
            at: as for `means`.
            against: a control level, to be subtracted from each of the others.
            adjust: "tukey", "holm", "bonferroni", "sidak" or "none". With `against`, Tukey's
                method does not apply and Sidak's takes its place, as in emmeans.
            level: of the intervals, which hold for a whole family at once.
            slope: a numeric predictor whose slopes to compare, in place of the means.
            scale: "response" gives odds ratios, rate ratios or, for `log(y)`, ratios of geometric
                means. With `slope`, it compares average marginal effects.
            weights: as for `means`.

        Returns:
            `contrast`, the levels of `by`, then `estimate, std_error, t, p, conf_low, conf_high`.
                The table has `.plot()` and `.table()`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.pairs("drv")["contrast"].to_list()
            ['4 - f', '4 - r', 'f - r']
        """
        options = against, adjust, level, slope, scale, weights
        return self._groups(paired_means(self.record, terms, by, at, *options))

    def slopes(
        self,
        term: str,
        *,
        by: Names | None = None,
        at: At = None,
        level: float = 0.95,
        step: float | None = None,
        scale: str = "model",
        weights: str = "equal",
    ) -> Frame:
        """The slope of the marginal mean, through every term that holds the predictor.

        Args:
            term: a numeric column, or an expression of the formula such as "log(x)".
            by: the columns whose levels get a slope each. It may name the predictor itself.
            at: as for `means`.
            level: of the intervals.
            step: in place of the derivative, the rise over a step this long, per unit.
                emtrends takes a step of a thousandth of the column's range.
            scale: "response" gives the average marginal effect: the slope of `predict`'s mean on
                the response's scale, averaged over the rows, or over those of each level of `by`.
                A column in `at` is then set to that value in every row. For a factor, it gives
                the average change from its first level to each other, in the columns of `pairs`.
            weights: as for `means`.

        Returns:
            The columns of `means`, with `t` or `z`, and `p`. It has `.plot()` and `.table()`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ * drv", "examples/mpg.csv")
            >>> fit.slopes("displ", by="drv")["estimate"].round(2).to_list()
            [-2.88, -3.6, -0.92]
        """
        return self._groups(slopes_or_steps(self.record, term, by, at, level, step, scale, weights))

    def _groups(self, found: MarginalMeans | PairedMeans) -> Frame:
        return GroupEstimates.of(found.table, found, self._pandas)
