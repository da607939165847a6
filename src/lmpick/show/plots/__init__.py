"""Pictures of results. Importing this package imports matplotlib, so only drawing does."""

from lmpick.show.plots.kinds import plot

__all__ = ["plot"]
