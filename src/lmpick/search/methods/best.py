"""The exact search as a method."""

import math
import time
from dataclasses import replace

from lmpick.progress import roughly, status
from lmpick.search.greedy import Rule, walk
from lmpick.search.methods.base import Method, Outcome, Task, per_size, ranked
from lmpick.search.methods.steps import METHODS as STEPS

FIRST_STEPS = 0.02  # seconds that stepwise gets even when the time is up


def _search(task: Task) -> Outcome:
    from lmpick.search.exact import best_subsets  # numba loads slowly

    problem, score, each_size = task.problem, task.score, task.options.each_size
    assert score is not None
    if problem.likelihood:
        stepwise = STEPS["stepwise"].search(replace(task, start=tuple(sorted(problem.forced))))
        return replace(stepwise, path=(), gap=math.inf)
    with status() as show:
        proof = best_subsets(
            problem,
            score,
            top=task.kept,
            each_size=each_size,
            time_limit=task.seconds,
            threads=task.threads,
            progress=lambda now: show(_progress_line(now.nodes, now.gap, now.seconds_to_proof)),
        )
    models, gap = list(proof.models), proof.gap
    if not proof.optimal:
        stop_at = max(task.stop_at, time.time() + FIRST_STEPS)
        rule = Rule(score, adds=True, drops=not task.criterion.never_stops, stop_at=stop_at)
        path = [step.model for step in walk(problem, rule, sorted(problem.forced))]
        models += [replace(m, units=tuple(sorted(m.units))) for m in path if m.score < math.inf]
    if not models:
        raise task.undefined()
    models = ranked(models)
    if each_size:
        kept = per_size(models, task.kept)
    else:
        kept = tuple(models[: task.kept])
        gap = 0.0 if proof.optimal else max(models[0].score - proof.bound, 0.0)
    outcome = Outcome(task, models[0], kept, (), proof.optimal, gap, cut_short=not proof.optimal)
    return replace(outcome, settled=proof.settled, seconds_to_proof=proof.seconds_to_proof)


def _progress_line(nodes: int, gap: float, seconds: float | None) -> str:
    outlook = "" if seconds is None else f", proof in {roughly(seconds)}"
    return f"Searching: {nodes:,} nodes, optimality gap {gap:.4g}{outlook}. Ctrl-C stops."


def _by_size(outcome: Outcome, largest: int) -> Outcome:
    problem = replace(outcome.task.problem, max_size=largest)
    return _search(outcome.task.on(problem, each_size=True, top=1))


METHODS = {"best": Method("Best subset", _search, _by_size, exact=True)}
