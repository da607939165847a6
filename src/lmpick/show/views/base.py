"""The one function that every printed result goes through."""

from functools import singledispatch

from lmpick.show.document import Element


@singledispatch
def view(result: object) -> list[Element]:
    raise TypeError(f"There is no view of a {type(result).__name__}.")
