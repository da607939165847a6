"""The sum of a model's terms, each with its coefficients worked into it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.coding import Coding
from lmpick.design.design import Design
from lmpick.design.keys import JOINT
from lmpick.design.response import BackTransform, Line
from lmpick.formula.bar import keyed_by
from lmpick.model.aliasing import BROKEN
from lmpick.model.record import Model
from lmpick.show.export.arithmetic import at_least
from lmpick.show.export.expressions import Expression, Language, Outcomes
from lmpick.show.export.translation import Translation
from lmpick.show.export.values import BasisCurve, Levelled, Written

DISTANT = 1e3  # standard deviations from zero; a column further off is written less its mean
INFINITE = 1e300  # stands for the linear predictor of a separated row


def fitted(model: Model, design: Design, language: Language) -> Expression:
    """An aliased column counts for nothing, but a missing value in it is still a missing value."""
    fit, translate = replace(model, separation=None).fitted, Translation(design.schema, language)
    values = {
        label: translate.levels(node) if label in design.factors else translate(node)
        for label, node in design.formula.variables.items()
    }
    written = partial(_parts, design, language, values, model.spreads)
    parts = written(fit.base + fit.level, fit.slopes, fit.origin)
    parts += _effects(model, translate)
    parts += map(translate.number, design.formula.offsets)
    if (separation := model.separation) is not None:
        level, slopes = separation.direction[0], separation.direction[1:]
        moves = language.total(written(level, slopes, separation.origin, every_term=False))
        parts.append(language.of(INFINITE) * language.beyond(moves, BROKEN))
    return language.total(parts)


def _parts(
    design: Design,
    language: Language,
    values: Mapping[str, Written],
    spreads: Floats,
    level: float,
    slopes: Floats,
    origin: Floats,
    *,
    every_term: bool = True,
) -> list[Expression]:
    """Those of the sum `level + (x - origin) @ slopes`."""
    parts, origin = [], origin.copy()
    unseen = language.of(0) if design.penalised else language.missing
    for term, span in zip(design.formula.terms, design.spans, strict=True):
        if not (every_term or slopes[span.start : span.stop].any()):
            continue
        at, x = span.start, values[term[0]]
        if len(term) == 1 and isinstance(x, Expression) and abs(origin[at]) > DISTANT * spreads[at]:
            centre = float(f"{origin[at]:.15g}")
            parts.append(language.of(slopes[at]) * (x - centre))
            origin[at] -= centre
            continue
        table = _by_level(design, term, span, slopes[at : span.stop])
        variables = [(values[label], design.codings[label]) for label in term]
        parts.append(_term(language, variables, table, unseen))
    if design.formula.has_constant:
        parts.insert(0, language.of(float(level - origin @ slopes)))
    return parts


def _effects(model: Model, translate: Translation) -> Iterator[Expression]:
    if (effects := model.fixed_effects) is None:
        return
    factors, language = model.design.formula.absorbed, translate.language
    plain = model.design.penalised and not effects.stand_ins
    unseen = language.of(0) if plain else language.missing
    for factor, keys, own in zip(factors, effects.levels, effects.effects, strict=True):
        by_name = dict(zip(keys.labels, own.tolist(), strict=True))
        yield _looked_up(language, [*map(translate.levels, keyed_by(factor))], by_name, unseen)


def _looked_up(
    language: Language, keys: Sequence[Levelled], table: dict[str, float], unseen: Expression
) -> Expression:
    """An absorbed factor's effects, picked by one part of their levels' names at a time."""
    if not keys:
        return language.of(table[""])
    inner: dict[str, dict[str, float]] = {}
    for name, effect in table.items():
        first, rest = name.split(JOINT, 1) if len(keys) > 1 else (name, "")
        inner.setdefault(first, {})[rest] = effect
    by_level = {level: _looked_up(language, keys[1:], own, unseen) for level, own in inner.items()}
    return keys[0].pick(Outcomes(by_level, unseen, language.missing))


def undone(value: Expression, back: BackTransform) -> Expression:
    value = _along(value, back.before)
    if back.curve == "exp":
        value = value.language.exponential(value)
    elif back.curve == "logistic":
        value = value.language.logistic(value)
    elif back.curve == "square":
        value = value.language.call("power", at_least(value, 0), 2)
    return _along(value, back.after)


def _along(value: Expression, line: Line) -> Expression:
    return value.language.of(line.slope) * value + line.shift


def _by_level(design: Design, term: Sequence[str], span: range, slopes: Floats) -> Floats:
    """The term's coefficients with an axis for each variable: its levels, or else its columns."""
    keys = design.keys[span.start : span.stop]
    columns = [sorted({key[axis][1] for key in keys}) for axis in range(len(term))]
    table = slopes.reshape([len(own) for own in columns], order="F")
    for axis, (label, own) in enumerate(zip(term, columns, strict=True)):
        if (levels := (coding := design.codings[label]).levels) is None:
            continue
        if own[-1] < len(levels):  # indicators, of which the baseline's may be absent
            before = [(own[0] if other == axis else 0, 0) for other in range(len(term))]
            table = np.pad(table, before)
        else:
            table = np.moveaxis(np.tensordot(coding.matrix[:, own], table, (1, axis)), 0, axis)
    return table


def _term(
    language: Language,
    variables: Sequence[tuple[Written, Coding]],
    table: Floats,
    unseen: Expression,
) -> Expression:
    """Plain numbers multiply what the factors pick, and curves come innermost."""
    if not variables:
        return language.of(float(table))
    kinds = [(Expression, Levelled, BasisCurve).index(type(value)) for value, _ in variables]
    axis = kinds.index(min(kinds))
    (value, coding), rest = variables[axis], [*variables[:axis], *variables[axis + 1 :]]
    table = np.moveaxis(table, axis, 0)
    if isinstance(value, BasisCurve) and not rest:
        return value.combined(table)
    inner = [_term(language, rest, own, unseen) for own in table]
    if isinstance(value, Expression):
        return inner[0] * value
    if isinstance(value, BasisCurve):
        columns = map(value.combined, np.eye(len(table)))
        return language.total([a * b for a, b in zip(inner, columns, strict=True)])
    by_level = dict(zip(coding.levels or (), inner, strict=True))
    other = by_level[coding.pool] if coding.pooled else unseen
    return value.pick(Outcomes(by_level, other, language.missing))
