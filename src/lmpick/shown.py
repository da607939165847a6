"""How every result object prints, in a terminal and in a notebook, and how it draws."""

from typing import Any


class Shown:
    """`lmpick.show.views` says what each kind of result shows."""

    def __repr__(self) -> str:
        from lmpick.show import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from lmpick.show import as_html

        return as_html(self)


class Drawn(Shown):
    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib figure, of this result's usual kind unless another is named."""
        from lmpick.show.plots import plot

        return plot(self, kind, **options)
