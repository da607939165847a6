"""The models that an average over a search's candidates needs."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp

from lmpick.arrays import Floats
from lmpick.search.admissible import MOST_MODELS, admissible, triangles
from lmpick.search.criteria import Score, score_for
from lmpick.search.methods import METHODS
from lmpick.search.problem import Problem, Subset
from lmpick.selection.subsets import SubsetResult
from lmpick.validation.schedule import Deadline

NEGLIGIBLE = 1e-3  # of the weight
HOPELESS = 0.999  # a bound that the last and slowest stage would not make useful
STAGES = (2**10, 2**13, MOST_MODELS)  # how many of the best models to search for
USUAL_WORK = 300_000  # rows times columns squared, past which a model counts as several
ITERATED_STAGES = (2**8, 2**11)  # the same where each model is fitted to the rows


@dataclass(frozen=True)
class Pool:
    models: list[Subset]  # with their scores by the weighing criterion
    left_out: float | None  # the most weight that all others could have; None if unknown
    found: bool  # they were found for the average, and are not just those that the search kept
    cut_short: bool = False  # by the time limit


def pool_of(choice: SubsetResult, name: str) -> Pool:
    search, task, kept = choice.search, choice.outcome.task, choice.outcome.models
    # With regained rows, the outcome's problem has the right rows but only the last columns.
    problem = replace(search.problem(), n=task.problem.n, max_size=task.problem.max_size)
    criterion = score_for(name, problem, candidates=search.candidates)
    # Where a model can be saturated, all the weight would go to such models.
    if (
        search.options.top
        or search.options.each_size
        or search.sample.regains
        or search.saturated(problem.max_size)
    ):
        models = [replace(m, score=float(criterion.score(m.rss, m.size))) for m in kept]
        known = search.criterion == name and choice.outcome.optimal and not search.options.each_size
        every = choice.outcome.optimal and not task.options.each_size and len(models) < task.kept
        return Pool(
            models,
            0.0 if every else _left_out(problem, criterion, models) if known else None,
            found=False,
        )

    rows, stages = (
        (problem.n, ITERATED_STAGES) if problem.likelihood else (len(problem.matrix), STAGES)
    )
    most = min(MOST_MODELS, stages[-1])
    listed = admissible(problem, most, lambda columns: max(1, rows * columns**2 / USUAL_WORK))
    if listed is not None:
        return Pool(_measured(problem, criterion, listed), 0.0, found=True)

    exact = next(method for method in METHODS.values() if method.exact)
    task = replace(task.on(problem, criterion=name), stop_at=math.inf)
    pool, deadline = None, Deadline.after(task.seconds)
    for top in stages:
        outcome = exact.search(replace(task.on(problem, top=top), seconds=deadline.share(1)))
        if not outcome.optimal:
            pool = pool or Pool(list(outcome.models), None, found=True)
            return replace(pool, cut_short=outcome.cut_short)
        models = list(outcome.models)
        left_out = _left_out(problem, criterion, models) if len(models) == top else 0.0
        pool = Pool(models, left_out, found=True)
        if left_out < NEGLIGIBLE or (top > stages[0] and left_out > HOPELESS):
            break
    assert pool is not None
    return pool


def _measured(problem: Problem, criterion: Score, listed: list[tuple[int, ...]]) -> list[Subset]:
    rss, sizes = np.zeros(len(listed)), np.zeros(len(listed), dtype=np.int64)
    for places, columns, uppers in triangles(problem, listed):
        rss[places], sizes[places] = uppers[:, -1, -1] ** 2, columns.shape[1]
    rss = problem.likelihood(listed) if problem.likelihood else np.maximum(rss, problem.exact_rss)
    return list(
        map(Subset, listed, sizes.tolist(), rss.tolist(), criterion.score(rss, sizes).tolist())
    )


def _left_out(problem: Problem, criterion: Score, best: list[Subset]) -> float:
    """A bound: no other model scores better than the last of the best, or fits better than all."""
    log_counts: Floats = np.full(problem.matrix.shape[1], -np.inf)  # of models, by their columns
    log_counts[len(problem.columns(problem.forced))] = 0.0
    for unit, own in enumerate(problem.units):
        if unit not in problem.forced:
            log_counts[len(own) :] = np.logaddexp(log_counts[len(own) :], log_counts[: -len(own)])
    rss, rank = problem.deviance(range(len(problem.units)))
    least_sizes = np.maximum(np.arange(len(log_counts)) - (len(log_counts) - 1 - rank), 0)
    scores = np.array([model.score for model in best])
    bounds = np.maximum(criterion.score(rss, least_sizes), scores.max())
    others = logsumexp((log_counts - bounds / 2)[least_sizes <= problem.max_size])
    return float(expit(others - logsumexp(-scores / 2)))
