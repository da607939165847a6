"""The part of `Fit` that tests terms."""

from collections.abc import Iterable

from lmpick.errors import listing
from lmpick.inference import partial
from lmpick.inference.hypotheses import estimates_of, test_table
from lmpick.model import anova
from lmpick.model.anova import Blocks
from lmpick.results.fit_base import FitBase
from lmpick.tables import Frame

ANOVA_NAMES = {1: "Sequential", 2: "Type II", 3: "Type III"}
OF_BLOCKS = ("block", "r_squared", "adj_r_squared", "delta_r_squared", "df", "f", "chi_sq", "p")


class FitTests(FitBase):
    def test(self, *hypotheses: str) -> Frame:
        """The Wald test that some linear equations among the coefficients all hold.

        For a logistic or a count model it is Wald's χ², and the likelihood ratio where an estimate
        is infinite. The columns are then `df, chi_sq, p`.

        Args:
            *hypotheses: equations such as "a = b" or "a + 2*b = 1", with the names as printed.
                A term's name says that all its coefficients are zero.

        Returns:
            One row: `df, df_residual, f, p`. The last two are null if the data cannot tell.
                For the other families it is `df, chi_sq, p`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> round(fit.test("drvf = drvr")["p"][0], 2)
            0.6
        """
        return self._tested(
            test_table(self.record, hypotheses), f"Test of {listing(hypotheses, 10)}"
        )

    def estimate(self, *combinations: str, level: float = 0.95) -> Frame:
        """Linear combinations of the coefficients, with t tests and intervals.

        Args:
            *combinations: such as "a + 2*b", with the names as printed.
            level: of the intervals.

        Returns:
            The columns of `coefficients`; null for what the data cannot identify.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.estimate("drvr - drvf")["estimate"].round(2).to_list()
            [0.47]
        """
        found = estimates_of(self.record, combinations, level)
        return self._tested(
            found, f"Combinations of coefficients and their {100 * level:g}% intervals"
        )

    def anova(self, type: int | str = 1) -> Frame:
        """The analysis of variance, with effect sizes.

        Args:
            type: 1 tests each term after those before it, 2 after all that do not contain it,
                and 3 after all others, as with sum contrasts.

        Returns:
            `term, df, sum_sq, mean_sq, f, p, partial_eta_squared`, with the residuals last.
                For the other families it is `term, df, chi_sq, p`, by likelihood ratios; with
                robust or clustered errors, by Wald tests.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.anova(type=2)["term"].to_list()
            ['displ', 'drv', 'Residuals']
        """
        frame = partial.anova(self.record, type)
        of = "variance" if "sum_sq" in frame.columns else "deviance"
        return self._tested(
            frame, f"{ANOVA_NAMES[partial.anova_type(type)]} analysis of {of}", null=""
        )

    def drop1(self) -> Frame:
        """The test of dropping each term that no other term needs.

        Returns:
            `term, df, sum_sq, rss, extract_aic, f, p`, with the model as it stands first.
                For the other families it is `term, df, deviance, aic, chi_sq, p`, as for `anova`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.drop1()["df"].to_list()
            [None, 1, 2]
        """
        return self._tested(anova.deletions(self.record), "Dropping one term", null="")

    def add1(self, scope: str | Iterable[str] | None = None) -> Frame:
        """The test of adding each term, on the rows that are complete for all of them.

        Args:
            scope: a formula or a list of terms; by default every other column.

        Returns:
            The columns of `drop1`, and `n`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.add1(["year", "cyl"])["term"].to_list()
            ['<none>', 'year', 'cyl']
        """
        return self._tested(anova.additions(self.record, scope), "Adding one term", null="")

    def blocks(self, blocks: Blocks | None = None) -> Frame:
        """Enter blocks of terms in turn, and test the change in R².

        Args:
            blocks: lists of terms, or a dict that names them; by default one term each.

        Returns:
            `block, formula, rank, df_residual, rss, sigma, r_squared, adj_r_squared, aic, bic,
                delta_r_squared, df, f, p`, with the null model first.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.blocks()["r_squared"].round(2).to_list()
            [0.0, 0.59, 0.74]
        """
        frame = anova.blockwise(self.record, blocks)
        return self._tested(frame, "Block-wise entry", null="", columns=OF_BLOCKS)
