"""The coefficients of every fold, down a grid of penalties.

Least squares needs only each fold's moments. The other families share each pass among the folds,
and keep a Hessian for as long as it serves, so that most passes are two matrix products. That
gives the few digits that a choice needs. The fit that is reported comes from the fitting loop.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.merging import ByKey
from lmpick.model.families.generalised import Generalised
from lmpick.model.loop import LEAST_WEIGHT
from lmpick.search.penalised.quadratic import working_set
from lmpick.search.penalised.squares import Squares
from lmpick.selection.penalised.folds import InnerFolds, Piece
from lmpick.selection.penalised.problem import Problem, Standard
from lmpick.validation.splits import Split

# From the next penalties, a line for each fold and penalty. All the rows come last, as one more.
Tracer = Callable[[Floats], Floats]

SETTLED = 1e-5  # of the deviance: what a last step may promise to gain
STALE = 0.05  # a step that promises this share of the one before calls for a new Hessian
SPARE = 60  # columns in a Hessian, besides those that are in the model
MOST_STEPS = 60  # at one penalty


def tracer(problem: Problem, folds: InnerFolds, mixture: float, start: Floats) -> Tracer:
    standards = [*folds.standards, problem.standard]
    if isinstance(problem.family, Generalised):
        tracers = [_Newton(standard, mixture, start) for standard in standards]
        return partial(_together, folds, problem.family, tracers)
    every = zip(standards, [*folds.moments(), problem.moments(start)], strict=True)
    quadratics = [(s.quadratic(m.squares), m.cross / s.weight) for s, m in every]
    last = [start] * len(standards)

    def trace(penalties: Floats) -> Floats:
        pairs = zip(quadratics, last, strict=True)
        lines = np.array([own.minima(cross, penalties, mixture, b) for (own, cross), b in pairs])
        last[:] = lines[:, -1]
        return lines

    return trace


@dataclass(frozen=True)
class _Question:
    line: Floats
    columns: Ints | None  # whose Hessian is wanted


@dataclass(frozen=True)
class _Answer:
    deviance: float
    score: Floats
    hessian: Squares | None

    def __add__(self, later: "_Answer") -> "_Answer":
        hessian = self.hessian and later.hessian and self.hessian + later.hessian
        return _Answer(self.deviance + later.deviance, self.score + later.score, hessian)


class _Newton:
    """One fold's proximal Newton method. It asks for its passes, so that all folds share them."""

    def __init__(self, standard: Standard, mixture: float, start: Floats) -> None:
        self.standard, self.mixture = standard, mixture
        self.line, self.deviance = start * (standard.scales > 0), np.inf
        self.pulls: Floats | None = None  # on each penalised coefficient, at `line`
        self.stale, self.gain = True, np.inf

    def down(self, penalties: Floats) -> Generator[_Question, _Answer, Floats]:
        found = np.zeros((len(penalties), len(self.line)))
        if self.pulls is None:
            self._accept(self.line, (yield _Question(self.line, None)))
            self.floor, trial = 1e-3 * self.deviance, self.line
        else:
            trial = self._minima(penalties[:1])[0]
        for place, penalty in enumerate(penalties):
            cost = partial(self.standard.penalty, penalty, self.mixture)
            for _ in range(MOST_STEPS):
                lacking = self.stale or self._lacks_columns(penalty)
                columns = self._columns(trial) if lacking else None
                answer = yield _Question(trial, columns)
                bound = (self.deviance + cost(self.line)) * (1 + 1e-9)
                if not answer.deviance + cost(trial) <= bound:
                    trial, self.stale = (trial + self.line) / 2, True
                    continue
                if columns is not None and answer.hessian is not None:
                    self.columns, self.hessian = columns, answer.hessian
                    self.quadratic = self.standard.quadratic(answer.hessian, columns)
                self._accept(trial, answer)
                trial, *following = self._minima(penalties[place : place + 2])
                gain, before = self._gain(trial), self.gain
                settled = gain <= SETTLED * max(self.deviance, self.floor)
                self.gain, self.stale = gain, gain > STALE * before and not (settled or lacking)
                if settled and not self._lacks_columns(penalty):
                    break
            else:
                trial, following = self.line, []
            found[place], trial = trial, (following or [trial])[0]
            self.gain = self._gain(trial)
        return found

    def _accept(self, line: Floats, answer: _Answer) -> None:
        self.line, self.deviance, self.score = line, answer.deviance, answer.score
        self.pulls = np.abs(answer.score) * self.standard.scales / self.standard.weight

    def _columns(self, trial: Floats) -> Ints:
        assert self.pulls is not None
        inside = (trial != 0) | (self.line != 0) | self.standard.layout.free
        return working_set(inside, self.pulls, SPARE if self.mixture else len(inside))

    def _lacks_columns(self, penalty: float) -> bool:
        assert self.pulls is not None
        pulled = self.pulls > penalty * self.mixture
        return bool(pulled.sum() > pulled[self.columns].sum())

    def _minima(self, penalties: Floats) -> Floats:
        own, found = self.line[self.columns], np.zeros((len(penalties), len(self.line)))
        cross = (self.score[self.columns] + self.hessian.times(own)) / self.standard.weight
        found[:, self.columns] = self.quadratic.minima(cross, penalties, self.mixture, own)
        return found

    def _gain(self, line: Floats) -> float:
        step = (line - self.line)[self.columns]
        return float(step @ self.hessian.times(step))


def _together(
    folds: InnerFolds, family: Generalised, tracers: list[_Newton], penalties: Floats
) -> Floats:
    runs = [tracer.down(penalties) for tracer in tracers]
    asked, found = {fold: next(run) for fold, run in enumerate(runs)}, {}
    while asked:
        for fold, answer in folds.total(
            partial(_answers, folds.split, family, asked)
        ).items.items():
            try:
                asked[fold] = runs[fold].send(answer)
            except StopIteration as end:
                found[fold] = end.value
                del asked[fold]
    return np.array([found[fold] for fold in range(len(runs))])


def _answers(
    split: Split, family: Generalised, asked: dict[int, _Question], piece: Piece
) -> ByKey[int, _Answer]:
    prior = np.array([split.trains(piece.folds, fold) for fold in asked]) * piece.weights
    eta = piece.linear_predictors(np.array([question.line for question in asked.values()]))
    with np.errstate(all="ignore"):  # a step that overflows is halved
        own = family.derivatives(piece.y, eta)
        weights = own.weight if own.curvature is None else own.curvature
        deviances = np.einsum("ij,ij->i", own.deviance, prior)
        scores, found = (own.score * prior) @ piece.x.T, {}
        for place, (fold, question) in enumerate(asked.items()):
            hessian = None
            if question.columns is not None:
                rows = piece.x.take(question.columns, axis=0)
                rows *= np.sqrt(np.maximum(weights[place], LEAST_WEIGHT) * prior[place])
                hessian = Squares.of(rows.T)
            found[fold] = _Answer(float(deviances[place]), scores[place], hessian)
    return ByKey(found)
