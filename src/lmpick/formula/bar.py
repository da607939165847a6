"""The factors after the bar of `y ~ x | firm + year`, written as fixest has them."""

from typing import TypeGuard

from lmpick.formula.syntax import Bracket, Call, Chain, Dot, Name, Node, Number, children, spell

Absorbed = tuple[Node, ...]  # one factor: the expressions whose combinations are its levels

NO_INSTRUMENTS = "After '|' lmpick takes factors to absorb, and it fits no instrumental variables."


def at_bar(right_side: Node) -> tuple[Node, Node | None]:
    """What stands before the bar, and anything after it."""
    if not (isinstance(right_side, Chain) and right_side.rest[0][0] == "|"):
        return right_side, None
    if len(right_side.rest) > 1:
        raise right_side.rest[1][1].place.error(
            f"A formula has one '|', and the factors after it are joined by '+'. {NO_INSTRUMENTS}"
        )
    return right_side.first, right_side.rest[0][1]


def absorbed_factors(node: Node, dot: tuple[Absorbed, ...] | None = None) -> tuple[Absorbed, ...]:
    """In an update, a dot stands for the old model's. A 0 stands for none."""
    if isinstance(node, Bracket):
        return absorbed_factors(node.inner, dot)
    if isinstance(node, Dot) and dot is not None:
        return dot
    if isinstance(node, Number) and node.value == 0:
        return ()
    if not (isinstance(node, Chain) and node.rest[0][0] in ("+", "-")):
        return (tuple(dict.fromkeys(_combined(node))),)
    found: dict[frozenset[Node], Absorbed] = {}
    for sign, part in [("+", node.first), *node.rest]:
        for factor in absorbed_factors(part, dot):
            if sign == "+":
                found.setdefault(frozenset(keyed_by(factor)), factor)
            else:
                found.pop(frozenset(keyed_by(factor)), None)
    return tuple(found.values())


def keyed_by(factor: Absorbed) -> list[Node]:
    """Its expressions without `factor()` around them, since every value is a level anyway."""
    return [node.arguments[0][1] if _only_declares(node) else node for node in factor]


def label_of(factor: Absorbed) -> str:
    return "^".join(map(spell, factor))


def _only_declares(node: Node) -> TypeGuard[Call]:
    return (
        isinstance(node, Call)
        and node.function in ("factor", "as.factor")
        and len(node.arguments) == 1
    )


def _combined(node: Node) -> list[Node]:
    if isinstance(node, Name) or (isinstance(node, Call) and node.function != "offset"):
        return [node]
    if isinstance(node, Chain) and node.rest[0][0] in ("^", ":"):
        return [part for child in children(node) for part in _combined(child)]
    raise node.place.error(
        "After '|' come the factors to absorb, as in 'y ~ x | firm + year'. "
        "For an effect of each combination of two, write firm^year."
    )
