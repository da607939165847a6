"""The part of `Fit` that predicts."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from lmpick.model.predict import Predictor, Request
from lmpick.model.tables import fitted_values
from lmpick.passes.binding import open_new
from lmpick.results.fit_base import FitBase
from lmpick.sources import Source
from lmpick.tables import Frame, deliver

if TYPE_CHECKING:
    from lmpick.results.validation import Validation
    from lmpick.validation.grouping import ColumnOption


class FitPredictions(FitBase):
    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.record)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def predict(
        self,
        data: Any = None,
        level: float = 0.95,
        *,
        weights: str | None = None,
        unseen: str | None = None,
        scale: str = "model",
    ) -> Frame:
        """Fitted values, with confidence and prediction intervals.

        One `LmpickWarning` counts the rows that get no prediction or lie far outside the data.

        Args:
            data: anything that `lp.fit` takes, a list of dicts, or a dict in which single values
                fill their column. By default, the rows that the model was fitted to.
            level: of the intervals.
            weights: a column of `data`; without it a new observation has weight 1.
            unseen: for a level that the fit did not see, "error", "null", or "average": the
                prediction of the model without that factor, with no intervals. By default it is
                an error, except in a penalised model, where such a level counts as zero.
            scale: "model" for the response as the formula writes it, or "response" to undo its
                `log`, `sqrt` or `scale`. `fit` is then the mean, by Duan's smearing.
                A logistic or count model gives the probability or the mean count, and with "link"
                the linear predictor.

        Returns:
            `fit, se_fit, conf_low, conf_high, pred_low, pred_high`, for each row of `data`.
                The last two are for least squares alone.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.predict({"displ": [2, 3], "drv": "f"})["fit"].round(1).to_list()
            [29.8, 26.9]
            >>> logs = lp.fit("log(hwy) ~ displ + drv", "examples/mpg.csv")
            >>> new = {"displ": 2, "drv": ["f", "six wheels"]}
            >>> logs.predict(new, scale="response", unseen="average")["fit"].round().to_list()
            [30.0, 29.0]
        """
        request = Request(level, weights, unseen, scale)
        if data is None:
            own = self._predictor.own(request)
            return self._by_row(own.drop("row"), own["row"].to_numpy())
        if found := self._predictor.plain_row(data, request):
            return found.frame(self._pandas)
        source = open_new(data)
        frame = pl.concat(list(self._predictor.frames(source, request)))
        return like_input(frame, data, source, self._pandas)

    def predict_batches(
        self,
        data: Any,
        level: float = 0.95,
        *,
        weights: str | None = None,
        unseen: str | None = None,
        scale: str = "model",
    ) -> Iterator[pl.DataFrame]:
        """`predict` as a stream of polars frames, for more rows than fit in memory.

        Its one warning follows the last batch.

        Args:
            data: as for `predict`, and typically `lp.scan(...)`.
            level: of the intervals.
            weights: a column of `data`.
            unseen: as for `predict`.
            scale: as for `predict`.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> sum(map(len, fit.predict_batches(lp.scan("examples/mpg.csv"))))
            234
        """
        frames = self._predictor.frames(open_new(data), Request(level, weights, unseen, scale))
        return (frame for frame in frames if len(frame))

    def validate(
        self,
        folds: int | None = None,
        repeats: int = 1,
        test: Any = None,
        *,
        by: "ColumnOption" = None,
        order: "ColumnOption" = None,
        scale: str = "model",
        unseen: str = "average",
        seed: int = 0,
    ) -> "Validation":
        """The error on held-out rows, with these terms fitted again without them.

        It is for terms that were named in advance. After a search, use `Selection.validate`.

        Args:
            folds: as for `Selection.validate`.
            repeats: as for `Selection.validate`.
            test: as for `Selection.validate`.
            by: as for `Selection.validate`.
            order: as for `Selection.validate`.
            scale: as for `Selection.validate`.
            unseen: as for `Selection.validate`.
            seed: of the folds.

        Returns:
            The columns of `Selection.validate`, for this model ("selected") and the null model.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> fit.validate()["rmse"].round().to_list()
            [3.0, 6.0]
        """
        from lmpick.results.validation import Validation  # these load slowly
        from lmpick.validation.held_out import ValidationOptions, validate_terms

        options = ValidationOptions(folds, repeats, test, by, order, scale, unseen, seed)
        found = validate_terms(self.record, options)
        return Validation.of(found.table, found, self._pandas)

    def fitted(self) -> Any:
        """The fitted value of each row used, as a series.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> round(fit.fitted()[0], 1)
            30.4
        """
        return self._series(fitted_values(self.record), "fitted")

    def residuals(self, type: str = "response") -> Any:
        """The residual of each row used, as a series.

        Args:
            type: "response" is the response less the fitted value, unweighted. "deviance" and
                "pearson" are R's residuals of those names.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> round(fit.residuals()[0], 1)
            -1.4
        """
        return self._series(fitted_values(self.record, type), "residual")


def like_input(frame: pl.DataFrame, data: Any, source: Source, pandas: bool) -> Frame:
    """As a frame of the new data's kind, or else of the model's."""
    from_polars = isinstance(data, pl.DataFrame | pl.LazyFrame)
    index = source.pandas_index
    return deliver(frame, index is not None or (pandas and not from_polars), index)
