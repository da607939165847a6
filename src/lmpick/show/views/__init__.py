"""What each kind of result shows. The modules here register their views with `base.view`."""

from importlib import import_module

from lmpick.show.document import Element
from lmpick.show.views import base

OWN_VIEWS = ("explore", "resampling", "selection")


def view(result: object) -> list[Element]:
    """Loads only the views of the result's own package, which keeps a small job's start short."""
    package = type(result).__module__.split(".")[1]
    import_module(f"{__name__}.{package if package in OWN_VIEWS else 'fit'}")
    return base.view(result)
