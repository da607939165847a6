"""`validate`: the error of the whole search on rows that it has not seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.errors import OptionError
from lmpick.linalg.solve import solve
from lmpick.resampling import scoring
from lmpick.resampling.curve import Curve, choose, curve_of, proven
from lmpick.resampling.folds import Fold, search_folds
from lmpick.resampling.lines import Lines, Unseen, residuals_of, unseen_in
from lmpick.resampling.sample import Sample
from lmpick.resampling.schedule import TimeLimit, seconds_for
from lmpick.resampling.splits import TRAINING
from lmpick.resampling.trials import Scheme, in_folds, with_test
from lmpick.selection.result import Selection
from lmpick.shown import Drawn
from lmpick.tables import Frame, annotated, deliver, table

MODELS = ("selected", "full", "null")


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Drawn):
    """The details that the table from `Selection.validate` carries."""

    table: pl.DataFrame
    folds: int  # 1 for a test set
    repeats: int
    by: str | None
    tested_rows: int  # held out in one repeat; for several, the first
    unseen_rows: int  # held-out rows with a level that their training rows lack, over all repeats
    unseen_terms: list[str]
    searches: int
    unproven: int  # exact searches that the time limit cut short
    _by_fold: pl.DataFrame
    _scheme: Scheme
    _seconds: float | None
    _pandas: bool
    _terms: list[str] = field(default_factory=list)  # of the selection itself

    @property
    def by_fold(self) -> Frame:
        """What each fold chose, and that model's error on the fold."""
        return deliver(self._by_fold, self._pandas)

    @property
    def by_size(self) -> Frame:
        """The validated error of the search's model of each size. It is found on first use."""
        return deliver(self._curve.table, self._pandas)

    @property
    def unproven_by_size(self) -> int:
        return self._curve.unproven

    @cached_property
    def _curve(self) -> Curve:
        return curve_of(self._scheme, self._seconds)

    def held_out(self) -> Frame:
        """The fold of every held-out row in every repeat. Rows count from 0."""
        scheme, pieces = self._scheme, []
        sample = scheme.test or scheme.sample
        sample.source.require_memory("held_out")
        for repeat in range(self.repeats):
            for block in sample.source.blocks(sample.design):
                folds = scheme.split.assign(block, repeat)[0]
                places = {"repeat": np.full(len(folds), repeat), "fold": folds, "row": block.rows}
                pieces.append(pl.DataFrame(places).filter(pl.col("fold") != TRAINING))
        return deliver(pl.concat(pieces), self._pandas)


@dataclass(frozen=True)
class _Found:
    units: tuple[int, ...]
    residuals: Lines  # of the selected, the full and the null model
    proven: bool
    unseen: Unseen | None


def validate(
    selection: Selection,
    folds: int | None,
    repeats: int,
    test: Any,
    by: str | None,
    seed: int,
    time_limit: TimeLimit,
) -> Frame:
    check_whole("repeats", repeats, 1)
    check_whole("seed", seed, 0)
    if folds is not None:
        check_whole("folds", folds, 2)
        if test is not None:
            raise OptionError("Give folds or test, not both: a test set takes the place of folds.")
    seconds, sample = seconds_for(selection._plan.recipe, time_limit), Sample.of(selection)
    if test is None:
        scheme = in_folds(sample, folds, repeats, seed, by)
    else:
        scheme = with_test(sample, test, repeats, seed, by)

    sample, chosen = scheme.sample, selection._outcome.chosen.units
    if scheme.test is None:
        found = search_folds(_search, sample, scheme.folds, seconds)
    else:
        found = [_fitted(scheme.folds[0], chosen, proven(sample, selection._outcome))]
    own = _three(Fold(0, 0, sample, sample.factor), chosen)
    tallies = scheme.score([f.residuals for f in found], own, [f.unseen for f in found])
    figures = scoring.summary(tallies, sample.design.model.intercept)
    held = tallies.of(apparent=False)
    details = Validation(
        table=table({"model": MODELS, **figures}),
        folds=scheme.split.folds,
        repeats=repeats,
        by=by,
        tested_rows=int(held[0][scoring.ROWS].sum()),
        unseen_rows=int(sum(tally[scoring.UNSEEN].sum() for tally in held)),
        unseen_terms=list(dict.fromkeys(t for f in found if f.unseen for t in f.unseen.terms)),
        searches=len(found),
        unproven=sum(not f.proven for f in found),
        _by_fold=_by_fold(scheme, found, tallies),
        _scheme=scheme,
        _seconds=seconds,
        _pandas=selection._dataset.pandas,
        _terms=selection.terms,
    )
    return annotated(details.table, details, details._pandas)


def _search(fold: Fold, seconds: float | None) -> _Found:
    outcome = choose(fold.training, seconds)
    return _fitted(fold, outcome.chosen.units, proven(fold.training, outcome))


def _fitted(fold: Fold, units: tuple[int, ...], done: bool) -> _Found:
    return _Found(units, _three(fold, units), done, unseen_in(fold.training, fold.everyone))


def _three(fold: Fold, units: tuple[int, ...]) -> Lines:
    """The full model's residuals are NaN where it has too few rows to be fitted."""
    sample = fold.training
    fits = solve(sample.factor, sample.design.model.intercept).rank < sample.factor.n
    full = range(len(sample.plan.units.terms) * fits)
    lines = residuals_of(sample, fold.everyone, [units, full, ()])
    if not fits:
        lines.levels[1] = np.nan
    return lines


def _by_fold(scheme: Scheme, found: list[_Found], tallies: scoring.Tallies) -> pl.DataFrame:
    held, plan = tallies.of(apparent=False), scheme.sample.plan
    sums = np.hstack(held) if scheme.split.folds > 1 else np.sum(held, axis=2).T
    terms = [plan.design_of(f.units).model.labels for f in found]
    return table(
        {
            "repeat": [fold.repeat for fold in scheme.folds],
            "fold": [fold.number for fold in scheme.folds],
            "n": sums[scoring.ROWS].astype(np.int64),
            "rmse": np.sqrt(sums[scoring.ERRORS] / sums[scoring.WEIGHT]),
            "terms": pl.Series(terms, dtype=pl.List(pl.String)),
        }
    )
