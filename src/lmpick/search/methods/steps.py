"""The methods that move one term at a time."""

import math
from dataclasses import replace
from functools import partial

from lmpick.errors import OptionError
from lmpick.search.greedy import Rule, Step, drop_order, walk
from lmpick.search.methods.base import Method, Outcome, Task, per_size, ranked
from lmpick.search.problem import best_first


def _search(task: Task, *, adds: bool, drops: bool, in_fixed_order: bool = False) -> Outcome:
    problem, relentless = task.problem, task.criterion.never_stops
    order = drop_order(problem, task.start) if in_fixed_order else None
    drops = drops and not (adds and relentless)
    rule = Rule(task.score, adds, drops, *task.options.thresholds, relentless, order, task.stop_at)
    rule = replace(rule, looks_ahead=bool(task.options.curves))
    path = tuple(walk(problem, rule, task.start, task.refresh))

    allowed = [step for step in path if step.model.size <= problem.max_size]
    if not allowed:
        raise OptionError(
            f"The time limit ended the search at size {path[-1].model.size:,}, above the largest "
            f"allowed, "
            f"{problem.max_size:,}. Raise time_limit (--time-limit), or use the method forward."
        )
    if in_fixed_order and task.score is None:
        chosen = next(step.model for step in allowed if not _may_shorten(step, rule.p_remove))
    elif in_fixed_order or relentless:
        chosen = best_first(step.model for step in allowed)[0]
    else:
        chosen = path[-1].model
    if math.isinf(chosen.score):
        raise task.undefined()
    # Models of regained rows cannot be ranked against one another.
    last = path[-1].problem
    others = [step.model for step in allowed if step.problem.n == last.n]
    models = tuple(ranked([chosen, *others], first=chosen)[: task.options.top])
    if last is not problem:
        variance = task.inputs.variance if last.n == problem.n else math.nan
        task = replace(task, inputs=replace(task.inputs, problem=last, variance=variance))
    outcome = Outcome(task, chosen, models, path, cut_short=path[-1].out_of_time)
    return _by_size(outcome, last.max_size) if task.options.each_size else outcome


def _may_shorten(step: Step, p_remove: float) -> bool:
    if step.taken is None:
        return False
    return bool(step.moves.df[step.taken] == 0 or step.moves.p[step.taken] > p_remove)


def _by_size(outcome: Outcome, largest: int) -> Outcome:
    """The search carried on past its stop, in both directions."""
    problem, chosen = outcome.task.problem, outcome.chosen
    ends = sorted((step.model for step in outcome.path), key=lambda model: model.size)
    rule = Rule(outcome.task.score, False, True, relentless=True, stop_at=outcome.task.stop_at)
    steps = [*outcome.path, *walk(problem, rule, ends[0].units)]
    if ends[-1].size < largest:
        rule = replace(rule, adds=True, drops=False)
        steps += walk(replace(problem, max_size=largest), rule, ends[-1].units)
    outcome = replace(outcome, cut_short=any(step.out_of_time for step in steps))
    models = [step.model for step in steps]
    models = [*(model for model in models if model.size != chosen.size), chosen]
    return replace(outcome, models=per_size((m for m in models if m.size <= largest), 1))


def _stepping(label: str, *, adds: bool, drops: bool) -> Method:
    search = partial(_search, adds=adds, drops=drops)
    return Method(
        label, search, _by_size, adds=adds, drops=drops, takes_start=True, regains=not adds
    )


METHODS = {
    "forward": _stepping("Forward selection", adds=True, drops=False),
    "backward": _stepping("Backward elimination", adds=False, drops=True),
    "stepwise": _stepping("Stepwise selection", adds=True, drops=True),
    "ranked": Method(
        "Elimination in the order of the full model's p-values,",
        partial(_search, adds=False, drops=True, in_fixed_order=True),
        _by_size,
        drops=True,
    ),
}
