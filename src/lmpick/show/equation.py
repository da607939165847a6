"""The fitted equation, as text or LaTeX."""

import math
from collections.abc import Callable

from lmpick.design.design import Design, Key
from lmpick.design.evaluate import FACTOR_MAKERS, arguments
from lmpick.errors import OptionError
from lmpick.formula.syntax import Call, Name, Node, spell
from lmpick.model.estimate import Model
from lmpick.show.document import number

LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\n": " ",
}


def equation(model: Model, style: str = "text", digits: int = 4) -> str:
    """A level is written as an indicator, `[drv = f]`. Aliased columns are left out."""
    if style not in ("text", "latex"):
        raise OptionError(f"style is 'text' or 'latex', not {style!r}.")
    if not isinstance(digits, int) or not 1 <= digits <= 17:
        raise OptionError(f"digits is a whole number from 1 to 17, not {digits!r}.")
    design, latex = model.design, style == "latex"
    name, times = (_latex_text, r" \cdot ") if latex else (str, " * ")
    keys: list[Key] = [*[()] * design.model.intercept, *design.keys]
    parts = []
    for key, estimate in zip(keys, model.estimates, strict=True):
        if not math.isnan(estimate):
            size = number(abs(estimate), digits)
            factors = [_latex_number(size) if latex else size, *_factors(design, key, name)]
            parts.append(f"{'-' if estimate < 0 else '+'} {times.join(factors)}")
    parts += [f"+ {name(_plain(offset))}" for offset in design.model.offsets]
    right = " ".join(parts) or "+ 0"
    left = name(_plain(design.model.response))
    if latex:
        left = rf"\widehat{{{left}}}"
    return f"{left} = {'-' * right.startswith('-')}{right[2:]}"


def _factors(design: Design, key: Key, name: Callable[[str], str]) -> list[str]:
    texts = []
    for label, index in key:
        coding, text = design.codings[label], _plain(design.model.variables[label])
        suffix = coding.suffixes()[index]
        if coding.levels is None:
            texts.append(name(text + suffix))
        elif suffix == "TRUE" and text.startswith("("):
            texts.append(name(f"[{text[1:-1]}]"))
        else:
            texts.append(name(f"[{text} = {suffix}]"))
    return texts


def _plain(node: Node) -> str:
    if isinstance(node, Call) and node.function in FACTOR_MAKERS:
        return _plain(arguments(node)["x"])
    if isinstance(node, Call) and node.function in ("I", "offset"):
        return f"({spell(node.arguments[0][1])})"
    return node.name if isinstance(node, Name) else spell(node)


def _latex_text(text: str) -> str:
    return rf"\text{{{''.join(LATEX_ESCAPES.get(character, character) for character in text)}}}"


def _latex_number(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa
