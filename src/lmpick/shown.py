"""How every result object prints, in a terminal and in a notebook."""


class Shown:
    """`lmpick.show.views` says what each kind of result shows."""

    def __repr__(self) -> str:
        from lmpick.show import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from lmpick.show import as_html

        return as_html(self)
