"""What each kind of result shows. A module here registers its views with `view`."""

from lmpick.show.views import explore, fit, selection
from lmpick.show.views.base import view

__all__ = ["explore", "fit", "selection", "view"]
