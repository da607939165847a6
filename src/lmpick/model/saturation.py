"""The one rule for whether some rows can support a model."""

from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import Triangle


def leaves_residuals(triangle: Triangle, rank: int) -> bool:
    """A copy of a row adds a degree of freedom, and says nothing of the error."""
    return triangle.df_residual(rank) > triangle.n - triangle.distinct


def supports_all_columns(triangle: Triangle, intercept: bool) -> bool:
    return leaves_residuals(triangle, solve(triangle, intercept).rank)
