"""The wrappers of `describe` and `correlations`."""

from lmpick.explore.correlation import PairCorrelations
from lmpick.explore.description import ColumnSummaries
from lmpick.results.frames import PolarsResult, ResultFrame
from lmpick.results.paper import PaperTable
from lmpick.results.wrapper import Drawn
from lmpick.show.paper.description import description_layout
from lmpick.tables import Frame


class Description(Drawn[ColumnSummaries]):
    """The result of `lp.describe`. With `by`, each table starts with a column of the groups."""

    @property
    def n_rows(self) -> int:
        """All rows."""
        return self.record.n_rows

    @property
    def n_complete(self) -> int:
        """The rows with no missing value in any column described."""
        return self.record.n_complete

    @property
    def troubles(self) -> dict[str, str]:
        """The columns that could not be read, and why."""
        return self.record.troubles

    @property
    def numeric(self) -> Frame:
        """`name, min, q1, median, q3, max, mean, sd, n, missing`."""
        return self._deliver(self.record.stacked("numeric"))

    @property
    def dates(self) -> Frame:
        """As `numeric`, without `sd`, for dates and times. Times are in UTC."""
        return self._deliver(self.record.stacked("dates"))

    @property
    def categorical(self) -> Frame:
        """`name, levels, n, missing, counts, estimated`, for text, factors and logicals.

        `counts` maps each level to its rows, and is null past 10,000 levels. Past 100,000,
        `levels` is `estimated`.
        """
        return self._deliver(self.record.stacked("categorical"))

    @property
    def gaps(self) -> Frame:
        """`column, missing, regained`: the last is the complete rows won back without it."""
        return self._deliver(self.record.stacked("gaps"))

    @property
    def sizes(self) -> Frame:
        """`n_rows, n_complete`, of each group."""
        return self._deliver(self.record.stacked("sizes"))

    def table(self) -> PaperTable:
        """The usual first table of a paper: means, medians and shares, with groups side by side.

        Returns:
            A table to print, with `.to_markdown()`, `.to_latex()` and `.to_html()`.

        Examples:
            >>> lp.describe("examples/mpg.csv", by="year", columns="hwy").table().to_frame().row(1)
            ('hwy, mean (SD)', '23.43 (6.08)', '23.45 (5.85)', '23.44 (5.95)')
        """
        return PaperTable(description_layout(self.record), self._pandas)


class Correlations(ResultFrame[PairCorrelations]):
    """The frame that `lp.correlations` gives."""

    @property
    def target(self) -> str | None:
        """The column that the others are correlated with."""
        return self.record.target

    @property
    def level(self) -> float:
        """The level of the intervals."""
        return self.record.level

    @property
    def notes(self) -> tuple[str, ...]:
        """The columns left out, and why."""
        return self.record.notes

    @property
    def matrix(self) -> Frame:
        """r for every pair: a row and a column for each, in the same order, the target first."""
        return self._deliver(self.record.matrix, list(self.record.names))

    @property
    def collinear(self) -> Frame:
        """The rows with |r| of 0.8 or more and an interval clear of zero, strongest first."""
        return self._deliver(self.record.collinear)


class PolarsCorrelations(Correlations, PolarsResult):  # type: ignore[misc]
    pass
