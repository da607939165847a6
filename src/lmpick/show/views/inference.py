"""Views of marginal means, slopes and pairs."""

import math

import polars as pl

from lmpick.design.functions import arguments
from lmpick.errors import listing
from lmpick.formula.syntax import Call, Name, names_in, spell
from lmpick.inference.means import MarginalMeans
from lmpick.inference.pairs import PairedMeans
from lmpick.inference.reference import ReferenceGrid
from lmpick.show.document import Element, TableView, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.model import SEARCHED

METHODS = {
    "tukey": "p-values and intervals are adjusted by Tukey's method",
    "holm": "p-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "p-values and intervals are adjusted by Bonferroni's method",
    "sidak": "p-values and intervals are adjusted by Sidak's method",
    "none": "p-values and intervals are not adjusted for the number of pairs",
}


@view.register
def _(found: MarginalMeans | PairedMeans) -> list[Element]:
    return [TableView(_shown(found), f"{_caption(found)}:", "NA"), paragraph(*_notes(found))]


def _shown(found: MarginalMeans | PairedMeans) -> pl.DataFrame:
    """Infinite degrees of freedom go without saying."""
    infinite = found.grid.model.qty.df == float("inf")
    return found.table.drop("df", strict=False) if infinite else found.table


def _caption(found: MarginalMeans | PairedMeans) -> str:
    errors = f"{kind} standard errors and " if (kind := found.grid.model.covariance) else ""
    return f"{subject(found)}, with {errors}{100 * found.level:g}% intervals"


def _notes(found: MarginalMeans | PairedMeans) -> list[str]:
    notes = conditions(found)
    if found.table["estimate"].has_nulls():
        notes.append(_why_null(found))
    model = found.grid.model
    if model.separation is not None and found.table["std_error"].has_nulls():
        notes.append("Under separation an estimate may be at its limit, with no standard error.")
    if model.covariance_note:
        notes.append(model.covariance_note)
    return [*notes, SEARCHED] if model.searched else notes


def _why_null(found: MarginalMeans | PairedMeans) -> str:
    if found.grid.model.separation is not None:
        return "NA marks what is undefined, or what separation leaves unknown."
    if not (aliased := found.grid.model.aliased):
        return "NA marks where a term is undefined, or has a level that the rows used lack."
    note = (
        f"NA marks what is undefined, or what the aliasing of {listing(aliased, 3)} leaves unknown."
    )
    if isinstance(found, MarginalMeans):
        note += " Their differences, from pairs, may still be identified."
    return note


def subject(found: MarginalMeans | PairedMeans) -> str:
    design, family = found.grid.design, found.grid.model.family
    response = design.formula.response
    paired = isinstance(found, PairedMeans) and not found.are_steps
    name = spell(response)
    if not family.is_linear:
        if design.has_trials and isinstance(response, Call):
            name = spell(arguments(response)["successes"])
        name += f" = {design.outcomes[1]}" if design.outcomes else ""
        if isinstance(found, PairedMeans) and found.are_ratios:
            return f"{family.ratio.capitalize()}s of {name}"
        linked = "log odds" if "events" in family.offers else f"log {family.mean_name}"
        what = f"{linked if found.back is None else family.mean_name} of {name}"
        name = f"the {what}"
    elif found.back is None:
        what = f"mean of {name}"
    else:
        name = next(own for own in names_in(response) if own in design.schema.columns)
        kinds = {None: "mean", "exp": "geometric mean"}
        plain = not (found.back.curve and found.back.after.shift)
        kind = kinds.get(found.back.curve) if plain else None
        what = f"{kind or 'back-transformed mean'} of {name}"
        if isinstance(found, PairedMeans) and found.are_ratios:
            return f"Ratios of the {what}"
    if found.slope and found.back is not None:
        what = f"average marginal effect of {found.slope} on {name}"
    elif found.slope:
        what = f"slope of {name} on {found.slope}"
    return f"Differences in the {what}" if paired else f"Estimated {what}"


def conditions(found: MarginalMeans | PairedMeans) -> list[str]:
    """What the figures were averaged over and held at, their scale, and any adjustment."""
    over_rows = found.slope and found.back is not None
    lines = [_over_rows(found.grid) if over_rows else _over_levels(found.grid), _scale(found)]
    if isinstance(found, PairedMeans) and not found.are_steps and len(found.table) > 1:
        within = f", separately for each {listing(found.grid.by)}" if found.grid.by else ""
        lines.append(f"The {METHODS[found.adjust]}{'' if found.adjust == 'none' else within}.")
    return [line for line in lines if line]


def _scale(found: MarginalMeans | PairedMeans) -> str:
    model, response = found.grid.model, found.grid.design.formula.response
    ratios = isinstance(found, PairedMeans) and found.are_ratios
    if found.back is not None:
        if found.slope and found.back.curve and model.family.is_linear:
            effects = " and the fixed effects" * bool(model.design.formula.absorbed)
            return f"The mean is predict's, with Duan's smearing factor{effects} taken as known."
        return "The tests are of the ratios' logarithms." if ratios else ""
    if not model.family.is_linear:
        return (
            "These are on the scale of the link. For that of the response, use "
            'scale="response" (--scale response).'
        )
    if isinstance(response, Name):
        return ""
    return f"The response is transformed: these are on the scale of {spell(response)}."


def _over_rows(grid: ReferenceGrid) -> str:
    varied = [*grid.along, *grid.by]
    groups = [grid.dimensions[k].name for k in varied if k not in grid.given]
    given = [grid.dimensions[k] for k in grid.given]
    within = f" of each {listing(groups)}" if groups else ""
    setting = listing([f"{d.name} set to {listing(d.texts)}" for d in given], 8)
    return f"Averaged over the rows{within}{f', with {setting}' if given else ''}."


def _over_levels(grid: ReferenceGrid) -> str:
    lines, weights = [], "equal" if grid.frequencies is None else "proportional"
    averaged = [
        d.name if d.levelled else f"{d.name} ({listing(d.texts)})"
        for d in grid.others
        if len(d.values) > 1
    ]
    held = [f"{d.name} = {d.texts[0]}{d.aside}" for d in grid.others if len(d.values) == 1]
    if averaged:
        lines.append(f"Averaged with {weights} weights over {listing(averaged, 8)}.")
    if held:
        lines.append(f"Held at {listing(held, 8)}.")
    if absorbed := grid.design.formula.absorbed_labels:
        lines.append(f"The effects of {listing(absorbed)} are at their average over the rows.")
    for dimension in (grid.dimensions[label] for label in grid.held):
        low, high = grid.design.schema.ranges.get(dimension.name, (-math.inf, math.inf))
        if not dimension.levelled and not all(low <= v <= high for v in dimension.values):
            lines.append(f"{dimension.name} is clamped, so a value past the data is at their edge.")
    if grid.nests:
        nested = (f"{nest.columns[0]} within {listing(nest.columns[1:])}" for nest in grid.nests)
        lines.append(f"Taken as nested: {listing(nested)}.")
    return " ".join(lines)
