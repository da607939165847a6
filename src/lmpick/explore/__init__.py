"""A first look at data: summaries of columns, gaps and correlations."""

from lmpick.explore.correlation import Correlations, correlations
from lmpick.explore.description import Description, describe

__all__ = ["Correlations", "Description", "correlations", "describe"]
