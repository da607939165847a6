"""Learning a design anew, from the training rows of a fold."""

from dataclasses import replace

from lmpick.design.design import Design
from lmpick.design.functions import function_of, learning_calls
from lmpick.design.learning import Run, learn
from lmpick.design.medians import with_fills
from lmpick.design.ranges import with_ranges
from lmpick.formula.syntax import children, spell


def must_relearn(design: Design) -> bool:
    """Whether what the design learned can change a fit.

    It cannot where calls only change the basis of a term whose margins are all in the model.
    """
    if design.schema.fills or design.schema.ranges or design.rare is not None:
        return True
    if design.penalised:  # a penalty depends on the basis
        return not all(function_of(c).learns_levels for c in learning_calls(design.formula.nodes))
    formula = design.formula
    spanned = {spell(c) for c in learning_calls(design.nodes.values()) if function_of(c).keeps_span}
    bare = spanned & formula.variables.keys()
    nested = (
        inner
        for label, node in design.nodes.items()
        if label != design.subset
        for inner in (children(node) if label in bare else [node])
    )
    if not all(function_of(call).learns_levels for call in learning_calls(nested)):
        return True
    present = {frozenset(term) for term in formula.terms}
    if formula.has_constant:
        present.add(frozenset())
    return any(
        frozenset(t) - {label} not in present for t in formula.terms for label in bare & {*t}
    )


def relearned(design: Design, run: Run) -> Design:
    """The same terms, with fills, calls and levels learned from the rows that `run` reads.

    The subset stays as it is: it says which rows there are to train and test on.
    """
    fixed = learning_calls([design.nodes[design.subset]] if design.subset else [])
    learned = {spell(call): design.schema.learned[spell(call)] for call in fixed}
    blank = replace(design.schema, learned=learned, ranges={}, whole=design.schema.learned)
    draft = replace(design, schema=blank, codings={})
    found = learn(with_fills(draft, run) if draft.schema.fills else draft, run, strict=False)
    return with_ranges(found, list(design.schema.ranges), run)
