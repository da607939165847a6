"""The wrapper of an average of models."""

from typing import Any

from lmpick.model.predict import Request
from lmpick.passes.binding import open_new
from lmpick.resampling.averaging import AveragedModels
from lmpick.results.fit_predictions import like_input
from lmpick.results.frames import printed
from lmpick.results.paper import Tabled
from lmpick.results.wrapper import Drawn
from lmpick.show.printed import PrintedTable
from lmpick.tables import Frame


class Average(Drawn[AveragedModels], Tabled[AveragedModels]):
    """The result of `Selection.average` or `lp.average`."""

    @property
    def criterion(self) -> str:
        """The criterion that gives the weights."""
        return self.record.criterion

    @property
    def models(self) -> Frame:
        """`terms, size, delta, weight`: each model's distance from the best, and its weight."""
        return printed(PrintedTable(self.record.models, "The models averaged"), self._pandas)

    @property
    def weights(self) -> Frame:
        """`term, weight`: the total weight of the models that hold each term."""
        return self._deliver(self.record.weights)

    @property
    def left_out(self) -> float | None:
        """The most weight that the models not averaged could have; None if that is unknown."""
        return self.record.left_out

    def coefficients(self, level: float = 0.95) -> Frame:
        """The averaged coefficients, with intervals that allow for the spread between models.

        Args:
            level: of the intervals.

        Returns:
            `term, estimate, std_error, conditional, weight, conf_low, conf_high`. `estimate`
                counts an absent coefficient as 0, and `conditional` leaves such models out.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> sel.average().coefficients()["term"][1]
            'displ'
        """
        frame = self.record.coefficients(level)
        caption = f"Averaged coefficients, with {100 * level:g}% intervals"
        return printed(PrintedTable(frame, caption), self._pandas)

    def predict(self, data: Any, *, unseen: str = "error", scale: str = "model") -> Frame:
        """The weighted mean of the models' predictions, such as their probabilities.

        Args:
            data: new rows, as for `Fit.predict`.
            unseen: as for `Fit.predict`.
            scale: as for `Fit.predict`; each model has its own smearing.

        Returns:
            `fit`.

        Examples:
            >>> sel = lp.select("hwy ~ displ + drv + year + cyl", "examples/mpg.csv")
            >>> len(sel.average().predict("examples/mpg.csv"))
            234
        """
        source = open_new(data)
        found = self.record.predictions(source, Request(unseen=unseen, scale=scale))
        return like_input(found, data, source, self._pandas)
