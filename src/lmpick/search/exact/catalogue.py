"""The problem as the search sees it: without the units and columns that can add nothing.

A model that uses the later of two twins ties with the one that uses the earlier, and ranks behind.
The search leaves such models out, which keeps ties from multiplying, and `twin_models` derives
them from the leaders at the end.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.problem import Problem

# What is left of a column below this share of its rank tolerance is rounding. Anything longer
# counts as a direction in the bounds, even if not in the rank: a smaller model may depend on it.
NOISE = 1e-2
MOST_NOISE = 8  # how far a combination of columns may raise that share
MOST_WEIGHT = 300  # a combination of columns with larger weights would lose too many digits


@dataclass(frozen=True)
class Catalogue:
    """Each column is what the units that it needs and its own unit's earlier columns leave of it.

    That changes the span of no admissible model, and makes the columns far less alike.
    """

    matrix: Floats  # the useful columns, unit by unit and the needed first, then the response
    columns: Ints  # where each is in the problem
    noise: Floats  # what is left of a column is rounding if it is shorter than this
    tolerances: Floats  # the problem's, raised to allow for the change of columns
    stretch: float  # how much worse the problem's own columns can be conditioned
    unit_of: Ints  # by column
    needs: Bools  # needs[u, v]: u is v, or requires it
    searched: Bools  # by unit
    twins: dict[int, list[int]]  # the later units that can stand in for a searched one
    projections: list["_Projection"]

    def recombine(self, columns: Floats) -> Floats:
        """From the problem's columns on any rows, each as a row of a table, these columns."""
        if not self.projections and np.array_equal(self.columns, np.arange(len(columns))):
            return columns
        result = columns.copy()
        for sources, own, weights in self.projections:
            result[own] = weights.T @ columns[sources]
        return result[self.columns]

    def closure(self, units: Ints) -> Bools:
        """These units and all that they need."""
        return np.asarray(self.needs[units].any(axis=0))


def catalogue_of(problem: Problem) -> Catalogue:
    count = len(problem.units)
    needs = np.eye(count, dtype=np.bool_)
    for unit, required in enumerate(problem.needs):
        if required:
            needs[unit, list(required)] = True
    order = sorted(range(count), key=lambda unit: len(problem.needs[unit]))
    lengths = np.sqrt(np.einsum("ij,ij->j", problem.matrix, problem.matrix))
    long_enough = (lengths[:-1] > problem.tolerances).tolist()
    useful = [[column for column in unit if long_enough[column]] for unit in problem.units]
    projections = []
    for unit in order:
        given = [column for other in sorted(problem.needs[unit]) for column in useful[other]]
        if useful[unit] and len(given) + len(useful[unit]) > 1:
            sources, useful[unit], weights = _own_parts(problem, given, useful[unit])
            projections.append((sources, useful[unit], weights))

    searched = np.array([bool(columns) for columns in useful], dtype=np.bool_)
    searched[list(problem.forced)] = True
    searched = needs[searched].sum(axis=0) > 0
    unneeded = np.flatnonzero(needs.sum(axis=0) == 1).tolist()
    loose = [unit for unit in unneeded if useful[unit] and unit not in problem.forced]
    twins = _twins(problem, loose, useful, lengths)
    searched[[later for group in twins.values() for later in group]] = False

    units = [unit for unit in order if searched[unit]]
    columns = [column for unit in units for column in useful[unit]]
    tolerances = np.maximum(problem.tolerances, 1e-15)
    matrix, raised = _recombined(problem.matrix, tolerances, projections)
    return Catalogue(
        matrix=np.asfortranarray(matrix[:, [*columns, -1]]),
        columns=np.array(columns, dtype=np.int64),
        noise=NOISE * np.minimum(raised, MOST_NOISE * tolerances)[columns],
        tolerances=raised[columns],
        stretch=float((raised / tolerances).max(initial=1.0)),
        unit_of=np.array([unit for unit in units for _ in useful[unit]], dtype=np.int64),
        needs=needs,
        searched=searched,
        twins=twins,
        projections=projections,
    )


# New columns as combinations of the problem's: the sources, the columns replaced, the weights.
_Projection = tuple[Ints, list[int], Floats]


def _own_parts(problem: Problem, given: list[int], own: list[int]) -> _Projection:
    """How to make, of those `own` columns that add anything, the parts that they add."""
    columns = np.array(given + own)
    reduced = echelon(problem.matrix[:, columns], NOISE * problem.tolerances[columns])
    adding, triangle = reduced.kept >= len(given), reduced.triangle
    weights = (invert(triangle) * triangle.diagonal())[:, adding]
    if np.abs(weights).sum(axis=0).max(initial=0.0) > MOST_WEIGHT:
        weights = np.eye(reduced.rank)[:, adding]
    return columns[reduced.kept], columns[reduced.kept[adding]].tolist(), weights


def _recombined(
    matrix: Floats, tolerances: Floats, projections: list[_Projection]
) -> tuple[Floats, Floats]:
    """The new columns, and tolerances high enough that a set clear of them was clear of the old.

    The tolerances follow from Schur's test for the norm of the weights.
    """
    result = matrix.copy() if projections else matrix
    raised = tolerances.copy()
    demand = np.ones_like(tolerances)
    for sources, own, weights in projections:
        result[:, own] = matrix[:, sources] @ weights
        shares = tolerances[sources, None] * np.abs(weights)
        raised[own] = shares.sum(axis=0)
        demand[sources] += (shares / raised[own]).sum(axis=1)
    scales = demand.copy()
    for sources, own, _ in projections:
        scales[own] = demand[sources].max(initial=1.0)
    return result, raised * np.sqrt(scales)


def _twins(
    problem: Problem, loose: list[int], useful: list[list[int]], lengths: Floats
) -> dict[int, list[int]]:
    """Units with the same span and needs. Twins project any vector alike, so sorting finds them."""
    probe = np.cos(np.arange(1.0, len(problem.matrix) + 1) ** 2)
    probe /= max(float(np.linalg.norm(probe)), 1.0)
    along = (np.abs(probe @ problem.matrix) / np.maximum(lengths, 1e-300)).tolist()

    def shadow(unit: int) -> float:
        if len(useful[unit]) == 1:
            return float(along[useful[unit][0]])
        return float(np.linalg.norm(probe @ np.linalg.qr(problem.matrix[:, useful[unit]])[0]))

    def same(one: int, other: int) -> bool:
        columns = useful[one] + useful[other]
        return (
            problem.needs[one] == problem.needs[other]
            and len(useful[one]) == len(useful[other])
            and problem.measure([one])[1] == problem.measure([other])[1]
            and echelon(problem.matrix[:, columns], NOISE * problem.tolerances[columns]).rank
            == len(useful[one])
        )

    groups: list[list[int]] = []
    run_start, previous = 0, -1.0
    widths = Counter(len(useful[unit]) for unit in loose)
    alike = [unit for unit in loose if widths[len(useful[unit])] > 1]
    for length, unit in sorted((shadow(unit), unit) for unit in alike):
        if length - previous > 1e-9:
            run_start = len(groups)
        previous = length
        group = next((group for group in groups[run_start:] if same(group[0], unit)), None)
        if group is None:
            groups.append([unit])
        else:
            group.append(unit)
    return {min(group): sorted(group)[1:] for group in groups if len(group) > 1}


def twin_models(catalogue: Catalogue, units: tuple[int, ...]) -> Iterator[set[int]]:
    """The models that tie with this one by holding a later twin in place of one unit."""
    model = set(units)
    for first in sorted(model & catalogue.twins.keys(), reverse=True):
        yield from (model - {first} | {later} for later in catalogue.twins[first])
