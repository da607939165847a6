"""A scheme of validation: the training samples, and the rows on which to try their models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Bools
from lmpick.design.absorption import Reach
from lmpick.design.design import Block
from lmpick.errors import DataError, OptionError, counted
from lmpick.merging import ByKey
from lmpick.model.fitted import Fitted
from lmpick.model.response import check_range
from lmpick.model.sample import Sample
from lmpick.passes.binding import bind, open_new
from lmpick.passes.discreet import blanked
from lmpick.passes.ordering import OrderedRows
from lmpick.validation.folds import Fold, fold_count, folds_of, moved
from lmpick.validation.future import blocks_for_folds, blocks_for_test
from lmpick.validation.procedure import Procedure
from lmpick.validation.scoring import Scorer, Tallies, Trial, over_trials
from lmpick.validation.smearing import smeared
from lmpick.validation.splits import TRAINING, Split, Strata, clustered

MOST_POINTS = 2**20  # rows times models; of more, those with nearly the same prediction are pooled


@dataclass(frozen=True)
class Scheme:
    sample: Sample  # all the rows of the model
    split: Split
    folds: list[Fold]
    test: Sample | None = None  # rows from elsewhere, which the split then counts
    response_scale: bool = False  # losses are in the units of the response's column
    skips_unseen: bool = False  # a row with a level that its training rows lack is not scored

    @property
    def scored(self) -> Sample:
        return self.test or self.sample

    def trials(self, found: Sequence[Sequence[Fitted]], own: Sequence[Fitted]) -> list[Trial]:
        """Of each fold's models, and then the apparent ones.

        Those are of `own`, the models of all the rows, or with a test share of the models tested.
        """
        held = [
            Trial(fold.training.design, fits, fold.repeat, fold.number, unseen=fold.training.unseen)
            for fold, fits in zip(self.folds, found, strict=True)
        ]
        apparent = [Trial(self.sample.design, own, apparent=True)]
        if self.response_scale:
            fitted = held if self.test is None else [replace(held[0], fold=None)]
            *fitted, apparent[0] = smeared(self.sample.source, self.split, [*fitted, *apparent])
            held = [replace(t, back=f.back) for t, f in zip(held, fitted, strict=True)]
        if self.test is not None:
            held = [replace(held[0], design=self.test.design)]
        elif self.split.folds == 1:
            apparent = [replace(t, fold=TRAINING, apparent=True, unseen=None) for t in held]
        return [*held, *apparent]

    def score(self, trials: Sequence[Trial], *, brief: bool = False) -> Tallies:
        """A `brief` score leaves out the measures that need more than sums."""
        sample, back = self.sample, trials[-1].back
        intercept, centre = sample.design.formula.has_constant, float(sample.null.coefficients[0])
        centre = back[0](np.array(centre)).item() * intercept if back else centre
        family, coarse = sample.held_family, sample.n * len(trials[0].fits) > MOST_POINTS
        needed = not brief and any(m.needs_points for m in (*family.measures, family.calibration))
        scorer = Scorer(family, centre, intercept, self.skips_unseen, coarse if needed else None)
        if self.test is None:
            return over_trials(scorer, sample.source, self.split, trials)
        tested = over_trials(scorer, self.test.source, self.split, trials[:1])
        return tested + over_trials(scorer, sample.source, Split(sample.triangle.n), trials[1:])

    def constant(self, found: Sequence[Sequence[Fitted]]) -> list[bool]:
        """For each model, whether it predicts one value in every fold."""
        varies = bool(self.sample.design.formula.offsets or self.sample.design.formula.absorbed)
        return [not varies and not any(f.size for f in fits) for fits in zip(*found, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        by = None if self.split.clusters is None else self.split.clusters.column
        sample = self.sample.for_pickle(regainable=self.sample.regains, by=by)
        if self.test is not None:
            test, folds = self.test.for_pickle(regainable=False), [Fold(0, 0, sample)]
            return vars(replace(self, sample=sample, folds=folds, test=test))
        split = self.split
        if (times := split.times) is not None and times.timeline.given is not None:
            timeline = replace(times.timeline, given=blanked(times.timeline.given, sample.source))
            split = replace(split, times=replace(times, timeline=timeline))
        folds = [moved(fold, sample, split) for fold in self.folds]
        return vars(replace(self, sample=sample, split=split, folds=folds))


@dataclass(frozen=True)
class Groups:
    """What is held out together: a block of time, a cluster, or with neither a single row."""

    by: str | None = None
    order: str | None = None

    @staticmethod
    def of(sample: Sample) -> "Groups":
        """Clustered errors have no use for an order, so with both it is there for the folds."""
        order = sample.options.order
        return Groups(order=order) if order else Groups(by=held_together(sample))


def held_together(sample: Sample) -> str | None:
    """The cluster whose rows share a fold, unless the user says otherwise.

    One that holds whole levels of an absorbed factor does not. No held-out row would have an
    effect, so the slopes would be judged by the very differences that the effects remove.
    """
    name, design = sample.options.first_cluster, sample.design
    if name is None or design.absorption is None:
        return name
    bare = design.with_terms([]).with_effects(None)
    found = sample.source.total(bare, partial(_reach, name), "Finding clusters", dense=False)
    return None if any(own.is_nested for own in found.items.values()) else name


def _reach(name: str, block: Block) -> ByKey[int, Reach]:
    placed = block.placement
    assert placed is not None
    groups = (block.column(name).hash().to_numpy() >> np.uint64(1)).astype(np.int64)
    return ByKey({factor: placed.reach(factor, groups) for factor in range(len(placed.codes))})


def in_folds(
    sample: Sample,
    procedure: Procedure,
    folds: int | None,
    repeats: int,
    seed: int,
    groups: Groups | None = None,
) -> Scheme:
    sample, split = split_in_folds(sample, folds, repeats, seed, groups)
    return Scheme(sample, split, folds_of(sample, split, procedure))


def split_in_folds(
    sample: Sample, folds: int | None, repeats: int, seed: int, groups: Groups | None = None
) -> tuple[Sample, Split]:
    """By default, the rows are grouped as the sample's own options say."""
    groups = groups or Groups.of(sample)
    if groups.order is not None:
        sample, rows = _in_time(sample, groups.order)
        blocks = blocks_for_folds(rows, folds)
        split = Split(sample.triangle.n, len(blocks.starts), times=blocks)
    else:
        sample, split, unit = _counted(sample, groups.by)
        folds = fold_count(folds, split.count, unit)
        split = replace(split, folds=folds, repeats=repeats, seed=seed)
    return sample, split


def with_test(
    sample: Sample, procedure: Procedure, test: Any, repeats: int, seed: int, groups: Groups
) -> Scheme:
    if is_share(test) and groups.order is not None:
        sample, rows = _in_time(sample, groups.order)
        n = sample.triangle.n
        split = Split(n, times=blocks_for_test(rows, _tested(test, n, "row") / n))
        return Scheme(sample, split, folds_of(sample, split, procedure))
    if is_share(test):
        sample, split, unit = _counted(sample, groups.by)
        split = replace(split, repeats=repeats, seed=seed, tested=_tested(test, split.count, unit))
        return Scheme(sample, split, folds_of(sample, split, procedure))
    for option, given in [("repeats", repeats > 1), ("by", groups.by)]:
        if given:
            raise OptionError(f"{option} applies to random splits, and test fixes the rows.")
    if groups.order:
        raise OptionError("order applies to folds or a share, and test fixes the rows.")
    if (mask := _mask(sample, test)) is not None:
        split = Split(sample.triangle.n, seed=seed, mask=mask)
        return Scheme(sample, split, folds_of(sample, split, procedure))
    return _against(sample, test, seed)


def is_share(test: Any) -> bool:
    return isinstance(test, Real | np.bool_)


def _in_time(sample: Sample, order: str) -> tuple[Sample, OrderedRows]:
    ordered = OrderedRows.by(sample.source, sample.design, order).fully_timed()
    return replace(sample, rows=ordered.rows), ordered


def _counted(sample: Sample, by: str | None) -> tuple[Sample, Split, str]:
    if by is None:
        strata = (
            Strata.of(sample.source, sample.design) if "events" in sample.family.offers else None
        )
        return sample, Split(sample.triangle.n, strata=strata), "row"
    rows, clusters = clustered(sample.source, sample.design, by)
    return replace(sample, rows=rows), Split(len(clusters.values), clusters=clusters), "cluster"


def _tested(share: Any, count: int, unit: str) -> int:
    if not 0 < share < 1:
        raise OptionError(
            f"test is a share between 0 and 1, a frame or a boolean mask, not {share!r}."
        )
    tested = round(float(share) * count)
    if not 0 < tested < count:
        side = "train" if tested else "test"
        raise OptionError(
            f"A share of {share:g} of {counted(count, unit)} leaves none to {side} on."
        )
    return tested


def _mask(sample: Sample, test: Any) -> Bools | None:
    """None if `test` is data rather than a mask."""
    listed = isinstance(test, list | tuple | range) and not any(
        isinstance(item, str) or hasattr(item, "__fspath__") for item in test[:1]
    )
    if not (listed or isinstance(test, pl.Series | np.ndarray) or getattr(test, "ndim", 0) == 1):
        return None
    rows, values = sample.source, np.asarray(test)
    if values.dtype != np.bool_ or values.ndim != 1:
        raise OptionError("As a mask, test is True or False for every row, with no missing values.")
    if len(values) != rows.row_counts.read:
        raise OptionError(
            f"The test mask has {counted(len(values), 'value')}, and {rows.source.name} has "
            f"{counted(rows.row_counts.read, 'row')}, counting any that the model leaves out."
        )
    index, own = rows.source.pandas_index, getattr(test, "index", None)
    if index is not None and hasattr(own, "equals") and not index.equals(own):
        raise OptionError("The test mask has another index than the data. Reindex it first.")
    held = int(values.sum())
    if rows.row_counts.used < rows.row_counts.read:
        held = rows.total(sample.design, partial(_held_in, values), "Checking the mask, parts")
    if not 0 < held < sample.triangle.n:
        side = "train" if held else "test"
        raise OptionError(f"The test mask leaves no usable row to {side} on.")
    return values.copy()


def _held_in(mask: Bools, block: Block) -> int:
    return int(mask[block.rows].sum())


def _against(sample: Sample, data: Any, seed: int) -> Scheme:
    """Other data as the test set. Their new levels get columns, empty in the model's rows."""
    try:
        source = open_new(data)
    except DataError as error:
        raise DataError(f"test is a share, a boolean mask, or other data. {error}") from None
    try:
        design, found = bind(sample.design, source, with_response=True)
        sample = sample.with_levels(sample.levels_in(found.parts, design))
        label = sample.source.label if sample.source.label in source.names else None
        columns = {k: own for k, own in sample.source.columns.items() if k in found.columns}
        elsewhere = replace(sample.source, source=source, label=label, columns=columns)
        test = replace(sample, rows=elsewhere).over(
            found.parts,
            replace(sample.design, schema=design.schema, subset=design.subset),
            held_out=True,
        )
        check_range(test)
    except DataError as error:
        raise DataError(f"The test data cannot be scored. {error}") from None
    return Scheme(sample, Split(test.triangle.n, seed=seed), [Fold(0, 0, sample)], test)
