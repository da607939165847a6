"""The wrappers of a search repeated on folds and on resamples."""

from lmpick.resampling.stability import Resamples
from lmpick.results.frames import PolarsResult, ResultFrame
from lmpick.results.paper import Tabled
from lmpick.results.wrapper import Drawn
from lmpick.show.views.validation import correlation_note
from lmpick.tables import Frame
from lmpick.validation.held_out import HeldOut


class Validation(ResultFrame[HeldOut]):
    """The frame that `validate` gives: how well each model predicts held-out rows."""

    @property
    def folds(self) -> int:
        """The number of folds; 1 for a test set."""
        return self.record.scheme.split.folds

    @property
    def repeats(self) -> int:
        """How many times they were drawn."""
        return self.record.scheme.split.repeats

    @property
    def by(self) -> str | None:
        """The column whose clusters were held out together."""
        return self.record.by

    @property
    def order(self) -> str | None:
        """The column in whose order the future was held out."""
        return self.record.order

    @property
    def scale(self) -> str:
        """Of the errors: "model" or "response"."""
        return "response" if self.record.scheme.response_scale else "model"

    @property
    def note(self) -> str:
        """Why the future was held out, or that random folds may flatter; usually empty."""
        return correlation_note(self.record)

    @property
    def tested_rows(self) -> int:
        """The rows held out in the first repeat."""
        return self.record.tested_rows

    @property
    def unseen_rows(self) -> int:
        """Held-out rows with a level that their training rows lack, over all repeats."""
        return self.record.unseen_rows

    @property
    def unseen_terms(self) -> list[str]:
        """The terms of those levels."""
        return self.record.unseen_terms

    @property
    def searches(self) -> int:
        """How many searches were made."""
        return len(self.record.by_fold)

    @property
    def unproven(self) -> int:
        """The searches that the time limit cut short."""
        return self.record.unproven

    @property
    def unproven_by_size(self) -> int:
        """The same for `by_size`."""
        return self.record.curve.unproven

    @property
    def by_fold(self) -> Frame:
        """`repeat, fold, n, rmse, terms`: what each fold chose, and its error on the fold."""
        return self._deliver(self.record.by_fold)

    @property
    def by_size(self) -> Frame:
        """The table's columns for the model of each `size`. It is found on first use."""
        return self._deliver(self.record.curve.table)

    def held_out(self) -> Frame:
        """The fold of every held-out row.

        A fold trains on all other rows or, with `order`, on those before its earliest time.

        Returns:
            `repeat, fold, row`, all from 0.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> len(sel.validate(test=0.5).held_out())
            117
        """
        return self._deliver(self.record.held_out())

    def predictions(self) -> Frame:
        """What the chosen model of its fold predicts for each held-out row.

        Returns:
            `label, fold, observed, predicted`, and last `repeat` if there are several.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.validate().predictions().columns
            ['label', 'fold', 'observed', 'predicted']
        """
        found, rows = self.record.predictions(), self.record.scheme.scored.source
        places, index = found["row"].to_numpy(), rows.source.pandas_index
        columns = ["fold", "observed", "predicted", *["repeat"] * (self.repeats > 1)]
        frame = found.select(rows.labels(places).alias("label"), *columns)
        return self._deliver(frame, None if index is None else index[places])


class PolarsValidation(Validation, PolarsResult):  # type: ignore[misc]
    pass


class Stability(Drawn[Resamples], Tabled[Resamples]):
    """The result of `Selection.stability`."""

    @property
    def resamples(self) -> int:
        """How many of each kind were drawn; fewer than `requested` if the time ran out."""
        return self.record.count

    @property
    def requested(self) -> int:
        """How many were asked for."""
        return self.record.requested

    @property
    def subsample_rows(self) -> int:
        """The rows in each subsample; with clusters, on average."""
        return self.record.subsample_rows

    @property
    def by(self) -> str | None:
        """The column whose clusters were drawn whole."""
        return self.record.by

    @property
    def unproven(self) -> int:
        """The searches that the time limit cut short, of twice `resamples`."""
        return self.record.unproven

    @property
    def apparent_r_squared(self) -> float:
        """The chosen model's R² on its own rows."""
        return self.record.apparent_r_squared

    @property
    def optimism(self) -> float:
        """The mean fall in R² from a bootstrap sample to the data."""
        return self.record.optimism

    @property
    def corrected_r_squared(self) -> float:
        """The apparent R², less the optimism."""
        return self.apparent_r_squared - self.optimism

    @property
    def inclusion(self) -> Frame:
        """`term, frequency, bootstrap_frequency, chosen, forced`, most frequent first."""
        return self._deliver(self.record.inclusion)

    @property
    def models(self) -> Frame:
        """`terms, frequency, cumulative, chosen`, for every model that a subsample chose."""
        return self._deliver(self.record.models)

    @property
    def pairs(self) -> Frame:
        """`term, other, both, expected, either, correlation`, for terms that seldom go together."""
        return self._deliver(self.record.pairs)

    @property
    def coefficients(self) -> Frame:
        """Each coefficient over the bootstrap, as 0 when its term is not chosen.

        The columns are `term, chosen, full, std_error, frequency, median, lower, upper,
        rmsd_ratio, relative_conditional_bias`.
        """
        return self._deliver(self.record.coefficients)
