"""The exact search as a method."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lmpick.progress import roughly, status
from lmpick.search.criteria import Score
from lmpick.search.greedy import Rule, walk
from lmpick.search.methods.base import Method, Outcome, Task, per_size, ranked
from lmpick.search.problem import Problem, Subset, best_first, tie_width

FIRST_STEPS = 0.02  # seconds that stepwise gets even when the time is up
# Where there can be no proof:
EXTRA = 5  # the models that each search by least squares proposes, beyond those that are kept
WORK_ON_EACH = 1.0  # seconds of counted work


def _search(task: Task) -> Outcome:
    from lmpick.search import exact  # numba loads slowly

    problem, score, each_size = task.problem, task.score, task.options.each_size
    assert score is not None
    if problem.likelihood and (obstacle := problem.likelihood.obstacle):
        return _without_proof(task, obstacle)
    search = partial(exact.best_subsets, problem)
    if problem.likelihood:
        search = partial(exact.best_by_deviance, problem, *problem.likelihood.rows())
    with status() as show:
        proof = search(
            score,
            top=task.kept,
            each_size=each_size,
            time_limit=task.seconds,
            threads=task.threads,
            progress=lambda now: show(_progress_line(now.nodes, now.gap, now.seconds_to_proof)),
        )
    models, gap = list(proof.models), proof.gap
    if not proof.optimal:
        models = [*_steps_from(task, sorted(problem.forced)), *models]
    outcome = _outcome(task, models)
    if not each_size:
        gap = 0.0 if proof.optimal else max(outcome.chosen.score - proof.bound, 0.0)
    outcome = replace(outcome, optimal=proof.optimal, gap=gap, cut_short=not proof.optimal)
    return replace(outcome, settled=proof.settled, seconds_to_proof=proof.seconds_to_proof)


def _without_proof(task: Task, obstacle: str) -> Outcome:
    """Least squares on the working response proposes models, and each is fitted in earnest.

    That starts at the largest model, and goes on at the best until nothing better turns up.
    """
    from lmpick.search.exact import best_subsets

    problem, score, each_size = task.problem, task.score, task.options.each_size
    assert problem.likelihood is not None and score is not None
    largest = tuple(range(len(problem.units)))
    centre = largest if problem.df_residual(problem.measure(largest)[1]) > 0 else ()
    models = {(own := tuple(sorted(problem.forced))): _fitted(problem, score, [own], own)[0]}
    seen: set[tuple[int, ...]] = set()
    while centre not in seen and not (seen and time.time() >= task.stop_at):
        seen.add(centre)
        proof = best_subsets(
            problem.likelihood.working(centre),
            score,
            top=task.kept + (1 if each_size else EXTRA),
            each_size=each_size,
            time_limit=max(task.stop_at - time.time(), 0.0) / 2,
            threads=1,
            work_limit=WORK_ON_EACH,
        )
        fresh = [model.units for model in proof.models if model.units not in models]
        models |= {model.units: model for model in _fitted(problem, score, fresh, centre)}
        allowed = [model for model in models.values() if model.size <= problem.max_size]
        if (centre := best_first(allowed)[0].units) in seen:  # the quadratic may misjudge a step
            models |= {model.units: model for model in _steps_from(task, centre)}
            centre = best_first(m for m in models.values() if m.size <= problem.max_size)[0].units
    found = [m for m in models.values() if m.size <= problem.max_size and m.score < math.inf]
    outcome = replace(_outcome(task, found), gap=math.inf, cut_short=time.time() >= task.stop_at)
    return replace(outcome, settled=True, obstacle=obstacle)


def _fitted(
    problem: Problem, score: Score, models: list[tuple[int, ...]], near: tuple[int, ...]
) -> list[Subset]:
    assert problem.likelihood is not None
    subsets = []
    for units, deviance in zip(models, problem.likelihood(models, near).tolist(), strict=True):
        size = problem.measure(units)[1]
        width = tie_width(score.slope[size], deviance, score.logarithmic)
        subsets.append(Subset(units, size, deviance, float(score.score(deviance, size)), width))
    return subsets


def _steps_from(task: Task, start: Sequence[int]) -> list[Subset]:
    """The models on the path of stepwise selection."""
    stop_at = max(task.stop_at, time.time() + FIRST_STEPS)
    rule = Rule(task.score, adds=True, drops=not task.criterion.never_stops, stop_at=stop_at)
    path = [step.model for step in walk(task.problem, rule, start)]
    return [replace(m, units=tuple(sorted(m.units))) for m in path if m.score < math.inf]


def _outcome(task: Task, models: list[Subset]) -> Outcome:
    if not models:
        raise task.undefined()
    models = ranked(models)
    kept = per_size(models, task.kept) if task.options.each_size else tuple(models[: task.kept])
    return Outcome(task, models[0], kept)


def _progress_line(nodes: int, gap: float, seconds: float | None) -> str:
    outlook = "" if seconds is None else f", proof in {roughly(seconds)}"
    return f"Searching: {nodes:,} nodes, optimality gap {gap:.4g}{outlook}. Ctrl-C stops."


def _by_size(outcome: Outcome, largest: int) -> Outcome:
    problem = replace(outcome.task.problem, max_size=largest)
    return _search(outcome.task.on(problem, each_size=True, top=1))


METHODS = {"best": Method("Best subset", _search, _by_size, exact=True)}
