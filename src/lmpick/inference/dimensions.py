"""The things that a question about groups may vary or hold, and the user's names for them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import polars as pl

from lmpick.arguments import within
from lmpick.arrays import Ints
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator
from lmpick.design.supplied import value_like
from lmpick.design.values import (
    EPOCH,
    OTHER,
    TIME_UNITS,
    Labels,
    Numbers,
    Value,
    as_labels,
    level_label,
)
from lmpick.errors import OptionError, suggestion
from lmpick.formula.syntax import Call, Name, Node, spell
from lmpick.model.typical import TypicalValues, columns_in, has_levels

At = Mapping[str, Any] | None


@dataclass(frozen=True)
class Dimension:
    """A column, a factor that the formula makes or an offset, with the values that it takes."""

    name: str
    shape: Value  # on no rows
    values: list[Any]
    levelled: bool
    pool: tuple[Any, ...] = ()  # the value that stands for all rare levels, if there are any
    exposure: str = ""  # what an offset is the logarithm of

    def take(self, positions: Ints) -> Value:
        return value_like(self.shape, np.array(self.values, dtype=object)[positions].tolist())

    @property
    def shown(self) -> pl.Series:
        """Levels as text, and measurements as numbers or times."""
        value = value_like(self.shape, self.values)
        if self.levelled or isinstance(value, Labels):
            levels = as_labels(value, self.name).values.fill_null("NA").alias(self.name)
            return levels.set(pl.Series([own in self.pool for own in self.values]), OTHER)
        if value.kind not in TIME_UNITS:
            return pl.Series(self.name, value.values)
        return pl.Series(self.name, [EPOCH + v * TIME_UNITS[value.kind] for v in self.values])

    @property
    def texts(self) -> list[str]:
        shown = self.shown
        if shown.dtype == pl.Float64:
            return [f"{value:.7g}" for value in shown]
        if shown.dtype == pl.String:
            return shown.to_list()
        is_date = isinstance(self.shape, Numbers) and self.shape.kind == "date"
        return shown.dt.strftime("%Y-%m-%d" if is_date else "%Y-%m-%d %H:%M:%S").to_list()

    @property
    def aside(self) -> str:
        """To follow its one value."""
        if not self.exposure:
            return ""
        return f" ({self.exposure} = {float(f'{math.exp(self.values[0]):.4g}'):,.10g})"

    def at(self, given: Any, option: str = "at") -> "Dimension":
        many = isinstance(given, Iterable) and not isinstance(given, str)
        values = [self._value(item, option) for item in (given if many else [given])]
        if not values:
            raise OptionError(f"{option} gives no value for {self.name}.")
        return replace(self, values=list(dict.fromkeys(values)))

    def _value(self, given: Any, option: str) -> Any:
        if self.levelled:
            known = dict(zip(self.texts, self.values, strict=True))
            for numeric in (False, True):
                if (level := level_label(given, numeric)) in known:
                    return known[level]
            raise OptionError(
                f"{option} gives {self.name} the level '{given}', which the rows used do not have. "
                + suggestion(str(given), known)
            )
        assert isinstance(self.shape, Numbers)
        kind = self.shape.kind
        try:
            number = _time(given, kind) if kind in TIME_UNITS else float(given)
        except (TypeError, ValueError):
            number = np.nan
        if not within(abs(number), 0, np.finfo(np.float64).max):
            wanted = 'dates, such as "2024-03-31"' if kind in TIME_UNITS else "finite numbers"
            raise OptionError(f"{option} takes {wanted} for {self.name}, not {given!r}.")
        return number


def _time(given: Any, kind: str) -> float:
    text = given.isoformat() if isinstance(given, date) else str(given)
    moment = datetime.fromisoformat(text)
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)) / TIME_UNITS[kind]


def dimensions_of(design: Design, typical: TypicalValues) -> dict[str, Dimension]:
    """By their spelling in the formula. Each of its factors is one, to be used if asked for."""
    formula, shape = design.formula, Evaluator(design.schema, design.schema.no_rows())
    found = {}
    for node in [*formula.variables.values(), *formula.offsets]:
        for label, column in columns_in(design, node).items():
            values, levelled = typical.values[label], has_levels(design, column)
            pool = (values[-1],) if label in typical.pools else ()
            found[label] = Dimension(column.name, shape(column), values, levelled, pool)
        label = spell(node)
        if node in formula.offsets:
            values, exposure = typical.values[label], _exposure(node)
            found[label] = Dimension(label, shape(node), values, False, exposure=exposure)
        elif label not in found and (levels := design.codings[label].levels):
            found[label] = Dimension(label, Labels(pl.Series(dtype=pl.String)), list(levels), True)
    return found


def _exposure(offset: Node) -> str:
    match offset:
        case Call(arguments=[(_, Call(function="log", arguments=[(_, Name() as column)]))]):
            return column.name
    return ""


def spelling(given: object, known: Mapping[str, str], option: str) -> str:
    """What a name stands for. Spaces, back-ticks and kinds of quote need not be the formula's."""
    if not isinstance(given, str):
        raise OptionError(f"{option} takes names of the model's columns, not {given!r}.")
    loose = str.maketrans("'", '"', " `")
    loosely = {name.translate(loose): label for name, label in known.items()}
    if label := known.get(given) or loosely.get(given.translate(loose)):
        return label
    raise OptionError(
        f"{option} names '{given}', which is not among the model's predictors. "
        + suggestion(given, known)
    )


def lone_column(design: Design, node: Node) -> Name | None:
    columns = list(columns_in(design, node).values())
    return columns[0] if len(columns) == 1 else None
