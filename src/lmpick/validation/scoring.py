"""The losses of each fold's models on the rows that it held out, and their summary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Block, Design
from lmpick.design.response import BackTransform
from lmpick.linalg.triangle import lengths
from lmpick.merging import ByKey, merged
from lmpick.model.families import Family
from lmpick.model.fitted import Fitted, linear_predictors
from lmpick.model.measures import Measure, Tally
from lmpick.model.unseen import Unseen
from lmpick.passes.rows import Rows
from lmpick.validation.splits import Split, by_fold

Result = TypeVar("Result")

FEW_MODELS = 8  # the losses of more need small blocks


@dataclass(frozen=True)
class Trial:
    """Models, and the rows to try them on: one fold's, or with no fold all of them."""

    design: Design
    fits: Sequence[Fitted]
    repeat: int = 0
    fold: int | None = None
    apparent: bool = False  # the models were fitted to these rows
    unseen: Unseen | None = None  # of the training rows
    # To the response's own units: for an observation, and then for each model's mean.
    back: tuple[BackTransform, ...] = ()

    def predicted(self, block: Block, less: float = 0.0) -> tuple[Floats, Floats]:
        """The response, and a line of linear predictors for each model."""
        if not self.back:
            return block.y - less, linear_predictors(self.fits, block, less)
        y, eta = block.y, linear_predictors(self.fits, block)
        means = [mean(own) for mean, own in zip(self.back[1:], eta, strict=True)]
        return self.back[0](y) - less, np.array(means) - less

    def unseen_rows(self, block: Block) -> dict[str, Bools]:
        """By term, the rows whose level the training rows cannot estimate."""
        found = {} if self.unseen is None else self.unseen.empty_cells(block.matrix)
        absorbed = [] if block.placement is None else block.placement.unseen
        by_label = zip(self.design.formula.absorbed_labels, absorbed, strict=True)
        return {":".join(term): rows for term, rows in found.items()} | {
            label: rows for label, rows in by_label if rows.any()
        }


@dataclass(frozen=True)
class Scorer:
    family: Family
    null: float  # the intercept of the model without predictors
    intercept: bool
    skips_unseen: bool  # a row with a level that its training rows lack is not scored
    coarse: bool | None  # of the points that some measures need; None keeps none

    def __call__(self, split: Split, trial: Trial, block: Block, groups: Ints) -> "Tallies":
        less = self.null if self.family.is_linear else 0.0  # which keeps digits
        y, eta = trial.predicted(block, less)
        by_term, scored = trial.unseen_rows(block), np.ones(len(block))
        unseen = np.logical_or.reduce([scored == 0, *by_term.values()])
        if self.skips_unseen:
            scored[unseen] = 0.0
        weights = scored if block.weights is None else scored * block.weights
        null = np.full(len(block), self.null - less) + (0.0 if trial.back else block.offset)
        if block.placement is not None and not trial.back:
            null -= block.placement.effect  # which is part of every model, and no offset
        with np.errstate(over="ignore", invalid="ignore"):  # a wild prediction of a logarithm
            losses = self.family.losses(y, eta, null)
            summed = partial(_by_group, 0 * groups if trial.apparent else groups, split.batches)
            sums = {name: summed(lines, weights) for name, lines in losses.items()}
        counts = {"weight": weights, "rows": scored, "unseen": unseen}
        counts["impossible"] = scored * self.family.rules_out(y, eta[0])
        sums |= {name: summed(line, np.ones(len(block))) for name, line in counts.items()}
        tally = Tally(sums, self.intercept)
        if self.coarse is not None:
            rows = np.array([y, weights, groups])[:, scored > 0]
            points = ((np.vstack([own[scored > 0], rows]),) for own in np.nan_to_num(eta))
            tally = replace(tally, coarse=self.coarse).with_points(points)
        return Tallies(ByKey({(trial.apparent, trial.repeat): tally}), frozenset(by_term))


@dataclass(frozen=True)
class Tallies:
    by_round: ByKey[tuple[bool, int], Tally]  # by whether it is apparent, and the repeat
    unseen_terms: frozenset[str]

    def __add__(self, later: "Tallies") -> "Tallies":
        return Tallies(self.by_round + later.by_round, self.unseen_terms | later.unseen_terms)

    def of(self, *, apparent: bool) -> list[Tally]:
        found = self.by_round.items
        return [found[key] for key in sorted(found) if key[0] == apparent]


def _by_group(groups: Ints, count: int, lines: Floats, weights: Floats) -> Floats:
    lines = np.atleast_2d(lines)
    if groups.min() < groups.max():
        return np.array([np.bincount(groups, line * weights, count) for line in lines])
    sums = np.zeros((len(lines), count))
    sums[:, groups[0]] = lines @ weights
    return sums


def over_trials(
    work: Callable[[Split, Trial, Block, Ints], Result],
    rows: Rows,
    split: Split,
    trials: Sequence[Trial],
) -> Result:
    """The sum of some work on each trial's rows and their groups, in one pass for each design."""
    dense = any(fit.unseen or trial.unseen for trial in trials for fit in trial.fits)
    dense |= any(len(trial.fits) > FEW_MODELS for trial in trials)
    passes = (
        rows.total(
            design,
            partial(_in_block, work, split, [trials[p] for p in places]),
            "Scoring",
            dense=dense,
        )
        for design, places in by_design(trials)
    )
    found: Result | None = merged(passes)
    assert found is not None  # every fold has rows
    return found


def _in_block(
    work: Callable[[Split, Trial, Block, Ints], Any],
    split: Split,
    trials: list[Trial],
    block: Block,
) -> Any:
    found = []
    for repeat in dict.fromkeys(trial.repeat for trial in trials):
        folds, groups = split.assign(block, repeat)
        own = [trial for trial in trials if trial.repeat == repeat]
        if all(trial.fold is None for trial in own):
            found += [work(split, trial, block, groups) for trial in own]
            continue
        for fold, rows, held in by_fold(block, folds):
            found += [work(split, t, held, groups[rows]) for t in own if t.fold in (fold, None)]
    return merged(found)


def by_design(trials: Sequence[Trial]) -> Iterator[tuple[Design, list[int]]]:
    """Each design that encodes rows in a way of its own, with the places of its trials."""
    pending = list(range(len(trials)))
    while pending:
        design = trials[pending[0]].design
        alike = [place for place in pending if _alike(trials[place].design, design)]
        pending = sorted({*pending} - {*alike})
        yield design, alike


def _alike(one: Design, other: Design) -> bool:
    same = one.schema == other.schema and one.codings == other.codings
    return same and one.absorption is other.absorption


def averaged(measure: Measure, tallies: Sequence[Tally]) -> tuple[Floats, Floats]:
    """For each model the mean over the repeats, before any root, and its standard error.

    Repeats reuse the same rows, so they steady a standard error but do not shrink it.
    """
    values, std_errors = [], []
    with np.errstate(all="ignore"):
        for tally in (tally.of_groups(tally["rows"][0] > 0) for tally in tallies):
            value, influence = measure.of(tally)
            groups = influence.shape[1]
            values.append(value)
            std_errors.append(lengths(influence.T) * (groups / ((groups - 1) or np.nan)) ** 0.5)
        return np.mean(values, axis=0), np.hypot.reduce(std_errors) / len(tallies) ** 0.5


def measured(measure: Measure, tallies: Sequence[Tally]) -> tuple[Floats, Floats]:
    """As the user sees it."""
    value, std_error = averaged(measure, tallies)
    if not measure.root:
        return value, std_error
    with np.errstate(all="ignore"):
        return np.sqrt(value), std_error / (2 * np.where(value > 0, np.sqrt(value), np.inf))


def summary(tallies: Tallies, family: Family, constant: Sequence[bool]) -> dict[str, Floats]:
    """For each model the held-out figures, their standard errors, and the apparent figures.

    The predictions of a `constant` model differ only between folds, so they rank nothing.
    """
    held, apparent = tallies.of(apparent=False), tallies.of(apparent=True)
    unfitted = np.isnan(measured(family.measures[0], held)[0])

    def figures(measure: Measure, of: list[Tally]) -> Floats:
        if measure.needs_points and not of[0].points:
            return np.full((2, len(constant)), np.nan)
        found = np.array(measured(measure, of))
        if measure.needs_points or measure == family.calibration:
            found[:, np.array(constant)] = [[measure.of_a_constant], [np.nan]]
        return np.where(unfitted, np.nan, found) if of is held or measure.needs_points else found

    found = {measure.name: figures(measure, held) for measure in family.measures}
    slope = figures(family.calibration, held)
    return {
        **{name: value for name, (value, _) in found.items()},
        **{f"{name}_se": std_error for name, (_, std_error) in found.items()},
        **{f"apparent_{m.name}": figures(m, apparent)[0] for m in family.measures},
        family.calibration.name: slope[0],
        f"{family.calibration.name}_se": slope[1],
    }
