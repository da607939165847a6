"""What a search decided for the user, and what is odd about its choice: a sentence each."""

from collections.abc import Iterator

from lmpick.errors import counted
from lmpick.formula.syntax import Call, Chain, Node, Number, spell
from lmpick.selection.subsets import SubsetResult

ROWS_FOR_EACH = 3


def remarks(choice: SubsetResult) -> Iterator[str]:
    search, task, size = choice.search, choice.outcome.task, choice.outcome.chosen.size
    if choice.criterion.suits_wide_data and search.is_wide:
        decided = (
            [f"the criterion is {choice.criterion.label}"]
            if search.options.criterion is None
            else []
        )
        if search.options.max_size is None and task.problem.max_size < search.problem().max_size:
            decided.append(f"the size is at most {task.problem.max_size:,}")
        if decided:
            yield (
                f"The {counted(search.candidates, 'candidate column')} exceed half the "
                f"{counted(search.sample.triangle.distinct, 'distinct row')}, "
                f"so {' and '.join(decided)}."
            )
    if search.saturated(size) and choice.terms:
        yield "The model is nearly saturated: it would fit any response, so it is no finding."
    elif search.sample.n < ROWS_FOR_EACH * size:
        blend = 'method="blend" (--method blend)'
        if choice.options.criterion is not None:  # which the blend would refuse
            blend += " with criterion=None (no --criterion)"
        yield (
            f"The model has under {ROWS_FOR_EACH} rows for each coefficient, so it may predict "
            f"badly. To predict, {blend} is safer."
        )
    free = [name for unit, name in enumerate(search.units.names) if unit not in search.units.forced]
    if len(free) == 1:
        yield f"There was only one term to choose from, {free[0]}."
    formula = search.sample.design.formula
    for label in (label for label in choice.terms if label in formula.variables):
        base = _base_of_power(formula.variables[label])
        if base in formula.labels and base not in choice.terms:
            yield (
                f"{label} was chosen without {base}, so the model depends on where {base} has "
                f"its zero. To "
                f"keep them together, pass needs={{{label!r}: {base!r}}} (--needs)."
            )


def _base_of_power(node: Node) -> str | None:
    match node:
        case Call(function="I", arguments=((_, Chain(first=base, rest=(("^", Number()),))),)):
            return spell(base)
        case Call(function="I", arguments=((_, Chain(first=base, rest=(("*", other),))),)):
            return spell(base) if base == other else None
    return None
