"""`infer`: intervals and tests that allow for the search."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Design
from lmpick.diagnostics.events import EVENTS_PER_COEFFICIENT, finite_remedy, rarer_outcomes
from lmpick.diagnostics.serial import SerialCorrelation, serial_correlation
from lmpick.distributions import checked_level, t_critical
from lmpick.errors import DataError, OptionError, counted
from lmpick.formula.parser import parse
from lmpick.formula.terms import margins
from lmpick.inference.averaged import averaging, identified_effects
from lmpick.inference.grid import Grid
from lmpick.linalg.solve import solve
from lmpick.model.covariance import with_covariance
from lmpick.model.estimates import Estimates, test_columns
from lmpick.model.families import USUAL, Family
from lmpick.model.record import Model, classical, coefficients_of
from lmpick.model.sample import Sample
from lmpick.model.term_tests import by_likelihood, coefficients_in, tests_of
from lmpick.passes.rows import PlacedPart
from lmpick.resampling.simultaneous import Adjustment, family_of, over_estimates, over_models
from lmpick.search.admissible import MOST_MODELS
from lmpick.selection.subsets import SubsetResult
from lmpick.sources.base import Column
from lmpick.tables import table
from lmpick.validation.schedule import TimeLimit, seconds_for
from lmpick.validation.splits import RUN, generator

SIMULTANEOUS, FULL, RANDOMISE = METHODS = "simultaneous", "full", "randomise"


@dataclass(frozen=True, eq=False)
class ValidIntervals:
    method: str
    level: float
    design: Design  # of the model whose terms they are for
    first_terms: list[str]  # of the selection; a randomised search may choose others
    n: int
    sigma: float | None  # from the full model, if the family has one
    names: list[str]
    estimates: Estimates
    tests: pl.DataFrame
    adjustment: Adjustment | None
    planned: Bools | bool = False  # the coefficients that no search could drop, and need none
    covariance: str = ""  # the kind of covariance, unless it is the classical one
    gamma: float | None = None
    unproven: int = 0  # 1 if the time limit cut the randomised search short
    averaged: bool = False  # some effects are averaged over products that the chosen model lacks
    serial: SerialCorrelation | None = None  # in the residuals, where the user allowed for none
    covariance_note: str = ""
    family: Family = USUAL
    remarks: tuple[str, ...] = ()  # on the full model's assumptions
    underrated: tuple[str, ...] = ()  # columns that fail Wald's tests and pass a likelihood ratio's

    @property
    def statistic(self) -> str:
        return "t" if math.isfinite(self.estimates.df) else "z"

    @property
    def in_full_model(self) -> bool:
        """The target: the full model's coefficients, or else the best fit by the chosen terms."""
        return self.method == FULL

    @property
    def added(self) -> list[str]:
        return [term for term in self.design.formula.labels if term not in self.first_terms]

    @property
    def dropped(self) -> list[str]:
        return [term for term in self.first_terms if term not in self.design.formula.labels]

    @property
    def constant(self) -> float:
        if self.adjustment is None:
            return t_critical(self.level, self.estimates.df)
        return self.adjustment.critical(self.level)

    @property
    def bound(self) -> str:
        if self.adjustment is None:
            return self.statistic
        return "scheffe" if self.adjustment.reach is None else "simulated"

    @property
    def models_covered(self) -> int | None:
        return self.adjustment.models if self.adjustment else None

    def coefficients(self, level: float) -> pl.DataFrame:
        adjusted, plain = (
            self.estimates.table(self.names, level, null) for null in (self.adjustment, None)
        )
        planned = pl.Series(np.broadcast_to(self.planned, len(plain)))
        return pl.DataFrame(
            one.zip_with(planned, other) for one, other in zip(plain, adjusted, strict=True)
        )


def infer(
    choice: SubsetResult,
    method: str | None = None,
    level: float = 0.95,
    gamma: float | None = None,
    max_models: int | None = None,
    seed: int = 0,
    time_limit: TimeLimit = ...,
) -> ValidIntervals:
    if method is None and max_models is not None:
        method = SIMULTANEOUS
    method = RANDOMISE if method == "randomize" else method
    _check(method, gamma, max_models)
    checked_level(level)
    check_whole("seed", seed, 0)
    seconds, sample = seconds_for(choice.options.time_limit, time_limit), choice.sample
    if method in (SIMULTANEOUS, RANDOMISE):
        sample.family.require(method, f"The method '{method}'")
    elif SIMULTANEOUS not in sample.family.offers:
        method = FULL
    sigma, df = _error_of_full_model(sample)
    if (errors := choice.model.covariance) and method not in (None, FULL):
        raise OptionError(
            f"The method '{method}' needs independent errors of equal variance, which {errors} "
            f"errors deny. "
            'Use method="full" (--infer-method full), which takes them into account.'
        )
    serial = _serial_correlation(choice)
    order = serial.test.order if serial and not serial.untimed and method in (None, FULL) else None
    models = (
        None
        if errors or order or method in (FULL, RANDOMISE)
        else family_of(choice.search, max_models or MOST_MODELS)
    )
    if method == FULL or (method is None and models is None):
        full = choice.full if order is None else _with_serial_errors(choice.full, order)
        return replace(_in_full_model(choice, full, level, seed), serial=serial)
    design, triangle, adjusted, unproven = choice.design, sample.triangle, None, 0
    if method == RANDOMISE:
        gamma = 1.0 if gamma is None else float(gamma)
        again = choice.procedure.choose(
            noisy(sample.with_every_level(), gamma * sigma, seed), seconds
        )
        design, unproven = sample.design.with_terms(again.fit.terms), int(again.cut_short)
        triangle = noisy(sample, -sigma / gamma, seed).triangle
    else:
        adjusted = over_models(choice.search, models, seed)
    solution = solve(triangle.take(design.columns_in(sample.design)), design.formula.intercept)
    qty = Estimates(solution.qty, None, df, sigma * math.hypot(1, 1 / gamma if gamma else 0))
    return ValidIntervals(
        method=method or SIMULTANEOUS,
        level=level,
        design=design,
        first_terms=choice.terms,
        n=triangle.n,
        sigma=sigma,
        names=design.names,
        estimates=(estimates := coefficients_of(solution, qty, design.width)),
        tests=_tests(design, _places(design), estimates, adjusted, ()),
        adjustment=adjusted,
        gamma=gamma,
        unproven=unproven,
        serial=serial,
    )


def _serial_correlation(choice: SubsetResult) -> SerialCorrelation | None:
    """As `validate` finds it, unless the errors already allow for dependent rows."""
    if choice.dataset.options.cluster is not None or choice.model.covariance == "HAC":
        return None
    return serial_correlation(choice.model)


def _with_serial_errors(model: Model, order: str) -> Model:
    data = model.data("infer")
    training = replace(data, dataset=data.dataset.with_options(order=order))
    return with_covariance(replace(model, training=training), "HAC")


def _identified(full: Model, matrix: Floats | None) -> Estimates:
    found = identified_effects(full, matrix)
    known = (found.std_errors > 0) | np.isinf(found.values)
    return replace(found, values=np.where(known, found.values, np.nan))


def _in_full_model(choice: SubsetResult, full: Model, level: float, seed: int) -> ValidIntervals:
    """No search changes the full model's estimates, so it is enough to cover all its candidates."""
    if full.separation is not None and full.exact:
        raise DataError(
            "The candidates together fit every row exactly, so the full model has no finite "
            f"estimates, which valid intervals need. {finite_remedy(full.family)}"
        )
    if full.covariance and np.isnan(full.qty.covariance).all():
        raise DataError(
            f"A row has leverage one in the full model, so {full.covariance} errors are undefined, "
            'and valid intervals need them. Select with robust="HC1" (--robust HC1).'
        )
    places = _places(full.design)
    planned = [full.design.formula.terms[position] for position in choice.forced]
    forced = [":".join(term) for term in planned]
    beside = averaging(full, choice.design.formula.terms)
    every, candidates = _identified(full, beside), _identified(full, averaging(full, planned))
    free = [own for label, own in places.items() if label not in forced]
    unplanned = np.concatenate([np.zeros(0, np.int64), *free])
    free = [own[np.isfinite(candidates.values[own])] for own in free]
    family, adjusted = np.concatenate([np.zeros(0, np.int64), *free]), None
    if len(family):
        within = np.split(np.arange(len(family)), np.cumsum([len(own) for own in free])[:-1])
        adjusted = over_estimates(candidates.take(family), within, seed)
    shown = np.concatenate([np.arange(full.intercept), *(places[t] for t in choice.terms)])
    tests = _tests(choice.design, places, every, adjusted, forced)
    return ValidIntervals(
        method=FULL,
        level=level,
        design=choice.design,
        first_terms=choice.terms,
        n=full.stats.n,
        sigma=getattr(full.stats, "sigma", None),
        names=[full.design.names[place] for place in shown],
        estimates=every.take(shown),
        tests=tests,
        underrated=_underrated(full, tests, 1 - level),
        adjustment=adjusted,
        planned=~np.isin(shown, unplanned),
        covariance=full.covariance,
        averaged=beside is not None,
        covariance_note=full.covariance_note,
        family=full.family,
        remarks=(*full.family.remarks(full.totals, bool(full.covariance)), *_too_few_events(full)),
    )


def _underrated(full: Model, tests: pl.DataFrame, alpha: float) -> tuple[str, ...]:
    """Near separation a Wald statistic falls as its effect grows (Hauck and Donner, 1977).

    So a column that passes no test is tried by likelihood ratio too, with all its terms. That is
    held to Bonferroni's bound over all the columns, so that the search cannot flatter it.
    """
    if not by_likelihood(full):
        return ()
    behind, passed = Grid(full).of_term, (pl.col("p") < alpha).fill_null(False)
    failed, clear = (
        dict.fromkeys(name for term in tests.filter(own)["term"] for name in behind[term])
        for own in (~passed, passed)
    )
    if not (names := [name for name in failed if name not in clear]):
        return ()
    terms = ([at for at, own in enumerate(behind.values()) if name in own] for name in names)
    found = tests_of(
        full, [(coefficients_in(full, own), coefficients_in(full, [])) for own in terms]
    )
    bound = alpha / max(len({name for own in behind.values() for name in own}), 1)
    return tuple(name for name, one in zip(names, found, strict=True) if one.test.p < bound)


def _too_few_events(full: Model) -> Iterator[str]:
    if (events := rarer_outcomes(full)) < EVENTS_PER_COEFFICIENT * full.totals.size:
        yield (
            f"The rarer outcome occurs only {events / full.totals.size:.1f} times for each "
            "coefficient of the full model, so these large-sample intervals are rough."
        )


def _places(design: Design) -> dict[str, Ints]:
    """Each term's coefficients."""
    spans = zip(design.formula.labels, design.spans, strict=True)
    return {
        label: np.array(span, dtype=np.int64) + design.formula.intercept for label, span in spans
    }


def _tests(
    chosen: Design,
    places: Mapping[str, Ints],
    estimates: Estimates,
    adjusted: Adjustment | None,
    planned: Collection[str],
) -> pl.DataFrame:
    """A term with an infinite estimate has no Wald test."""
    assert estimates.root is not None
    usable = ~np.isnan(estimates.root).any(axis=1) | np.isinf(estimates.values)
    needed, tests = set().union(*margins(chosen.formula.terms)), {}
    for position, label in enumerate(chosen.formula.labels):
        if position not in needed and len(own := places[label][usable[places[label]]]):
            test = estimates.take(own).wald()
            if adjusted and label not in planned:
                test = replace(test, p=adjusted.term_p(test.f, test.df))
            tests[label] = test
    df, f, p = np.array([(one.df, one.f, one.p) for one in tests.values()]).reshape(-1, 3).T
    terms = {"term": pl.Series(list(tests), dtype=pl.String), "df": df.astype(np.int64)}
    return table(terms | test_columns(f, df, estimates.df) | {"p": p})


def _check(method: str | None, gamma: float | None, max_models: int | None) -> None:
    if method is not None and method not in METHODS:
        raise OptionError(f"method is 'simultaneous', 'full' or 'randomise', not {method!r}.")
    if gamma is not None and method != RANDOMISE:
        raise OptionError("gamma applies only to the method 'randomise'.")
    if gamma is not None and not (isinstance(gamma, Real) and 1e-6 <= float(gamma) <= 1e6):
        raise OptionError(f"gamma is a positive number such as 1, not {gamma!r}.")
    if max_models is not None:
        check_whole("max_models", max_models, 1)
        if method != SIMULTANEOUS:
            raise OptionError("max_models applies only to the method 'simultaneous'.")


def _error_of_full_model(sample: Sample) -> tuple[float, int]:
    full, n = solve(sample.triangle, sample.design.formula.intercept), sample.triangle.n
    if (df := sample.triangle.df_residual(full.rank)) <= 0:
        width = len(sample.design.ordinary.names)
        known = sample.family.known_dispersion
        lacking = "standard errors" if known else "estimate of the error variance"
        raise sample.row_counts.shortage(
            f"The largest model has {counted(width, 'coefficient')} for {counted(n, 'row')}, so "
            f"it leaves no {lacking}, which valid intervals need.",
            "Use fewer candidates, chosen without looking at the response. validate() still works.",
        )
    if sample.family.is_linear and full.rss <= full.exact_rss:
        raise DataError(
            "The largest model fits exactly, so it leaves no estimate of the error variance, "
            "which valid intervals need."
        )
    return classical(full, sample.triangle).scale, df


def noise_for(start: int, stop: int, seed: int) -> Floats:
    """Standard normal values for these rows, however the rows are batched."""
    firsts = range(start - start % RUN, stop, RUN)
    runs = [generator(seed, "noise", at).standard_normal(min(RUN, stop - at)) for at in firsts]
    return np.concatenate([np.empty(0), *runs])[start % RUN :]


@dataclass(frozen=True)
class _NoisyPart:
    placed: PlacedPart
    column: str
    design: Design
    scale: float
    seed: int

    def batches(self) -> Iterator[pl.DataFrame]:
        read = self.placed.read_before
        for batch in self.placed.part.batches():
            noise = self.scale * noise_for(read, read + len(batch), self.seed)
            weights = self.design.weights_in(batch)
            noise /= np.sqrt(np.where(weights > 0, weights, 1.0))
            read += len(batch)
            yield batch.with_columns(pl.Series(self.column, -noise))


def noisy(sample: Sample, scale: float, seed: int) -> Sample:
    """The sample with noise added to its response, as an offset. One seed gives one pattern."""
    design, column = sample.design, "noise"
    while column in design.schema.columns:
        column += "_"
    offsets = (*design.formula.offsets, parse(f"offset({column})").predictors)
    schema = replace(design.schema, columns={**design.schema.columns, column: Column("number")})
    parts = [_NoisyPart(s, column, design, scale, seed) for s in sample.source.parts]
    model = replace(design.formula, offsets=offsets)
    return sample.over(parts, replace(design, formula=model, schema=schema))
