"""The proven best subsets, by branch and bound. `docs/exact-search.md` describes the method."""

from lmpick.search.exact.driver import Proof, best_subsets

__all__ = ["Proof", "best_subsets"]
