"""The fitted equation, as text or LaTeX."""

import math

import numpy as np

from lmpick.arguments import check_whole
from lmpick.design.design import Design, Key
from lmpick.design.functions import arguments, function_of
from lmpick.design.response import BackTransform, back_transform, on_response_scale
from lmpick.errors import OptionError, printable
from lmpick.formula.syntax import Call, Name, Node, spell
from lmpick.model.record import Model
from lmpick.show.document import DIGITS, number
from lmpick.show.export import LANGUAGES, exported
from lmpick.show.mathematics import (
    COMPARISON,
    PRODUCT,
    SUM,
    as_number,
    as_text,
    typeset,
    typeset_column,
)

MOST_DIGITS = 17  # give any float back exactly
SHARE_OF_SIGMA = 0.005  # of the promised 1%, the rest is left to the reader's arithmetic
LIGHTEST = 1e-4  # a row's weight, over the geometric mean of the weights


def equation(
    model: Model,
    style: str = "text",
    digits: int | None = None,
    scale: str = "model",
    dialect: str | None = None,
) -> str:
    """A level is an indicator, `[drv = f]`; a contrast has its name. Aliased columns are absent."""
    if style not in ("text", "latex", *LANGUAGES):
        raise OptionError(f"style is 'text', 'latex', 'sql' or 'excel', not {style!r}.")
    if dialect is not None and style != "sql":
        raise OptionError("dialect is for the style 'sql'.")
    if style in LANGUAGES:
        if digits is not None:
            raise OptionError(f"digits is for 'text' and 'latex'; {style!r} has every digit.")
        return exported(model, style, scale, dialect)
    if on_response_scale(scale) and back_transform(model.design) != BackTransform():
        raise OptionError("scale is for the styles 'sql' and 'excel'.")
    digits = (
        _enough_digits(model) if digits is None else check_whole("digits", digits, 1, MOST_DIGITS)
    )
    design, latex = model.design, style == "latex"
    written, times = (_latex_factors, r" \cdot ") if latex else (_factors, " * ")
    parts = []
    for key, estimate in zip(design.all_keys, model.estimates.values, strict=True):
        if not math.isnan(estimate):
            size = number(abs(estimate), digits)
            factors = [as_number(size) if latex else size, *written(design, key)]
            parts.append(f"{'-' if estimate < 0 else '+'} {times.join(factors)}")
    offsets, response = design.formula.offsets, design.formula.response
    if latex:
        left = rf"\widehat{{{typeset(response).within(SUM)}}}"
        parts += [f"+ {typeset(offset).within(PRODUCT)}" for offset in offsets]
    else:
        left = printable(_plain(response))
        parts += [f"+ {printable(_plain(offset))}" for offset in offsets]
    right = " ".join(parts) or "+ 0"
    return f"{left} = {'-' if right.startswith('-') else ''}{right[2:]}"


def _enough_digits(model: Model) -> int:
    """The fewest digits with which no fitted value moves by 1% of sigma.

    Rounding the estimates by d moves the weighted fitted values by a vector as long as R d, and
    no row moves further than that. So the triangle decides, and no rows are needed.
    """
    allowed = SHARE_OF_SIGMA * model.classical_estimates.scale
    if model.design.weights is not None:  # a light row can move far and add little to the length
        allowed *= math.sqrt(min(1, LIGHTEST * model.typical_weight))
    if model.exact:  # sigma is itself rounding error
        allowed = model.rounding
    estimates = np.nan_to_num(model.estimates.values)
    for digits in range(DIGITS, MOST_DIGITS):
        if model.movement(np.array([float(number(b, digits)) - b for b in estimates])) <= allowed:
            return digits
    return MOST_DIGITS


def _factors(design: Design, key: Key) -> list[str]:
    texts = []
    for label, index in key:
        coding, text = design.codings[label], _plain(design.formula.variables[label])
        suffix = coding.suffixes()[index]
        if coding.levels is None:
            texts.append(text + suffix)
        elif index >= len(coding.levels):  # a contrast's column is no indicator
            texts.append(label + suffix)
        elif suffix == "TRUE" and text.startswith("("):
            texts.append(f"[{text[1:-1]}]")
        else:
            texts.append(f"[{text} = {suffix}]")
    return list(map(printable, texts))


def _latex_factors(design: Design, key: Key) -> list[str]:
    codes = []
    for label, index in key:
        coding, node = design.codings[label], design.formula.variables[label]
        suffix, bare = coding.suffixes()[index], typeset(_unwrapped(node))
        if coding.levels is None:
            column = typeset_column(node, index) if coding.width > 1 else bare
            codes.append(column.within(PRODUCT))
        elif index >= len(coding.levels):  # a contrast's column is no indicator
            codes.append(f"{{{typeset(node).within(PRODUCT)}}}_{{{as_text(suffix.lstrip('.'))}}}")
        elif suffix == "TRUE" and bare.binding <= COMPARISON:
            codes.append(f"[{bare.code}]")
        else:
            codes.append(f"[{bare.within(SUM)} = {as_text(suffix)}]")
    return codes


def _unwrapped(node: Node) -> Node:
    """`x` for `factor(x)`, whose levels are its values."""
    if (
        isinstance(node, Call)
        and function_of(node).makes_factor
        and "labels" not in arguments(node)
    ):
        return _unwrapped(arguments(node)["x"])
    return node


def _plain(node: Node) -> str:
    node = _unwrapped(node)
    if isinstance(node, Call) and node.function in ("I", "offset"):
        return f"({spell(node.arguments[0][1])})"
    return node.name if isinstance(node, Name) else spell(node)
