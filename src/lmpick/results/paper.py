"""The wrapper of a table for a paper."""

from lmpick.results.wrapper import Record, Wrapper
from lmpick.show.paper.cells import PaperLayout, frame_of
from lmpick.show.paper.formats import as_latex, as_markdown, as_word_html
from lmpick.tables import Frame


class PaperTable(Wrapper[PaperLayout]):
    """A table as a paper prints it. Made by `lp.table`, or by a result's `.table()`."""

    def to_markdown(self) -> str:
        """A pipe table, as GitHub, Quarto and pandoc read it, and then its notes.

        Examples:
            >>> print(lp.table(lp.fit("hwy ~ displ", "examples/mpg.csv")).to_markdown())
            |                 | (1)...
        """
        return as_markdown(self.record)

    def to_latex(self) -> str:
        r"""A `tabular` and its notes, to go inside a `table`. It needs no package.

        Examples:
            >>> print(lp.table(lp.fit("hwy ~ displ", "examples/mpg.csv")).to_latex())
            \begin{tabular}...
        """
        return as_latex(self.record)

    def to_html(self) -> str:
        """HTML whose styles are inline, so that it keeps them when it is pasted into Word.

        Examples:
            >>> "<sup>***</sup>" in lp.table(lp.fit("hwy ~ displ", "examples/mpg.csv")).to_html()
            True
        """
        return as_word_html(self.record)

    def to_frame(self) -> Frame:
        """The cells as text, without the notes.

        Returns:
            The names of the rows, then a column for each model or group.

        Examples:
            >>> lp.table(lp.fit("hwy ~ displ", "examples/mpg.csv")).to_frame().row(2)
            ('displ', '-3.531***')
        """
        return self._deliver(frame_of(self.record))

    def _repr_html_(self) -> str:
        return self.to_html()


class Tabled(Wrapper[Record]):
    def table(self) -> PaperTable:
        """This result and its notes, for a paper.

        Returns:
            A table to print, with `.to_markdown()`, `.to_latex()` and `.to_html()`.

        Examples:
            >>> lp.fit("hwy ~ drv", "examples/mpg.csv").means("drv").table().to_frame().row(0)[:2]
            ('4', '19.17')
        """
        from lmpick.show.paper.results import result_layout  # which loads the resampling

        return PaperTable(result_layout(self.record), self._pandas)
