"""The section on effects. Its tables hold the very means that its pictures draw."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmpick.distributions import t_critical
from lmpick.errors import DataError, listing
from lmpick.inference.means import marginal_slopes
from lmpick.show.document import Heading, TableView, paragraph
from lmpick.show.plots import effects as plots
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.coefficients import MOST_PANELS
from lmpick.show.plots.plane import numeric_predictors, plane, still_plane
from lmpick.show.plots.predictors import Predictors
from lmpick.show.report.evidence import Evidence, part, picture, tried
from lmpick.show.report.page import Content, Omitted, Section, pictured, turnable
from lmpick.show.views import view
from lmpick.show.views.inference import conditions, subject
from lmpick.tables import table

MOST_TABLES = 3
AVERAGE = "rows"  # other factors count as the data have them
AT_THE_AVERAGE = "The other predictors are at their average, as in the picture."
OVER_THE_ROWS = (
    " The first screen instead averages the chances of real rows, so its figures differ."
)


def effects(evidence: Evidence, with_plane: bool | None) -> Section:
    """The plane adds some 5 MB, so unless asked for it comes only where it is the whole model."""
    sample, columns = evidence.sample, Predictors(evidence.sample, AVERAGE)
    if with_plane is None:
        with_plane = len(columns.strength) == len(numeric_predictors(columns)) == 2
    # A yes or a no that is adjusted for the other predictors is neither.
    adjusted = not evidence.outcome.case

    def both_planes() -> list[Content]:
        still = pictured(still_plane(sample, adjusted=adjusted, average=AVERAGE), "plane")
        return [turnable(plane(sample, adjusted=adjusted, average=AVERAGE), still)]

    def leading_effects() -> Chart:
        names = [one.name for one in evidence.predictors if one.share > 0]
        terms = names[:MOST_PANELS] if len(names) > MOST_PANELS else None
        chart = plots.effects(sample, terms=terms, adjusted=adjusted, average=AVERAGE)
        cut = "These are the predictors with the largest shares." if terms else ""
        return replace(chart, notes=[*chart.notes, cut])

    blocks = picture("picture of effects", leading_effects)
    if any(isinstance(block, Omitted) for block in blocks):
        return Section("effects", "Effects", blocks)
    if with_plane:
        blocks += part("plane", both_planes)
    groups = (
        tried("means", lambda name=one.name: list(_by_level(evidence, columns, name)))  # type: ignore[misc]
        for one in evidence.predictors[: 2 * MOST_TABLES]
    )
    for group in [one for one in groups if isinstance(one, list) and one][:MOST_TABLES]:
        blocks += group
    return Section("effects", "Effects", blocks)


def _by_level(evidence: Evidence, columns: Predictors, name: str) -> Iterator[Content]:
    """A factor's means, or a number's slope in each level of a factor that it interacts with."""
    grid = columns.grid
    if name in grid.factors and name in columns.strength:
        yield from _means(evidence, columns, name)
    elif levelled := [partner for partner in grid.partners(name) if partner in grid.factors]:
        yield from () if evidence.shrunk else _slopes(evidence, name, levelled[0])


def _means(evidence: Evidence, columns: Predictors, name: str) -> Iterator[Content]:
    model, levels = evidence.model, columns.levels(name) or {}
    rows = columns.rows({name: np.array(list(levels.values()))})
    means = columns.at(rows)
    if model.aliased:
        means[columns.averaging.unidentified(rows)] = np.nan
    if np.isnan(means).all():
        raise DataError("The data identify no mean.")
    found, intervals = {"level": list(levels), "estimate": means}, ""
    if evidence.tests_hold:
        reach = t_critical(0.95, model.qty.df) * columns.averaging.std_errors(rows) + 0 * means
        found |= {"conf_low": columns.at(rows, -reach), "conf_high": columns.at(rows, reach)}
        intervals = f", with 95% {model.covariance and f'{model.covariance} '}intervals"
    yield Heading(f"By {name}")
    what = columns.response
    what = what if model.family.is_linear else what[0].lower() + what[1:]
    caption = f"The fitted {what} at each level of {name}{intervals}:"
    yield TableView(table(found), caption, "NA")
    if exposures := columns.exposures(name):
        yield paragraph(f"These are for {listing(exposures)}.")
    if len(evidence.predictors) > 1:
        yield paragraph(AT_THE_AVERAGE + OVER_THE_ROWS * bool(evidence.outcome.case))


def _slopes(evidence: Evidence, name: str, by: str) -> Iterator[Content]:
    scale = "model" if evidence.model.family.is_linear else "response"
    found = marginal_slopes(evidence.model, name, by, scale=scale, weights="proportional")
    if not found.table["estimate"].count():
        return
    yield Heading(f"The slope of {name}, by {by}")
    if evidence.tests_hold:
        yield from view(found)
    else:  # the search has spoilt the errors and the intervals
        frame = found.table.select(
            *found.table.columns[: found.table.columns.index("estimate") + 1]
        )
        yield from (TableView(frame, f"{subject(found)}:", "NA"), paragraph(*conditions(found)))
