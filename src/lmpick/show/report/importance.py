"""How much each column of the data matters to a model, and which way its predictions go with it.

A column counts once, with all its terms: its powers, its spline and its interactions.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.evaluate import Evaluator
from lmpick.design.pooling import pool_of, pooled_rows
from lmpick.design.response import BackTransform, known_back_transform
from lmpick.design.values import OTHER, as_labels
from lmpick.formula.syntax import Call, Name, Place, names_in
from lmpick.inference.grid import Grid
from lmpick.model.aliasing import Dependencies
from lmpick.model.fitted import linear_predictors
from lmpick.model.record import Model
from lmpick.model.row_summary import RowSummary
from lmpick.model.term_tests import coefficients_in
from lmpick.model.wald import Hypothesis
from lmpick.passes.sampling import uniform
from lmpick.show.document import number
from lmpick.show.plots.names import spoken
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.wording import grouped, some

MOST_DESCRIBED = 60  # predictors; the rest get their share alone
FEW_ROWS = 100  # that are enough where a column makes the same difference in every row
MOST_CELLS = 2_000_000  # of the design, for one predictor
USUAL, WHOLE = np.linspace(0.1, 0.9, 17), np.linspace(0, 1, 17)  # quantiles
COMMON = 0.01  # of the rows, for a level
SLIGHT = 0.05  # a move against the trend, as a share of the largest move, that changes no word
UP, DOWN, VARIES = "▲", "▼", "◆"


@dataclass(frozen=True)
class Importance:
    name: str
    share: float  # of the response's variation, lost if every term with this column is dropped
    arrow: str = ""
    direction: str = ""

    @property
    def percent(self) -> str:
        return f"{self.share:.1%}"


def outcome_name(model: Model) -> str:
    """The response's column, if its transformation can be undone."""
    design, response = model.design, model.design.formula.response
    if known_back_transform(design) is not None:
        return next(name for name in names_in(response) if name in design.schema.columns)
    if isinstance(response, Call) and response.function == "I":
        return spoken(response.arguments[0][1])
    return spoken(response)


def importances(sample: DrawnRows) -> list[Importance]:
    """The most important first. Without rows there are no directions."""
    model, comparer = sample.model, _Comparer(sample)
    positions: dict[str, list[int]] = {}
    for position, names in enumerate(comparer.grid.of_term.values()):
        for name in names:
            positions.setdefault(name, []).append(position)
    total, shares = model.totals.deviance + model.totals.explained, {}
    for name, own in positions.items():
        rows = comparer.dependencies.estimable_part(coefficients_in(model, own))
        shares[name] = Hypothesis.of(model, rows).sum_sq / total if total else 0.0
    described = 0 if model.training is None else MOST_DESCRIBED
    return [
        Importance(name, shares[name], *(comparer.direction(name) if rank < described else ()))
        for rank, name in enumerate(sorted(shares, key=lambda name: -shares[name]))
    ]


@dataclass(frozen=True)
class _Comparer:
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
        levelled = name in self.grid.factors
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
        return VARIES, "cannot be told apart from the other predictors"

    def _levels(self, name: str) -> dict[str, object]:
        """The common ones if there are several, since a rare level's estimate is mostly noise."""
        design, rows = self.grid.design, self.rows
        common = rows.filter(pl.len().over(pl.lit(rows[name])) >= COMMON * len(rows))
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
        return [_spelt(values.unique(maintain_order=True)) for values in picks if len(seen)]

    def _predictions(self, values: pl.Series) -> tuple[Floats, Bools]:
        """A line for each row and a column for each value; NaN where the data cannot say.

        With them comes whether each lies further out than any row of the fit.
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
        unknown = self.dependencies.broken_by(block.matrix)
        for levels in new.unseen.values():
            unknown |= levels.is_not_null().to_numpy()
        fitted = self.back(linear_predictors([model.fitted], block)[0])
        means[block.rows] = np.where(unknown, np.nan, fitted)
        far = np.zeros(len(tried), dtype=np.bool_)
        far[block.rows] = model.leverage_at(block.matrix) > self.summary.leverage
        return means.reshape(len(base), -1), far.reshape(len(base), -1)

    def _in_words(self, name: str, at: list[str], means: Floats, inside: bool) -> tuple[str, str]:
        levelled = name in self.grid.factors
        mean, partners = means.mean(axis=0), self.grid.partners(name)
        varying = f"; varies with {some(partners)}" if partners else ""
        if many := levelled and len(at) > 2:
            ends = [int(mean.argmin()), int(mean.argmax())]
            at, means, mean = [at[end] for end in ends], means[:, ends], mean[ends]
        steps, slack = np.diff(mean), SLIGHT * np.ptp(mean)
        rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
        if min(rise, fall) > slack:
            return VARIES, _bend(mean, at, slack) + varying
        changes = means[:, -1] - means[:, 0]
        if partners and min(changes.max(), -changes.min()) > SLIGHT * np.abs(changes).max():
            return VARIES, f"higher or lower, depending on {some(partners)}"
        if not inside:  # as when two predictors always move together
            size = ""
        elif self.in_percent and mean[0] > 0:
            size = f"{_rounded(100 * abs(mean[-1] / mean[0] - 1))}%"
        else:
            size = _rounded(abs(mean[-1] - mean[0]))
        arrow, word = (UP, "higher") if rise > fall else (DOWN, "lower")
        where = "for" if levelled else "at"
        words = f"{size} {word} {where} {at[-1]} than {where} {at[0]}{varying}"
        return VARIES if many else arrow, words.lstrip()


def _bend(mean: Floats, at: list[str], slack: float) -> str:
    for sign, words in [(1, "rises, then falls: highest"), (-1, "falls, then rises: lowest")]:
        turn = int((sign * mean).argmax())
        steps = sign * np.diff(mean) * np.where(np.arange(len(mean) - 1) < turn, 1, -1)
        if -steps[steps < 0].sum() <= slack:
            return f"{words} near {at[turn]}"
    return f"goes up and down: highest near {at[int(mean.argmax())]}"


def _rounded(value: float) -> str:
    return grouped(number(value, 3))


def _spelt(values: pl.Series) -> dict[str, object]:
    """With the digits that tell them apart."""
    if values.dtype.is_temporal():
        return {str(v.replace(microsecond=0) if isinstance(v, datetime) else v): v for v in values}
    for digits in range(4, 18):
        texts = [_trimmed(number(value, digits)) for value in values]
        if len(set(texts)) == len(texts):
            break
    return dict(zip(texts, values, strict=True))


def _trimmed(text: str) -> str:
    return grouped(text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text)
