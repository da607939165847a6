"""One offline HTML file about a fit or a selection, with the answer first."""

from lmpick.show.report.writing import Report, write

__all__ = ["Report", "write"]
