"""Nodes handled by QR: the root, and any whose columns are dependent or nearly so.

Such a node is bounded and split here until what is left is safe for the compiled kernel, which
works on cross-products.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.search.exact.catalogue import NOISE, Catalogue
from lmpick.search.exact.leaders import EPSILON, Leaders

# The kernel takes a node only if rounding can move its figures by less than this share.
SAFE_ROUNDING = 1e-6
# The condition number assumed for the submodels of a node whose own is infinite.
WORST_CONDITION = 1e8
# Below this many models, trying them all is cheaper than splitting down to independent columns.
FEW_MODELS = 3e5


@dataclass(frozen=True)
class Node:
    """The models that hold all the `fixed` units and any of the `free` ones."""

    fixed: Bools
    free: Bools
    lower: Floats  # by size, a lower bound on the RSS; infinite where no model is of interest


@dataclass(frozen=True)
class Subtree:
    """A node in the kernel's terms: its free columns, with the fixed ones projected out."""

    node: Node
    unit_of: Ints
    gram: Floats  # of the free columns and, last, the response
    inverse: Floats | None  # of the free columns' Gram matrix, if they are independent
    coefficients: Floats | None
    full_rss: float
    margin: float  # how far the kernel's RSS can be from QR's
    base: int  # a model with k of the free columns has a size from base + k
    doubt: int  # to base + k + doubt


@dataclass(frozen=True)
class _Projection:
    triangle: Floats  # of the fixed columns
    fixed_floors: Floats
    rest: Floats  # the free columns and the response, less their part in the fixed span
    floors: Floats
    unit_of: Ints
    coupling: Floats  # the free columns' part in the fixed span


def examine(node: Node, catalogue: Catalogue, leaders: Leaders) -> Subtree | list[Node]:
    """Offer the node's fixed model. Return the rest as a subtree, or as nodes, the best last."""
    if not (node.lower <= leaders.cut).any():
        return []
    part = _project(node, catalogue)
    fixed_rank, count = len(part.triangle), len(part.unit_of)
    response = part.rest[:, -1]
    fixed_rss = float(response @ response)
    reduced = echelon(part.rest, NOISE * part.floors)
    left = reduced.rotated[reduced.rank :, -1]
    full_rss = float(left @ left)

    inverse_root = _invert(reduced.triangle) if reduced.rank == count else None
    condition, doubt = _conditioning(part, reduced.triangle if inverse_root is not None else None)
    independent = inverse_root is not None
    response_length = float(np.linalg.norm(catalogue.matrix[:, -1]))
    blur = 8 * EPSILON * response_length * (condition if independent else WORST_CONDITION)

    exact_rss = leaders.problem.exact_rss
    base = max(fixed_rank - doubt, 0) if not independent else fixed_rank - doubt
    lower = np.maximum(node.lower, max(max(math.sqrt(full_rss) - blur, 0.0) ** 2, exact_rss))
    lower[: max(base, 0)] = lower[fixed_rank + reduced.rank + 1 :] = np.inf
    own_sizes = slice(max(base, 0), fixed_rank + 1)
    own_rss = max(math.sqrt(fixed_rss) - blur, 0.0) ** 2
    if (np.maximum(lower[own_sizes], own_rss) <= leaders.cut[own_sizes]).any():
        leaders.offer(np.flatnonzero(node.fixed).tolist())

    widths = np.bincount(part.unit_of, minlength=len(node.free))
    node = Node(node.fixed, catalogue.needs[widths > 0].any(axis=0) & node.free, lower)
    exact = fixed_rss <= 4 * exact_rss
    if full_rss <= 4 * exact_rss:
        node = _without_lost_ties(node, leaders, widths, fixed_rank)
    live = np.flatnonzero((node.lower <= leaders.cut) & (node.lower < np.inf))
    if not len(live) or not count:
        return []
    empty = node.free & (widths == 0)
    if exact or empty.any():
        return _split(node, catalogue, int(np.argmax(node.free if exact else empty)))

    lengths = np.sqrt(np.einsum("ij,ij->j", part.rest, part.rest))[:-1]
    if inverse_root is not None:
        free = reduced.rotated[:count]
        scale = _whitening(free[:, :-1], lengths, part.unit_of, widths)
        root = (
            np.linalg.solve(scale, inverse_root)
            if scale.ndim == 2
            else inverse_root / scale[:, None]
        )
        inverse = root @ root.T
        rounding = 8 * EPSILON * (float(np.sqrt(inverse.diagonal()).sum()) + count) ** 2
        if rounding < SAFE_ROUNDING:
            scaled = reduced.rotated[: count + 1].copy()
            scaled[:count, :-1] = free[:, :-1] @ scale if scale.ndim == 2 else free[:, :-1] * scale
            gram = scaled[:count].T @ scaled[:count]
            gram[-1, -1] = fixed_rss
            margin = rounding * fixed_rss + blur * (2 * math.sqrt(fixed_rss) + blur)
            coefficients = root @ free[:, -1]
            return Subtree(
                node, part.unit_of, gram, inverse, coefficients, full_rss, margin, base, doubt
            )

    room = int(live[-1]) - base
    if _worth_enumerating(int(node.free.sum()), count, reduced.rank, room, widths):
        return _without_inverse(node, part, lengths, room, blur)
    return _split(node, catalogue, _entangled_unit(part, reduced.rotated, lengths, node, leaders))


def _project(node: Node, catalogue: Catalogue) -> _Projection:
    """Project out the fixed columns, and keep of each free unit the columns that add something."""
    fixed = np.flatnonzero(node.fixed[catalogue.unit_of])
    free = np.flatnonzero(node.free[catalogue.unit_of])
    order = np.concatenate([fixed, free, [-1]])
    reduced = echelon(catalogue.matrix[:, order], NOISE * catalogue.floors[fixed])
    others = reduced.rotated[:, len(fixed) :]
    unit_of, floors = catalogue.unit_of[free], catalogue.floors[free]
    if len(fixed):
        rest = others[reduced.rank :, :-1]
        useful = np.linalg.norm(rest, axis=0) > NOISE * floors
        for unit in np.flatnonzero(np.bincount(unit_of) > 1).tolist():
            own = np.flatnonzero(unit_of == unit)
            useful[own] = False
            useful[own[echelon(rest[:, own], NOISE * floors[own]).kept]] = True
        others, unit_of, floors = (
            others[:, np.append(useful, True)],
            unit_of[useful],
            floors[useful],
        )
    fixed_floors = catalogue.floors[fixed][reduced.kept]
    rest, coupling = others[reduced.rank :], others[: reduced.rank, :-1]
    return _Projection(reduced.triangle, fixed_floors, rest, floors, unit_of, coupling)


def _triangle(matrix: Floats) -> Floats:
    return np.triu(lapack.dgeqrf(matrix)[0][: matrix.shape[1]])


def _invert(triangle: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(triangle)[0] if len(triangle) else triangle
    return inverse


def _conditioning(part: _Projection, free_triangle: Floats | None) -> tuple[float, int]:
    """The norm of the inverse factor, and how far a subset's rank can fall short of its width.

    A subset that loses d columns to their floors has d singular values under sqrt(d) floors, and
    by interlacing so has the whole.
    """
    triangle, floors = part.triangle, part.fixed_floors
    if free_triangle is not None:
        split = len(triangle)
        floors = np.concatenate([floors, part.floors])
        triangle = np.zeros((len(floors), len(floors)))
        triangle[:split, :split], triangle[:split, split:] = part.triangle, part.coupling
        triangle[split:, split:] = free_triangle
    with np.errstate(over="ignore", invalid="ignore"):
        condition = float(np.linalg.norm(_invert(triangle)))
    if condition * floors.max(initial=0.0) < 1:
        return max(condition, 1.0), 0
    values = np.linalg.svd(triangle / floors, compute_uv=False)[::-1]
    small = np.flatnonzero(values**2 <= np.arange(1, len(values) + 1))
    return min(WORST_CONDITION, condition), int(small[-1]) + 1 if len(small) else 0


def _whitening(free: Floats, lengths: Floats, unit_of: Ints, widths: Ints) -> Floats:
    """The column scales, or the block-diagonal map, that make each unit's columns orthonormal."""
    if widths.max() == 1:
        return 1 / lengths
    scale = np.diag(1 / lengths)
    for unit in np.flatnonzero(widths > 1).tolist():
        own = np.flatnonzero(unit_of == unit)
        scale[np.ix_(own, own)] = _invert(_triangle(free[:, own]))
    return scale


def _worth_enumerating(units: int, columns: int, rank: int, room: int, widths: Ints) -> bool:
    """Whether to try the few additions that are left, though there is no inverse to bound them."""
    additions = int(np.searchsorted(np.cumsum(np.sort(widths[widths > 0])), room, side="right"))
    if room >= rank:
        return False
    return columns - rank > 2 * room or math.comb(
        units, min(additions, units // 2)
    ) < FEW_MODELS / (1 if widths.max() == 1 else columns)


def _without_inverse(
    node: Node, part: _Projection, lengths: Floats, room: int, blur: float
) -> Subtree:
    """A subtree with only a Gram matrix, its diagonal shrunk by more than rounding can add.

    Each RSS that the kernel derives from it is then a lower bound, and columns whose pivots stay
    positive are independent.
    """
    condition, doubt = _conditioning(part, None)
    gram = part.rest.T @ part.rest
    rounding = 4 * EPSILON * (room + 2) * (room + 2 + math.sqrt(len(part.rest)))
    floor = float(np.concatenate([part.floors, part.fixed_floors]).max())
    gram[np.diag_indices(len(lengths))] -= rounding * lengths**2 + (2 * floor * condition) ** 2
    margin = rounding * gram[-1, -1] + blur * (2 * math.sqrt(gram[-1, -1]) + blur)
    base = len(part.triangle) - doubt
    return Subtree(node, part.unit_of, gram, None, None, 0.0, margin, base, doubt)


def _entangled_unit(
    part: _Projection, rotated: Floats, lengths: Floats, node: Node, leaders: Leaders
) -> int:
    """The unit to split on: one that no good model can do without, or else one in a dependence.

    A small ridge makes the columns independent. Only the order of the search rests on it.
    """
    count = len(lengths)
    stacked = np.vstack([rotated / np.append(lengths, 1.0), 1e-6 * np.eye(count + 1)[:count]])
    factor = _triangle(stacked)
    root = _invert(factor[:count, :count])
    inflation = np.einsum("ij,ij->i", root, root)
    cost = (root @ factor[:count, -1]) ** 2 / inflation
    room = leaders.cut[node.lower <= leaders.cut].max() - float(np.sum(factor[count:, -1] ** 2))
    if cost.max() > room:
        return int(part.unit_of[np.argmax(cost)])
    gain = (part.rest[:, -1] @ part.rest[:, :-1] / lengths) ** 2
    entangled = np.bincount(part.unit_of, inflation >= 1e-3 * inflation.max()) > 0
    return int(np.argmax(np.where(entangled, np.bincount(part.unit_of, gain), -1.0)))


def _split(node: Node, catalogue: Catalogue, unit: int) -> list[Node]:
    required, dependants = catalogue.needs[unit], catalogue.needs[:, unit]
    return [
        Node(node.fixed, node.free & ~dependants, node.lower),
        Node(node.fixed | required, node.free & ~required, node.lower),
    ]


def _without_lost_ties(node: Node, leaders: Leaders, widths: Ints, fixed_rank: int) -> Node:
    """Close the sizes at which the node can at best tie with an exact fit, and rank behind."""
    lower = node.lower.copy()
    fixed, free = np.flatnonzero(node.fixed).tolist(), np.flatnonzero(node.free).tolist()
    widest = np.cumsum([0, *np.sort(widths)[::-1]])
    for size in np.flatnonzero((lower <= leaders.cut) & (lower < np.inf)).tolist():
        last = leaders.last(size)
        if last is None or leaders.criterion.score(float(lower[size]), size) < last.score:
            continue
        fewest = int(np.searchsorted(widest, size - fixed_rank))
        earliest = (size, len(fixed) + fewest, sorted(fixed + free[:fewest]))
        if earliest >= (last.size, len(last.units), list(last.units)):
            lower[size] = np.inf
    return Node(node.fixed, node.free, lower)
