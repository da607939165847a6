"""Views of stability, inference after a search, and model averages."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.diagnostics.events import finite_remedy
from lmpick.errors import counted, listing
from lmpick.model.families import Family
from lmpick.resampling.averaging import AveragedModels
from lmpick.resampling.inference import ValidIntervals
from lmpick.resampling.stability import Resamples
from lmpick.search.criteria import criterion_of
from lmpick.show.document import Code, Element, TableView, number, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.model import with_ratios, without_long_factors

MOST_TERMS = 25  # rows of a printed table of terms, beyond those chosen
MOST_MODELS = 5
LEAST_SHORTFALL = 0.03  # of the subsamples, for a pair that is worth printing
AVERAGED = (
    "Where {} an interaction, the effects of its terms are averages over the rows. "
    "They can differ from the coefficients."
)
TARGET = "Target: the coefficients of the best linear fit by these terms alone."


def unproven_note(count: int, searches: int) -> str:
    return (
        (
            f"Not proven: the time limit cut {count:,} of {searches:,} exact searches short, and "
            "their best models so far were used."
        )
        if count
        else ""
    )


def _scale_note(family: Family) -> str:
    return "" if family.is_linear else f"The slopes are logarithms of {family.ratio}s."


def _infinite_note(where: str, names: list[str], values: Floats, family: Family) -> str:
    if not (infinite := [names[place] for place in np.flatnonzero(np.isinf(values))]):
        return ""
    return (
        f"Separation in {where} leaves no finite estimate or interval for {listing(infinite, 6)}. "
        f"{finite_remedy(family)}"
    )


def percent(*columns: str) -> list[pl.Expr]:
    return [
        pl.col(name).map_elements(lambda share: f"{share:.1%}", return_dtype=pl.String)
        for name in columns
    ]


def draws(stability: Resamples, bootstrap: bool = True) -> list[str]:
    size, notes = counted(stability.subsample_rows, "row"), []
    if stability.subsample_clusters is not None:
        size = f"{counted(stability.subsample_clusters, 'cluster')} (about {size})"
        notes.append(f"The rows of each {stability.by} stayed together.")
    elif stability.order is not None:
        notes.append(
            f"Rows were drawn without regard to {stability.order}, so serial correlation makes "
            "the choice look steadier than it is."
        )
    if stability.stratified:
        kind = "events" if "events" in stability.family.offers else "zeros"
        notes.append(f"Each subsample has the data's share of {kind}.")
    return [
        f"Stability: the search repeated on {stability.count:,} subsamples of {size}"
        f"{', and on as many bootstrap samples' * bootstrap}.",
        *notes,
        f"The time limit allowed no more of the {stability.requested:,} asked for."
        * (stability.count < stability.requested),
        unproven_note(stability.unproven, 2 * stability.count),
    ]


def _separated(stability: Resamples) -> str:
    return (
        f"Separation made an estimate infinite in {stability.separated:,} of the bootstrap "
        f"samples. {finite_remedy(stability.family)}"
    ) * bool(stability.separated)


def _optimism(stability: Resamples) -> Iterator[str]:
    apparent, optimism = stability.apparent_r_squared, stability.optimism
    if stability.unscored < stability.count:
        yield f"R² {apparent:.4f}, less optimism {optimism:.4f}, leaves {apparent - optimism:.4f}."
    if stability.unscored:
        yield (
            f"The optimism leaves out {counted(stability.unscored, 'sample')} whose model gives no "
            "chance to a row of the data, so the true optimism is larger."
        )


@view.register
def _(stability: Resamples) -> list[Element]:
    inclusion = stability.inclusion.filter(pl.col("chosen") | (pl.int_range(pl.len()) < MOST_TERMS))
    hidden = len(stability.inclusion) - len(inclusion)
    marks = ["chosen", *["forced"] * inclusion["forced"].any()]
    rarer = f" ({hidden:,} rarer ones not shown)" if hidden else ""
    return [
        paragraph(*draws(stability)),
        TableView(
            inclusion.select("term", *percent("frequency"), *marks),
            f"How often the subsamples choose each term{rarer}:",
            figures=("frequency",),
        ),
        *rival_choices(stability),
        *bootstrap_view(stability),
    ]


def rival_choices(stability: Resamples) -> list[Element]:
    models, pairs, shares = stability.models, stability.pairs, ("both", "expected", "either")
    own = models.filter("chosen")["frequency"].sum()
    pairs = pairs.filter(pl.col("expected") - pl.col("both") >= LEAST_SHORTFALL)
    return [
        TableView(
            models.head(MOST_MODELS).select(*percent("frequency"), "chosen", "terms"),
            f"They chose {counted(len(models), 'different model')}, and this selection's in "
            f"{own:.1%}. The most frequent:"
            if len(models) > 1
            else "They all chose one model:",
            figures=("frequency",),
        ),
        TableView(
            pairs.head(MOST_MODELS).select("term", "other", *percent(*shares)),
            "Terms that stand in for each other, chosen together less often than expected:",
            figures=shares,
        )
        if len(pairs)
        else paragraph("No two terms clearly stand in for each other."),
    ]


def bootstrap_view(stability: Resamples, optimism: bool = True) -> list[Element]:
    found = stability.coefficients.filter((pl.col("chosen") != 0) | (pl.col("frequency") >= 0.5))
    against_full = [
        pl.Series(name, [text.format(v) if v is not None else "NA" for v in values])
        for name, text, values in [
            ("RMSD", "{:.2f}", found["rmsd_ratio"]),
            ("bias", "{:+z.0%}", found["relative_conditional_bias"]),
        ]
        if found["full"].count()
    ]
    limits = pl.col("lower").alias("2.5%"), pl.col("upper").alias("97.5%")
    return [
        *without_long_factors(
            TableView(
                found.select("term", "chosen", "median", *limits, *against_full),
                "Bootstrap coefficients, 0 when not chosen, of terms chosen here or in most "
                "samples:",
                figures=("RMSD", "bias"),
            ),
            stability.long_factors,
        ),
        paragraph(
            "RMSD is the distance from the full model's estimate, in its standard errors; above "
            "1, selection adds uncertainty, or those errors are too small. Bias is relative to "
            "that estimate, when chosen." * bool(against_full),
            AVERAGED.format("a resample may lack") if stability.averaged else "",
            _scale_note(stability.family),
            _separated(stability),
            *(_optimism(stability) if optimism else ()),
        ),
    ]


def _how(inference: ValidIntervals) -> list[str]:
    reach = f"Each is the estimate ± {inference.constant:.3f} standard errors"
    if inference.gamma is not None:
        changes = [f"adds {listing(inference.added, 10)}"] if inference.added else []
        changes += [f"drops {listing(inference.dropped, 10)}"] if inference.dropped else []
        return [
            TARGET,
            f"Randomised inference (gamma = {inference.gamma:g}): the search was repeated on the "
            "response plus noise, and the estimates use the response less that noise.",
            f"This is not the first model: it {' and '.join(changes)}. The intervals are for "
            "this one."
            if changes
            else "It chose the same terms as the first search.",
            unproven_note(inference.unproven, 1),
        ]
    if inference.in_full_model:
        unknown = [inference.names[i] for i in np.flatnonzero(np.isnan(inference.estimates.values))]
        named = "Any forced term was named in advance, and gets"
        if inference.design.formula.intercept:
            named = "The intercept and any forced term were named in advance, and get"
        planned = f"{named} plain {inference.statistic} intervals."
        return [
            "Target: the chosen terms' coefficients in the full model, which adjusts for every "
            "candidate. "
            "They can differ from the chosen model's own.",
            _scale_note(inference.family),
            AVERAGED.format("the chosen model lacks") if inference.averaged else "",
            f"The intervals hold at once for all candidates (max-t), whatever the search. {reach}."
            if inference.adjustment
            else "",
            planned,
            f"The full model cannot identify {listing(unknown, 6)}, marked NA. An interaction "
            "may have empty or separated cells, or a candidate may be made up of others, as a "
            "total is. Leave such a term out of the formula."
            if unknown
            else "",
            _infinite_note(
                "the full model", inference.names, inference.estimates.values, inference.family
            ),
            *inference.remarks,
            f"Wald's tests below are too weak for {listing(inference.underrated, 6)}, as happens "
            "near separation. A likelihood-ratio test that allows for the search does find a link."
            * bool(inference.underrated),
        ]
    if inference.models_covered is None:
        source = "Scheffé's bound, as the admissible models are too many to simulate over"
    else:
        source = f"simulated over {counted(inference.models_covered, 'admissible model')}"
    claim = "which allow for any search" if inference.serial else "valid whatever the search"
    return [TARGET, f"Simultaneous (PoSI) intervals, {claim}. {reach}: {source}."]


def _dependence(inference: ValidIntervals) -> list[str]:
    """What was done about correlated residuals, or else what the reader should do."""
    if (found := inference.serial) is None:
        return []
    order = found.test.order
    where = f"in the order of {order}" if order else "in neighbouring rows"
    reason = f"The residuals are correlated {where} (r = {found.test.correlation:.2f})"
    if inference.covariance == "HAC":
        return [f"{reason}, so the intervals allow for that.", inference.covariance_note]
    if order is None:
        remedy = (
            'If the rows are in time order, give select robust="HAC" (--robust HAC); if they come '
            "in groups, name that column with cluster= (--cluster)."
        )
    elif found.untimed:
        remedy = (
            f"Fill the {counted(found.untimed, 'missing value')} of {order}, and they will not."
        )
    else:
        remedy = 'Use method="full" (--infer-method full), which allows for it.'
    return [
        f"{reason}. These intervals take the rows as independent, so they are too narrow.",
        remedy,
    ]


@view.register
def _(inference: ValidIntervals) -> list[Element]:
    tests, df = inference.tests, inference.estimates.df
    errors = (
        f"{inference.covariance or 'standard'} errors,"
        if inference.covariance or inference.sigma is None
        else f"residual standard error, {number(inference.sigma)}"
    )
    null = f"on {df:,} degrees of freedom" if np.isfinite(df) else "in Wald's large-sample tests"
    found = inference.coefficients(inference.level)
    caption = (
        f"Coefficients, with p-values and {100 * inference.level:g}% intervals that allow for the "
        "search"
    )
    if not inference.family.is_linear:
        found, ratios = with_ratios(inference, found)
        caption += f". The intervals are for the {ratios}"
    return [
        Code(inference.design.formula.text),
        paragraph(*_how(inference), *_dependence(inference)),
        *without_long_factors(
            TableView(found, f"{caption}:", null="NA"), inference.design.long_factors()
        ),
        *([TableView(tests, "Joint tests of whole terms:", "NA")] if any(tests["df"] > 1) else []),
        paragraph(
            f"The estimates use {counted(inference.n, 'row')}, and the full model's "
            f"{errors} {null}."
        ),
    ]


def _aliased_note(average: AveragedModels) -> str:
    own = average.estimates
    aliased = np.flatnonzero(
        (own.shares > 0) & ~own.values.any(axis=0) & ~own.std_errors.any(axis=0)
    )
    if not len(aliased):
        return ""
    return (
        f"No model can estimate {listing([own.names[i] for i in aliased], 6)}. An aliased "
        "coefficient counts as 0, so those tied to it change with the coding and the order of "
        "the terms."
    )


def averaged_models(average: AveragedModels) -> str:
    name = criterion_of(average.criterion).label
    return f"The average of {counted(len(average.models), 'model')}, weighted by {name}"


@view.register
def _(average: AveragedModels) -> list[Element]:
    models = average.models
    shown = models.head(2 * MOST_MODELS)
    deltas = pl.Series("delta", [f"{delta:.2f}" for delta in shown["delta"]])
    first = f" (the first {len(shown)} shown)" if len(shown) < len(models) else ""
    return [
        TableView(
            shown.select(*percent("weight"), deltas, "size", "terms"),
            f"{averaged_models(average)}{first}:",
            figures=("weight", "delta"),
        ),
        *without_long_factors(
            TableView(
                average.coefficients(0.95)
                .filter(pl.col("weight") > 0)
                .with_columns(percent("weight")),
                "Averaged coefficients, with 95% intervals. An absent one counts as 0, except in "
                "the conditional mean:",
                "NA",
                figures=("weight",),
            ),
            average.long_factors,
        ),
        paragraph(
            *average.notes,
            AVERAGED.format("some models lack") if average.estimates.averaged else "",
            _scale_note(average.family),
            _aliased_note(average),
            _infinite_note(
                "some models",
                average.estimates.names,
                np.abs(average.estimates.values).max(axis=0),
                average.family,
            ),
            "The standard errors include the spread between these models. They are approximate, "
            "and take the models as given.",
        ),
    ]
