"""Models side by side: a column for each, and two lines for each coefficient."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from lmpick.arguments import Names, check_whole, names
from lmpick.design.design import INTERCEPT, WEIGHT_ARRAY
from lmpick.errors import OptionError, listing, suggestion
from lmpick.formula.syntax import quote_name, spell
from lmpick.inference.coefficients import NO_RATIOS, coefficient_table, ratio_name
from lmpick.model.aliasing import Dependencies
from lmpick.model.comparison import side_by_side, unlike_codings
from lmpick.model.record import Model
from lmpick.show.document import number
from lmpick.show.paper.cells import PaperCell, PaperLayout, PaperRow, figure

Keep = Names | Mapping[str, str] | None
Term = frozenset[str]  # its variables, so that a:b and b:a are one; the intercept has none

MOST_LEVELS = 12  # coefficients of one factor; more become one line
STARS = {0.001: "***", 0.01: "**", 0.05: "*"}
DAGGER = "\N{DAGGER}"
BLANK = PaperCell("")


@dataclass(frozen=True)
class _Coefficient:
    term: Term
    parts: frozenset[str]  # its name's, in any order


@dataclass(frozen=True)
class TableOptions:
    digits: int | None = None
    intervals: bool | str = False  # or their kind
    level: float = 0.95
    exponentiate: bool = False
    standardised: bool = False
    r_squared_change: bool = False

    @property
    def has_intervals(self) -> bool:
        """A ratio's standard error would mislead, since its interval is not symmetric."""
        return bool(self.intervals or self.exponentiate)


@dataclass(frozen=True)
class ModelColumn:
    name: str
    model: Model
    options: TableOptions

    @property
    def ratio(self) -> str:
        """What its estimates are, if they are exponentiated."""
        scaled = self.options.standardised and self.model.family.is_linear
        return ratio_name(self.model) if self.options.exponentiate and not scaled else ""

    @cached_property
    def terms(self) -> dict[Term, str]:
        formula = self.model.design.formula
        found = dict(zip(map(frozenset, formula.terms), formula.labels, strict=True))
        return {frozenset(): INTERCEPT, **found} if formula.intercept else found

    @cached_property
    def lines(self) -> dict[_Coefficient, dict[str, Any]]:
        """The rows of `.coefficients()`. One that depends on the coding has no estimate."""
        design, options = self.model.design, self.options
        table = coefficient_table(
            self.model,
            options.level,
            standardised=options.standardised,
            exponentiate=bool(self.ratio),
            intervals=options.intervals if isinstance(options.intervals, str) else "wald",
        )
        suffixes = {label: coding.suffixes() for label, coding in design.codings.items()}
        unknown = Dependencies.of(self.model).unidentified() & ~np.isinf(self.model.fitted_or_not)
        return {
            _Coefficient(
                frozenset(label for label, _ in key),
                frozenset(label + suffixes[label][index] for label, index in key),
            ): line | {"estimate": None} if arbitrary else line
            for key, line, arbitrary in zip(design.all_keys, table.to_dicts(), unknown, strict=True)
        }

    @property
    def crowded(self) -> set[Term]:
        design = self.model.design
        return {frozenset(design.formula.terms[i]) for i in design.many_levelled(MOST_LEVELS)}


def model_layout(
    models: Sequence[Model],
    headings: Names | None,
    keep: Keep,
    options: TableOptions,
) -> PaperLayout:
    titles = names(headings, "names") or [f"({place + 1})" for place in range(len(models))]
    if len(titles) != len(models):
        raise OptionError(f"names takes one name for each model: {len(models)}, not {len(titles)}.")
    if options.digits is not None:
        check_whole("digits", options.digits, 0, 15)
    columns = [ModelColumn(*pair, options) for pair in zip(titles, models, strict=True)]
    if options.exponentiate and not any(column.ratio for column in columns):
        raise OptionError(NO_RATIOS)
    terms = _merged(column.terms for column in columns)
    terms = dict(sorted(terms.items(), key=lambda pair: len(pair[0])))
    every = _merged({key: line["term"] for key, line in c.lines.items()} for c in columns)
    every = {key: name for term in terms for key, name in every.items() if key.term == term}
    crowded = set().union(*(column.crowded for column in columns))
    if keep is None:
        # Beside hundreds of levels, the intercept is only the mean of the first.
        absorbed = crowded | {frozenset[str]()} if any(len(t) == 1 for t in crowded) else crowded
        shown = {key: name for key, name in every.items() if key.term not in absorbed}
    else:
        shown = _kept(keep, terms, every)

    body = [row for pair in shown.items() for row in _estimates(*pair, columns, options)]
    hidden = [term for term in terms if term and term not in {key.term for key in shown}]
    common = [t for t in hidden if t not in crowded and all(t in c.terms for c in columns)]
    present = [
        (PaperCell(terms[t]), *(PaperCell("Yes" if t in c.terms else "No") for c in columns))
        for t in hidden
        if t not in common
    ]
    absorbing = [column.model.design.formula.absorbed_labels for column in columns]
    present += [
        (
            PaperCell(f"{label} fixed effects"),
            *(PaperCell("Yes" if label in own else "No") for own in absorbing),
        )
        for label in dict.fromkeys(label for own in absorbing for label in own)
    ]
    header = (BLANK, *(PaperCell(c.name, DAGGER if c.model.searched else "") for c in columns))
    sections = tuple(tuple(rows) for rows in (body, present, _facts(columns, options)) if rows)
    notes = [*_contents(columns, options), *_notes(columns, shown, [terms[t] for t in common])]
    return PaperLayout(header, sections, tuple(notes))


def _merged(mappings: Iterable[Mapping[Any, str]]) -> dict[Any, str]:
    found: dict[Any, str] = {}
    for mapping in mappings:
        found |= {key: name for key, name in mapping.items() if key not in found}
    return found


def _kept(
    keep: Keep, terms: dict[Term, str], every: dict[_Coefficient, str]
) -> dict[_Coefficient, str]:
    """In the order asked for. A term's new name goes before each of its coefficients' suffixes."""
    known = {name: [key] for key, name in every.items()}
    known |= {label: [key for key in every if key.term == term] for term, label in terms.items()}
    loose = str.maketrans("'", '"', " `")
    spellings = {name.translate(loose): name for name in known}
    shown = {}
    for given in names(keep, "keep"):
        name = given if given in known else spellings.get(given.translate(loose))
        if name is None:
            raise OptionError(
                f"keep names '{given}', which is no term or coefficient of these models. "
                + suggestion(given, known)
            )
        for key in known[name]:
            shown[key] = every[key]
            if isinstance(keep, Mapping) and str(keep[given]) != given:
                rest = every[key]
                for variable in key.term:
                    rest = rest.replace(variable, "", 1)
                suffix = "" if every[key] == name else f": {rest.strip(':')}"
                shown[key] = f"{keep[given]}{suffix}"
    return shown


def _estimates(
    key: _Coefficient, name: str, columns: list[ModelColumn], options: TableOptions
) -> list[PaperRow]:
    lines, digits = [column.lines.get(key) for column in columns], options.digits
    errors = [
        line["std_error"] * (line["estimate"] if column.ratio else 1)
        for column, line in zip(columns, lines, strict=True)
        if line and line["std_error"] and line["estimate"]
    ]
    errors = [error for error in errors if 0 < error < math.inf]
    # Three decimals, or as many as give the smallest error two digits; fewer for large errors.
    size = math.floor(math.log10(min(errors, default=1.0)))
    decimals = max(1 - size, min(3, 3 - size), 0) if digits is None else digits

    def written(value: float | None) -> str:
        if value is not None and math.isinf(value):
            return "-\N{INFINITY}" if value < 0 else "\N{INFINITY}"
        if value is None or (digits is None and (decimals > 8 or abs(value) >= 1e10)):
            return number(value, 3)
        return f"{value:z.{decimals}f}"

    above, below = [PaperCell(name)], [BLANK]
    for column, line in zip(columns, lines, strict=True):
        if line is None or line["estimate"] is None:
            above.append(BLANK if line is None else PaperCell("NA"))
            below.append(BLANK)
            continue
        above.append(figure(written(line["estimate"]), _stars(column.model, line["p"])))
        limits = f"[{written(line['conf_low'])}, {written(line['conf_high'])}]"
        spread = limits if options.has_intervals else f"({written(line['std_error'])})"
        unbounded = line["term"] in column.model.separated and line["conf_low"] is None
        below.append(BLANK if unbounded else figure(spread))
    return [tuple(above), tuple(below)]


def _stars(model: Model, p: float | None) -> str:
    if model.searched or p is None:
        return ""
    return next((mark for cut, mark in STARS.items() if p < cut), "")


def _facts(columns: list[ModelColumn], options: TableOptions) -> list[PaperRow]:
    models = [column.model for column in columns]
    generalised = not all(model.family.is_linear for model in models)
    unlike = len({column.ratio for column in columns}) > 1
    facts = {
        "Response": [PaperCell(_response(m)) for m in models],
        "Model": [PaperCell(_kind(m) * generalised) for m in models],
        "Estimates": [PaperCell((c.ratio or "coefficient") * unlike) for c in columns],
        "Observations": [figure(f"{m.stats.n:,}") for m in models],
        **{
            heading: [_statistic(m, heading) for m in models]
            for model in models
            for heading in model.family.for_papers
        },
        "Change in R²": _changes(models) if options.r_squared_change else [],
        "Within R²": [_within(m) for m in models],
        "Weights": [PaperCell(_weights(m)) for m in models],
        "Standard errors": [PaperCell(m.covariance or "classical") for m in models],
    }
    return [(PaperCell(k), *cells) for k, cells in facts.items() if any(c.text for c in cells)]


def _response(model: Model) -> str:
    outcomes = model.design.outcomes
    return spell(model.design.formula.response) + (f" = {outcomes[1]}" if outcomes else "")


def _kind(model: Model) -> str:
    kind = model.family.title.removesuffix(" regression")
    return f"{kind} (Firth)" if model.bias_reduced else kind


def _changes(models: Sequence[Model]) -> list[PaperCell]:
    """From the model before, if one of the two holds the other. The stars are that pair's test."""
    cells = [BLANK]
    for before, model in pairwise(models):
        test = {"df": None}
        if type(before.family) is type(model.family) and _rows(before) == _rows(model):
            test = side_by_side([before, model], ["", ""], [True, True]).row(1, named=True)
        change = f"{model.stats.r_squared - before.stats.r_squared:z.3f}"
        stars = "" if before.searched else _stars(model, test.get("p"))
        cells.append(BLANK if test["df"] is None else figure(change, stars))
    if not any(cell.text for cell in cells):
        raise OptionError(
            "r_squared_change needs models that each add terms to the one before, with the same "
            "response and rows."
        )
    return cells


def _rows(model: Model) -> tuple[str, int, str | None]:
    return spell(model.design.formula.response), model.stats.n, model.design.weights


def _contents(columns: list[ModelColumn], options: TableOptions) -> list[str]:
    kind = " profile" * (options.intervals == "profile")
    spread = (
        f"{100 * options.level:g}%{kind} intervals" if options.has_intervals else "Standard errors"
    )
    notes, ratios = [f"{spread} in brackets."], {column.ratio for column in columns}
    if len(ratios) == 1 and (ratio := ratios.pop()):
        notes.insert(0, f"{ratio.replace('ratio', 'ratios').capitalize()}.")
    if options.standardised:
        linear = any(column.model.family.is_linear for column in columns)
        also = ", and under least squares so is the response" * linear
        notes.append(f"Standardised: numeric predictors are in standard deviations{also}.")
    if options.r_squared_change:
        notes.append("The change in R² is from the model before, with the stars of its test.")
    if any(column.model.separated for column in columns):
        notes.append("Separation leaves some coefficients with no finite estimate.")
    return notes


def _statistic(model: Model, heading: str) -> PaperCell:
    template = model.family.for_papers.get(heading)
    return figure(template.format_map(vars(model.stats))) if template else BLANK


def _within(model: Model) -> PaperCell:
    absorbs = model.design.formula.absorbed
    return figure(f"{model.stats.within_r_squared:.3f}") if absorbs else BLANK


def _weights(model: Model) -> str:
    weights = model.design.weights or ""
    return "as given" if weights == quote_name(WEIGHT_ARRAY) else weights


def _notes(
    columns: list[ModelColumn], shown: Mapping[_Coefficient, str], common: list[str]
) -> list[str]:
    notes = []
    if not all(column.model.searched for column in columns):
        notes.append(", ".join(f"{mark} p < {cut}" for cut, mark in reversed(STARS.items())) + ".")
    if common:
        subject = "The model also has" if len(columns) == 1 else "Every model also has"
        notes.append(f"{subject} {listing(common, 30)}.")
    remarks: dict[str, list[str]] = {}
    distinct = len({column.name for column in columns}) == len(columns)
    titles = [c.name if distinct else f"model {place}" for place, c in enumerate(columns, 1)]
    for factor, meanings in unlike_codings([column.model for column in columns]).items():
        if any(factor in key.term for key in shown):
            which = [f"{meaning} in {titles[place]}" for place, meaning in meanings.items()]
            notes.append(f"The coefficients of {factor} are {listing(which, 20)}.")
    for title, column in zip(titles, columns, strict=True):
        centred = column.model.design.formula.has_constant
        uncentred = (
            ""
            if centred or not column.model.family.is_linear
            else "With no intercept, R² is uncentred."
        )
        for remark in filter(None, [column.model.covariance_note, uncentred]):
            remarks.setdefault(remark, []).append(title)
    for remark, which in remarks.items():
        everywhere = len(which) == len(columns)
        notes.append(remark if everywhere else f"In {listing(which, 20)}: {remark}")
    if any(c.lines[key]["estimate"] is None for c in columns for key in shown if key in c.lines):
        notes.append("NA: the data cannot identify this coefficient.")
    if any(column.model.searched for column in columns):
        notes.append(
            f"{DAGGER} A search chose this model's terms, so its standard errors and intervals "
            "are too small, its R² is too high, and it has no stars."
        )
    return notes
