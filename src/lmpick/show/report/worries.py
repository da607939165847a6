"""What to worry about, the gravest first, with no statistic that needs explaining."""

from collections.abc import Iterator

import polars as pl

from lmpick.design.design import INTERCEPT
from lmpick.diagnostics.checks import CHECKS, Checks
from lmpick.diagnostics.checks.base import GRAVE
from lmpick.errors import counted
from lmpick.inference.grid import Grid
from lmpick.model.anova import deletions
from lmpick.model.record import Model
from lmpick.resampling.inference import ValidIntervals
from lmpick.resampling.stability import Resamples
from lmpick.show.document import number
from lmpick.show.report.evidence import Evidence, Repeats, tried
from lmpick.show.report.importance import outcome_name
from lmpick.show.report.wording import Claim, grouped, some
from lmpick.validation.held_out import HeldOut

HALF = 0.5  # of the subsamples
MANY = 0.05  # of the rows
WORSE = 1.005  # a ratio of errors that is worth a word
ALPHA = 0.05


def worries(evidence: Evidence) -> list[Claim]:
    search = evidence.search
    found = [
        *_findings(evidence, grave=True),
        *_no_use(evidence),
        *(_of_search(search) if search else ()),
        *_by_chance(evidence),
        *_missing_values(evidence),
        *_findings(evidence, grave=False),
    ]
    if not isinstance(evidence.checks, Checks):
        found.append(Claim("The usual checks could not be run.", "diagnostics"))
    return found or [Claim("The usual checks found nothing.", "diagnostics")]


def _findings(evidence: Evidence, *, grave: bool) -> Iterator[Claim]:
    if not isinstance(evidence.checks, Checks):
        return
    for name, own in evidence.checks.by_name.items():
        if own and (CHECKS[name].gravity < GRAVE) == grave:
            sentence = CHECKS[name].sentence
            terms = _columns(evidence.model, [term for finding in own for term in finding.terms])
            rows = evidence.model.data("check").rows.in_words(own[0].rows[:2])
            if len(own[0].rows) > 2:
                rows += ", among others"
            text = sentence.format(y=outcome_name(evidence.model), terms=some(terms), rows=rows)
            yield Claim(text, "diagnostics")


def _columns(model: Model, names: list[str]) -> list[str]:
    """The data's columns behind terms and coefficients, which a finding may name instead."""
    design, behind = model.design, Grid(model).of_term
    coefficients = design.names[design.formula.intercept :]
    spans = zip(behind.values(), design.spans, strict=True)
    behind = {coefficients[place]: own for own, span in spans for place in span} | behind
    found = (column for name in names for column in behind.get(name, [name]))
    return [column for column in dict.fromkeys(found) if column != INTERCEPT]


def _no_use(evidence: Evidence) -> Iterator[Claim]:
    search, errors = evidence.search, evidence.errors
    if not evidence.predictors:
        weak = " A weak link can go unseen in this many rows." if search else ""
        yield Claim(f"No predictor is in the model, so it explains nothing.{weak}", "predictors")
        return
    if isinstance(errors, HeldOut):
        own, *_, null = errors.losses
        if own is not None and null is not None and own >= null:
            text = "It predicts no better than no predictors at all, so its terms may be noise."
            yield Claim(text, "validation")
    if evidence.fixed_terms and evidence.model.searched:
        text = "A search chose these terms on the same rows, so the error shown is too small."
        yield Claim(text, "validation")


def _of_search(search: Repeats) -> Iterator[Claim]:
    choice, validation, stability = search.choice, search.validation, search.stability
    if choice.terms and choice.search.saturated(choice.outcome.chosen.size):
        yield Claim("A model this large would fit any data, so it is no finding.", "search")
    if isinstance(validation, HeldOut) and len(choice.terms) < len(choice.sample.design.spans):
        own, full, null = validation.losses
        if None not in (own, full, null) and own > WORSE * full and full < null:
            # With regained rows these figures are of other rows than the first screen's.
            both = f": {grouped(number(own))} against {grouped(number(full))}"
            figures = "" if search.regained else both
            text = f"It predicts worse than the full model, which keeps every candidate{figures}."
            yield Claim(text, "validation")
    if not isinstance(stability, Resamples):
        yield Claim("Whether other rows would give the same choice is unknown.", "stability")
    elif (same := stability.models.filter("chosen")["frequency"].sum()) < HALF:
        share = f"only {same:.1%}" if same else "none"
        rough = stability.count < stability.requested or stability.unproven
        rough = rough and same > 0  # more time would hardly have changed "none"
        yield Claim(
            f"The choice is unsteady: of random halves of the data, {share} gave this very "
            f"model{' (roughly, as time ran short)' if rough else ''}.",
            "stability",
        )
    outcome = choice.outcome
    # With no optimality gap left, only the rivals are in doubt, and no figure here is theirs.
    if not outcome.optimal and (outcome.cut_short if outcome.gap is None else outcome.gap > 0):
        why = "could not try everything" if outcome.settled else "ran out of time"
        yield Claim(f"The search {why}, so a better choice may exist.", "search")


def _by_chance(evidence: Evidence) -> Iterator[Claim]:
    """The predictors of which no term passes its test."""
    model, search = evidence.model, evidence.search
    if search and isinstance(search.inference, ValidIntervals) and not search.regained:
        tests, section = search.inference.tests, "intervals"
    elif model.searched or model.exact:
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
    if names := [one.name for one in evidence.predictors if one.name in doubted - clear]:
        which = "any one predictor" if len(names) == len(evidence.predictors) > 1 else some(names)
        rivals = "candidates" if section == "intervals" else "predictors"
        alone = rivals == "predictors" and len(evidence.predictors) == 1
        start = "The" if alone else f"Given the other {rivals}, the"
        yield Claim(f"{start} link with {which} could be chance.", section)


def _missing_values(evidence: Evidence) -> Iterator[Claim]:
    account = evidence.model.account
    if account.incomplete > MANY * account.offered:
        lost = counted(account.incomplete, "row")
        yield Claim(f"Missing values cost {lost}, which may differ from the rest.", "data")
    fills = evidence.model.design.trimmed().schema.fills
    guessed = [
        name
        for name, count in account.filled.most_common()
        if count > MANY * account.used and not isinstance(fills.get(name, ""), str)
    ]
    if guessed:
        yield Claim(f"Many missing values of {some(guessed)} were filled with a guess.", "data")
