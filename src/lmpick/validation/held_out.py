"""`validate`: how well a whole procedure predicts rows that it has not seen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.arrays import Ints
from lmpick.design.design import Block
from lmpick.design.response import BackTransform, back_transform, on_response_scale
from lmpick.diagnostics.serial import SerialCorrelation
from lmpick.errors import DataError, OptionError, counted, listing
from lmpick.model.fitted import Fitted
from lmpick.model.measures import Tally
from lmpick.model.predict import check_unseen
from lmpick.model.record import Model
from lmpick.model.sample import Sample
from lmpick.model.saturation import supports_all_columns
from lmpick.passes.sampling import sampled
from lmpick.sources.stores import one_call
from lmpick.tables import table
from lmpick.validation.curve import Curve, curve_of
from lmpick.validation.folds import Fold, in_each
from lmpick.validation.grouping import ColumnOption, decide
from lmpick.validation.procedure import Chosen, FixedTerms, Procedure
from lmpick.validation.schemes import Scheme, in_folds, with_test
from lmpick.validation.scoring import Trial, measured, over_trials, summary
from lmpick.validation.splits import TRAINING, Split


@dataclass(frozen=True)
class ValidationOptions:
    """The arguments of `validate`."""

    folds: int | None = None
    repeats: int = 1
    test: Any = None
    by: ColumnOption = None
    order: ColumnOption = None
    scale: str = "model"
    unseen: str = "average"
    seed: int = 0

    def __post_init__(self) -> None:
        check_unseen(self.unseen)
        check_whole("repeats", self.repeats, 1)
        check_whole("seed", self.seed, 0)
        if self.folds is not None:
            check_whole("folds", self.folds, 2)
            if self.test is not None:
                raise OptionError(
                    "Give folds or test, not both: a test set takes the place of folds."
                )


@dataclass(frozen=True, eq=False)
class HeldOut:
    table: pl.DataFrame
    by_fold: pl.DataFrame
    tested_rows: int  # held out in one repeat; for several, the first
    unseen_rows: int  # held-out rows with a level that their training rows lack, over all repeats
    unseen_terms: list[str]
    impossible_rows: int  # likewise, those whose response the chosen model all but ruled out
    unproven: int  # searches that the time limit cut short
    scheme: Scheme
    procedure: Procedure
    trials: Sequence[Trial]  # each fold's chosen model
    seconds: float | None
    terms: list[str]  # of the choice on all the rows
    size: int
    correlation: SerialCorrelation | None  # what chose the folds, or else what they ignore
    flattered: bool = False  # fixed terms, which a search chose on these same rows

    @property
    def losses(self) -> list[Any]:
        """Of each model, by the family's first measure; None if it cannot be fitted."""
        return self.table[self.scheme.sample.family.measures[0].name].to_list()

    @property
    def by(self) -> str | None:
        clusters = self.scheme.split.clusters
        return None if clusters is None else clusters.column

    @property
    def order(self) -> str | None:
        times = self.scheme.split.times
        return None if times is None else times.timeline.name

    @cached_property
    def curve(self) -> Curve:
        return curve_of(self.scheme, self.procedure, self.seconds)

    def held_out(self) -> pl.DataFrame:
        split, sample, pieces = self.scheme.split, self.scheme.scored, []
        sample.source.require_memory("held_out")
        for repeat in range(split.repeats):
            for block in sample.source.blocks(sample.design):
                folds = split.assign(block, repeat)[0]
                places = {"repeat": np.full(len(folds), repeat), "fold": folds, "row": block.rows}
                pieces.append(pl.DataFrame(places).filter(pl.col("fold") != TRAINING))
        return pl.concat(pieces)

    def predictions(self, most: int | None = None) -> pl.DataFrame:
        """`repeat, row, fold, observed, predicted, weight`; with `most`, for a random sample."""
        scheme, n = self.scheme, self.tested_rows
        if most is None:
            scheme.scored.source.require_memory("predictions")
        work = partial(
            _predictions, scheme.sample.family.inverse_link, scheme.skips_unseen, most or n, n
        )
        pieces = over_trials(work, scheme.scored.source, scheme.split, self.trials)
        return pl.concat(pieces).sort("repeat", "row")


def _predictions(
    mean: BackTransform,
    skips_unseen: bool,
    size: int,
    n: int,
    split: Split,
    trial: Trial,
    block: Block,
    groups: Ints,
) -> list[pl.DataFrame]:
    (y, eta), kept = trial.predicted(block), sampled(block.rows, size, n)
    for rows in trial.unseen_rows(block).values() if skips_unseen else ():
        kept &= ~rows
    columns = {"repeat": trial.repeat, "row": block.rows, "fold": trial.fold, "observed": y}
    weights = 1.0 if block.weights is None else block.weights
    frame = pl.DataFrame(columns | {"predicted": mean(eta[0]), "weight": weights})
    return [frame.cast({"repeat": pl.Int64, "fold": pl.Int64}).filter(kept)]


@dataclass(frozen=True)
class _Found:
    fits: list[Fitted]  # the chosen model, then its rivals
    cut_short: bool


def validate_terms(model: Model, options: ValidationOptions) -> HeldOut:
    """Of a model's terms as they stand."""
    sample, procedure = model.sample("Validation"), FixedTerms()
    found = validate(sample, procedure, procedure.choose(sample, None), lambda: model, options)
    return replace(found, flattered=model.searched)


@one_call()
def validate(
    sample: Sample,
    procedure: Procedure,
    chosen: Chosen,
    model: Callable[[], Model],
    options: ValidationOptions,
    seconds: float | None = None,
) -> HeldOut:
    """`chosen` is what the procedure made of the whole sample, and `model` gives it as a model."""
    if response_scale := on_response_scale(options.scale) and sample.family.is_linear:
        back_transform(sample.design)  # refuses before any search
    folds, repeats, test, seed = options.folds, options.repeats, options.test, options.seed
    has_residuals = (
        sample.triangle.df_residual(chosen.fit.size + sample.design.formula.intercept) > 0
    )
    decision = decide(
        sample,
        model if has_residuals else None,
        folds,
        repeats,
        test,
        options.by,
        options.order,
    )
    if decision.groups.order and repeats > 1:
        raise OptionError(
            f"The order of {decision.groups.order} fixes the folds, so repeats would be the "
            "same. For random folds, pass order=False (--random-folds)."
        )
    if test is None:
        scheme = in_folds(sample, procedure, folds, repeats, seed, decision.groups)
    else:
        scheme = with_test(sample, procedure, test, repeats, seed, decision.groups)
    scheme = replace(scheme, response_scale=response_scale, skips_unseen=options.unseen == "null")

    same = scheme.sample.design.codings == sample.design.codings
    fit = chosen.fit if same else procedure.recoded(chosen, scheme.sample)
    own = _Found([fit, *_rivals(scheme.sample, procedure)], chosen.cut_short)
    found = [own]
    if scheme.test is None:
        found = in_each(partial(_repeated, procedure), scheme.sample, scheme.folds, seconds)
    fits = [one.fits for one in found]
    trials = scheme.trials(fits, own.fits)
    tallies = scheme.score(trials)
    held = tallies.of(apparent=False)
    unseen_rows = int(sum(tally["unseen"].sum() for tally in held))
    labels = [*sample.design.formula.labels, *sample.design.formula.absorbed_labels]
    unseen_terms = [term for term in labels if term in tallies.unseen_terms]
    if unseen_rows and (options.unseen == "error" or not all(t["rows"].any() for t in held)):
        raise DataError(
            f"{counted(unseen_rows, 'held-out row')} had a level of {listing(unseen_terms)} that "
            'the training rows lack. To score such rows by the other terms, pass unseen="average" '
            "(--unseen average)."
        )
    names = ["selected", "full", "null"] if procedure.searches else ["selected", "null"]
    return HeldOut(
        table=table({"model": names, **summary(tallies, sample.family, scheme.constant(fits))}),
        by_fold=_by_fold(scheme, found, held),
        tested_rows=int(held[0]["rows"].sum()),
        unseen_rows=unseen_rows,
        unseen_terms=unseen_terms,
        impossible_rows=int(sum(tally["impossible"].sum() for tally in held)),
        unproven=sum(one.cut_short for one in found),
        scheme=scheme,
        procedure=procedure,
        trials=[replace(t, fits=t.fits[:1], back=t.back[:2]) for t in trials if not t.apparent],
        seconds=seconds,
        terms=_labels(sample, fit),
        size=fit.size,
        correlation=decision.correlation,
    )


def _repeated(procedure: Procedure, fold: Fold, seconds: float | None) -> _Found:
    chosen = procedure.choose(fold.training, seconds)
    return _Found([chosen.fit, *_rivals(fold.training, procedure)], chosen.cut_short)


def _rivals(sample: Sample, procedure: Procedure) -> list[Fitted]:
    """The full model, which predicts NaN where it cannot be fitted, and the null model."""
    if not procedure.searches:
        return sample.fit([()])
    if supports_all_columns(sample.triangle, sample.design.formula.intercept):
        with suppress(DataError):  # it did not converge, which need not cost the others their turn
            return sample.fit([range(len(sample.design.spans)), ()])
    (null,) = sample.fit([()])
    return [replace(null, level=np.nan), null]


def _labels(sample: Sample, fit: Fitted) -> list[str]:
    return sample.design.with_terms(fit.terms).formula.labels


def _by_fold(scheme: Scheme, found: list[_Found], held: list[Tally]) -> pl.DataFrame:
    count, loss = scheme.split.folds, scheme.sample.family.measures[0]
    if count > 1:
        held = [tally.of_groups(np.array([fold])) for tally in held for fold in range(count)]
    terms = [_labels(scheme.sample, one.fits[0]) for one in found]
    return table(
        {
            "repeat": [fold.repeat for fold in scheme.folds],
            "fold": [fold.number for fold in scheme.folds],
            "n": [int(tally["rows"].sum()) for tally in held],
            loss.name: [measured(loss, [tally])[0][0] for tally in held],
            "terms": pl.Series(terms, dtype=pl.List(pl.String)),
        }
    )
