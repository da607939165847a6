"""The proven best subsets, by branch and bound. The manual's page on it describes the method."""

from lmpick.search.exact.driver import Proof, best_subsets
from lmpick.search.exact.glm.search import best_by_deviance

__all__ = ["Proof", "best_by_deviance", "best_subsets"]
