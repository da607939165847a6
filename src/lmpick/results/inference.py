"""The wrapper of intervals that allow for the search."""

from lmpick.inference.coefficients import as_ratios, ratio_name
from lmpick.resampling.inference import ValidIntervals
from lmpick.results.frames import printed
from lmpick.results.paper import Tabled
from lmpick.results.wrapper import Drawn
from lmpick.show.printed import PrintedTable
from lmpick.tables import Frame


class Inference(Drawn[ValidIntervals], Tabled[ValidIntervals]):
    """The result of `Selection.infer`.

    The target of its intervals is the best linear fit by the chosen terms, or with the method
    "full", their coefficients in the full model.
    """

    @property
    def method(self) -> str:
        """How the search is allowed for."""
        return self.record.method

    @property
    def level(self) -> float:
        """The level of the intervals."""
        return self.record.level

    @property
    def formula(self) -> str:
        """The model that the intervals are for."""
        return self.record.design.formula.text

    @property
    def terms(self) -> list[str]:
        """Its terms."""
        return self.record.design.formula.labels

    @property
    def added(self) -> list[str]:
        """The terms that a randomised search chose, and the first did not."""
        return self.record.added

    @property
    def dropped(self) -> list[str]:
        """The terms that the first search chose, and a randomised one did not."""
        return self.record.dropped

    @property
    def same_model(self) -> bool:
        """Whether the intervals are for the selection's own model."""
        return not (self.added or self.dropped)

    @property
    def n(self) -> int:
        """The rows behind the estimates."""
        return self.record.n

    @property
    def sigma(self) -> float | None:
        """The full model's residual standard error; None unless it is least squares."""
        return self.record.sigma

    @property
    def df(self) -> float:
        """The degrees of freedom of the tests; infinite for z tests."""
        return self.record.estimates.df

    @property
    def gamma(self) -> float | None:
        """The noise of a randomised search, in residual standard errors."""
        return self.record.gamma

    @property
    def unproven(self) -> int:
        """1 if the time limit cut the randomised search short."""
        return self.record.unproven

    @property
    def constant(self) -> float:
        """K: an interval is the estimate plus or minus K standard errors."""
        return self.record.constant

    @property
    def bound(self) -> str:
        """Where the constant comes from: "simulated", "scheffe", "t" or "z"."""
        return self.record.bound

    @property
    def models_covered(self) -> int | None:
        """How many admissible models the constant was simulated over."""
        return self.record.models_covered

    def coefficients(self, level: float | None = None, *, exponentiate: bool = False) -> Frame:
        """The estimates, with p-values and intervals that allow for the search.

        Args:
            level: of the intervals; by default the one that `infer` was given.
            exponentiate: give each estimate and interval as a ratio, such as an odds ratio.

        Returns:
            `term, estimate, std_error, t, p, conf_low, conf_high`. Other families than least
                squares have `z` in place of `t`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.infer().coefficients()["term"][1]
            'displ'
        """
        level = self.level if level is None else level
        found, what = self.record.coefficients(level), "Coefficients"
        if exponentiate:
            found = as_ratios(self.record, found)
            what = ratio_name(self.record).replace("ratio", "ratios").capitalize()
        caption = f"{what}, with {100 * level:g}% intervals that allow for the search"
        return printed(PrintedTable(found, caption), self._pandas)

    def tests(self) -> Frame:
        """The joint test of each term that no other chosen term contains.

        Returns:
            `term, df, f, p`. Other families than least squares have `chi_sq` in place of `f`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.infer().tests().row(1)[:2]
            ('drv', 2)
        """
        caption = "Tests of whole terms that allow for the search"
        return printed(PrintedTable(self.record.tests, caption), self._pandas)
