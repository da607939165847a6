"""How far a long search is from its proof: a bound that keeps rising, and the work that is left.

A depth-first tree closes the nodes near its root last, so its own bound hardly moves. A tree that
looks only for models some way better than the best one is far smaller, and finding none proves a
bound. A series of such trees, each a few times larger than the last, narrows the gap step by step.
Their growth also tells how large the whole tree is.
"""

import math
from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.tree import Tree

GROWTH = 3  # the aim for each round's work over the last one's
PATIENCE = 15  # a round that takes this many times the last one is given up for an easier one
STEEPENING = 1.5  # the growth is faster as the gap closes
QUICK_ROUND = 10**7  # the work of a round up to this says little about the next
SAMPLES = 32


class Ratchet:
    """Rounds of search under a rising ceiling."""

    def __init__(self, leaders: Leaders, gap: float, tree_under: Callable[[Floats], Tree]) -> None:
        self._leaders, self._tree_under = leaders, tree_under
        self.lower = np.zeros(len(leaders.cut))  # no model outside the leaders has a lower RSS
        self.work = self.nodes = 0
        self._rounds: list[tuple[float, int]] = []  # the gap that each proved, and its work
        self._abandoned = 0.0, 0  # the same for the last round that was given up
        self._gap, self._stride = gap, gap / 4
        self._best = leaders.best_score()
        self._tree: Tree | None = None

    @property
    def finished(self) -> bool:
        return self._gap <= 0

    @property
    def _aim(self) -> float:
        """The gap that this round is to prove."""
        return max(self._gap - self._stride, 0.0)

    def step(self) -> None:
        tree = self._tree = self._tree or self._next_tree()
        work, nodes = tree.work, tree.nodes
        tree.step()
        self.work += tree.work - work + 1
        self.nodes += tree.nodes - nodes
        last = self._rounds[-1][1] if self._rounds else 0
        if tree.finished:
            self.lower, self._tree = np.maximum(self.lower, tree.ceiling), None
            self._gap = self._aim
            self._rounds.append((self._gap, tree.work))
            growth = max(tree.work / max(last, QUICK_ROUND), 1.01)
            change = min(max(math.log(GROWTH) / math.log(growth), 0.4), 1.3)
            self._stride = min(self._stride * change, self._gap / 3 + self._stride / 4)
        elif tree.work > PATIENCE * max(last, QUICK_ROUND, self.work // (2 * PATIENCE)):
            self._abandoned = self._aim, tree.work
            self._tree, self._stride = None, self._stride / 3

    def _next_tree(self) -> Tree:
        leaders = self._leaders
        if not leaders.each_size and (gain := self._best - leaders.best_score()) > 0:
            self._rounds = [(gap - gain, work) for gap, work in self._rounds]
            self._abandoned = self._abandoned[0] - gain, self._abandoned[1]
            self._best, self._gap = leaders.best_score(), max(self._gap - gain, self._stride)
        best = np.array([leaders.best_score(size) for size in range(len(leaders.cut))])
        return self._tree_under(leaders.reach(best - self._aim))

    def proof_work(self) -> float | None:
        """The work of the whole tree, roughly, if enough rounds have ended to tell."""
        rounds = [(gap, max(work, QUICK_ROUND)) for gap, work in self._rounds]
        # A round that has not ended takes at least the work that it has had.
        unfinished = self._abandoned, (self._aim, self._tree.work if self._tree else 0)
        longer = [[one] for one in unfinished if rounds and one[1] > GROWTH * rounds[-1][1]]
        estimates = (self._extrapolated(rounds + more) for more in [[], *longer])
        return max(filter(None, estimates), default=None)

    def _extrapolated(self, rounds: list[tuple[float, int]]) -> float | None:
        while len(rounds) > 3 or (len(rounds) > 2 and rounds[1][1] == QUICK_ROUND):
            del rounds[0]
        if len(rounds) < 2:
            return None
        (wider, less), (gap, work) = rounds[0], rounds[-1]
        if work <= less or wider <= gap:
            return None
        first, last = self._leaders.first(0), self._leaders.last(0)
        rivals = last.score - first.score if first and last else 0.0
        steps = max(gap + rivals, 0.0) / (wider - gap)
        return work * math.exp(min(STEEPENING * steps * math.log(work / less), 600.0))


def models_to_list(catalogue: Catalogue, leaders: Leaders) -> float:
    """About how many admissible models are small enough, by Knuth's (1975) random paths.

    A path adds one unit at a time. A model can be reached from as many as it has units to drop.
    """
    problem, random = leaders.problem, np.random.default_rng(0)
    free = catalogue.searched.copy()
    free[list(problem.forced)] = False
    widths = np.bincount(catalogue.unit_of, minlength=len(free))
    room = np.full(SAMPLES, np.flatnonzero(leaders.cut > -np.inf)[-1] - widths[~free].sum())
    needs, widths = catalogue.needs[np.ix_(free, free)], widths[free]
    held, paths = np.zeros((SAMPLES, len(widths)), np.bool_), np.arange(SAMPLES)
    missing, dependants = np.tile(needs.sum(axis=1), (SAMPLES, 1)), np.zeros(held.shape, np.int64)
    weights, models = np.ones(SAMPLES), 1.0
    while models < 1e100:
        addable = ~held & (missing == 1) & (widths <= room[:, None])
        if not (weights := weights * addable.sum(axis=1)).any():
            break
        units = np.argmax(addable * (1 + random.random(held.shape)), axis=1)
        held[paths, units], room = True, room - widths[units]
        missing, dependants = missing - needs[:, units].T, dependants + needs[units]
        weights /= np.maximum((held & (dependants == 1)).sum(axis=1), 1)
        models += float(weights.mean())
    return models
