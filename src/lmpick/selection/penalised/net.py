"""The lasso, ridge regression and the elastic net, with the penalty by cross-validation."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.model.measures import Tally
from lmpick.model.sample import Sample
from lmpick.selection.penalised.folds import InnerFolds
from lmpick.selection.penalised.problem import Problem, pull, way_to
from lmpick.selection.penalised.tracing import tracer
from lmpick.tables import table
from lmpick.validation.procedure import Chosen, Path, Procedure
from lmpick.validation.scoring import averaged, measured

PER_DECADE = 15  # penalties for each factor of ten
DECADES = 6  # the most that the grid falls, from the lasso's largest penalty
# Of the held-out loss: a gain this small in half a decade ends the grid. What lies beyond such a
# plateau comes from nearly dependent columns, and predicts wildly where their relation fails.
FLAT = 1e-3


@dataclass(frozen=True)
class Tuning:
    """The held-out loss down the grid, and the coefficients of all the rows."""

    table: pl.DataFrame  # `penalty`, `size`, then the family's first measure and its standard error
    lines: Floats  # to a few digits
    least: int
    chosen: int


@dataclass(frozen=True)
class Shrunk:
    problem: Problem  # with the family's own parameters estimated
    line: Floats
    penalty: float | None
    tuning: Tuning | None = None
    by_fold: Floats | None = None  # the line of each inner fold

    def chosen(self) -> Chosen:
        return Chosen(self.problem.standard.layout.fitted(self.problem.sample, self.line))


@dataclass(frozen=True)
class Shrinkage(Procedure):
    forced: tuple[int, ...] = ()  # the terms that are not penalised
    folds: int | None = None
    seed: int = 0

    @property
    def needs_rows(self) -> bool:
        return True

    @abstractmethod
    def shrunk(self, problem: Problem, folds: InnerFolds | None, *, by_fold: bool) -> Shrunk:
        """There are folds if it needs rows, or if each fold's coefficients are wanted."""

    def inner_folds(self, sample: Sample, blocks: list[Block] | None = None) -> InnerFolds:
        return InnerFolds.of(sample, self.forced, self.folds, self.seed, blocks)

    def choose(self, sample: Sample, seconds: float | None) -> Chosen:
        problem = Problem.of(sample, self.forced)
        folds = self.inner_folds(sample) if self.needs_rows else None
        with sample.blas():
            return self.shrunk(problem, folds, by_fold=False).chosen()


@dataclass(frozen=True)
class ElasticNet(Shrinkage):
    mixture: float = 1.0
    penalty: float | None = None  # None leaves it to cross-validation
    one_standard_error: bool = False
    rows: int | None = None  # for which the penalty is meant; with others it goes as 1 / √rows
    grid: tuple[float, ...] = field(default=(), repr=False)  # of the path; by default the sample's

    @property
    def needs_rows(self) -> bool:
        return self.penalty is None

    def shrunk(self, problem: Problem, folds: InnerFolds | None, *, by_fold: bool) -> Shrunk:
        start, mixture = problem.unpenalised(), self.mixture
        if self.penalty is None:
            assert folds is not None
            found = self._tuned(problem, folds, start)
            # The folds must be compared under the family's own parameters, which the fit gives.
            same = found.problem.family == problem.family
            return found if same else self._tuned(found.problem, folds, found.problem.unpenalised())
        penalty = self.penalty * ((self.rows or problem.sample.n) / problem.sample.n) ** 0.5
        line, problem = problem.fit(penalty, mixture, start)
        if not by_fold:
            return Shrunk(problem, line, penalty)
        assert folds is not None
        lines = tracer(problem, folds, mixture, line)(way_to(penalty, mixture, 0.0))
        return Shrunk(problem, line, penalty, by_fold=lines[:-1, -1])

    def path(self, sample: Sample, seconds: float | None) -> Path:
        problem, grid = Problem.of(sample, self.forced), self.for_folds_of(sample).grid
        with sample.blas():
            lines = self.lines(problem, np.array(grid))
        fits = [problem.standard.layout.fitted(sample, line) for line in lines]
        return Path([-penalty for penalty in grid], fits, pl.Series("penalty", grid))

    def for_folds_of(self, sample: Sample) -> Self:
        if self.grid:
            return self
        problem = Problem.of(sample, self.forced)
        penalties, fewest = self._grid(problem, problem.unpenalised())
        return replace(self, grid=tuple(penalties[:fewest].tolist()))

    def lines(self, problem: Problem, penalties: Floats) -> Floats:
        """The exact coefficients at each of these falling penalties."""
        lines, standard = [problem.unpenalised()], problem.standard
        if problem.family.is_linear:
            moments = problem.moments(lines[0])
            quadratic, cross = standard.quadratic(moments.squares), moments.cross / standard.weight
            thrice = np.repeat(penalties, 3)  # so that the solver's tether goes slack
            return quadratic.minima(cross, thrice, self.mixture, lines[0])[2::3]
        for penalty in penalties:
            line, problem = problem.fit(penalty, self.mixture, lines[-1])
            lines.append(line)
        return np.array(lines[1:])

    def _grid(self, problem: Problem, start: Floats) -> tuple[Floats, int]:
        """The penalties, and how many of them are tried whatever the folds say."""
        standard, moments = problem.standard, problem.moments(start)
        quadratic = standard.quadratic(moments.squares)
        count, units, tops = len(quadratic.penalised), [], []
        # The lasso's part is in the units of the response, and the ridge's in those of the Hessian.
        # Either can shrink everything away, and both must fall to nearly nothing.
        if self.mixture:
            units += [(1 + 1e-7) * pull(quadratic, moments.cross / standard.weight) or 1.0]
            tops += [units[-1] / max(self.mixture, 1e-3)]
        if share := 1 - self.mixture:
            mean = float(moments.squares.among(np.zeros(1, np.int64))[0, 0]) / standard.weight
            units += [mean / share]
            tops += [100 * units[-1] * max(count, 1)]  # the Hessian's trace is the count times that
        unit, top = min(units), min(tops)
        above, tall = np.log10(top / unit), problem.family.is_linear and count < standard.n
        steps = np.arange(round(PER_DECADE * (above + DECADES)) + 1)
        return top * 0.1 ** (steps / PER_DECADE), round(PER_DECADE * (above + 2 + 2 * tall)) + 1

    def _tuned(self, problem: Problem, folds: InnerFolds, start: Floats) -> Shrunk:
        """The grid goes on for as long as the held-out loss still falls."""
        (penalties, fewest), trace = (
            self._grid(problem, start),
            tracer(problem, folds, self.mixture, start),
        )
        family, half = problem.family, PER_DECADE // 2 + 1
        measure, pieces, tallies = family.measures[0], [], list[Tally]()
        for some in np.split(penalties, range(fewest, len(penalties), half)):
            pieces.append(trace(some))
            tallies.append(folds.score(family, pieces[-1][:-1]))
            loss, std_error = np.hstack([averaged(measure, [tally]) for tally in tallies])
            if not loss[-half:].min() < (1 - FLAT) * loss[:-half].min():
                break
        lines, least = np.concatenate(pieces, axis=1), int(np.argmin(loss))
        reach = loss[least] * (1 + 1e-9) + self.one_standard_error * std_error[least]
        place = int(np.argmax(loss <= reach))
        least = least if self.one_standard_error else place
        shown = np.hstack([measured(measure, [tally]) for tally in tallies])
        penalty = float(penalties[place])
        line, problem = problem.fit(penalty, self.mixture, lines[-1, place])
        lines[-1, place] = line
        columns = {
            "penalty": penalties[: len(loss)],
            "size": np.count_nonzero(lines[-1, :, 1:], axis=1),
        }
        columns |= {measure.name: shown[0], f"{measure.name}_se": shown[1]}
        tuning = Tuning(table(columns), lines[-1].copy(), least, place)
        return Shrunk(problem, line, penalty, tuning, lines[:-1, place])
