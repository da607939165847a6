"""The terms that `curves=True` and the blend add to a formula."""

from dataclasses import replace

from lmpick.design.design import Design
from lmpick.design.functions.curves import NAME, USUAL_KNOTS, bent_by
from lmpick.design.learning import Summariser
from lmpick.design.values import Numbers
from lmpick.formula.parser import parse
from lmpick.formula.syntax import Name, Node, names_in, spell
from lmpick.formula.terms import Terms
from lmpick.passes.dataset import Dataset, statistics_of


def straight_terms(formula: Terms) -> dict[int, int]:
    """For each term that is a curve, the position of its straight term, or -1 if it has none."""
    bent = {k: spell(x) for k, node in formula.variables.items() if (x := bent_by(node))}
    alone = {term[0]: at for at, term in enumerate(formula.terms if bent else ()) if len(term) == 1}
    return {alone[label]: alone.get(x, -1) for label, x in bent.items() if label in alone}


def curved(design: Design) -> list[str]:
    """The numbers that have a curve among the terms."""
    nodes = design.trimmed().formula.variables.values()
    return list(dict.fromkeys(spell(x) for node in nodes if (x := bent_by(node))))


def numbers_of(dataset: Dataset, terms: Terms) -> dict[str, Node]:
    """The numbers that are terms of their own, unless the formula already bends their columns."""
    dataset.check_names(terms.nodes)
    schema = dataset.draft(terms, dataset.table(terms)).schema
    evaluate, found = schema.shapes(), dict[frozenset[str], list[str]]()
    for label in (term[0] for term in terms.terms if len(term) == 1):
        shape = evaluate(node := terms.variables[label])
        if isinstance(shape, Numbers) and shape.kind != "logical":
            own = found.setdefault(frozenset(names_in(node)), [])
            own += [label] * shape.values.ndim  # a basis counts as several
    return {own[0]: terms.variables[own[0]] for own in found.values() if len(own) == 1}


def with_curves(terms: Terms, numbers: dict[str, Node], knots: int = USUAL_KNOTS) -> Terms:
    further = "" if knots == USUAL_KNOTS else f", {knots}"
    return _followed(terms, {label: f"{NAME}({label}{further})" for label in numbers})


def with_indicators(dataset: Dataset, terms: Terms, numbers: dict[str, Node]) -> Terms:
    """With `is.na(x)` for each of these numbers that has missing values. It takes a pass."""
    plain = {label: node for label, node in numbers.items() if isinstance(node, Name)}
    own = replace(terms, variables={**plain}, terms=())
    table = dataset.table(own)
    missing = statistics_of(
        table.parts, dataset.workers, Summariser(dataset.draft(own, table))
    ).row_counts.missing
    return _followed(terms, {k: f"is.na({k})" for k, node in plain.items() if node.name in missing})


def _followed(terms: Terms, added: dict[str, str]) -> Terms:
    """With each new term after the one that it is for."""
    nodes = {label: parse(text).predictors for label, text in added.items()}
    new = {label: spell(node) for label, node in nodes.items() if (spell(node),) not in terms.terms}
    listed = [[t, (new[t[0]],)] if len(t) == 1 and t[0] in new else [t] for t in terms.terms]
    variables = terms.variables | {text: nodes[label] for label, text in new.items()}
    return replace(terms, variables=variables, terms=tuple(t for own in listed for t in own))


def without_empty_curves(design: Design) -> Design:
    """A number with two values has no curve."""
    formula = design.formula
    empty = {formula.terms[at] for at in straight_terms(formula) if not design.spans[at]}
    if not empty:
        return design
    variables = {k: node for k, node in formula.variables.items() if (k,) not in empty}
    terms = tuple(term for term in formula.terms if term not in empty)
    formula = replace(formula, variables=variables, terms=terms)
    return replace(design, formula=formula).trimmed()
