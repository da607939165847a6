"""Users' names, cut to fit a picture, and picked by an option."""

import re
from collections.abc import Iterable, Sequence

import wcwidth

from lmpick.arguments import Names, names
from lmpick.errors import OptionError, printable, suggestion
from lmpick.formula.syntax import Call, Name, Node, spell
from lmpick.model.record import Model

LONGEST = 30


def unquoted(text: str) -> str:
    """Back-ticks belong in a formula that is typed, and in no picture."""
    return re.sub(r"`((?:[^`\\]|\\.)+)`", lambda name: re.sub(r"\\([`\\])", r"\1", name[1]), text)


def whole(name: str) -> str:
    """As a picture writes it, where there is room."""
    return printable(unquoted(name))


def short(name: str, most: int = LONGEST) -> str:
    """The middle goes, since names tend to differ at their ends."""
    name = whole(name)
    most = max(3, most * len(name) // max(wcwidth.wcswidth(name), len(name), 1))  # for wide letters
    tail = (most - 1) // 2
    return name if len(name) <= most else f"{name[: most - 1 - tail]}…{name[-tail:]}"


def shortened(given: Iterable[str], most: int = LONGEST) -> list[str]:
    """Short names that still differ: those that would not keep the place where they part."""
    uncut = list(map(whole, given))
    alike: dict[str, set[str]] = {}
    for name in uncut:
        alike.setdefault(short(name, most), set()).add(name)

    def distinct(name: str) -> str:
        twins = alike[short(name, most)]
        if len(twins) == 1:
            return short(name, most)
        head = most // 4
        letters = enumerate(zip(*twins, strict=False))
        parting = next((i for i, seen in letters if len(set(seen)) > 1), min(map(len, twins)))
        start = max(head, parting - head)
        return f"{name[:head]}…{short(name[start:], most - head - 1)}"

    return list(map(distinct, uncut))


def spoken(node: Node) -> str:
    """An expression as an axis shows it."""
    return node.name if isinstance(node, Name) else unquoted(spell(node))


def mean_label(model: Model) -> str:
    """What the model predicts, for an axis."""
    design, family, node = model.design, model.family, model.design.formula.response
    if family.is_linear:
        return spoken(node)
    name = spoken(node.arguments[0][1] if design.has_trials and isinstance(node, Call) else node)
    event = "" if design.outcomes is None else f" = {design.outcomes[1]}"
    return f"{family.mean_name.capitalize()} of {name}{event}"


def residual_label(model: Model) -> str:
    if not model.family.is_linear:
        return "Pearson residual"
    return "Residual" if model.design.weights is None else "Residual × √weight"


def picked(given: Names, known: Sequence[str], option: str) -> list[str]:
    """The known names that an option asks for, with or without their back-ticks."""
    spellings = {name.replace("`", ""): name for name in known} | {name: name for name in known}
    asked = [n if n in spellings else n.replace("`", "") for n in names(given, option)]
    for name in asked:
        if name not in spellings:
            raise OptionError(f"{option} cannot be '{name}' here. {suggestion(name, known)}")
    if not asked:
        raise OptionError(f"{option} is empty, so there is nothing to draw.")
    return list(dict.fromkeys(spellings[name] for name in asked))
