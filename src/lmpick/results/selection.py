"""`Selection`: the wrapper of a finished search."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from lmpick.errors import OptionError
from lmpick.files import PathLike
from lmpick.resampling.averaging import average
from lmpick.resampling.inference import infer
from lmpick.resampling.stability import stability
from lmpick.results.average import Average
from lmpick.results.fit import Fit
from lmpick.results.frames import printed
from lmpick.results.inference import Inference
from lmpick.results.paper import PaperTable
from lmpick.results.penalised import fit_of
from lmpick.results.validation import Stability, Validation
from lmpick.results.wrapper import Drawn
from lmpick.selection import tables
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.selection.result import SearchResult
from lmpick.selection.subsets import SubsetResult
from lmpick.show.printed import PrintedTable
from lmpick.tables import Frame
from lmpick.validation.grouping import ColumnOption
from lmpick.validation.held_out import ValidationOptions
from lmpick.validation.schedule import TimeLimit


class Selection(Drawn[SearchResult]):
    """The result of `lp.select`: the chosen model, its rivals, and how it was found.

    Examples:
        >>> import lmpick as lp
        >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
        >>> sel.terms, sel.optimal
        (['displ', 'drv', 'year', 'cyl'], True)
    """

    @property
    def method(self) -> str:
        """The method of the search."""
        return self.record.options.method

    @property
    def criterion(self) -> str | float | None:
        """The criterion of the search: the one named, or the default for these data."""
        return self.record.criterion_name

    @property
    def terms(self) -> list[str]:
        """The chosen terms, in the order of the formula."""
        return self.record.terms

    @property
    def formula(self) -> str:
        """The chosen model's formula."""
        return self.record.design.formula.text

    @property
    def optimal(self) -> bool:
        """Whether the exact search ran to its proof. A greedy search proves nothing."""
        return isinstance(self.record, SubsetResult) and self.record.outcome.optimal

    @property
    def gap(self) -> float | None:
        """The optimality gap: how much better by the criterion a model could be; None if greedy."""
        return self.record.outcome.gap if isinstance(self.record, SubsetResult) else None

    @property
    def penalty(self) -> float | None:
        """The penalty of the lasso, ridge or elastic net, as chosen or given. Otherwise None."""
        return self.record.penalty.value if isinstance(self.record, PenalisedResult) else None

    @property
    def models(self) -> Frame:
        """The models kept: best first, or by size with `each_size`.

        The columns are `terms, size, rss, r_squared, adj_r_squared, cp, aic, bic, aicc, ebic,
        score`.
        """
        frame = tables.models(self._subsets("models"))
        return printed(PrintedTable(frame, "The models kept"), self._pandas)

    @property
    def path(self) -> Frame:
        """A greedy search's start (step 0) and moves. The exact search has none.

        The columns are `step, action, term, n, df_residual`, the measures of `models`, and
        `df, f, p, chosen, terms`. Under a penalty they are `penalty, term, estimate`, for each
        coefficient at each penalty of the `curve`.
        """
        if isinstance(self.record, PenalisedResult):
            return self._deliver(self.record.path)
        frame = tables.path(self._subsets("path"))
        shown = [name for name in frame.columns if name != "terms"]
        return printed(PrintedTable(frame, "Moves", null="", columns=shown), self._pandas)

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, on the rows of the search."""
        return fit_of(self.record.model)

    @cached_property
    def full(self) -> Fit:
        """The largest model. An error if it has as many coefficients as rows."""
        return Fit(self.record.full)

    @property
    def curve(self) -> Frame:
        """The cross-validated error of each penalty, or of each size under the criterion "cv"."""
        if isinstance(self.record, PenalisedResult):
            return self._deliver(self.record.curve)
        if (curve := self._subsets("curve").outcome.curve) is None:
            raise OptionError("Only the criterion 'cv' has a curve. Use validate().by_size.")
        return self._deliver(curve)

    def predict(self, data: Any = None, level: float = 0.95, **options: Any) -> Frame:
        """The chosen model's predictions, with the columns of `Fit.predict`.

        Args:
            data: new rows; by default those of the search.
            level: of the intervals, which do not allow for the search.
            **options: those of `Fit.predict`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> len(sel.predict({"displ": 2, "drv": ["f", "4"], "year": 2008, "cyl": 4}))
            2
        """
        return self.fit.predict(data, level, **options)

    def table(self) -> PaperTable:
        """The chosen model, for a paper. `models.table()` gives its rivals.

        Returns:
            A table to print, with `.to_markdown()`, `.to_latex()` and `.to_html()`.

        Examples:
            >>> lp.select("hwy ~ displ", "examples/mpg.csv").table().to_frame().row(2)
            ('displ', '-3.531')
        """
        return self.fit.table()

    def save(self, path: PathLike) -> None:
        """Write the chosen model, as `Fit.save` does.

        Args:
            path: the file. Only another saved model is replaced.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.save("model.json")
        """
        self.fit.save(path)

    def refit(self) -> Fit:
        """The chosen terms, fitted to every row that is complete for them.

        A search compares its models on one set of rows, so it loses those that lack any
        candidate, chosen or not.

        Examples:
            >>> data = {"x": [1, 2, 3, 4, 5, 6, 7], "z": [None, 1, 0, 0, 0, 0, 1]}
            >>> sel = lp.select("y ~ .", data | {"y": [1.0, 2.1, 2.8, 4.2, 5.0, 6.1, 6.9]})
            >>> sel.terms, sel.fit.stats.n, sel.refit().stats.n
            (['x'], 6, 7)
        """
        return Fit(self._subsets("refit").refitted)

    def candidates(self, step: int) -> Frame:
        """Every rival for one move of a greedy search, best first.

        Args:
            step: the move, from 1. One past the last gives the moves that were turned down.

        Returns:
            `action, term`, the measures of `models`, and `df, f, p, chosen`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year", "examples/mpg.csv", method="forward")
            >>> sel.candidates(1)["term"].to_list()
            ['displ', 'drv', 'year']
        """
        frame = tables.candidates(self._subsets("candidates"), step)
        return printed(PrintedTable(frame, f"The rivals at move {step}", null=""), self._pandas)

    def at(self, size: int) -> Fit:
        """The model of one size: the best one, or the one that the greedy search passes.

        Args:
            size: the number of coefficients, without the intercept.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.at(1).terms
            ['displ']
        """
        return Fit(self._subsets("at").at(size))

    def smallest(self, within: float = 0.05) -> Fit:
        """The smallest model that fits nearly as well as the full one.

        Args:
            within: the share of the full model's R² that it may lose.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.smallest(within=0.3).terms
            ['displ']
        """
        return Fit(self._subsets("smallest").smallest(within))

    def validate(
        self,
        folds: int | None = None,
        repeats: int = 1,
        test: Any = None,
        *,
        by: ColumnOption = None,
        order: ColumnOption = None,
        scale: str = "model",
        unseen: str = "average",
        seed: int = 0,
        time_limit: TimeLimit = ...,
    ) -> Validation:
        """The error on held-out rows, with the whole search repeated without them.

        Args:
            folds: by default 10, or one for each row or cluster if there are fewer; in time, 5.
            repeats: how many times to draw the folds, or a test share.
            test: in place of folds, a share of the rows, a boolean mask, or other data.
            by: a column of clusters, whose rows are held out together; by default the search's
                `cluster`. False holds out single rows.
            order: a column of times. Each fold then trains on the past and is scored on the next
                block. By default it is the search's `order`, or a date in whose order the
                residuals are correlated. False forces random folds.
            scale: "response" gives errors in the units of the response's column, as `predict` does.
            unseen: a held-out row with a level that its training rows lack is scored by the other
                terms ("average"), left out ("null"), or refused ("error").
            seed: of the folds.
            time_limit: seconds for all the searches together; by default the search's own.

        Returns:
            `model, rmse, mae, r_squared`, their standard errors and their apparent values, and
                `calibration_slope`, for the selected, the full and the null model.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.validate()["rmse"].round().to_list()
            [3.0, 3.0, 6.0]
        """
        options = ValidationOptions(folds, repeats, test, by, order, scale, unseen, seed)
        found = self.record.validate(options, time_limit)
        return Validation.of(found.table, found, self._pandas)

    def stability(
        self,
        resamples: int = 1000,
        *,
        share: float = 0.5,
        by: ColumnOption = None,
        seed: int = 0,
        time_limit: TimeLimit = ...,
    ) -> Stability:
        """Repeat the search on subsamples and on bootstrap samples.

        Args:
            resamples: how many of each kind.
            share: of the rows or clusters, in a subsample.
            by: a column of clusters, which are drawn whole; by default the search's `cluster`.
                False draws single rows.
            seed: of the draws.
            time_limit: seconds for all the searches together; by default the search's own.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.stability(50).inclusion.row(0)[:2]
            ('drv', 1.0)
        """
        found = stability(self.record, resamples, share, seed, time_limit, by)
        return Stability(found, self._pandas)

    def infer(
        self,
        method: str | None = None,
        level: float = 0.95,
        *,
        gamma: float | None = None,
        max_models: int | None = None,
        seed: int = 0,
        time_limit: TimeLimit = ...,
    ) -> Inference:
        """Intervals and tests that allow for the search.

        Args:
            method: "simultaneous" keeps this model. "full" gives the chosen terms' coefficients in
                the full model. "randomise" searches again on a noisier response, and may choose
                another model. By default "simultaneous"; but "full" where the models are too
                many to simulate over, or the errors are robust or clustered.
            level: of the intervals.
            gamma: the noise for that search, in residual standard errors; by default 1.
            max_models: for "simultaneous". Past this many admissible models, by default 65,536,
                Scheffé's bound takes the place of the simulated constant.
            seed: of the simulation, or of the noise.
            time_limit: seconds for the randomised search; by default the search's own.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.infer().constant > 1.96
            True
        """
        found = infer(self._subsets("infer"), method, level, gamma, max_models, seed, time_limit)
        return Inference(found, self._pandas)

    def average(self, criterion: str | None = None) -> Average:
        """Every admissible model averaged by its Akaike weight; with `top`, those kept.

        Past 65,536 models it takes the best, and says how much weight the rest could have.

        Args:
            criterion: "aic", "aicc", "bic" or "ebic". By default "aic", except after a search by
                "aicc" or "ebic".

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> round(sel.average().models["weight"].sum(), 6)
            1.0
        """
        return Average(average(self._subsets("average"), criterion), self._pandas)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one offline HTML file, with validation, stability and valid intervals.

        Args:
            path: the file. Only another HTML file is replaced.
            **options: `title`, `plane`, `seed`, `folds`, `resamples` and `time_limit`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.report("mpg.html", resamples=20).name
            'mpg.html'
        """
        from lmpick.show.report import write  # matplotlib loads slowly

        return Path(write(self.record, path, **options).path)

    if not TYPE_CHECKING:  # or any name would pass the checker

        def __getattr__(self, name: str) -> NoReturn:
            remedy = f" Its chosen model has: use .fit.{name}." * hasattr(Fit, name)
            raise AttributeError(f"A Selection has no '{name}'.{remedy}", name=name, obj=self)

    def _subsets(self, asked: str) -> SubsetResult:
        if not isinstance(self.record, SubsetResult):
            raise OptionError(
                f"{asked} is for a search among subsets. The method '{self.method}' gives one "
                "model, whose coefficients are shrunk, so no test or likelihood holds for it. "
                'Use validate() and stability(), or select with method="best".'
            )
        return self.record
