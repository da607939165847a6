"""What each kind of result shows. A module here registers its views with `view`."""

from lmpick.show.views import explore, fit, resampling, selection
from lmpick.show.views.base import view

__all__ = ["explore", "fit", "resampling", "selection", "view"]
