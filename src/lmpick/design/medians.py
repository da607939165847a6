"""Learning the fills of `missing="fill"`, from the rows that the model uses."""

import math
from dataclasses import replace

from lmpick.design.design import Design
from lmpick.design.fills import Fill, fillable
from lmpick.design.learning import Run, Summariser, check_kinds, learn_calls
from lmpick.design.values import MISSING
from lmpick.errors import DataError
from lmpick.formula.syntax import Name
from lmpick.ranks import Inquiry


def with_fills(draft: Design, run: Run) -> Design:
    """A fill for every predictor's column, even a complete one, since new rows may lack it.

    A column with no value at all keeps the fill that the draft has for it, if any.
    """
    check_kinds(draft)
    schema, variables = draft.schema, draft.formula.variables.values()
    uses = [use for node in variables for use in fillable(node) if use[0] in schema.columns]
    fills: dict[str, Fill] = {name: MISSING for name, _ in uses}
    numeric = [
        name
        for name, as_levels in dict.fromkeys(uses)
        if not (as_levels or schema.columns[name].kind == "text" or name in schema.factors)
    ]
    in_arithmetic = {
        n for node in variables if not isinstance(node, Name) for n, _ in fillable(node)
    }

    # No predictor costs a row now, so the response, the weights and the subset settle them.
    formula = replace(draft.formula, variables={}, terms=())
    bare = replace(draft, formula=formula, schema=replace(schema, fills={}))
    bare = learn_calls(bare, bare.nodes.values(), run)
    pending = dict.fromkeys(numeric, Inquiry((0.5,), len(numeric)))
    while pending:
        found = run(Summariser(bare, medians=pending))
        if not found.row_counts.used:
            found.row_counts.check()
        inquiries = {name: findings.narrowed() for name, findings in found.medians.items()}
        pending = {name: inquiry for name, inquiry in inquiries.items() if inquiry.windows}
        for name in inquiries.keys() - pending.keys():
            (median,) = inquiries[name].quantiles()
            incomplete = inquiries[name].n != found.row_counts.used
            if schema.columns[name].kind == "logical":
                if name in in_arithmetic or not incomplete:
                    fills[name] = float(median > 0.5)
            elif math.isfinite(median):
                fills[name] = float(median)
            elif name in schema.fills:
                fills[name] = schema.fills[name]
            else:
                raise DataError(f"{name} has no median in the rows used, so it cannot be filled.")
    return replace(draft, schema=replace(bare.schema, fills=fills))
