"""The view of a selection. It shows no p-value for the chosen model: the search spoiled them."""

import math

import polars as pl

from lmpick.diagnostics.events import separation_note
from lmpick.errors import counted, listing
from lmpick.inference.averaged import averaging
from lmpick.progress import roughly
from lmpick.selection import tables
from lmpick.selection.remarks import remarks
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import Code, Element, TableView, filled, number, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.choice import copies, flattering_folds
from lmpick.show.views.model import method_line, without_long_factors
from lmpick.show.views.rows import rows_used, shapes
from lmpick.validation.schemes import held_together

LONGEST_LISTING = 12  # terms; beyond, rivals are shown by how they differ from the choice


def verdict(selection: SubsetResult) -> list[str]:
    """Sentences on how the model was chosen, how it scores, and whether that is proven."""
    outcome, options = selection.outcome, selection.options
    criterion, method, name = (
        selection.criterion,
        selection.search.method,
        selection.criterion.label,
    )
    chosen = tables.models(selection, [outcome.chosen]).row(0, named=True)
    value = chosen[criterion.column]
    if criterion.by_tests:
        enter, remove = options.thresholds
        uses = {
            f"enter below p = {enter:g}": method.adds,
            f"leave above p = {remove:g}": method.drops,
        }
        name = (
            name
            if "sums_of_squares" in selection.sample.family.offers
            else "likelihood-ratio tests"
        )
        how = f"{name} ({', '.join(use for use, applies in uses.items() if applies)})."
    elif outcome.curve is not None:
        loss = selection.sample.family.measures[0]
        least = outcome.curve.sort(loss.name).row(0, named=True)
        how = (
            f"{name}: held-out {loss.label} {number(value)}. This is the smallest size within one "
            f"standard error of the least, {number(least[loss.name])} at size {least['size']}."
        )
        if (rows := selection.sample.options).order is not None:
            how += f" Each fold held out the future, by {rows.order}."
        elif (cluster := held_together(selection.sample)) is not None:
            how += f" The rows of each {cluster} stayed in one fold."
        if outcome.cut_short:
            how += " Not proven: the time limit cut some searches short."
    else:
        digits = criterion.decimals
        shown = number(value) if digits is None or value is None else f"{value:.{digits}f}"
        label = name if isinstance(selection.criterion_name, str) else "score"
        how = f"{name}: {label} {shown}{', proven optimal' if outcome.optimal else ''}."
    lines = [f"{method.label} by {how}"]
    if outcome.gap is not None and not outcome.optimal:
        lines.append(_unproven(selection, outcome.gap))
    elif outcome.cut_short and outcome.curve is None:
        lines.append(
            f"Not finished: the search stopped at its time limit of {options.time_limit:g} s."
        )
    figures = {name: chosen[name] for name in selection.sample.family.ranked}
    lines.append(
        f"Size {chosen['size']}, {filled(selection.sample.family.in_brief, figures)}; "
        f"{counted(len(selection.terms), 'term')} of {len(selection.sample.design.spans):,}."
    )
    return lines


def held_note(selection: SubsetResult) -> str:
    """What the search assumed that the chosen model does not."""
    sample, lines = selection.sample, []
    if vars(sample.family):
        which = "largest" if sample.largest_columns else "null"
        theta = number(sample.held_family.statistics(selection.model.totals).theta)
        lines.append(
            f"The search held θ at the {which} model's, {theta}. The chosen model estimates its "
            f"own, {number(selection.model.stats.theta)}."
        )
    if selection.model.bias_reduced:
        lines.append("The search compares the models without Firth's correction.")
    return " ".join(lines)


def _unproven(selection: SubsetResult, gap: float) -> str:
    outcome, limit = selection.outcome, selection.options.time_limit
    if outcome.obstacle:
        text = f"Not proven: {outcome.obstacle}. This is the best of the models that were fitted."
    elif outcome.settled:
        text = (
            "Not proven: with more columns than rows nothing bounds the search, so it stopped once "
            "better models had ceased to turn up."
        )
    else:
        text = f"Not proven: the search stopped at its time limit of {limit:g} s. "
        if gap == 0:
            text += "No model is better, but its rivals may not be the next best."
        elif math.isfinite(gap):
            label = selection.criterion.label
            text += f"Another model could be better by up to {number(gap)} in {label}."
        else:
            text += "Some sizes have no model yet."
    if outcome.seconds_to_proof is not None:
        # The estimate is nearly always too low, and most of all after a short search.
        caution = ", or far longer" if outcome.seconds_to_proof < 1e8 else ""
        text += f" A proof might take {roughly(outcome.seconds_to_proof)}{caution}."
    return text


def constraints(selection: SubsetResult) -> str:
    options, units = selection.options, selection.search.units
    parts = (
        [f"Forced in: {listing((units.names[u] for u in sorted(units.forced)), 10)}."]
        if units.forced
        else []
    )
    parts += [f"Group {name}: {listing(terms, 10)}." for name, terms in options.groups.items()]
    parts += [f"{term} needs {listing(others, 10)}." for term, others in options.needs.items()]
    parts += [f"Size at most {options.max_size}."] if options.max_size is not None else []
    parts += ["Rows return as their columns leave."] if selection.sample.options.regains else []
    return " ".join(parts)


def ignored_errors(selection: SubsetResult) -> str:
    if not (kind := selection.model.covariance):
        return ""
    if selection.criterion.cross_validated:
        return f"The fitted models have {kind} errors, which play no part in the search."
    if selection.criterion.by_tests:
        ignorer = "The search's own tests are classical: they take"
    else:
        ignorer = f"The search by {selection.criterion.label} takes"
    return (
        f"{ignorer} the rows as independent, with the variance that the family gives them. "
        f"Only the fitted models have {kind} errors."
    )


def _regainable(selection: SubsetResult) -> str:
    if not (count := selection.regainable):
        return ""
    rows = counted(count, "row")
    return f"Columns that were not chosen cost {rows}, which refit() wins back (--refit)."


def _score_columns(selection: SubsetResult) -> list[pl.Expr]:
    name, criterion = selection.criterion_name, selection.criterion
    own = None if criterion.column == "score" else criterion.column
    usual = [own, "r_squared"] if own else ["r_squared"]
    label = name if isinstance(name, str) else "score"
    extra = [] if own or criterion.by_tests else [pl.col("score").alias(label)]
    return [pl.col("size"), *extra, *map(pl.col, dict.fromkeys(usual))]


def rivals(selection: SubsetResult) -> TableView:
    models = tables.models(selection)
    terms, chosen = models["terms"], selection.terms
    each_size = selection.options.each_size
    caption = "The models kept, by size:" if each_size else "The choice and its closest rivals:"
    if len(chosen) > LONGEST_LISTING and not each_size:
        changes = [
            " ".join(
                [f"+ {t}" for t in own if t not in chosen]
                + [f"- {t}" for t in chosen if t not in own]
            )
            for own in terms.to_list()
        ]
        terms = pl.Series("terms", [change or "(the choice)" for change in changes])
    further = [*selection.sample.family.ranked[1:], "bic"]
    further = [name for name in further if models[name].is_not_null().any()]
    further = [name for name in further if name != selection.criterion.column]
    return TableView(models.select(*_score_columns(selection), *further, terms), caption)


def curve(selection: SubsetResult) -> list[TableView]:
    errors = selection.outcome.curve
    if errors is None:
        return []
    loss = selection.sample.family.measures[0].name
    shown = errors.select("size", loss, f"{loss}_se", f"apparent_{loss}", "chosen")
    return [TableView(shown, "Held-out error by model size:")]


def moves(selection: SubsetResult) -> TableView:
    path = tables.path(selection)
    varying = ["n"] if path["n"].n_unique() > 1 else []
    tests = ["df", tables.statistic_of(selection), "p"] if selection.criterion.by_tests else []
    marked = ["chosen"] if not path["chosen"][-1] else []
    columns = ["step", "action", "term", *varying, *_score_columns(selection), *tests, *marked]
    return TableView(path.select(columns), "Moves:")


def estimates(selection: SubsetResult) -> TableView:
    frame = tables.estimates(selection)
    caption = "Estimates (the full model has too few rows to be fitted):"
    if selection.has_full:
        errors = f"{selection.full.covariance} " if selection.full.covariance else ""
        caption = f"Chosen estimates, beside the full model's with its 95% {errors}intervals:"
        if averaging(selection.full, selection.design.formula.terms) is not None:
            caption = f"{caption[:-1]}, averaged over the interactions that were not chosen:"
        if frame["full"].has_nulls():
            caption = f"{caption[:-1]} (NA where the full model cannot identify one):"
    if not (family := selection.sample.family).is_linear:
        caption = f"{caption[:-1]}. The slopes are logarithms of {family.ratio}s:"
    return TableView(frame, caption, null="NA")


def estimates_view(selection: SubsetResult) -> list[Element]:
    """With one line for a factor of many levels."""
    return without_long_factors(estimates(selection), selection.model.design.long_factors())


@view.register
def _(selection: SubsetResult) -> list[Element]:
    greedy, model = not selection.search.method.exact, selection.model
    listed = not greedy or selection.options.each_size
    return [
        Code(selection.design.formula.text),
        *copies(model),
        paragraph(
            separation_note(model),
            method_line(model),
            *verdict(selection),
            "" if selection.outcome.curve is None else flattering_folds(model),
            held_note(selection),
            constraints(selection),
            *remarks(selection),
            *shapes(model.design),
            *rows_used(model),
            _regainable(selection),
            ignored_errors(selection),
            *model.family.remarks(model.totals, bool(model.covariance)),
            *model.notes,
            "The fit is exact, which ends the search." if model.exact else "",
        ),
        *([moves(selection)] if greedy else []),
        *([rivals(selection)] if listed else []),
        *curve(selection),
        *estimates_view(selection),
        paragraph(
            "The search makes this model's R² and p-values too good. validate() gives its honest "
            "error, and infer() valid intervals (--validate, --infer)."
        ),
    ]
