"""Forward, backward, stepwise and ranked searches: one loop, and the rule that picks its moves."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.distributions import f_log_p, f_test
from lmpick.search.criteria import Score
from lmpick.search.press import Press
from lmpick.search.problem import Problem, Subset, best_first, tie_width
from lmpick.search.workspace import Workspace, workspace

NEAR = 1e-9  # scores this close are handed to the rule for ties


@dataclass(frozen=True)
class Rule:
    """How moves are picked: by their `score`, or without one by F or χ² tests."""

    score: Score | None
    adds: bool
    drops: bool
    p_enter: float = 0.05
    p_remove: float = 0.05
    relentless: bool = False  # take the best move even if it makes things worse
    order: tuple[int, ...] | None = None  # drop in this order instead of the best first
    stop_at: float = math.inf  # by the wall clock
    looks_ahead: bool = False  # where no move helps, add a unit together with the one that it needs


@dataclass(frozen=True)
class Moves:
    """Every move open to one model, in the order written."""

    units: Ints
    adding: Bools
    rss: Floats
    size: Ints
    df: Ints
    f: Floats
    p: Floats
    score: Floats  # the criterion after the move, or else log p


@dataclass(frozen=True)
class Step:
    """A model on the path, with its units in the order of entry, and the moves open to it."""

    problem: Problem
    model: Subset
    moves: Moves
    taken: int | None  # the move that leads on, as a position in `moves`
    out_of_time: bool = False


def walk(
    problem: Problem,
    rule: Rule,
    start: Sequence[int],
    refresh: Callable[[Sequence[int]], Problem] | None = None,
) -> list[Step]:
    """The path from `start`. `refresh` gives the problem anew when a move may change the rows."""
    space = workspace(
        refresh(start) if refresh and len(start) < len(problem.units) else problem, start
    )
    path: list[Step] = []
    visited, planned = {frozenset(start)}, list[int]()
    needs = np.array(
        [(unit, need) for unit, needed in enumerate(problem.needs) for need in needed], dtype=int
    ).reshape(-1, 2)
    while True:
        members = tuple(space.members)
        score = _score(rule, members, space.rss, space.size)
        here = _subset(rule, members, space.size, space.rss, score)
        moves = _moves(space, rule, needs)
        if time.time() >= rule.stop_at and len(moves.units):
            return [*path, Step(space.problem, here, moves, None, out_of_time=True)]
        taken = _choose(space.problem, rule, here, moves)
        if taken is None and rule.looks_ahead and not planned:
            planned = _helpful_pair(space.problem, rule, here, moves)
        if planned:
            taken = moves.units.tolist().index(planned.pop(0))
        after = frozenset(members) ^ {-1 if taken is None else int(moves.units[taken])}
        if taken is None or after in visited:  # tests of unequal df could otherwise go round
            return [*path, Step(space.problem, here, moves, None)]
        visited.add(after)
        path.append(Step(space.problem, here, moves, taken))
        (space.add if moves.adding[taken] else space.drop)(int(moves.units[taken]))
        if refresh is not None:
            space = workspace(refresh(space.members), space.members)


def drop_order(problem: Problem, members: Sequence[int]) -> tuple[int, ...]:
    """The members from the least significant to the most, by their tests in this model.

    A margin is tested without its interactions, since with them the test depends on the coding.
    """
    space, idlers = workspace(problem, members), []
    # Terms that add no rank go first, the later before the earlier, and leave the rest testable.
    while True:
        units = np.array([u for u in space.members if u not in problem.forced], dtype=np.int64)
        rss, size = space.after_dropping(units)
        needed = set().union(*(problem.needs[unit] for unit in space.members))
        idle = [int(unit) for unit in units[size == space.size] if unit not in needed]
        if not idle:
            break
        idlers.append(max(idle))
        space.drop(idlers[-1])
    sum_sq, df = rss - space.rss, space.size - size
    for index, unit in enumerate(units):
        if unit in needed:
            lower = [other for other in space.members if unit not in problem.needs[other]]
            with_it = problem.deviance(lower)
            without = problem.deviance(other for other in lower if other != unit)
            sum_sq[index], df[index] = without[0] - with_it[0], with_it[1] - without[1]
    df_residual = problem.test_df(space.size)
    log_p = np.nan_to_num(f_log_p(*f_test(sum_sq, df, space.rss, df_residual), df, df_residual))
    return (*idlers, *units[np.lexsort((-units, -log_p))].tolist())


def _score(rule: Rule, units: Sequence[int], rss: float, size: int) -> float:
    if rule.score is None:
        return math.nan
    if rule.score.from_rows is not None:
        return rule.score.from_rows(units)
    return float(rule.score.score(rss, size))


def _moves(space: Workspace, rule: Rule, needs: Ints) -> Moves:
    problem, rss, size = space.problem, space.rss, space.size
    inside = np.zeros(len(problem.units), dtype=np.bool_)
    inside[space.members] = True
    may_add = ~inside & (rule.adds and rss > problem.exact_rss and size <= problem.max_size)
    may_add[needs[~inside[needs[:, 1]], 0]] = False
    may_drop = inside & (rule.drops or size > problem.max_size)
    may_drop[needs[inside[needs[:, 0]], 1]] = False
    may_drop[list(problem.forced)] = False

    new_rss, new_size = np.zeros(len(inside)), np.zeros(len(inside), dtype=np.int64)
    for mask, measure in [(may_add, space.after_adding), (may_drop, space.after_dropping)]:
        if mask.any():
            new_rss[mask], new_size[mask] = measure(np.flatnonzero(mask))
    units = np.flatnonzero(may_drop | (may_add & (new_size <= problem.max_size)))
    adding, new_rss, new_size = may_add[units], new_rss[units], new_size[units]

    df = np.abs(new_size - size)
    df_residual = problem.test_df(np.maximum(new_size, size))
    f, p = f_test(np.abs(new_rss - rss), df, np.minimum(new_rss, rss), df_residual)
    if rule.score is None:
        score = f_log_p(f, p, df, df_residual)
    elif (from_rows := rule.score.from_rows) is None:
        score = rule.score.score(new_rss, new_size)
    else:
        score = np.full(len(units), np.nan)
        if isinstance(from_rows, Press):
            single = (space.only_column[units] >= 0) & (df == 1)
            score[single] = from_rows.after_moving(space.kept, space.only_column[units[single]])
        for index in np.flatnonzero(np.isnan(score)):
            if time.time() < rule.stop_at:
                score[index] = from_rows(sorted({*space.members} ^ {int(units[index])}))
    return Moves(units, adding, new_rss, new_size, df, f, p, score)


def _choose(problem: Problem, rule: Rule, here: Subset, moves: Moves) -> int | None:
    adds = np.flatnonzero(moves.adding & (moves.df > 0))
    drops = np.flatnonzero(~moves.adding)
    if here.size > problem.max_size:
        rule = replace(rule, relentless=True)
    if rule.order is not None:
        position = dict(zip(moves.units[drops].tolist(), drops.tolist(), strict=True))
        return next((position[unit] for unit in rule.order if unit in position), None)
    if len(idle := drops[moves.df[drops] == 0]):
        return int(idle[-1])  # of terms that add no rank the later leaves, as it would be aliased

    if rule.score is None:
        if len(drops):
            worst = _first_least(drops, -moves.score[drops])
            if rule.relentless or moves.p[worst] > rule.p_remove:
                return worst
        if len(adds):
            best = _first_least(adds, moves.score[adds])
            # A term does not enter if it would leave at once.
            threshold = min(rule.p_enter, rule.p_remove) if rule.drops else rule.p_enter
            if rule.relentless or moves.p[best] < threshold:
                return best
        return None

    open_moves = np.sort(np.r_[adds, drops])
    if not len(open_moves):
        return None
    if np.isinf(moves.score[open_moves]).all():
        wanted = open_moves if rule.relentless else drops if math.isinf(here.score) else drops[:0]
        return _towards_a_score(rule.score, here, moves, wanted)
    near = _near_least(open_moves, moves.score[open_moves])
    # The single position stands in for the units, so that a tie goes to the term written first.
    rivals = [
        _subset(rule, (int(i),), int(moves.size[i]), moves.rss[i], moves.score[i]) for i in near
    ]
    best_move = best_first(rivals)[0]
    improves = best_first([replace(here, units=()), best_move])[0] is best_move
    return best_move.units[0] if improves or rule.relentless else None


def _helpful_pair(problem: Problem, rule: Rule, here: Subset, moves: Moves) -> list[int]:
    """A U shape has no straight part, so its curve could never follow its straight term in."""
    open_units, found = set(moves.units[moves.adding].tolist()), []
    for unit, needed in enumerate(problem.needs):
        if len(lacking := needed - {*here.units}) != 1 or not lacking <= open_units:
            continue
        units = (*here.units, *lacking, unit)
        (rss, size), first = problem.deviance(units), moves.rss[moves.units == min(lacking)][0]
        if not here.size < size <= problem.max_size or min(rss, first) <= problem.exact_rss:
            continue
        if rule.score is None:
            p = f_test(here.rss - rss, size - here.size, rss, problem.test_df(size))[1]
            found.append((float(p) - min(rule.p_enter, rule.p_remove), units[-2:]))
        else:
            found.append((_score(rule, sorted(units), rss, size) - here.score, units[-2:]))
    return list(min((own for own in found if own[0] < -NEAR), default=(0.0, ()))[1])


def _subset(rule: Rule, units: tuple[int, ...], size: int, rss: float, score: float) -> Subset:
    width, criterion = 0.0, rule.score
    if criterion is not None and math.isfinite(score):
        fit = score if criterion.from_rows else rss
        width = tie_width(criterion.slope[size], fit, criterion.logarithmic)
    return Subset(units, size, rss, score, width)


def _towards_a_score(criterion: Score, here: Subset, moves: Moves, among: Ints) -> int | None:
    """Where no move has a score: the one leaving fewest rows of leverage one, then least RSS."""

    def distance(position: int) -> tuple[int, float]:
        after, press = sorted({*here.units} ^ {int(moves.units[position])}), criterion.from_rows
        return press.unpredictable(after) if isinstance(press, Press) else 0, moves.rss[position]

    return min(map(int, among), key=distance, default=None)


def _near_least(positions: Ints, scores: Floats) -> Ints:
    near: Ints = positions[np.isclose(scores, scores.min(), rtol=NEAR, atol=NEAR)]
    return near


def _first_least(positions: Ints, scores: Floats) -> int:
    return int(_near_least(positions, scores)[0])
