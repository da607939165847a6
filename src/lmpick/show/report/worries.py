"""What to worry about, the gravest first, with no statistic that needs explaining."""

from collections.abc import Iterator

import polars as pl

from lmpick.design.design import INTERCEPT
from lmpick.diagnostics.checks import CHECKS, Checks
from lmpick.diagnostics.checks.base import GRAVE
from lmpick.errors import counted
from lmpick.inference.grid import Grid
from lmpick.model.anova import deletions
from lmpick.model.measures import Measure
from lmpick.model.record import Model
from lmpick.resampling.inference import ValidIntervals
from lmpick.resampling.stability import Resamples
from lmpick.selection.subsets import SubsetResult
from lmpick.show.report.directions import COMMON
from lmpick.show.report.evidence import Evidence, Repeats, tried
from lmpick.show.report.page import Omitted
from lmpick.show.report.wording import Claim, some
from lmpick.validation.held_out import HeldOut

HALF = 0.5  # of the subsamples
MANY = 0.05  # of the rows
WORSE = 1.02  # a ratio of errors that is worth a word
ALPHA = 0.05
LEAST_SLOPE = 0.75  # of the calibration
FEW_TESTED = 10  # held-out rows


def worries(evidence: Evidence) -> list[Claim]:
    search, model = evidence.search, evidence.model
    if model.saturated:
        text = "There are too many columns for these rows. The model would fit any response."
        return [Claim(text, "data")]
    found = [
        *_findings(evidence, grave=True),
        *_no_use(evidence),
        *(_of_search(evidence, search) if search else ()),
        *_by_chance(evidence),
        *_missing_values(evidence),
        *_findings(evidence, grave=False),
    ]
    if not isinstance(evidence.checks, Checks):
        found.append(Claim("The usual checks could not be run.", "diagnostics"))
    checks = "checks that suit a penalised model" if evidence.shrunk else "usual checks"
    return found or [Claim(f"The {checks} found nothing.", "diagnostics")]


def _findings(evidence: Evidence, *, grave: bool) -> Iterator[Claim]:
    if not isinstance(evidence.checks, Checks):
        return
    for name, own in evidence.checks.by_name.items():
        if own and (CHECKS[name].gravity < GRAVE) == grave:
            sentence, named = CHECKS[name].sentence, [term for one in own for term in one.terms]
            if name == "collinearity" and {*named} <= _rare_levels(evidence):
                sentence = "Some rare levels of {terms} cannot be told apart."
            if name == "serial_correlation" and evidence.model.covariance == "HAC":
                sentence = "Misses come in runs. The tests allow for it, but a trend may be missed."
            if name == "overdispersion" and evidence.tests_hold and evidence.model.covariance:
                sentence = "{y} varies more than this model expects. The tests allow for that."
            terms = _columns(evidence.model, named)
            rows = evidence.model.data("check").rows.in_words(own[0].rows[:2])
            if len(own[0].rows) > 2:
                rows += ", among others"
            words = {"terms": some(terms), "in_terms": f" in {some(terms)}" * bool(terms)}
            yield Claim(sentence.format(y=evidence.outcome.name, rows=rows, **words), "diagnostics")


def _rare_levels(evidence: Evidence) -> set[str]:
    """The coefficients of levels that the first screen's directions pass over."""
    design, sample = evidence.model.design, evidence.sample
    shares = (sample.matrix[sample.random] != 0).mean(axis=0)
    return {
        design.names[place + design.formula.intercept]
        for term, span in zip(design.formula.terms, design.spans, strict=True)
        for place in span
        if design.factors.issuperset(term) and shares[place] < COMMON
    }


def _columns(model: Model, names: list[str]) -> list[str]:
    """The data's columns behind terms and coefficients, which a finding may name instead."""
    design, behind = model.design, Grid(model).of_term
    coefficients = design.names[design.formula.intercept :]
    spans = zip(behind.values(), design.spans, strict=True)
    behind = {coefficients[place]: own for own, span in spans for place in span} | behind
    found = (column for name in names for column in behind.get(name, [name]))
    return [column for column in dict.fromkeys(found) if column != INTERCEPT]


def _no_use(evidence: Evidence) -> Iterator[Claim]:
    search, errors = evidence.search, evidence.held_out
    if not evidence.predictors:
        finished = search is not None and not evidence.model.cut_short
        weak = " A weak link can go unseen in this many rows." * finished
        yield Claim(f"No predictor is in the model, so it explains nothing.{weak}", "predictors")
        return
    if isinstance(errors, HeldOut):
        own, *_, null = errors.losses
        if errors.impossible_rows:  # one such row outweighs all others in the loss
            rows = counted(errors.impossible_rows, "held-out row")
            yield Claim(f"It was certain, and wrong, about {rows}.", "validation")
        elif own is not None and null is not None and own >= null:
            yield Claim(_no_better(errors), "validation")
        elif (errors.table["r_squared"][0] or 0.0) < 0:
            rows = "later times" if errors.order else "held-out rows"
            text = f"It predicts {rows} badly: their average, known in hindsight, would do better."
            yield Claim(text, "validation")
        elif _too_extreme(errors):
            text = "Its predictions are too extreme: the high ones too high, or the low too low."
            yield Claim(text, "validation")
        if own is not None and null is not None and (own < null or errors.impossible_rows):
            yield from _worse_by_another_measure(errors)
        if errors.tested_rows < min(FEW_TESTED, evidence.model.stats.n):
            rows = counted(errors.tested_rows, "row")
            yield Claim(f"It was tested on only {rows}, so the error shown is rough.", "validation")
        if errors.correlation and not (
            errors.order or evidence.found("serial_correlation", "clustered")
        ):
            yield Claim("Misses come in runs, so the error shown may be too small.", "validation")
    if evidence.fixed_terms and evidence.model.searched:
        text = "A search chose these terms on the same rows, so the error shown is too small."
        yield Claim(text, "validation")


def _rival(errors: HeldOut) -> str:
    formula = errors.scheme.sample.design.formula
    if formula.absorbed:
        return "the fixed effects alone"
    return "the offset alone" if formula.offsets else "no predictors at all"


def _too_extreme(errors: HeldOut) -> bool:
    sample = errors.scheme.sample
    name = sample.family.calibration.name
    slope, std_error = errors.table[name, f"{name}_se"].row(0)
    if None in (slope, std_error) or sample.design.formula.absorbed:
        return False
    return bool(slope < min(LEAST_SLOPE, 1 - 3 * std_error))


def _no_better(errors: HeldOut) -> str:
    family, (own, *_, null) = errors.scheme.sample.family, errors.table.to_dicts()
    if "mae" in own and own["mae"] < null["mae"] - (own["mae_se"] or 0.0):
        return (
            f"It usually predicts better than {_rival(errors)}, but its largest misses are so "
            f"large that by its {_spelt_out(family.measures[0])} it does not."
        )
    rows = "later times" if errors.order else f"a new {errors.by}" * bool(errors.by)
    why = f"it is no guide to {rows}" if rows else "its terms may be noise"
    return f"It predicts no better than {_rival(errors)}, so {why}."


def _worse_by_another_measure(errors: HeldOut) -> Iterator[Claim]:
    """As when a count model has a lower deviance, and a few predictions that are far too large."""
    family, (own, *_, null) = errors.scheme.sample.family, errors.table.to_dicts()
    # R² follows from the first measure, and those that rank the rows are no losses.
    losses = [
        one for one in family.measures[1:] if one.name != "r_squared" and not one.needs_points
    ]
    for loss in losses:
        if None not in (own[loss.name], null[loss.name]) and own[loss.name] > null[loss.name]:
            text = f"By its {_spelt_out(loss)}, it predicts worse than {_rival(errors)}."
            yield Claim(text, "validation")
            return


def _spelt_out(loss: Measure) -> str:
    return loss.label.replace("RMSE", "root mean square error")


def _of_search(evidence: Evidence, search: Repeats) -> Iterator[Claim]:
    choice, validation = search.choice, search.validation
    subsets = choice if isinstance(choice, SubsetResult) else None
    if subsets and choice.terms and subsets.search.saturated(subsets.outcome.chosen.size):
        yield Claim("A model this large would fit any data, so it is no finding.", "search")
    differs = evidence.shrunk or len(choice.terms) < len(choice.sample.design.spans)
    if isinstance(validation, HeldOut) and differs:
        yield from _against_full(validation, with_figures=not search.regained)
    if isinstance(search.stability, Omitted):
        yield Claim("Whether other rows would give the same choice is unknown.", "stability")
    elif search.stability is not None:
        yield from _unsteady(search.stability) if subsets else _wavering(evidence, search.stability)
    # With no optimality gap left, only the rivals are in doubt, and no figure here is theirs.
    if subsets and not (outcome := subsets.outcome).optimal:
        why = "could not try everything" if outcome.settled else "ran out of time"
        if outcome.cut_short if outcome.gap is None else outcome.gap > 0:
            yield Claim(f"The search {why}, so a better choice may exist.", "search")


def _against_full(validation: HeldOut, with_figures: bool) -> Iterator[Claim]:
    """With regained rows the figures are of other rows than the first screen's."""
    (own, full, null), loss = validation.losses, validation.scheme.sample.family.measures[0]
    if validation.impossible_rows:  # they would outweigh all the others
        return
    if None not in (own, full, null) and own > WORSE * full and full < null:
        unshrunk = " unshrunk" * validation.scheme.sample.design.penalised
        by = f", by {own / full - 1:.0%} in its {_spelt_out(loss)}" if with_figures else ""
        text = f"It predicts worse than the full model, which keeps every term{unshrunk}{by}."
        yield Claim(text, "validation")


def _unsteady(found: Resamples) -> Iterator[Claim]:
    if (same := found.models.filter("chosen")["frequency"].sum()) < HALF:
        share = f"only {same:.0%}" if same >= 0.005 else "hardly any" if same else "none"
        if found.count < found.requested or found.unproven:  # the figure depends on the clock
            share = "few" if same < HALF / 2 else "fewer than half"
        text = (
            f"The choice is unsteady: of random halves of the data, {share} gave this very model."
        )
        yield Claim(text, "stability")


def _wavering(evidence: Evidence, found: Resamples) -> Iterator[Claim]:
    """A lasso seldom gives the same terms twice, and its weak ones hardly matter."""
    steady = found.inclusion.filter(pl.col("frequency") >= HALF)["term"].to_list()
    kept = _columns(evidence.model, steady)
    if names := [one.name for one in evidence.predictors if not (one.slight or one.name in kept)]:
        yield Claim(f"Other rows would often leave out {some(names)}.", "stability")


def _by_chance(evidence: Evidence) -> Iterator[Claim]:
    """The predictors of which no term passes its test."""
    model, search = evidence.model, evidence.search
    if search and isinstance(search.inference, ValidIntervals) and not search.regained:
        tests, section = search.inference.tests, "intervals"
    elif not evidence.tests_hold or model.exact:
        return
    elif isinstance(found := tried("tests", lambda: deletions(model)), pl.DataFrame):
        tests, section = found, "estimates"
    else:
        return
    columns, p = Grid(model).of_term, pl.col("p")
    doubted, clear = (
        {name for term in tests.filter(rule)["term"] for name in columns[term]}
        for rule in (p >= ALPHA, p < ALPHA)
    )
    # An interaction that fails its test says nothing against the terms inside it.
    clear |= {name for term in columns.keys() - set(tests["term"]) for name in columns[term]}
    if search and isinstance(search.inference, ValidIntervals):
        clear |= {*search.inference.underrated}
    if isinstance(evidence.checks, Checks):  # a curve is a link, though its straight term fails
        curves = evidence.checks.by_name.get("curvature", ())
        clear |= {*_columns(model, [term for finding in curves for term in finding.terms])}
    if names := [one.name for one in evidence.predictors if one.name in doubted - clear]:
        which = "any one predictor" if len(names) == len(evidence.predictors) > 1 else some(names)
        rivals = "candidates" if section == "intervals" else "predictors"
        alone = rivals == "predictors" and len(evidence.predictors) == 1
        start = "The" if alone else f"Given the other {rivals}, the"
        yield Claim(f"{start} link with {which} could be chance.", section)


def _missing_values(evidence: Evidence) -> Iterator[Claim]:
    row_counts = evidence.model.row_counts
    if row_counts.incomplete > MANY * row_counts.offered:
        lost = counted(row_counts.incomplete, "row")
        yield Claim(f"Missing values cost {lost}, which may differ from the rest.", "data")
    fills = evidence.model.design.trimmed().schema.fills
    guessed = [
        name
        for name, count in row_counts.filled.most_common()
        if count > MANY * row_counts.used and not isinstance(fills.get(name, ""), str)
    ]
    if guessed:
        yield Claim(f"Many missing values of {some(guessed)} were filled with a guess.", "data")
