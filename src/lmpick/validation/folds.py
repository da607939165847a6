"""The training sample of each fold, and a procedure repeated on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from lmpick.design.design import Block
from lmpick.design.pooling import with_empty_pools
from lmpick.design.relearning import must_relearn, relearned
from lmpick.errors import DataError, OptionError, counted
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle
from lmpick.merging import ByKey
from lmpick.model.sample import Sample
from lmpick.passes.dataset import statistics_of
from lmpick.passes.rows import PlacedPart
from lmpick.validation.procedure import Procedure
from lmpick.validation.schedule import Result, spread
from lmpick.validation.splits import TRAINING, Split, TrainingPart, by_fold

DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    training: Sample


def fold_count(folds: int | None, count: int, unit: str) -> int:
    if count < 2:
        raise DataError(f"Cross-validation needs at least two {unit}s, and there is only one.")
    if folds is not None and folds > count:
        raise OptionError(f"folds is {folds:,}, but there are only {counted(count, unit)}.")
    return int(folds or min(DEFAULT_FOLDS, count))


def folds_of(sample: Sample, split: Split, procedure: Procedure) -> list[Fold]:
    """One pass makes them all, unless each must have rows or a design of its own."""
    design = sample.design
    if procedure.needs_rows or sample.regains or design.absorption or must_relearn(design):
        places = [(r, fold) for r in range(split.repeats) for fold in range(split.folds)]
        return [Fold(*place, _read_anew(sample, split, *place)) for place in places]
    found = sample.source.total(
        sample.design, partial(_roots, split), "Making folds, parts", dense=False
    )
    return [fold for r in range(split.repeats) for fold in _merged(sample, split, found.items, r)]


def in_each(
    job: Callable[[Fold, float | None], Result],
    sample: Sample,
    folds: list[Fold],
    seconds: float | None,
) -> list[Result]:
    workers = sample.source.workers
    if folds[-1].training.rows is not None:  # such a search sends out passes of its own
        workers = replace(workers, executor=None)
    return spread(partial(_explained, job), folds, seconds, workers, "Searching folds")


def _explained(
    job: Callable[[Fold, float | None], Result], fold: Fold, seconds: float | None
) -> Result:
    try:
        # On a copy, so that the rows that it holds while it fits are let go.
        return job(replace(fold, training=replace(fold.training)), seconds)
    except DataError as error:
        if fold.number < 0:  # these are all the rows
            raise
        rows = counted(fold.training.triangle.n, "training row")
        raise DataError(
            f"The search cannot be repeated on {rows}. {error} Holding fewer rows out may help."
        ) from None


def _roots(split: Split, block: Block) -> ByKey[tuple[int, int], Root]:
    return ByKey(
        {
            (repeat, fold): own.root()
            for repeat in range(split.repeats)
            for fold, _, own in by_fold(block, split.assign(block, repeat)[0])
        }
    )


def _merged(
    sample: Sample, split: Split, roots: dict[tuple[int, int], Root], repeat: int
) -> Iterator[Fold]:
    """Each training triangle joins the folds before with those after: three merges a fold.

    In time, it is those before alone.
    """
    empty = Root(Triangle.empty(sample.design.width + 1))
    own = [roots.get((repeat, fold), empty) for fold in range(split.folds)]
    before = accumulate(own[:-1], initial=roots.get((repeat, TRAINING), empty))
    after = list(accumulate(own[:0:-1], initial=empty))[::-1]
    for number, (earlier, later) in enumerate(zip(before, after, strict=True)):
        training = earlier + later if split.times is None else earlier
        within = partial(_training_rows, split, repeat, number)
        yield Fold(repeat, number, sample.part(training.triangle, within))


def _training_rows(split: Split, repeat: int, number: int, block: Block) -> Block:
    return block.subset(np.flatnonzero(split.trains(split.assign(block, repeat)[0], number)))


def moved(fold: Fold, sample: Sample, split: Split) -> Fold:
    """The same fold of another copy of the rows, which is in the same parts or in one."""
    if (own := fold.training.rows) is None:
        return fold
    parts = _training_parts(sample, split, fold.repeat, fold.number)
    places = own.parts if parts[1:] else [PlacedPart(parts[0], 0, 0, own.row_counts.used)]
    placed = tuple(replace(place, part=part) for place, part in zip(places, parts, strict=True))
    rows = replace(sample.source, parts=placed, row_counts=own.row_counts)
    return replace(fold, training=replace(fold.training, rows=rows))


def _training_parts(sample: Sample, split: Split, repeat: int, number: int) -> list[TrainingPart]:
    usable = sample.design.with_terms([])  # the same rows, at less cost
    return [TrainingPart(placed, usable, split, repeat, number) for placed in sample.source.parts]


def _read_anew(sample: Sample, split: Split, repeat: int, number: int) -> Sample:
    design, rows = sample.design, sample.source
    parts = _training_parts(sample, split, repeat, number)
    if not must_relearn(design):
        return sample.over(parts)
    design = relearned(design, partial(statistics_of, parts, rows.workers))
    design = replace(design, codings=with_empty_pools(design.codings, sample.design.codings))
    return sample.over(parts, design.with_levels(sample.levels_in(sample.parts, design)))
