"""`lmpick select`."""

from dataclasses import replace
from typing import Annotated, Any

import polars as pl

import lmpick as lp
from lmpick.cli.fit import Dialect, Equation, check_section, equation_section
from lmpick.cli.options import (
    Columns,
    ErrorFlags,
    FamilyFlags,
    File,
    Formula,
    Json,
    Reading,
    RowFlags,
    Save,
)
from lmpick.cli.output import Output, emit
from lmpick.cli.paper import TableFlags, print_tables, tables_of
from lmpick.cli.parameters import flag, text
from lmpick.cli.resampling import Resampling
from lmpick.cli.searching import SearchFlags, uses_folds
from lmpick.errors import LmpickError, OptionError
from lmpick.files import SAVED_MODEL, check_replaceable
from lmpick.model.comparison import side_by_side
from lmpick.search.criteria import USUAL, criterion_of
from lmpick.search.methods import METHODS
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.selection.remarks import remarks
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import Element, Heading, TableView, paragraph
from lmpick.show.export import LANGUAGES
from lmpick.show.views import view
from lmpick.show.views.rows import rows_used
from lmpick.show.views.selection import estimates
from lmpick.show.views.validation import scheme_note
from lmpick.sources import Source

EXAMPLES = """\b
Examples:
  lmpick select cars.csv "mpg ~ ."
  lmpick select highway.csv "rate ~ ." --criterion cp --include len \\
      --group road=fai,pa,ma
  lmpick select cars.csv "mpg ~ (wt + hp + am)^2" --method stepwise
  lmpick select cars.csv "mpg ~ ." --method backward --criterion p
  lmpick select cars.csv "mpg ~ ." --method blend --validate --save model.json
  lmpick select cars.csv "mpg ~ ." --method all
  lmpick select cars.csv "mpg ~ ." --validate --stability --infer
"""
EVERYDAY = [
    "method",
    "criterion",
    "curves",
    "include",
    "missing",
    "validate",
    "infer",
    "check",
    "save",
    "as_json",
]
FOR_SUBSETS = {
    *("criterion", "groups", "needs", "start", "max_size", "top", "each_size", "p_enter"),
    *("p_remove", "robust", "lags", "firth"),
}


def command(
    file: File,
    formula: Formula,
    *,
    search: SearchFlags,
    resampling: Resampling,
    candidates: Annotated[int | None, text("STEP", "Every rival at this greedy move.")] = None,
    refit: Annotated[bool, flag("refit", "Fit the choice to all rows complete for it.")] = False,
    check: Annotated[bool, flag("check", "What to worry about in the chosen model.")] = False,
    equation: Equation = None,
    dialect: Dialect = None,
    paper: TableFlags,
    exponentiate: Annotated[bool, flag("exponentiate", "Show odds ratios or rate ratios.")] = False,
    standardised: Annotated[bool, flag("standardised", "Show standard deviations.")] = False,
    save: Save = None,
    as_json: Json = False,
    family: FamilyFlags,
    rows: RowFlags,
    errors: ErrorFlags,
    columns: Columns,
    reading: Reading,
) -> None:
    """Choose among the terms of the formula, the largest model."""
    source = reading.open(file)
    if save is not None:  # now, so that a refusal costs no search
        check_replaceable(save, [*source.files, *resampling.files], SAVED_MODEL)
    keywords = (
        search.keywords()
        | columns.keywords(source)
        | errors.keywords()
        | rows.keywords()
        | family.keywords()
    )
    keywords |= resampling.for_search(keywords)
    equation = equation or ("sql" if dialect else None)
    scale = resampling.scale if equation in LANGUAGES else None
    unscaled = replace(resampling, scale=None)
    if scale and "validate" not in unscaled.verbs(keywords):
        resampling = unscaled  # it is for the equation, and asks for no validation
    verbs, further = resampling.verbs(keywords), check or equation or candidates is not None
    paper.check(bool(further or as_json or resampling.by_size))
    if (exponentiate or standardised) and not paper.table:
        raise OptionError(
            "--exponentiate and --standardised go with --table. --infer gives odds ratios and "
            "rate ratios by itself."
        )
    if search.method == "all":
        if save or refit or further or verbs or paper.table:
            raise OptionError("--method all only compares the methods. Choose one to go further.")
        emit(
            [*_every_method(formula, source, keywords), _validated(formula, source, keywords)],
            as_json,
        )
        return
    selection = lp.select(formula, source, **keywords)
    sections = [Output(_summary(selection), []) if as_json else Output({}, view(selection.record))]
    if candidates is not None:
        rivals = selection.candidates(candidates)
        sections.append(Output.of_table("candidates", rivals, f"The rivals at move {candidates}:"))
    sections += (repeats := list(resampling.sections(selection, reading)))
    final = selection.refit() if refit else selection.fit
    if refit:
        data = {"n": final.stats.n, "estimates": final.coefficients()["term", "estimate"]}
        sections.append(Output({"refit": data}, [Heading("Refitted"), *view(final.record)]))
    if check:
        sections.append(check_section(final))
    if equation:
        sections.append(equation_section(final, equation, None, scale, dialect))
    if save is not None:
        final.save(save)
    if paper.table:
        tables = tables_of(repeats)
        plain = paper == TableFlags(paper.table) and not (exponentiate or standardised)
        if plain and isinstance(selection.record, PenalisedResult):
            tables = tables or [final.table()]
        elif not (tables and plain):
            models = [final, selection.full] if selection.record.has_full else [final]
            options = {"exponentiate": exponentiate, "standardised": standardised}
            tables.insert(0, paper.of(models, names=["Chosen", "Full"][: len(models)], **options))
        print_tables(tables, paper.table)
    else:
        emit(sections, as_json)


def _summary(selection: lp.Selection) -> dict[str, Any]:
    record = selection.record
    if isinstance(record, PenalisedResult):
        return _penalised(selection, record)
    assert isinstance(record, SubsetResult)
    names = ("formula", "terms", "method", "criterion", "optimal", "gap", "models", "path")
    fit = selection.fit
    return {name: getattr(selection, name) for name in names} | {
        "stats": {
            name: value for name, value in vars(fit.stats).items() if name not in ("f", "f_p")
        },
        "settled": record.outcome.settled,
        "seconds_to_proof": record.outcome.seconds_to_proof,
        "n_dropped": fit.n_dropped,
        "gaps": fit.gaps(),
        "estimates": estimates(record).frame,
        "curve": record.outcome.curve,
        "notes": [*fit.record.notes, *remarks(record)],
    }


def _penalised(selection: lp.Selection, record: PenalisedResult) -> dict[str, Any]:
    names, fit = ("formula", "terms", "method", "criterion", "penalty"), selection.fit
    return {name: getattr(selection, name) for name in names} | {
        "stats": vars(fit.stats),
        "n_dropped": fit.n_dropped,
        "gaps": fit.gaps(),
        "estimates": fit.coefficients(),
        "curve": record.tuned and selection.curve,
        "notes": [*fit.record.notes],
    }


def _validated(formula: str, source: Source, keywords: dict[str, Any]) -> Output:
    """A subset, the lasso and the blend, on the same rows and in the same folds."""
    shared: dict[str, Any] = {"missing": "fill"} | {
        k: v for k, v in keywords.items() if k not in FOR_SUBSETS
    }
    folds: dict[str, Any] = {name: keywords[name] for name in ("folds", "seed") if name in keywords}
    rows, refused, filled = [], {}, False
    for method in ("best", "lasso", "blend"):
        own: dict[str, Any] = shared | {"method": method}
        if method == "best":
            own = _for_subsets(keywords | own) | {"start": None}
        try:
            selection = lp.select(formula, source, **own)
            found = selection.validate(**folds)
            folds["order"] = found.record.order or False  # the first decides for all
        except LmpickError as error:
            refused[method] = str(error)
            continue
        sample, size = selection.record.sample, selection.record.chosen.fit.size
        # Each search holds its own θ, and deviances at different ones do not compare.
        loss = "rmse" if vars(sample.family) else sample.family.measures[0].name
        filled = bool(sample.row_counts.filled)
        figures = found.record.table.select(loss, f"{loss}_se", "r_squared").row(0, named=True)
        rows.append({"method": method, "terms": len(selection.terms), "size": size} | figures)
    notes = [scheme_note(found.record)] if rows else []
    notes += ["For these three, missing values were filled in, so they cost no rows."] * filled
    notes += [f"Not validated, {method}: {reason}" for method, reason in refused.items()]
    table = [TableView(pl.DataFrame(rows), "What a short model costs, on held-out rows:")]
    data = {"validated": pl.DataFrame(rows), "not_validated": refused}
    return Output(data, [*table * bool(rows), paragraph(*notes)])


def _for_subsets(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without the folds, unless they are the criterion's."""
    unused = () if uses_folds(keywords) else ("folds", "seed")
    return {name: value for name, value in keywords.items() if name not in unused}


def _every_method(formula: str, source: Source, keywords: dict[str, Any]) -> list[Output]:
    """A method that these rows or this criterion rule out is reported, and the rest go on."""
    done: dict[str, lp.Selection] = {}
    refused: dict[str, LmpickError] = {}
    for method, searcher in METHODS.items():
        own = _for_subsets({**keywords, "method": method})
        if not (searcher.adds and searcher.drops):
            own["start"] = None
        try:
            done[method] = lp.select(formula, source, **own)
        except LmpickError as error:
            refused[method] = error
    if not done:
        raise refused["forward"]
    selections = list(done.values())
    names = [f"{method} ({selection.criterion})" for method, selection in done.items()]
    compared = side_by_side([s.fit.record for s in selections], names, [False] * len(names))
    order = selections[0].record.sample.design.formula.labels
    terms = [term for term in order if any(term in selection.terms for selection in selections)]
    chosen = pl.DataFrame(
        {"term": terms} | {m: [t in s.terms for t in terms] for m, s in done.items()}
    )
    scores = compared.select(
        pl.Series("method", list(done)),
        pl.Series("size", [s.record.chosen.fit.size for s in selections]),
        *(name for name in ("r_squared", "adj_r_squared") if name in compared.columns),
        "aic",
        "bic",
        pl.Series("proven", [selection.optimal for selection in selections]),
    )
    name = criterion_of(selections[0].criterion or USUAL).label
    reasons = {m: str(e) for m, e in refused.items()}
    data = {"compare": compared, "selections": {m: _summary(s) for m, s in done.items()}}
    elements: list[Element] = [
        paragraph(*rows_used(selections[0].fit.record), *selections[0].fit.record.notes),
        TableView(chosen, f"The terms that each method chose by {name}:") if terms else paragraph(),
        TableView(scores),
        paragraph(*(f"Not run, {method}: {reason}" for method, reason in reasons.items())),
    ]
    return [Output(data | {"not_run": reasons}, elements)]
