"""The problem as the search sees it: without the units and columns that can add nothing.

A model with a redundant unit ties with the same model without it, and ranks behind. So does a
model that uses the later of two twins. The search leaves such models out, which keeps ties from
multiplying, and `restore_redundant` derives them from the leaders at the end.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.search.exact.leaders import Leaders
from lmpick.search.problem import Problem

# What is left of a column below this share of its floor is rounding. Anything longer counts as a
# direction in the bounds, even if not in the rank, since a smaller model may depend on it.
NOISE = 1e-2


@dataclass(frozen=True)
class Catalogue:
    matrix: Floats  # the useful columns, unit by unit, then the response
    columns: Ints  # where each is in the problem
    floors: Floats
    unit_of: Ints  # by column
    needs: Bools  # needs[u, v]: u is v, or requires it
    searched: Bools  # by unit
    twins: dict[int, list[int]]  # the later units that can stand in for a searched one


def catalogue_of(problem: Problem) -> Catalogue:
    count = len(problem.units)
    needs = np.eye(count, dtype=np.bool_)
    for unit, required in enumerate(problem.needs):
        if required:
            needs[unit, list(required)] = True
    lengths = np.sqrt(np.einsum("ij,ij->j", problem.matrix, problem.matrix))
    long_enough = (lengths[:-1] > problem.floors).tolist()
    useful = [_useful_columns(problem, unit, long_enough) for unit in range(count)]

    searched = np.array([bool(columns) for columns in useful], dtype=np.bool_)
    searched[list(problem.forced)] = True
    searched = needs[searched].sum(axis=0) > 0
    unneeded = np.flatnonzero(needs.sum(axis=0) == 1).tolist()
    loose = [unit for unit in unneeded if useful[unit] and unit not in problem.forced]
    twins = _twins(problem, loose, useful, lengths)
    searched[[later for group in twins.values() for later in group]] = False

    units = np.flatnonzero(searched).tolist()
    columns = [column for unit in units for column in useful[unit]]
    return Catalogue(
        matrix=np.asfortranarray(problem.matrix[:, [*columns, -1]]),
        columns=np.array(columns, dtype=np.int64),
        floors=np.maximum(problem.floors[columns], 1e-15),
        unit_of=np.array([unit for unit in units for _ in useful[unit]], dtype=np.int64),
        needs=needs,
        searched=searched,
        twins=twins,
    )


def _useful_columns(problem: Problem, unit: int, long_enough: list[bool]) -> list[int]:
    """A unit's columns, less those that the rest of it and the units it needs already span."""
    own = [column for column in problem.units[unit] if long_enough[column]]
    if len(own) < 2 and not problem.needs[unit]:
        return own
    given = [c for c in problem.columns(sorted(problem.needs[unit])) if long_enough[c]]
    columns = given + own
    if not own:
        return own
    kept = echelon(problem.matrix[:, columns], NOISE * problem.floors[columns]).kept
    return [columns[place] for place in kept.tolist() if place >= len(given)]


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
            and echelon(problem.matrix[:, columns], NOISE * problem.floors[columns]).rank
            == len(useful[one])
        )

    groups: list[list[int]] = []
    run_start, previous = 0, -1.0
    for length, unit in sorted((shadow(unit), unit) for unit in loose):
        if length - previous > 1e-9:
            run_start = len(groups)
        previous = length
        group = next((group for group in groups[run_start:] if same(group[0], unit)), None)
        if group is None:
            groups.append([unit])
        else:
            group.append(unit)
    return {min(group): sorted(group)[1:] for group in groups if len(group) > 1}


def restore_redundant(problem: Problem, catalogue: Catalogue, leaders: Leaders) -> None:
    """Offer the models that tie with a leader by holding a redundant unit or a later twin."""
    expanded: set[tuple[int, ...]] = set()
    while waiting := [
        model
        for model in leaders.models()
        if model.units not in expanded and model is not leaders.last(model.size)
    ]:
        units = waiting[0].units
        expanded.add(units)
        for neighbour in _same_span(problem, catalogue, set(units)):
            leaders.offer(neighbour)


def _same_span(problem: Problem, catalogue: Catalogue, model: set[int]) -> Iterator[set[int]]:
    for first in model & catalogue.twins.keys():
        yield from (model - {first} | {later} for later in catalogue.twins[first])
    held = problem.columns(sorted(model))
    reduced = echelon(np.hstack([problem.matrix[:, held], problem.matrix]), problem.floors[held])
    left = np.linalg.norm(reduced.rotated[reduced.rank :, len(held) : -1], axis=0)
    spanned = (left <= problem.floors).tolist()
    for unit, columns in enumerate(problem.units):
        if unit not in model and problem.needs[unit] <= model and all(spanned[c] for c in columns):
            yield model | {unit}
