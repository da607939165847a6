"""The fitted equation, as text or LaTeX."""

import math
from dataclasses import replace

import numpy as np

from lmpick.arguments import check_whole
from lmpick.arrays import Floats
from lmpick.design.design import Design, Key
from lmpick.design.functions import arguments, function_of
from lmpick.design.functions.curves import bent_by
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
LINKS = {"exp": "log", "logistic": "logit"}  # by the curve that undoes each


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
    if on_response_scale(scale) and (
        not model.family.is_linear or back_transform(model.design) != BackTransform()
    ):
        raise OptionError("scale is for the styles 'sql' and 'excel'.")
    if digits is not None:
        digits = check_whole("digits", digits, 1, MOST_DIGITS)
    design, latex, finite = model.design, style == "latex", replace(model, separation=None)
    values = finite.estimates.values
    if model.separation is not None or design.penalised:
        values = np.where(values == 0, np.nan, values)
    parts = _parts(design, values, digits or _enough_digits(finite), latex)
    for offset in design.formula.offsets:
        parts.append(f"+ {typeset(offset).within(PRODUCT) if latex else printable(_plain(offset))}")
    for name in design.formula.absorbed_labels:
        parts.append(rf"+ \alpha_{{{as_text(name)}}}" if latex else f"+ effect[{printable(name)}]")
    if model.separation is not None:
        parts.append(_infinite_part(model, digits, latex))
    return f"{_left(model, latex)} = {_sum(parts)}{_knots(design, latex)}"


def _left(model: Model, latex: bool) -> str:
    """The response, or under a link the probability or the mean that the model gives it."""
    design, family = model.design, model.family
    response = design.formula.response
    name = typeset(response).within(SUM) if latex else printable(_plain(response))
    if family.inverse_link.curve is None:
        return rf"\widehat{{{name}}}" if latex else name
    if design.has_trials and isinstance(response, Call):
        response = arguments(response)["successes"]
    name = typeset(_unwrapped(response)).code if latex else printable(_plain(response))
    if design.outcomes is not None:
        name += f" = {(as_text if latex else printable)(design.outcomes[1])}"
    elif name.startswith("(") and isinstance(response, Call):  # as I(x > 0) is written
        name = name[1:-1]
    link, sign = LINKS[family.inverse_link.curve], "P" if "events" in family.offers else "E"
    if latex:
        return rf"\mathrm{{{link}}}\,\widehat{{{sign}}}({name})"
    return f"{link}({sign}({name}))"


def _parts(design: Design, values: Floats, digits: int, latex: bool) -> list[str]:
    """Each coefficient that has a value, with its sign and its columns."""
    written, times = (_latex_factors, r" \cdot ") if latex else (_factors, " * ")
    parts = []
    for key, value in zip(design.all_keys, values, strict=True):
        if not math.isnan(value):
            size = number(abs(value), digits)
            factors = [as_number(size) if latex else size, *written(design, key)]
            parts.append(f"{'-' if value < 0 else '+'} {times.join(factors)}")
    return parts


def _sum(parts: list[str]) -> str:
    text = " ".join(parts) or "+ 0"
    return f"{'-' if text.startswith('-') else ''}{text[2:]}"


def _infinite_part(model: Model, digits: int | None, latex: bool) -> str:
    """Infinity times the separating direction, which is zero in the rows that stay finite.

    Infinite coefficients one by one would leave most rows at ∞ - ∞.
    """
    assert model.separation is not None
    direction, origin = model.separation.direction, model.separation.origin
    values = np.append(direction[0] - origin @ direction[1:], direction[1:])
    values = np.where(model.separation.infinite, values, np.nan)[1 - model.intercept :]
    # The direction moves a separated row by 1 or more, and rounding must stay well below that.
    reach = np.nansum(np.abs(values) * np.append(1.0, np.abs(origin))[1 - model.intercept :])
    digits = digits or int(np.clip(np.log10(max(reach, 1.0)) + 3, DIGITS, MOST_DIGITS))
    inside = _sum(_parts(model.design, values / np.nanmax(np.abs(values)), digits, latex))
    return rf"+ \infty \cdot ({inside})" if latex else f"+ Inf * ({inside})"


def _knots(design: Design, latex: bool) -> str:
    """A line for each curve."""
    lines = []
    for label, node in design.trimmed().formula.variables.items():
        if bent_by(node) and (knots := design.schema.learned[label]["knots"]):
            name = typeset(node).code if latex else printable(label)
            places = ", ".join(f"{knot:.12g}" for knot in knots)
            lines.append(
                rf"{name} \text{{ has knots at {places}}}"
                if latex
                else f"{name} has knots at {places}"
            )
    return "".join(rf",\quad {line}" if latex else f"\n{line}" for line in lines)


def _enough_digits(model: Model) -> int:
    """The fewest digits with which no fitted value moves by 1% of sigma.

    Rounding the estimates by d moves the weighted fitted values by a vector as long as R d, and
    no row moves further than that. So the triangle decides, and no rows are needed.
    """
    allowed = SHARE_OF_SIGMA * model.classical_estimates.scale
    # A light row can move far and add little to the length. Working rows have weights too.
    if model.design.weights is not None or not model.family.is_linear:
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
