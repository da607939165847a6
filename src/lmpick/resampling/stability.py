"""`stability`: how the choice and its coefficients vary over subsamples and the bootstrap."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Block, Design
from lmpick.errors import DataError, OptionError, counted, warn
from lmpick.inference.averaged import effects_of, mapped
from lmpick.linalg.solve import solve
from lmpick.model.aliasing import Dependencies
from lmpick.model.families import Family
from lmpick.model.fitted import Fitted, linear_predictors
from lmpick.model.fitting import solved
from lmpick.model.sample import Sample
from lmpick.model.saturation import supports_all_columns
from lmpick.passes.rows import Rows
from lmpick.passes.snapshot import FramePart
from lmpick.passes.workers import Workers
from lmpick.resampling.forms import as_in_full
from lmpick.selection.effects import averaging_in
from lmpick.selection.result import SearchResult
from lmpick.sources import open_source
from lmpick.sources.base import Column
from lmpick.tables import table
from lmpick.validation.grouping import ColumnOption
from lmpick.validation.procedure import Procedure
from lmpick.validation.schedule import (
    PAUSE,
    Deadline,
    TimeLimit,
    for_searches,
    seconds_for,
    until_done,
)
from lmpick.validation.splits import clustered, generator, grouped

HUGE = 1e300
CHUNK = 20  # resamples to a task
CHI_SQUARED_1_PERCENT = 6.6349  # a pair is listed if a test of independence passes this


@dataclass(frozen=True, eq=False)
class Resamples:
    count: int  # of each kind; fewer than asked for if the time ran out
    requested: int
    subsample_rows: int  # with clusters, the mean
    by: str | None  # the column whose clusters were drawn whole
    subsample_clusters: int | None
    order: str | None  # which the draws ignore
    unproven: int  # searches that the time limit cut short, of twice `count`
    apparent_r_squared: float
    optimism: float
    inclusion: pl.DataFrame
    models: pl.DataFrame
    pairs: pl.DataFrame
    coefficients: pl.DataFrame
    averaged: bool  # over the rows, wherever a resample can lack a product
    family: Family
    stratified: bool  # each subsample has the data's share of responses above zero
    separated: int  # bootstrap samples with an infinite estimate
    unscored: int  # those that rule out a row of the data, and so have no finite optimism
    long_factors: dict[str, list[str]]  # whose coefficients print as one line


@dataclass(frozen=True)
class _Resampler:
    """The rows to draw from: a block, and a frame where the procedure reads rows itself."""

    sample: Sample  # with its block
    frame: pl.DataFrame | None
    columns: dict[str, Column]
    clusters: list[Ints] | None  # the rows of each, if they are what is drawn
    strata: Bools | None  # the rows whose response is above zero, if such rows may be rare
    scorer: Family  # with its own parameters held, so that deviances compare

    @staticmethod
    def of(sample: Sample, procedure: Procedure, by: str | None) -> "_Resampler":
        source, members, frame, strata = sample.source, None, None, None
        block = source.whole(sample.design, "stability")
        kept = slice(None) if sample.regains else block.rows
        if by is not None:
            source, clusters = clustered(source, sample.design, by)
            names = pl.concat(batch[by] for part in source.parts for batch in part.batches())
            members = [rows for own, rows in grouped(clusters.of(names[kept])) if own >= 0]
        if procedure.needs_rows or sample.regains:
            frame = pl.concat(batch for part in sample.parts for batch in part.batches())[kept]
        held = replace(sample, rows=None, block=block)
        if by is None and not sample.family.is_linear:
            rows = np.arange(len(frame)) if frame is not None and sample.regains else block.rows
            strata = np.isin(rows, block.rows[block.y > 0])
        return _Resampler(held, frame, sample.source.columns, members, strata, sample.held_family)

    @property
    def rows(self) -> int:
        return self.sample.triangle.n if self.frame is None else len(self.frame)

    def __len__(self) -> int:
        return self.rows if self.clusters is None else len(self.clusters)

    @property
    def unit(self) -> str:
        return "row" if self.clusters is None else "cluster"

    def draw(self, drawn: Ints) -> Sample:
        sample, clusters = self.sample, self.clusters
        rows = drawn if clusters is None else np.sort(np.concatenate([clusters[c] for c in drawn]))
        if self.frame is None:
            assert sample.block is not None
            return sample.of_block(sample.block.subset(rows))
        here = Rows(open_source(self.frame), self.columns, (), sample.row_counts, Workers(), None)
        return replace(sample, rows=here).over([FramePart(self.frame[rows])])


@dataclass(frozen=True)
class _Resample:
    subsample: tuple[int, ...]  # the terms chosen
    bootstrap: tuple[int, ...]
    coefficients: Floats
    optimism: float  # NaN if the fit rules out a row of the data
    unproven: int

    @property
    def cut_short(self) -> bool:
        return self.unproven > 0


def stability(
    choice: SearchResult,
    resamples: int = 1000,
    share: float = 0.5,
    seed: int = 0,
    time_limit: TimeLimit = ...,
    by: ColumnOption = None,
) -> Resamples:
    check_whole("resamples", resamples, 2)
    check_whole("seed", seed, 0)
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise OptionError(f"share is the part of the rows in a subsample, not {share!r}.")
    seconds = seconds_for(choice.options.time_limit, time_limit)
    choice.sample.source.require_memory("stability")
    sample, deadline = choice.sample.with_every_level(), Deadline.after(seconds)
    column = sample.options.first_cluster if by is None else by or None
    resampler = _Resampler.of(sample, choice.resampled, column)
    size = int(share * len(resampler))
    if size < 2:
        raise OptionError(
            f"A share of {share:g} of {counted(len(resampler), resampler.unit)} is too few."
        )
    design, mapping = as_in_full(sample.design, sample.triangle)
    over_rows = None if design.penalised else averaging_in(sample, choice.forced)
    if over_rows is not None:
        mapping = over_rows @ mapping
    job = partial(_resample, resampler, choice.resampled, mapping, size, seed, deadline)

    def run(numbers: list[int]) -> Iterator[tuple[int, _Resample]]:
        placed = [(len(numbers) - done, number) for done, number in enumerate(numbers)]
        chunks = [placed[start : start + CHUNK] for start in range(0, len(placed), CHUNK)]
        workers = for_searches(sample.source.workers)
        for chunk in workers.map(job, chunks, f"Resampling, by {CHUNK}s"):
            yield from chunk

    drawn = until_done(run, resamples, deadline)
    if len(drawn) < resamples:
        warn(f"The time limit of {seconds:g} s allowed {len(drawn):,} of {resamples:,} resamples.")

    chosen, labels = choice.chosen.fit, sample.design.formula.labels
    subsamples = _included(labels, [resample.subsample for resample in drawn])
    bootstrap = _included(labels, [resample.bootstrap for resample in drawn])
    scored = [resample.optimism for resample in drawn if not np.isnan(resample.optimism)]
    return Resamples(
        count=len(drawn),
        requested=resamples,
        subsample_rows=size if column is None else round(size / len(resampler) * resampler.rows),
        by=column,
        subsample_clusters=None if column is None else size,
        order=sample.options.order,
        unproven=sum(resample.unproven for resample in drawn),
        apparent_r_squared=_r_squared(chosen, resampler.sample, resampler.scorer),
        optimism=float(np.mean(scored)) if scored else np.nan,
        inclusion=_inclusion(labels, chosen.terms, choice.forced, subsamples, bootstrap),
        models=_models(labels, chosen.terms, [resample.subsample for resample in drawn]),
        pairs=_pairs(labels, subsamples),
        coefficients=_coefficients(
            _full_estimates(choice, sample.restricted(design), over_rows),
            design,
            mapped(mapping, chosen.coefficients),
            drawn,
            bootstrap,
        ),
        averaged=over_rows is not None,
        family=sample.family,
        long_factors=design.long_factors(),
        stratified=resampler.strata is not None and 0 < resampler.strata.mean() < 1,
        separated=sum(bool(np.isinf(resample.coefficients).any()) for resample in drawn),
        unscored=len(drawn) - len(scored),
    )


def drawn_rows(
    count: int, size: int, seed: int, number: int, strata: Bools | None = None
) -> tuple[Ints, Ints]:
    """The rows, or the clusters, of one subsample and of one bootstrap sample.

    The bootstrap ignores strata, since their sizes are part of what varies.
    """
    lots = generator(seed, "subsample", number)
    order, places = lots.permutation(count), np.arange(size)
    if strata is not None:  # evenly spaced along one stratum and then the other
        order = order[np.argsort(strata[order], kind="stable")]
        places = (places * count + lots.integers(count)) // size
    return (
        np.sort(order[places]),
        np.sort(generator(seed, "bootstrap", number).integers(count, size=count)),
    )


def _resample(
    resampler: _Resampler,
    procedure: Procedure,
    mapping: Floats,
    size: int,
    seed: int,
    deadline: Deadline,
    numbers: list[tuple[int, int]],
) -> list[tuple[int, _Resample]]:
    """Each number comes after the count of resamples that are still to be made."""

    def seconds(searches: int) -> float | None:
        """Where time is short, fewer resamples do less harm than searches that cannot start."""
        share = deadline.share(searches)
        return None if share is None else max(share, min(PAUSE / 2, deadline.left))

    found = []
    for left, number in numbers:
        if number >= 2 and not deadline.left:
            break
        few, many = drawn_rows(len(resampler), size, seed, number, resampler.strata)
        try:
            subsample = procedure.choose(resampler.draw(few), seconds(2 * left))
        except DataError as error:
            raise DataError(
                f"The search cannot be repeated on a subsample of {counted(size, resampler.unit)}. "
                f"{error} A larger share may help."
            ) from None
        sample = resampler.draw(many)
        bootstrap = procedure.choose(sample, seconds(2 * left - 1))
        fit, unproven = bootstrap.fit, subsample.cut_short + bootstrap.cut_short
        own, whole = (_r_squared(fit, on, resampler.scorer) for on in (sample, resampler.sample))
        optimism = own - whole
        values = _identified(fit, mapping, sample, resampler.sample)
        found.append(
            (number, _Resample(subsample.fit.terms, fit.terms, values, optimism, unproven))
        )
    return found


def _identified(fit: Fitted, mapping: Floats, drawn: Sample, whole: Sample) -> Floats:
    """The full design's coefficients; NaN for those that rest on a level that was not drawn."""
    values = mapped(mapping, fit.coefficients)
    if fit.unseen is None:
        return values
    intercept, columns = whole.design.formula.intercept, whole.columns(fit.terms)
    rows = mapping[:, [0] * intercept + [column + 1 for column in columns]]
    here, in_all = (
        Dependencies.among(own, solve(own, intercept)).estimable(rows)
        for own in (drawn.triangle.take(columns), whole.triangle.take(columns))
    )
    return np.where(in_all & ~here, np.nan, values)


def _r_squared(fit: Fitted, sample: Sample, family: Family) -> float:
    """A sample whose response is constant is fitted exactly. NaN stands for -∞."""

    def deviances(block: Block) -> Floats:
        eta = np.vstack([linear_predictors([own], block) for own in (fit, null)])
        each = np.where(family.rules_out(block.y, eta[0]), np.nan, family.deviances(block.y, eta))
        return np.asarray(each.sum(axis=1) if block.weights is None else each @ block.weights)

    null = replace(sample.null, origin=fit.origin, slopes=0 * fit.slopes)
    left, total = sample.total(deviances, "Scoring")
    total = sample.triangle.total_unabsorbed or total
    return float(1 - left / total) if total else 1.0


def _included(labels: list[str], choices: Sequence[Sequence[int]]) -> Bools:
    included = np.zeros((len(choices), len(labels)), dtype=np.bool_)
    for row, terms in zip(included, choices, strict=True):
        row[list(terms)] = True
    return included


def _inclusion(
    labels: list[str],
    chosen: Sequence[int],
    forced: Sequence[int],
    subsamples: Bools,
    bootstrap: Bools,
) -> pl.DataFrame:
    marks = _included(labels, [chosen, forced])
    columns = {
        "term": pl.Series(labels, dtype=pl.String),
        "frequency": subsamples.mean(axis=0),
        "bootstrap_frequency": bootstrap.mean(axis=0),
        "chosen": marks[0],
        "forced": marks[1],
    }
    return table(columns).sort("frequency", descending=True, maintain_order=True)


def _models(
    labels: list[str], chosen: tuple[int, ...], choices: Sequence[tuple[int, ...]]
) -> pl.DataFrame:
    counts = Counter(choices)
    models = sorted(counts, key=lambda model: (-counts[model], len(model), model))
    tally = np.array([counts[model] for model in models])
    return table(
        {
            "terms": pl.Series([[labels[t] for t in m] for m in models], dtype=pl.List(pl.String)),
            "frequency": tally / len(choices),
            "cumulative": tally.cumsum() / len(choices),
            "chosen": [model == chosen for model in models],
        }
    )


def _pairs(terms: list[str], included: Bools) -> pl.DataFrame:
    varying = np.flatnonzero(included.any(axis=0) & ~included.all(axis=0))
    flags = included[:, varying].astype(np.float64)
    shares, both = flags.mean(axis=0), flags.T @ flags / len(flags)
    neither = (1 - flags).T @ (1 - flags) / len(flags)
    expected, spread = np.outer(shares, shares), np.sqrt(shares * (1 - shares))
    correlation = (both - expected) / np.outer(spread, spread)
    one, other = np.nonzero(np.triu(correlation < -np.sqrt(CHI_SQUARED_1_PERCENT / len(flags))))
    labels = pl.Series(terms, dtype=pl.String).gather(varying)
    return table(
        {
            "term": labels.gather(one),
            "other": labels.gather(other),
            "both": both[one, other],
            "expected": expected[one, other],
            "either": 1 - neither[one, other],
            "correlation": correlation[one, other],
        }
    ).sort("correlation", maintain_order=True)


def _full_estimates(
    choice: SearchResult, sample: Sample, over_rows: Floats | None
) -> tuple[Floats, Floats]:
    """With the search's kind of standard error. The sample is the full model's, as R codes it."""
    design = sample.design
    # Shrunk coefficients, with no baseline, cannot be set against those of the full model.
    if design.penalised or not supports_all_columns(sample.triangle, design.formula.intercept):
        return (np.full(len(design.names), np.nan),) * 2
    own = choice.model.covariance and choice.full.design.keys == design.keys
    estimates = effects_of(choice.full if own else solved(sample), over_rows)
    return estimates.values, estimates.std_errors


def _coefficients(
    estimates: tuple[Floats, Floats],
    design: Design,
    chosen: Floats,
    drawn: Sequence[_Resample],
    included: Bools,
) -> pl.DataFrame:
    (full, std_errors), intercept = estimates, design.formula.intercept
    values = np.array([resample.coefficients for resample in drawn])
    shares = np.r_[
        np.ones(int(intercept)), np.repeat(included.mean(axis=0), [*map(len, design.spans)])
    ]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # of empty columns
        # Interpolation needs finite values, and whatever an infinite one touches is infinite.
        ends = np.nanquantile(values.clip(-HUGE, HUGE), [0.025, 0.5, 0.975], axis=0)
        ends = ends if values.size else np.zeros((3, 0))
        lower, median, upper = np.where(np.abs(ends) > HUGE * 1e-9, ends * np.inf, ends)
        ratio = np.sqrt(np.nanmean(((values - full) / std_errors) ** 2, axis=0))
        bias = np.nanmean(values, axis=0) / (full * shares) - 1
    return table(
        {
            "term": pl.Series(design.names, dtype=pl.String),
            "chosen": chosen + 0.0,
            "full": full,
            "std_error": std_errors,
            "frequency": shares,
            "median": median + 0.0,
            "lower": lower + 0.0,
            "upper": upper + 0.0,
            "rmsd_ratio": np.where(np.isfinite(ratio), ratio, np.nan),
            "relative_conditional_bias": np.where(np.isfinite(bias), bias, np.nan),
        }
    )
