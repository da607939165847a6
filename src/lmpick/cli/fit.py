"""`lmpick fit`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import polars as pl

import lmpick as lp
from lmpick.cli.groups import GroupFlags
from lmpick.cli.options import (
    Columns,
    ErrorFlags,
    FamilyFlags,
    File,
    Formula,
    Json,
    Level,
    Reading,
    RowFlags,
    Save,
    split_terms,
)
from lmpick.cli.output import Output, emit
from lmpick.cli.paper import TableFlags, print_tables, tables_of
from lmpick.cli.parameters import OTHER, Option, Section, flag, text
from lmpick.errors import OptionError
from lmpick.files import SAVED_MODEL, check_replaceable
from lmpick.show.document import Code, Heading, TableView, number, paragraph
from lmpick.show.export import LANGUAGES
from lmpick.show.export.dialects import DIALECTS
from lmpick.show.views import view
from lmpick.show.views.model import errors_phrase

EXAMPLES = """\b
Examples:
  lmpick fit cars.csv "mpg ~ wt + hp + factor(cyl)"
  lmpick fit cars.csv "log(mpg) ~ wt * am" --anova --vif --check
  lmpick fit cars.csv "mpg ~ wt" --compare ". ~ . + hp + qsec"
  lmpick fit panel.csv "y ~ a + b" --cluster firm --test "a = b" --type 2
  lmpick fit cars.xlsx "mpg ~ ." --robust HC3 --save model.json
"""
EVERYDAY = ["check", "anova", "robust", "cluster", "missing", "table", "save", "as_json"]
TABULATED = ["compare", "digits", "standardised", "exponentiate", "profile"]  # by --table too


Equation = Annotated[str | None, text("STYLE", "The fitted equation: text, latex, sql or excel.")]
Dialect = Annotated[str | None, text("NAME", f"Of SQL: {', '.join(DIALECTS)}.")]


@dataclass(frozen=True)
class Extras:
    """Further tables about a fit."""

    equation: Annotated[Equation, Section("The equation")] = None
    dialect: Dialect = None
    scale: Annotated[
        str | None, text("NAME", "Of it, --means, --pairs or --slopes: model, response or link.")
    ] = None
    digits: Annotated[int | None, text("N", "Its digits, or those of --table.")] = None
    anova: Annotated[
        bool, flag("anova", "The analysis of variance, of type 1."), Section("Tests and estimates")
    ] = False
    anova_type: Annotated[
        str | None,
        text("1|2|3", "The analysis of variance of this type.", "--type", "--anova-type"),
    ] = None
    test: Annotated[
        list[str] | None, text("EQUATION", 'Test "a = b", or a term; repeat for a joint test.')
    ] = None
    estimate: Annotated[list[str] | None, text("SUM", 'Estimate "a + 2*b"; repeatable.')] = None
    standardised: Annotated[
        bool,
        Option("--standardised", "--standardized", help="The coefficients in standard deviations."),
    ] = False
    exponentiate: Annotated[
        bool, flag("exponentiate", "The coefficients as odds ratios or rate ratios.")
    ] = False
    profile: Annotated[bool, flag("profile", "Profile-likelihood intervals, not Wald's.")] = False
    drop1: Annotated[bool, flag("drop1", "Test dropping each term.")] = False
    add1: Annotated[str | None, text("SCOPE", 'Test adding each term of "a + b".')] = None
    blocks: Annotated[bool, flag("blocks", "The change in R² as each term enters.")] = False
    block: Annotated[
        list[str] | None, text("TERMS", "Terms that enter as one block; repeatable.")
    ] = None
    compare: Annotated[
        list[str] | None,
        text("FORMULA", "Compare with a model; repeatable."),
        Section("Comparing models"),
    ] = None
    average: Annotated[bool, flag("average", "Average the compared models.")] = False
    criterion: Annotated[str | None, text("NAME", "For the models' weights: aic, aicc or bic.")] = (
        None
    )
    vif: Annotated[bool, flag("vif", "Variance inflation factors."), Section("Diagnostics")] = False
    influence: Annotated[int | None, text("N", "The N most influential rows.")] = None
    breusch_pagan: Annotated[bool, flag("breusch-pagan", "Test for unequal variance.")] = False
    durbin_watson: Annotated[bool, flag("durbin-watson", "Test for serial correlation.")] = False
    box_cox: Annotated[bool, flag("box-cox", "The best power of the response.")] = False
    press: Annotated[bool, flag("press", "The leave-one-out sum of squares.")] = False
    vcov: Annotated[bool, flag("vcov", "The covariance of the estimates."), Section(OTHER)] = False
    fixed_effects: Annotated[bool, flag("fixed-effects", "The effects absorbed after |.")] = False
    model_matrix: Annotated[bool, flag("model-matrix", "The model matrix.")] = False
    check: Annotated[bool, flag("check", "What to worry about, in plain words.")] = False

    @property
    def of_coefficients(self) -> dict[str, Any]:
        asked = {"exponentiate": self.exponentiate, "intervals": self.profile and "profile"}
        return {name: value for name, value in asked.items() if value}

    def sections(self, fit: lp.Fit, level: float) -> Iterator[Output]:
        errors = errors_phrase(fit.record)
        if self.equation or self.dialect or self.scale or self.digits is not None:
            style = self.equation or ("sql" if self.dialect else "text")
            yield equation_section(fit, style, self.digits, self.scale, self.dialect)
        if self.standardised:
            scaled = fit.coefficients(level, standardised=True, **self.of_coefficients)
            yield Output.of_printed("standardised", scaled)
        if self.test:
            yield Output.of_printed("test", fit.test(*self.test))
        if self.estimate:
            yield Output.of_printed("estimate", fit.estimate(*self.estimate, level=level))
        if self.anova or self.anova_type:
            yield Output.of_printed("anova", fit.anova(self.anova_type or 1))
        if self.drop1:
            yield Output.of_printed("drop1", fit.drop1())
        if self.add1:
            yield Output.of_printed("add1", fit.add1(self.add1))
        if self.blocks or self.block:
            blocks = [split_terms(block) for block in self.block] if self.block else None
            yield Output.of_printed("blocks", fit.blocks(blocks))
        if self.compare:
            fits = [fit, *map(fit.update, self.compare)]
            yield Output.of_printed("compare", lp.compare(*fits, criterion=self.criterion))
            if self.average or self.criterion:
                average = lp.average(fits, criterion=self.criterion)
                yield Output.of_wrapper("average", average, called=["coefficients"])
        elif self.average or self.criterion:
            raise OptionError("--average needs other models: give each with --compare.")
        if self.vif:
            yield Output.of_printed("vif", fit.vif())
        if self.influence is not None:
            yield Output.of_printed("influence", fit.influence(self.influence))
        if self.breusch_pagan:
            yield Output.of_result("breusch_pagan", fit.breusch_pagan().record)
        if self.durbin_watson:
            yield Output.of_result("durbin_watson", fit.durbin_watson().record)
        if self.box_cox:
            best = fit.box_cox(level)
            figures = {name: getattr(best, name) for name in ("power", "conf_low", "conf_high")}
            yield Output({"box_cox": figures}, view(best.record))
        if self.press:
            press = fit.press()
            yield Output({"press": press}, [paragraph(f"PRESS {number(press, 6)}")])
        if self.vcov:
            matrix = fit.vcov()
            named = matrix.select(pl.Series("", matrix.columns), pl.all())
            caption = f"Covariance of the estimates{errors}:"
            yield Output({"vcov": matrix}, [TableView(named, caption, "NA")])
        if self.fixed_effects:
            yield Output.of_table("fixed_effects", fit.fixed_effects(), "Fixed effects:")
        if self.model_matrix:
            yield Output.of_table("model_matrix", fit.model_matrix(), "Model matrix:")
        if self.check:
            yield check_section(fit)


def equation_section(
    fit: lp.Fit, style: str, digits: int | None, scale: str | None, dialect: str | None
) -> Output:
    equation = fit.equation(style, digits, scale=scale or "model", dialect=dialect)
    lines = (
        [Code(equation, wraps=False)] if style in LANGUAGES else map(Code, equation.splitlines())
    )
    return Output({"equation": equation}, [*lines])


def check_section(fit: lp.Fit) -> Output:
    findings = fit.check()
    return Output({"check": list(findings)}, [Heading("Checks"), *view(findings.record)])


def command(
    file: File,
    formula: Formula,
    *,
    level: Level = 0.95,
    extras: Extras,
    groups: GroupFlags,
    paper: TableFlags,
    save: Save = None,
    as_json: Json = False,
    family: FamilyFlags,
    rows: RowFlags,
    errors: ErrorFlags,
    columns: Columns,
    reading: Reading,
) -> None:
    """Fit a model and print its summary."""
    scale = extras.scale
    if groups.asked and not (extras.equation or extras.dialect):
        extras = replace(extras, scale=None)
    paper.check(as_json or extras.average or bool(extras.criterion))
    source = reading.open(file)
    if save is not None:
        check_replaceable(save, source.files, SAVED_MODEL)
    fit = lp.fit(
        formula,
        source,
        **columns.keywords(source),
        **errors.keywords(),
        **rows.keywords(),
        **family.keywords(),
    )
    if paper.table:
        others = replace(extras, **{name: getattr(Extras, name) for name in TABULATED})
        tables = tables_of([*others.sections(fit, level), *groups.sections(fit, level, scale)])
        if not tables or extras != others or paper != TableFlags(paper.table):
            models = [fit, *map(fit.update, extras.compare or [])]
            options = extras.of_coefficients | {"standardised": extras.standardised}
            tables.insert(0, paper.of(models, level, extras.digits, **options))
        if save is not None:
            fit.save(save)
        print_tables(tables, paper.table)
        return
    if as_json:
        data = {
            name: getattr(fit, name)
            for name in ("formula", "terms", "aliased", "stats", "n_dropped")
        }
        data |= {
            "gaps": fit.gaps(),
            "coefficients": fit.coefficients(level, **extras.of_coefficients),
        }
        data |= {"residual_quantiles": fit.residual_quantiles, "notes": fit.record.notes}
        data |= {"family": fit.record.family.name, "separated": fit.record.separated}
        summary = Output(data | {"errors": fit.record.covariance or "classical"}, [])
    else:
        summary = Output({}, view(fit.summary(level, **extras.of_coefficients).record))
    sections = [summary, *extras.sections(fit, level), *groups.sections(fit, level, scale)]
    if save is not None:
        fit.save(save)
    emit(sections, as_json)
