"""Which way a model's predictions go with each column of the data, in words."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.evaluate import Evaluator
from lmpick.design.pooling import pool_of, pooled_rows
from lmpick.design.response import BackTransform, known_back_transform
from lmpick.design.values import OTHER, as_labels
from lmpick.formula.syntax import Name, Place
from lmpick.inference.grid import Grid
from lmpick.model.aliasing import Dependencies
from lmpick.model.fitted import linear_predictors
from lmpick.model.row_summary import RowSummary, leverages
from lmpick.passes.sampling import uniform
from lmpick.search.penalised.squares import spectrum
from lmpick.show.document import number
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.wording import grouped, some, stable

FEW_ROWS = 100  # that are enough where a column makes the same difference in every row
MOST_CELLS = 2_000_000  # of the design, for one predictor
USUAL, WHOLE = np.linspace(0.1, 0.9, 17), np.linspace(0, 1, 17)  # quantiles
COMMON = 0.01  # of the rows, for a level
EDGE = 0.99  # the quantile of the leverages at which the data end
NEARLY_ALL = 0.8  # of a number's spread, if that within levels need not be told apart
SLIGHT = 0.05  # a move against the trend, as a share of the largest move, that changes no word
LONGEST_NAME = 24  # characters; a longer one is not repeated in its own line
UP, DOWN, VARIES = "▲", "▼", "◆"


@dataclass(frozen=True)
class Comparer:
    """Sets one column to a few values in real rows, and compares the predictions."""

    sample: DrawnRows

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.sample.model)

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies.of(self.sample.model)

    @property
    def summary(self) -> RowSummary:
        assert self.sample.model.row_summary is not None
        return self.sample.model.row_summary

    @cached_property
    def back(self) -> BackTransform:
        if not (family := self.sample.model.family).is_linear:
            return family.inverse_link
        found = known_back_transform(self.grid.design) or BackTransform()
        return found.smeared(self.summary.smearing)

    @property
    def in_percent(self) -> bool:
        return self.back.curve == "exp" and self.back.after.shift == 0

    @cached_property
    def rows(self) -> pl.DataFrame:
        """In a fixed random order."""
        random = self.sample.random
        return self.sample.columns.filter(random)[np.argsort(uniform(self.sample.rows[random]))]

    def direction(self, name: str) -> tuple[str, str]:
        model, levelled = self.sample.model, name in self.grid.factors
        if model.separation is not None and model.exact:  # many directions would do as well
            return VARIES, "cannot be measured"
        for values in [self._levels(name)] if levelled else self._steps(name):
            means, far = self._predictions(pl.Series(name, values.values(), self.rows[name].dtype))
            # A level that the data confound with another column goes, and then any such row.
            known = np.isfinite(means).sum(axis=0)
            kept = (known > 0) & (2 * known >= known.max(initial=0))
            means = means[:, kept][np.isfinite(means[:, kept]).all(axis=1)]
            if means.size and np.ptp(means, axis=1).max() > 0:
                texts = [text for text, keep in zip(values, kept, strict=True) if keep]
                inside = levelled or far[:, [0, -1]].any(axis=1).mean() <= 0.5
                return self._in_words(name, texts, means, bool(inside))
        if model.aliased:
            return VARIES, "cannot be told apart from the other predictors"
        return VARIES, "changes only for rare or missing values"

    def _levels(self, name: str) -> dict[str, object]:
        """The common ones if there are several, since a rare level's estimate is mostly noise."""
        design, rows = self.grid.design, self.rows
        common = rows.filter(pl.len().over(pl.lit(rows[name])) >= max(COMMON * len(rows), 2))
        rows = common if common[name].n_unique() > 1 else rows
        rows = rows.filter(rows[name].is_first_distinct())
        evaluate, column = Evaluator(design.schema, rows), Name(Place("", 0, 0), name)
        texts = as_labels(evaluate(column), name).values.fill_null("NA")
        pooled = pl.Series(pooled_rows(evaluate, design.codings, design.formula.variables, name))
        pool = pool_of(design.codings, design.formula.variables, name) or OTHER
        found = zip(texts.set(pooled, pool), rows[name], strict=True)
        return dict(sorted(found, key=lambda pair: pair[0]))

    def _steps(self, name: str) -> list[dict[str, object]]:
        """Over the usual values, and over all of them for a column that those leave flat."""
        seen = self.rows[name].drop_nulls()
        seen = seen.filter(seen.to_physical().cast(pl.Float64).is_finite()).sort()
        picks = (seen.gather(np.rint(q * (len(seen) - 1)).astype(int)) for q in (USUAL, WHOLE))
        found = [values.unique(maintain_order=True) for values in picks if len(seen)]
        return [_spelt(self._within_levels(values)) for values in found]

    def _within_levels(self, values: pl.Series) -> pl.Series:
        """Fixed effects leave the model only the variation within their levels to learn from."""
        design, name = self.grid.design, values.name
        if not design.formula.absorbed or len(values) <= 2 or not values.dtype.is_float():
            return values
        terms = zip(self.grid.of_term.values(), design.spans, strict=True)
        if (column := next((span[0] for own, span in terms if name in own and span), None)) is None:
            return values
        whole = design.encode_open(self.rows).block.x.select([column]).dense().std()
        share = min(self.sample.matrix[self.sample.random, column].std() / (whole or 1.0), 1.0)
        middle = values[len(values) // 2]
        return values if not 0 < share < NEARLY_ALL else middle + (values - middle) * share

    def _predictions(self, values: pl.Series) -> tuple[Floats, Bools]:
        """A line for each row and a column for each value; NaN where the data cannot say.

        With them comes whether each lies further out than nearly every row of the fit.
        """
        model = self.sample.model
        base = self.rows.head(max(1, MOST_CELLS // (len(values) * (model.design.width + 1))))
        if not (self.grid.partners(values.name) or (self.back.curve and not self.in_percent)):
            base = base.head(FEW_ROWS)
        tried = base[np.repeat(np.arange(len(base)), len(values))].with_columns(
            values.gather(np.tile(np.arange(len(values)), len(base)))
        )
        new = self.grid.design.encode_open(tried)
        block, means = new.block, np.full(len(tried), np.nan)
        unknown = np.zeros(len(block), dtype=np.bool_)
        if model.aliased and not model.design.formula.absorbed:
            unknown |= self.dependencies.broken_by(block.matrix)
        elif model.aliased:  # the dependencies hold within levels, so they judge only the changes
            changes = np.diff(block.matrix, axis=0, prepend=block.matrix[:1])
            changes[block.rows % len(values) == 0] = 0
            unknown |= ~self.dependencies.estimable(changes[:, :-1]).all()
        for levels in new.unseen.values():
            unknown |= levels.is_not_null().to_numpy()
        fitted = self.back(linear_predictors([model.fitted], block)[0])
        means[block.rows] = np.where(unknown, np.nan, fitted)
        far = np.zeros(len(tried), dtype=np.bool_)
        if model.separation is None and not model.design.formula.absorbed:
            far[block.rows] = self._far(block.matrix)
        return means.reshape(len(base), -1), far.reshape(len(base), -1)

    def _far(self, matrix: Floats) -> Bools:
        return np.asarray(self._leverages(matrix) > self._edge)

    @cached_property
    def _edge(self) -> float:
        """Not the largest leverage, since one wild row would put everything inside the data."""
        own = self._leverages(self.sample.matrix[self.sample.random])
        return 1.001 * float(np.quantile(own, EDGE, method="higher"))

    def _leverages(self, matrix: Floats) -> Floats:
        if not self.sample.model.design.penalised:
            return self.sample.model.leverage_at(matrix)
        used, centre, axes = self._spread
        return leverages((matrix[:, used] - centre) @ axes)

    @cached_property
    def _spread(self) -> tuple[Ints, Floats, Floats]:
        """A penalised model keeps no triangle, so its leverages come from the rows that are drawn.

        With few rows for each column, all lie at the edge, and nothing counts as further out.
        """
        used, rows = np.flatnonzero(self.sample.model.fitted.slopes), self.sample.matrix
        used = used if len(rows) > 2 * len(used) else used[:0]
        centre, sizes = rows[:, used].mean(axis=0), rows[:, used].std(axis=0)
        sizes[sizes == 0] = np.inf
        scaled = (rows[:, used] - centre) / sizes
        values, vectors = spectrum(scaled.T @ scaled)
        return used, centre, vectors / np.sqrt(values) / sizes[:, None]

    def _in_words(self, name: str, at: list[str], means: Floats, inside: bool) -> tuple[str, str]:
        levelled, it = name in self.grid.factors, name if len(name) <= LONGEST_NAME else "it"
        mean, partners = means.mean(axis=0), self.grid.partners(name)
        varying = f"; varies with {some(partners)}" if partners else ""
        if many := levelled and len(at) > 2:
            ends = [int(mean.argmin()), int(mean.argmax())]
            at, means, mean = [at[end] for end in ends], means[:, ends], mean[ends]
        steps, slack = np.diff(mean), SLIGHT * np.ptp(mean)
        rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
        if min(rise, fall) > slack:
            return VARIES, _bend(mean, at, slack, it) + varying
        changes = means[:, -1] - means[:, 0]
        low, high = np.quantile(changes, [USUAL[0], USUAL[-1]])  # a few rows change no word
        if partners and min(high, -low) > SLIGHT * np.abs(changes).max():
            return VARIES, f"higher or lower, depending on {some(partners)}"
        arrow, (first, last) = UP if rise > fall else DOWN, (at[0], at[-1])
        chances = [_chance(one) for one in mean[[0, -1]]] if self.back.curve == "logistic" else []
        size = self._size(mean[0], mean[-1]) if inside else ""  # two columns may move together
        if chances and chances[0] == chances[1]:
            chances, size = [], ""  # the move is too small for their digits
        if levelled and chances:
            words = f"{chances[1]} when {it} is {last}, against {chances[0]} when it is {first}"
        elif levelled:
            word = "higher" if rise > fall else "lower"
            words = f"{size} {word} when {it} is {last} than when it is {first}".lstrip()
        else:
            amount = size and (" from {} to {}".format(*chances) if chances else f" by {size}")
            word = "rises" if rise > fall else "falls"
            words = f"{word}{amount} as {it} goes from {first} to {last}"
        return VARIES if many else arrow, words + varying

    def _size(self, start: float, end: float) -> str:
        if not self.in_percent:
            return _rounded(abs(end - start))
        # Under separation a mean is zero but for rounding, and no ratio with it is a number.
        return f"{_rounded(100 * abs(end / start - 1))}%" if 0 < end < 1e9 * start < np.inf else ""


def _chance(share: float) -> str:
    if not 0.001 <= share <= 0.999:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.99 else f"{share:.1%}"


def _bend(mean: Floats, at: list[str], slack: float, it: str) -> str:
    for sign, words in [(1, "rises, then falls: highest"), (-1, "falls, then rises: lowest")]:
        turn = int((sign * mean).argmax())
        steps = sign * np.diff(mean) * np.where(np.arange(len(mean) - 1) < turn, 1, -1)
        if -steps[steps < 0].sum() <= slack:
            return f"{words} when {it} is near {at[turn]}"
    return f"goes up and down: highest when {it} is near {at[int(mean.argmax())]}"


def _rounded(value: float) -> str:
    return stable(value, math.inf)


def _spelt(values: pl.Series) -> dict[str, object]:
    """With the digits that tell them apart."""
    if values.dtype.is_temporal():
        times = (v.replace(microsecond=0) if isinstance(v, datetime) else v for v in values)
        return {str(t).removesuffix(" 00:00:00"): v for t, v in zip(times, values, strict=True)}
    for digits in range(4, 18):
        texts = [_trimmed(number(value, digits)) for value in values]
        if len(set(texts)) == len(texts):
            break
    return dict(zip(texts, values, strict=True))


def _trimmed(text: str) -> str:
    return grouped(text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text)
