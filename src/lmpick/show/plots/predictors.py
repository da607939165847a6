"""The predictors of a picture: some vary, and the rest are treated as in a marginal mean."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmpick.arguments import Names
from lmpick.arrays import Bools, Floats
from lmpick.design.values import GAP_LEVEL, TIME_UNITS, Labels, Numbers, Value, as_labels
from lmpick.diagnostics.events import separation_note
from lmpick.errors import DataError, OptionError, listing
from lmpick.formula.syntax import Call, Name, Node, Place, names_in, quote_name
from lmpick.inference.curves import Averaging
from lmpick.inference.dimensions import Dimension
from lmpick.inference.grid import Grid
from lmpick.inference.reference import ReferenceGrid
from lmpick.model.typical import columns_in, derived_factors
from lmpick.show.document import number
from lmpick.show.plots.names import mean_label, picked, whole
from lmpick.show.plots.rows import DrawnRows

QUARTILES = (0.25, 0.75)
MOST_NAMED = 8  # columns, in a note


@dataclass(frozen=True)
class Predictors:
    """The columns behind a model's terms, as the rows that are drawn have them.

    A column's value is a number if it is measured, and otherwise the position of its level.
    """

    sample: DrawnRows
    average: str | None = None  # "equal" or "rows"; by default equal, where that is of use

    def __post_init__(self) -> None:
        if self.average not in (None, "equal", "rows"):
            raise OptionError(f"average is 'equal' or 'rows', not {self.average!r}.")

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.sample.model)

    @cached_property
    def strength(self) -> dict[str, float]:
        """In the model's order, by their strongest coefficient. Wholly aliased ones are absent."""
        found: dict[str, float] = {}
        ratios = self.sample.model.strengths
        for names, span in zip(self.grid.of_term.values(), self.grid.design.spans, strict=True):
            if not np.isnan(own := ratios[span.start : span.stop]).all():
                found |= {name: max(found.get(name, 0.0), np.nanmax(own)) for name in names}
        return found

    def named(self, given: Names, option: str) -> list[str]:
        """The columns that an option asks for, by their own names or by their terms."""
        known = self.grid.of_term | {name: [name] for name in self.strength}
        asked = picked(given, list(known), option)
        return list(dict.fromkeys(name for term in asked for name in known[term]))

    @cached_property
    def _equal(self) -> Averaging:
        (model := self.sample.model).data("This picture")
        if model.separation is not None and model.exact:
            raise DataError(separation_note(model))
        return Averaging(ReferenceGrid.of(self.sample.model, (), (), None, "terms"))

    @cached_property
    def _against_equal(self) -> str:
        """What is wrong with equal weights, if anything is."""
        equal = self._equal
        if self.average or all(len(other.values) == 1 for other in equal.grid.others):
            return ""
        row = equal.overall[None]
        if equal.unidentified(row)[0] or np.isnan(row).any():
            return "the data do not identify an average with equal weights"
        seen = self.sample["response" if self.sample.model.family.is_linear else "fitted"]
        low, high = np.quantile(seen[self.sample.random], QUARTILES)
        own, by_rows = self.at(np.array([equal.overall, self._by_rows.overall]))
        missed = not low <= own <= high and abs(own - by_rows) > (high - low) / 2
        return "equal weights would miss most of the data" if missed else ""

    @cached_property
    def _by_rows(self) -> Averaging:
        # One separated row in the average would take every mean to its limit.
        grid, random = self._equal.grid, self.sample.random & (self.sample["separated"] == 0)
        made, dimensions = derived_factors(grid.design), dict(grid.dimensions)
        shares: dict[str, Floats] = {}
        for label, own in grid.dimensions.items():
            if label in made:
                places = self._places(own, grid.design.labels_of(label, self._value(made[label])))
            elif label == quote_name(own.name) and own.name in self.sample.columns:
                places = self.at_rows(own.name)
            else:
                continue
            if not self._equal.is_measured(label):
                counts = np.bincount(places[random].astype(int), minlength=len(own.values))
                # A sample may lack every level within an outer one.
                shares[label] = counts.astype(np.float64) + 1e-9 * bool(grid.nests)
            elif self._sampled_means:
                dimensions[label] = replace(own, values=[float(np.nanmean(places[random]))])
        # Factors that interact are averaged over the cells that occur, which may not be all.
        observed = {
            column: float(self.sample.matrix[random, column].mean())
            for term, span in zip(grid.design.formula.terms, grid.design.spans, strict=True)
            if len(term) > 1 and all(self._is_averaged(label) for label in term)
            for column in span
        }
        return Averaging(replace(grid, dimensions=dimensions, shares=shares), observed)

    @property
    def _sampled_means(self) -> bool:
        """Only means and shares of the same rows keep the dependencies among the columns."""
        model = self.sample.model
        return model.separation is not None or (not self.sample.whole and bool(model.aliased))

    def _is_averaged(self, label: str) -> bool:
        grid = self._equal.grid
        columns = columns_in(grid.design, grid.design.formula.variables[label])
        return label in grid.direct or not any(map(self._equal.is_measured, columns))

    @property
    def averaging(self) -> Averaging:
        return self._by_rows if self.average == "rows" or self._against_equal else self._equal

    def is_measured(self, name: str) -> bool:
        """Not so a factor, or a number with only two values."""
        return self._equal.is_measured(quote_name(name))

    def dimension(self, name: str, values: Floats | None = None) -> Dimension:
        own = self._equal.grid.dimensions[quote_name(name)]
        return own if values is None else replace(own, values=values.tolist())

    def is_temporal(self, name: str) -> bool:
        return self.sample.columns[name].dtype.is_temporal()

    def on_axis(self, name: str, values: Floats) -> Floats:
        """matplotlib counts times in days."""
        shape = self.dimension(name).shape
        if isinstance(shape, Numbers) and shape.kind in TIME_UNITS:
            return np.asarray(values * (TIME_UNITS[shape.kind] / TIME_UNITS["date"]))
        return values

    def _value(self, node: Node) -> Value:
        return self.grid.design.pooled_value(node, self.sample.columns)

    @staticmethod
    def _places(dimension: Dimension, value: Value) -> Floats:
        """A value that is not listed is a rare one, for which the last stands."""
        places = {own: place for place, own in enumerate(dimension.values)}
        seen = value.values.to_list() if isinstance(value, Labels) else value.values.tolist()
        return np.array([places.get(own, len(places) - 1) for own in seen], dtype=np.float64)

    def at_rows(self, name: str) -> Floats:
        """As the model sees them, after filling; NaN where an axis has no place for a row."""
        value = self._value(Name(Place("", 0, 0), name))
        if not self.is_measured(name) and (
            isinstance(value, Labels) or self.dimension(name).levelled
        ):
            return self._places(self.dimension(name), value)
        assert isinstance(value, Numbers)
        known = (
            value.values if self.is_measured(name) else self._places(self.dimension(name), value)
        )
        return np.where(np.isfinite(value.values), known, np.nan)

    def numbers(self, name: str, values: Floats) -> Floats:
        """Of a numeric column, whether or not it has only two values."""
        if self.is_measured(name):
            return values
        return np.asarray(np.interp(values, [0, 1], self.dimension(name).values))

    def _uses(self, name: str) -> dict[str, Node]:
        variables = self.grid.design.formula.variables
        return {label: node for label, node in variables.items() if name in names_in(node)}

    def levels(self, name: str) -> dict[str, float] | None:
        """In the model's order, each with its value. A measurement has them if it is only cut."""
        uses, design = self._uses(name), self.grid.design
        coded = design.codings[next(iter(uses))].suffixes()
        if not self.is_measured(name):
            found = {text: float(place) for place, text in enumerate(self.dimension(name).texts)}
            return {k: found[k] for k in coded if k in found} if found.keys() <= {*coded} else found
        if (cut := self._cut(name)) is None:
            return None
        seen = dict(zip(cut, self.at_rows(name), strict=True))
        return {level: seen[level] for level in coded if level in seen}

    def _cut(self, name: str) -> list[str] | None:
        """Each row's level, for a measurement that enters as one factor and in no other way."""
        (label, node), *others = self._uses(name).items()
        if others or label not in self.grid.design.factors or names_in(node) != [name]:
            return None
        labels = self.grid.design.labels_of(label, as_labels(self._value(node), label)).values
        return labels.replace(GAP_LEVEL, "NA").to_list()

    def members(self, name: str, levels: Mapping[str, float]) -> dict[str, Bools]:
        own = np.array(self._cut(name)) if self.is_measured(name) else self.at_rows(name)
        return {k: own == (k if self.is_measured(name) else v) for k, v in levels.items()}

    def steps(self, name: str, values: Floats, count: int) -> Floats:
        """Evenly spaced over `values`; as seen, where a value between might have no level."""
        seen = np.unique(values[np.isfinite(values)])
        if not self.is_measured(name) or len(seen) < 2:
            return seen
        uses, codings = self._uses(name), self.grid.design.codings
        cuts = [n for k, n in uses.items() if codings[k].levels not in (None, ("FALSE", "TRUE"))]
        if not all(isinstance(node, Call) and node.function == "cut" for node in cuts):
            return seen.take(np.unique(np.linspace(0, len(seen) - 1, 4 * count).astype(int)))
        return np.linspace(float(seen[0]), float(seen[-1]), 4 * count if cuts else count)

    def rows(self, points: Mapping[str, Floats | float]) -> Floats:
        """The design's averaged rows. A single value holds for every point."""
        values = np.array(np.broadcast_arrays(*map(np.atleast_1d, points.values())))
        known = ~np.isnan(values).any(axis=0)
        rows = np.full((len(known), len(self.averaging.overall)), np.nan)
        if known.any():
            labels = map(quote_name, points)
            rows[known] = self.averaging.rows(dict(zip(labels, values[:, known], strict=True)))
        return rows

    def at(self, rows: Floats, shift: Floats | float = 0.0) -> Floats:
        """The means at averaged rows of the design, with a shift on the scale of the link."""
        model, linear = self.sample.model, self._equal.values(rows)
        if model.separation is not None:
            fit = model.fitted
            linear = fit.base + fit.level + (rows[:, :-1] - fit.origin) @ fit.slopes + rows[:, -1]
        means = model.family.inverse_link(linear + shift)
        return np.where(np.isinf(means), np.nan, means)

    def means(self, points: Mapping[str, Floats | float]) -> Floats:
        return self.at(self.rows(points))

    def heights(self, varied: Collection[str], adjusted: bool) -> Floats:
        """Each row's response, or if `adjusted`, its residual about the marginal mean."""
        if not adjusted:
            return self.sample["response"]
        means, response = self.means({k: self.at_rows(k) for k in varied}), self.sample["response"]
        if self.sample.model.family.inverse_link.curve != "exp":
            return means + self.sample["miss"]
        fitted = response - self.sample["miss"]  # effects multiply, so no count falls below zero
        return means * np.divide(response, fitted, out=np.zeros_like(fitted), where=fitted > 0)

    def held_note(self, panels: Collection[Collection[str]]) -> str:
        """What stands still in any of the panels, each given by the columns that it varies."""
        others = {
            other.name: other
            for varied in panels
            for other in self._others([quote_name(name) for name in varied])
        }
        averaged = [whole(name) for name, own in others.items() if len(own.values) > 1]
        held = [
            f"{whole(name)} = {whole(shown(own))}{own.aside}"
            for name, own in others.items()
            if len(own.values) == 1
        ]
        weights = "with equal weights" if self.averaging is self._equal else "as the rows have them"
        why = f", since {self._against_equal}" if self._against_equal else ""
        over = f"Averaged over {listing(averaged, MOST_NAMED)}, {weights}{why}." if averaged else ""
        which = "used" if self.averaging is self._equal or not self._sampled_means else "drawn"
        at = f"Held at the mean of the rows {which}: {listing(held, MOST_NAMED)}." if held else ""
        apart = self.averaging is not self._equal and self.sample.model.separation is not None
        left_out = "Separated rows count for nothing in that." if apart and others else ""
        return " ".join(filter(None, [over, at, left_out]))

    def exposures(self, varied: str) -> list[str]:
        """Those at which a column's means are taken, as "years = 2.5"."""
        return [own.aside.strip(" ()") for own in self._others([quote_name(varied)]) if own.aside]

    def _others(self, labels: list[str]) -> list[Dimension]:
        grid = self.averaging.along(labels)
        outer = [k for nest in grid.nests if nest.columns[0] in labels for k in nest.columns]
        return replace(grid, by=tuple(outer)).others

    def filled_note(self, names: Collection[str]) -> str:
        fills, columns = self.grid.design.schema.fills, self.sample.columns
        filled = [n for n in names if isinstance(fills.get(n), float) and columns[n].has_nulls()]
        names = listing(map(whole, filled))
        return f"Missing values in {names} are drawn as they were filled." if filled else ""

    def aliased_note(self) -> str:
        if separated := self.sample.model.separated:
            return (
                f"infinite coefficients ({listing(map(whole, separated), 3)}) are at their limits"
            )
        aliased = listing(map(whole, self.sample.model.aliased), 3)
        return f"aliased coefficients ({aliased}) count as zero"

    @property
    def response(self) -> str:
        return mean_label(self.sample.model)


def shown(dimension: Dimension) -> str:
    """Its first value, with the digits of a summary."""
    value = dimension.shown[0]
    if not isinstance(value, float):
        return dimension.texts[0]
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e10 else number(value)
