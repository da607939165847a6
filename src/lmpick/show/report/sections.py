"""The sections about a model, whether or not a search chose it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from lmpick.design.functions import made_factors
from lmpick.diagnostics.box_cox import box_cox
from lmpick.diagnostics.collinearity import vif
from lmpick.diagnostics.influence import influence, press
from lmpick.errors import DataError, counted
from lmpick.explore.description import summarise
from lmpick.formula.syntax import Name
from lmpick.inference.grid import Grid
from lmpick.inference.means import MarginalMeans, marginal_means, marginal_slopes
from lmpick.model.anova import deletions
from lmpick.passes.discreet import as_modelled
from lmpick.show.document import Heading, TableView, number, paragraph
from lmpick.show.plots import coefficients, resampling, residuals
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.effects import effects
from lmpick.show.plots.names import spoken
from lmpick.show.plots.plane import numeric_predictors, plane, still_plane
from lmpick.show.plots.power import box_cox as power_picture
from lmpick.show.plots.predictors import Predictors
from lmpick.show.plots.serial import serial
from lmpick.show.report.answer import Answer
from lmpick.show.report.evidence import Evidence, part, picture, tried
from lmpick.show.report.page import Content, Omitted, Section, equation_box, pictured, turnable
from lmpick.show.views import view
from lmpick.show.views.inference import conditions, subject
from lmpick.show.views.model import errors_phrase
from lmpick.show.views.rows import rows_used
from lmpick.validation.held_out import HeldOut

ROWS_LISTED, TABLES_OF_MEANS = 5, 3


def predictors(answer: Answer) -> Section:
    blocks: list[Content] = [paragraph(answer.choice.text)]
    if answer.predictors:
        lines = [(one.name, one.percent, one.direction) for one in answer.predictors]
        frame = pl.DataFrame(lines, ["predictor", "share", "prediction"], orient="row")
        method = paragraph(
            "The share is the R² lost when every term with that predictor is dropped. What "
            "correlated predictors explain jointly is in no share, so the shares need not add up "
            "to R². A direction compares the mean predictions when that predictor alone is changed "
            "in a sample of the rows: between its highest and lowest common level, or from its "
            "10th to its 90th percentile, or over its whole range if that shows nothing. It has no "
            "size where that change leads outside the data."
        )
        caption = f"The predictors of {answer.outcome}, by how much each matters:"
        blocks += [TableView(frame, caption, figures=("share",)), method]
    return Section("predictors", "All predictors", blocks)


def equation(text: str) -> Section:
    return Section("equation", "The equation", [equation_box(text)])


def data(evidence: Evidence) -> Section:
    model = evidence.model

    def columns() -> Iterator[Content]:
        data, design = model.data("A summary of the columns"), model.design.trimmed()
        factors = dict.fromkeys(made_factors(design.formula.nodes), ()) | {**design.schema.factors}
        used = replace(data.dataset, source=as_modelled(data.rows, model.design), factors=factors)
        yield Heading("The model's columns, over the rows used")
        yield from view(summarise(used.with_options(weights=None), list(design.schema.columns)))

    used = paragraph(*rows_used(model), *model.notes)
    return Section("data", "Data and rows used", [used, *part("summary of columns", columns)])


def validation(evidence: Evidence) -> Section:
    blocks = list(_of_fixed_terms(evidence)) if evidence.fixed_terms else []
    if search := evidence.search:
        found = search.validation
        if search.regained:
            rows = counted(search.choice.sample.n, "row")
            blocks.append(Heading(f"The whole search, on the {rows} that have every candidate"))
        if isinstance(found, Omitted):
            blocks.append(found)
        else:
            blocks += [
                *view(found),
                *picture("error by size", lambda: resampling.validation(found)),
            ]
    if isinstance(evidence.errors, HeldOut):
        key = (
            "The first screen's average miss is the held-out mae, and its figure that counts large "
            "misses more heavily is the rmse. The null model has no predictors."
        )
        blocks.append(paragraph(key))
    return Section("validation", "Validation", blocks)


def _of_fixed_terms(evidence: Evidence) -> Iterator[Content]:
    model, found = evidence.model, evidence.errors
    if isinstance(found, Omitted):
        yield found
        return
    yield from view(found)
    yield from picture("calibration", lambda: resampling.calibration(found))
    if not math.isnan(squares := press(model)):
        error = math.sqrt(squares / model.total_weight)
        response = spoken(model.design.formula.response)
        yield paragraph(
            f"With each row left out in turn, the rmse of {response} is {number(error)}."
        )


def estimates(evidence: Evidence) -> Section:
    model = evidence.model
    if model.searched:
        why = paragraph(
            "A search chose these terms, so the usual tests and intervals do not hold, and are "
            "left out. The report of the selection has valid ones."
        )
        table = TableView(model.coefficients(0.95)["term", "estimate"], "Estimates:", "NA")
        return Section("estimates", "Estimates", [why, table])
    drawn = picture(
        "picture of the estimates", lambda: coefficients.coefficients(evidence.sample, scaled=True)
    )
    caption = f"Dropping one term{errors_phrase(model)}:"
    tests = part("tests of terms", lambda: [TableView(deletions(model), caption)])
    return Section("estimates", "Estimates", [*view(model), *drawn, *tests])


def fitted(evidence: Evidence, with_plane: bool | None) -> Section:
    """The plane adds some 5 MB, so unless asked for it comes only where it is the whole model."""
    sample = evidence.sample
    if with_plane is None:
        columns = Predictors(sample)
        with_plane = len(columns.strength) == len(numeric_predictors(columns)) == 2

    def both_planes() -> list[Content]:
        still = pictured(still_plane(sample, adjusted=True), "plane")
        return [turnable(plane(sample, adjusted=True), still)]

    def leading_effects() -> Chart:
        names = [one.name for one in evidence.predictors if one.share > 0]
        if len(names) <= coefficients.MOST_PANELS:
            return effects(sample, adjusted=True)
        chart = effects(sample, terms=names[: coefficients.MOST_PANELS], adjusted=True)
        return replace(chart, notes=[*chart.notes, "These are the predictors that matter most."])

    blocks = picture("picture of effects", leading_effects)
    if with_plane:
        blocks += part("plane", both_planes)
    for found in _groups(evidence)[:TABLES_OF_MEANS]:
        blocks.append(Heading(f"By {found.table.columns[0]}"))
        blocks += _without_tests(found) if evidence.model.searched else view(found)
    return Section("effects", "Effects", blocks)


def _groups(evidence: Evidence) -> list[MarginalMeans]:
    """For the leading predictors, a factor's means, and a number's slope in each level."""
    model, grid = evidence.model, Grid(evidence.model)

    def asked(name: str) -> MarginalMeans | None:
        if name in grid.factors:
            return marginal_means(model, name)
        levelled = [partner for partner in grid.partners(name) if partner in grid.factors]
        return marginal_slopes(model, name, levelled[0]) if levelled else None

    leading = evidence.predictors[: 2 * TABLES_OF_MEANS]
    found = (tried("means", lambda name=one.name: asked(name)) for one in leading)  # type: ignore[misc]
    return [
        one
        for one in found
        if isinstance(one, MarginalMeans) and one.table["estimate"].is_not_null().any()
    ]


def _without_tests(found: MarginalMeans) -> list[Content]:
    """The search has spoilt the errors and the intervals."""
    frame = found.table.drop("std_error", "df", "conf_low", "conf_high")
    return [TableView(frame, f"{subject(found)}:", "NA"), paragraph(*conditions(found))]


def diagnostics(evidence: Evidence) -> Section:
    model, sample, checks = evidence.model, evidence.sample, evidence.checks

    def influential() -> Iterator[Content]:
        if model.exact:
            raise DataError("The fit is exact.")
        rows = influence(model, ROWS_LISTED)
        source = model.data("influence").rows
        labels = source.labels(rows["row"].to_numpy()).alias("row")
        shown = ["fitted", "residual", "leverage", "student_residual", "cooks_distance"]
        yield TableView(rows.select(labels, *shown), "The most influential rows:", "NA")

    def inflation() -> Iterator[Content]:
        if len(model.design.spans) > 1:
            caption = "Variance inflation; for a term with one df, a gvif above 10 is high:"
            yield TableView(vif(model), caption, "NA")

    blocks: list[Content] = [checks] if isinstance(checks, Omitted) else [*view(checks)]
    blocks += picture("pictures of residuals", lambda: residuals.diagnostics(sample))
    dataset = None if model.training is None else model.training.dataset
    if evidence.found("serial_correlation") or (
        dataset is not None and (dataset.options.order or dataset.options.robust == "HAC")
    ):
        blocks += picture("picture of serial correlation", lambda: serial(sample))
    blocks += [*part("influential rows", influential), *part("variance inflation", inflation)]
    return Section("diagnostics", "Diagnostics", [*blocks, *_power(evidence)])


def _power(evidence: Evidence) -> list[Content]:
    """Only where a finding asks for a transformation, and the response allows one."""
    model = evidence.model
    wanted = evidence.found("curvature", "unequal_variance", "non_normal")
    if evidence.found("binary_response") or not isinstance(model.design.formula.response, Name):
        wanted = False
    profile = tried("power", lambda: box_cox(model, 0.95)) if wanted else None
    if profile is None or isinstance(profile, Omitted):
        return []
    drawn = picture("picture of the power", lambda: power_picture(profile))
    return [Heading("Would a transformation help?"), *view(profile), *drawn]
