"""What tells one coefficient from another. Printed names do not: they can clash, or differ."""

from collections import Counter
from collections.abc import Hashable

from lmpick.design.design import INTERCEPT, Design
from lmpick.design.functions import arguments
from lmpick.formula.syntax import Call, Constant, spell


def bracketed_names(design: Design) -> list[str]:
    """The coefficients' names with each level set apart, as in `q1[2]`."""
    suffixes = {label: coding.suffixes() for label, coding in design.codings.items()}
    return [
        ":".join(f"{k}[{suffixes[k][i]}]" if suffixes[k][i] else k for k, i in key) or INTERCEPT
        for key in design.all_keys
    ]


def distinct_names(design: Design) -> list[str]:
    """R's names, but bracketed where they clash, as level 2 of q1 does with a column q12."""
    counts, labels = Counter(design.names), set(design.formula.labels)
    found: dict[str, None] = {}
    for name, bracketed in zip(design.names, bracketed_names(design), strict=True):
        own = bracketed if counts[name] > 1 or name in labels else name
        while own in found:  # the level "NA", beside the level of missing values
            own += "'"
        found[own] = None
    return list(found)


def identities(design: Design) -> list[Hashable]:
    """For each coefficient, a value that is equal in any model of these rows with its column."""
    columns = {label: _columns(design, label) for label in design.formula.variables}
    return [frozenset(columns[label][index] for label, index in key) for key in design.all_keys]


def _columns(design: Design, label: str) -> list[Hashable]:
    node, coding = design.formula.variables[label], design.codings[label]
    if coding.levels is not None:
        contrasts = range(len(coding.suffixes()) - len(coding.levels))
        return [(label, own) for own in (*coding.levels, *contrasts)]
    if isinstance(node, Call) and node.function == "poly":
        # A polynomial's columns are the first of any of a higher degree.
        given = arguments(node)
        raw = given.get("raw", Constant(node.place, "FALSE"))
        label = f"poly({spell(given['x'])}, raw = {spell(raw)})"
    return [(label, index) for index in range(coding.width)]
