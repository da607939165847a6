"""Open nodes of the tree, and how one is rebuilt from the problem's factor for the kernel.

The few that the kernel cannot take are split here: exact fits, whose ties need the rule for ties,
columns so near their tolerances that a model's rank is uncertain, and very many dependent columns.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.kernel.layout import WIDEST
from lmpick.search.exact.leaders import EPSILON, Leaders

# Cross-products are used only if rounding can move an RSS by less than a share in this range.
SAFE_ROUNDING = 1e-6, 1e-4
# The condition number assumed for the submodels of a node whose own is infinite.
WORST_CONDITION = 1e8
# Up to this multiple of the exact RSS, a fit may turn out exact when it is measured.
EXACT_ENOUGH = 4


@dataclass(frozen=True)
class Branch:
    """The models that hold all the `fixed` units and any of the `free` ones."""

    fixed: Bools
    free: Bools
    lower: Floats  # by size, a lower bound on the RSS; infinite where no model is of interest

    def live(self, cut: Floats) -> Ints:
        """The sizes at which one of its models may still reach the cut."""
        return np.flatnonzero(self.lower < cut)


@dataclass(frozen=True)
class Projection:
    """A node's columns in a basis whose first vectors span the fixed ones."""

    fixed_columns: Ints
    free_columns: Ints
    unit_of: Ints  # by free column
    tolerances: Floats  # of the fixed columns, then the free
    top: Floats  # all the columns' part in the fixed span
    rest: Floats  # the other part of the free columns and, last, the response


@dataclass(frozen=True)
class Subtree:
    """A node in the kernel's terms: its free columns, with the fixed ones projected out."""

    branch: Branch
    fixed_columns: Ints  # in the catalogue
    free_columns: Ints
    unit_of: Ints  # by free column
    fixed_rss: float
    length_error: float  # how far QR can err in the length of a residual
    shortfall: int  # how far a model's rank can fall short of its number of columns

    @property
    def base(self) -> int:
        """With k of the free columns, a model has a size from `base + k` to `shortfall` more."""
        return len(self.fixed_columns) - self.shortfall

    def margin(self, rounding: float) -> float:
        """How far the kernel's RSS can be from QR's, given its own relative rounding."""
        error = self.length_error
        return error * (2 * math.sqrt(self.fixed_rss) + error) + rounding * self.fixed_rss


@dataclass(frozen=True)
class TwoSidedStart:
    """Independent columns, well enough conditioned for their cross-products."""

    gram: Floats  # of the free columns and, last, the response
    inverse: Floats
    coefficients: Floats
    full_rss: float
    rounding: float


@dataclass(frozen=True)
class GramStart:
    """Columns with no inverse, of which few enough can be added to try them all."""

    gram: Floats  # shrunk, so that each RSS is a lower bound
    columns: Floats
    rounding: float


@dataclass(frozen=True)
class FactorStart:
    """Columns that are dependent or nearly so."""

    slopes: Floats  # of the free columns on the fixed ones, times the tolerances of those
    steps: Floats  # the free columns and the response, as a staircase
    heights: Ints  # the rows that each column reaches
    full_rss: float
    condition: float  # the norm of the inverse of the fixed columns' factor, in tolerances


Start = TwoSidedStart | GramStart | FactorStart


def examine(
    branch: Branch, catalogue: Catalogue, leaders: Leaders, ceiling: Floats
) -> tuple[Subtree, Start] | list[Branch]:
    """Offer the node's fixed model. Return the rest for the kernel, or as nodes, the best last."""
    problem = leaders.problem
    part = project(branch, catalogue)
    fixed_rank, count = len(part.fixed_columns), len(part.free_columns)
    reduced = echelon(part.rest, catalogue.noise[part.free_columns])
    fixed_rss, full_rss = _square(part.rest[:, -1]), _square(reduced.rotated[reduced.rank :, -1])
    independent = reduced.rank == count
    root, condition, shortfall = conditioning(part, reduced.triangle if independent else None)
    worst = min(condition * catalogue.stretch, WORST_CONDITION) if independent else WORST_CONDITION
    error = 8 * EPSILON * math.sqrt(_square(catalogue.matrix[:, -1])) * worst

    def at_least(rss: float) -> float:
        return max(max(math.sqrt(rss) - error, 0.0) ** 2, problem.exact_rss)

    lower = np.maximum(branch.lower, at_least(full_rss))
    lower[: max(fixed_rank - shortfall, 0)] = lower[fixed_rank + reduced.rank + 1 :] = np.inf
    own = slice(0, fixed_rank + 1)
    if (np.maximum(lower[own], at_least(fixed_rss)) < leaders.cut[own]).any():
        leaders.offer(np.flatnonzero(branch.fixed).tolist())

    widths = np.bincount(part.unit_of, minlength=len(branch.free))
    branch = Branch(branch.fixed, catalogue.closure(part.unit_of) & branch.free, lower)
    if full_rss <= EXACT_ENOUGH * problem.exact_rss:
        branch = without_lost_ties(branch, leaders, widths, fixed_rank)
    live = branch.live(np.minimum(leaders.cut, ceiling))
    if not len(live) or not count:
        return []
    # Among exact fits the earliest units win, so they are tried first.
    if fixed_rss <= EXACT_ENOUGH * problem.exact_rss:
        return split(branch, catalogue, int(np.argmax(branch.free)))

    subtree = functools.partial(
        Subtree, branch, part.fixed_columns, part.free_columns, part.unit_of, fixed_rss, error
    )
    if independent:
        start = _two_sided(
            reduced.rotated[:count], root[fixed_rank:, fixed_rank:], full_rss, problem.n
        )
        if start is not None:
            return subtree(shortfall), start
        root, condition, shortfall = conditioning(part, None)
    room = int(live[-1]) - fixed_rank + shortfall
    if _worth_enumerating(count, reduced.rank, room, problem.df_residual(fixed_rank)):
        return subtree(shortfall), _gram_only(part, room, condition)
    root = part.tolerances[:fixed_rank, None] * root
    if count <= WIDEST and (nearness := float(np.linalg.norm(root))) < 1:
        heights = np.searchsorted(reduced.kept, np.arange(count), side="right")
        steps = reduced.rotated[: reduced.rank]
        steps[:, :-1] *= np.arange(reduced.rank)[:, None] < heights
        slopes = root @ part.top[:, fixed_rank:]
        return subtree(0), FactorStart(slopes, steps, heights, full_rss, nearness)
    return split(branch, catalogue, _entangled_unit(part, float(leaders.cut[live].max())))


def project(branch: Branch, catalogue: Catalogue) -> Projection:
    """Project out the fixed columns, and keep the free ones of which something is left."""
    fixed = np.flatnonzero(branch.fixed[catalogue.unit_of])
    free = np.flatnonzero(branch.free[catalogue.unit_of])
    rotated = catalogue.matrix[:, np.concatenate([fixed, free, [-1]])]
    if len(fixed):
        reduced = echelon(rotated, catalogue.noise[fixed])
        rest = reduced.rotated[reduced.rank :, len(fixed) : -1]
        useful = np.linalg.norm(rest, axis=0) > catalogue.noise[free]
        places = np.concatenate([reduced.kept, len(fixed) + np.flatnonzero(useful), [-1]])
        rotated, fixed, free = reduced.rotated[:, places], fixed[reduced.kept], free[useful]
    rank, tolerances = len(fixed), catalogue.tolerances[np.concatenate([fixed, free])]
    top, rest = rotated[:rank, :-1], rotated[rank:, rank:]
    return Projection(fixed, free, catalogue.unit_of[free], tolerances, top, rest)


def _square(vector: Floats) -> float:
    return float(vector @ vector)


def _triangle(matrix: Floats) -> Floats:
    packed: Floats = lapack.dgeqrf(matrix, lwork=64 * matrix.shape[1])[0]
    return np.triu(packed[: matrix.shape[1]])


def conditioning(part: Projection, free_triangle: Floats | None) -> tuple[Floats, float, int]:
    """The inverse of the factor of the fixed columns or of all, its norm, and the shortfall.

    A subset that loses d columns to their tolerances has d singular values under sqrt(d) of
    them, and by interlacing so has the whole.
    """
    rank = len(part.top)
    triangle = part.top[:, :rank]
    if free_triangle is not None:
        triangle = np.zeros((len(part.tolerances), len(part.tolerances)))
        triangle[:rank], triangle[rank:, rank:] = part.top, free_triangle
    tolerances, inverse = part.tolerances[: len(triangle)], invert(triangle)
    with np.errstate(over="ignore", invalid="ignore"):
        condition = float(np.linalg.norm(inverse))
        nearness = float(np.linalg.norm(tolerances[:, None] * inverse))
    if nearness < 1:
        return inverse, max(condition, 1.0), 0
    values = np.linalg.svd(triangle / tolerances, compute_uv=False)[::-1]
    small = np.flatnonzero(values**2 <= np.arange(1, len(values) + 1))
    shortfall = int(small[-1]) + 1 if len(small) else 0
    return np.nan_to_num(inverse).clip(-1e50, 1e50), min(WORST_CONDITION, condition), shortfall


def safe_rounding(n: int) -> float:
    """A column of noise changes the RSS by its n-th part, which rounding should not hide."""
    return min(max(0.03 / n, SAFE_ROUNDING[0]), SAFE_ROUNDING[1])


def _two_sided(factor: Floats, root: Floats, full_rss: float, n: int) -> TwoSidedStart | None:
    """None if cross-products are unsafe. `root` is the inverse of the free columns' factor."""
    inflations = np.einsum("ij,ij->j", factor, factor)[:-1] * np.einsum("ij,ij->i", root, root)
    rounding = 8 * EPSILON * (float(np.sqrt(inflations).sum()) + len(root)) ** 2
    if not rounding < safe_rounding(n):
        return None
    return TwoSidedStart(factor.T @ factor, root @ root.T, root @ factor[:, -1], full_rss, rounding)


def _worth_enumerating(count: int, rank: int, room: int, rows: int) -> bool:
    """Whether to try all the additions that are left, with no bound on what they gain.

    With no rows to spare the fit of all the columns is exact, and bounds nothing until as many
    have been dropped as there are too many.
    """
    excess = count - rank
    if rank >= rows:
        return room <= 5 or excess > room
    return room <= 2 or (count >= rows and excess > 4 * room)


def _gram_only(part: Projection, room: int, condition: float) -> GramStart:
    """The Gram matrix, its diagonal shrunk by more than rounding can add.

    Each RSS that the kernel derives from it is then a lower bound, and columns whose pivots stay
    positive are independent.
    """
    gram = part.rest.T @ part.rest
    rounding = 4 * EPSILON * (room + 2) * (room + 2 + math.sqrt(len(part.rest)))
    free = np.diag_indices(len(part.free_columns))
    gram[free] = gram[free] * (1 - rounding) - (2 * part.tolerances.max() * condition) ** 2
    return GramStart(gram, part.rest[:, :-1], rounding)


def _entangled_unit(part: Projection, cut: float) -> int:
    """The unit to split on: one that no good model can do without, or else one in a dependence.

    A small ridge makes the columns independent. Only the order of the search rests on it.
    """
    count = len(part.free_columns)
    scaled = part.rest / np.append(np.linalg.norm(part.rest[:, :-1], axis=0), 1.0)
    factor = _triangle(np.vstack([scaled, 1e-6 * np.eye(count + 1)[:count]]))
    root = invert(factor[:count, :count])
    inflation = np.einsum("ij,ij->i", root, root)
    cost = (root @ factor[:count, -1]) ** 2 / inflation
    if _square(factor[count:, -1]) + cost.max() > cut:
        return int(part.unit_of[np.argmax(cost)])
    gain = (scaled[:, -1] @ scaled[:, :-1]) ** 2
    entangled = np.bincount(part.unit_of, inflation >= 1e-3 * inflation.max()) > 0
    return int(np.argmax(np.where(entangled, np.bincount(part.unit_of, gain), -1.0)))


def split(branch: Branch, catalogue: Catalogue, unit: int) -> list[Branch]:
    required, dependants = catalogue.needs[unit], catalogue.needs[:, unit]
    return [
        Branch(branch.fixed, branch.free & ~dependants, branch.lower),
        Branch(branch.fixed | required, branch.free & ~required, branch.lower),
    ]


def without_lost_ties(branch: Branch, leaders: Leaders, widths: Ints, fixed_rank: int) -> Branch:
    """Close the sizes at which the node can at best tie with an exact fit, and rank behind."""
    lower = branch.lower.copy()
    fixed, free = np.flatnonzero(branch.fixed).tolist(), np.flatnonzero(branch.free).tolist()
    widest = np.cumsum([0, *np.sort(widths)[::-1]])
    for size in branch.live(leaders.cut).tolist():
        last = leaders.last(size)
        if last is None or leaders.criterion.score(float(lower[size]), size) < last.score:
            continue
        fewest = int(np.searchsorted(widest, size - fixed_rank))
        earliest = (size, len(fixed) + fewest, sorted(fixed + free[:fewest]))
        if earliest >= (last.size, len(last.units), list(last.units)):
            lower[size] = np.inf
    return Branch(branch.fixed, branch.free, lower)
