"""Open nodes of the search on a deviance, and how one is loaded for the kernel."""

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.exact.branches import (
    Branch,
    Projection,
    Subtree,
    conditioning,
    project,
    split,
    without_lost_ties,
)
from lmpick.search.exact.compiled import aligned, padded
from lmpick.search.exact.descent import Descent
from lmpick.search.exact.glm.leaders import SEPARATED, DevianceLeaders
from lmpick.search.exact.glm.proposals import Proposals
from lmpick.search.exact.glm.workspace import Workspace, combine, kernel, workspace_bytes
from lmpick.search.exact.kernel import layout as tree_layout
from lmpick.search.exact.kernel.glm import layout
from lmpick.search.exact.kernel.layout import Record
from lmpick.search.exact.leaders import EPSILON
from lmpick.search.exact.tree import FEWEST_LEVELS, Engine, Proposer
from lmpick.search.problem import TIE

# A column that is fixed with less than this left of it is made orthogonal to the others, in a new
# subtree. So is one that comes within the second of its rank tolerance, where its rank is in doubt.
COLLINEAR, DOUBTFUL = 1e-4, 1e4
NEGLIGIBLE = 1e-4  # the deviance of a row that the bounds set aside, at most


class Deviance(Engine):
    """The search by the deviance of a logistic or count model."""

    leaders: DevianceLeaders
    # Its nodes are dear, so a good model spares more.
    fewest_columns, fewest_units, local_share = 12, 10, 1 / 5

    def __init__(self, leaders: DevianceLeaders, eager: bool) -> None:
        super().__init__(leaders, eager)
        self.columns = self.catalogue.recombine(leaders.columns)

    def level_bytes(self, columns: int) -> int:
        # Threads may together take as much again as the rows, which are held several times over.
        n = self.leaders.problem.n
        return min(workspace_bytes(n, columns), 2**26) // FEWEST_LEVELS

    def opening_work(self, columns: int) -> int:
        return 600_000 + columns**3 // 5 + self.leaders.problem.n * columns * (columns + 30) // 8

    @property
    def short_work(self) -> int:
        return 3 * self.opening_work(len(self.columns))

    @property
    def work_per_model(self) -> int:
        return 10_000 + 30 * self.leaders.problem.n

    def proposer(self) -> Proposer:
        return Proposals(self.catalogue, self.leaders, self.columns)

    def open(self, branch: Branch, ceiling: Floats, stack_bytes: int) -> Descent | list[Branch]:
        catalogue, leaders = self.catalogue, self.leaders
        part = project(branch, catalogue)
        rank, count = len(part.fixed_columns), len(part.free_columns)
        reduced = echelon(part.rest[:, :-1], catalogue.noise[part.free_columns])
        _, condition, shortfall = conditioning(part, None)
        lower = branch.lower.copy()
        lower[: max(rank - shortfall, 0)] = lower[rank + reduced.rank + 1 :] = np.inf
        if (lower[: rank + 1] < leaders.cut[: rank + 1]).any():
            leaders.offer(np.flatnonzero(branch.fixed).tolist())
        branch = Branch(branch.fixed, catalogue.closure(part.unit_of) & branch.free, lower)
        live = branch.live(np.minimum(leaders.cut, ceiling))
        if not len(live) or not count:
            return []
        if len(tied := self.tied_sizes(live)) > 1:
            return self._among_ties(branch, part, tied)
        lengths = np.linalg.norm(part.rest[:, :-1], axis=0)
        if (doubtful := lengths < DOUBTFUL * part.tolerances[rank:]).any():
            return split(branch, catalogue, int(part.unit_of[np.argmax(doubtful)]))
        clear = reduced.rank == count and conditioning(part, reduced.triangle)[2] == 0
        columns = part.fixed_columns, part.free_columns, part.unit_of
        tree = Subtree(branch, *columns, np.inf, 8 * EPSILON * condition, shortfall)
        return DevianceDescent(tree, part, self, ceiling, clear)

    def tied_sizes(self, sizes: Ints) -> Ints:
        """Those at which the leaders all fit as well as any model can."""
        least = self.leaders.problem.exact_rss
        return sizes[self.leaders.cut[sizes] <= least * (1 + 10 * TIE) + SEPARATED]

    def _among_ties(self, branch: Branch, part: Projection, tied: Ints) -> list[Branch]:
        """Where the best fits tie the earliest units win, so they are tried first."""
        leaders, apart = self.leaders, np.ones(len(branch.lower), np.bool_)
        apart[tied] = False
        others = Branch(branch.fixed, branch.free, np.where(apart, branch.lower, np.inf))
        widths = np.bincount(part.unit_of, minlength=len(branch.free))
        branch = Branch(branch.fixed, branch.free, np.where(apart, np.inf, branch.lower))
        branch = without_lost_ties(branch, leaders, widths, len(part.fixed_columns))
        every = tuple(np.flatnonzero(branch.fixed | branch.free).tolist())
        if not len(branch.live(leaders.cut)) or leaders.measure(every)[0] > leaders.cut[tied].max():
            return [others]
        return [others, *split(branch, self.catalogue, int(np.argmax(branch.free)))]


class DevianceDescent(Descent):
    def __init__(
        self, tree: Subtree, part: Projection, engine: Deviance, ceiling: Floats, independent: bool
    ) -> None:
        leaders, catalogue = engine.leaders, engine.catalogue
        super().__init__(tree, catalogue, leaders, ceiling, independent, engine.eager)
        self._engine, self._kernel = engine, kernel()
        problem, loss = leaders.problem, leaders.loss
        rank, count = len(part.fixed_columns), len(part.free_columns)
        base = problem.intercept + rank
        space = Workspace(loss, base + count, leaders.intercept, layout.SQUARES)
        self.stack_bytes = workspace_bytes(problem.n, base + count)

        # The fixed columns are made orthonormal, and the free ones orthogonal to them.
        lengths = np.linalg.norm(part.rest[:, :-1], axis=0)
        weights = np.diag(np.append(np.ones(rank), 1 / lengths))
        inverse = invert(part.top[:, :rank])
        weights[:rank] = np.hstack([inverse, -inverse @ part.top[:, rank:] / lengths])
        chosen, free = np.append(part.fixed_columns, part.free_columns), space.columns[base:]
        combine(weights.T, engine.columns, chosen, space.columns[problem.intercept :])
        vectors = aligned(count + len(self._levels), padded(len(part.rest)))
        vectors[:count, : len(part.rest)] = (part.rest[:, :-1] / lengths).T

        fit, notes = space.fit, self._notes[0]
        fit["base"], fit["links"] = base, self._links.shape[1]
        fit["column_error"] = tree.length_error / lengths.min()
        fit["cold_deviance"] = leaders.cold_deviance * (1 + 1e-9)
        fit["negligible"] = NEGLIGIBLE * min(3 * leaders.cold_deviance / problem.n, 1.0)
        self._task["rows"] = len(part.rest)
        notes[tree_layout.NOISE, :count] /= lengths
        nearest = DOUBTFUL * part.tolerances[rank:] / lengths
        notes[tree_layout.TOLERANCE, :count] = np.maximum(nearest, COLLINEAR)
        space.places[layout.COLUMN_NOISE, :base] = 1e-11
        space.places[layout.COLUMN_NOISE, base : base + count] = (
            10 * notes[tree_layout.NOISE, :count]
        )
        weights, residuals = loss.working(loss.offset + (leaders.intercept or 0.0))
        alone = (free @ residuals) ** 2 / (weights.mean() + 1e-300)  # it only parts ties
        widths = np.bincount(part.unit_of)[part.unit_of]
        notes[layout.PRIOR, :count] = leaders.costs[part.unit_of] / widths + 1e-3 * alone

        root: Record = self._levels[0]
        root["form"], root["stride"] = tree_layout.TWO_SIDED, space.stride
        root["worth_fitting"] = max(problem.n - base - 1, 0)
        self.unbounded = count > root["worth_fitting"]
        starts = aligned(len(self._levels), space.stride)
        starts[0, 0] = fit["intercept"]
        tables = self._shared, starts, self._notes.reshape(-1, notes.shape[1]), self._links, vectors
        self._arguments = self._tasks, self._levels, *space.tables, *tables

    def _explore(self) -> None:
        self._kernel(*self._arguments, self._found, self._records, self._catalogue.needs)

    def collect(self, work: int) -> tuple[int, int]:
        done = super().collect(work)
        sizes = self._tree.branch.live(self._leaders.cut)
        if self._task["depth"] >= 0 and len(self._engine.tied_sizes(sizes)) > 1:
            self._task["stuck"] = tree_layout.FULL  # the kernel knows no rule for ties
        return done
