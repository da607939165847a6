"""Views of marginal means, slopes and pairs."""

from lmpick.errors import listing
from lmpick.formula.syntax import Name, spell
from lmpick.inference.means import MarginalMeans
from lmpick.inference.pairs import PairedMeans
from lmpick.show.document import Element, TableView, paragraph
from lmpick.show.paper.cells import PaperLayout, layout_of
from lmpick.show.views.base import view
from lmpick.show.views.model import SEARCHED

METHODS = {
    "tukey": "p-values and intervals are adjusted by Tukey's method",
    "holm": "p-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "p-values and intervals are adjusted by Bonferroni's method",
    "sidak": "p-values and intervals are adjusted by Sidak's method",
    "none": "p-values and intervals are not adjusted for the number of pairs",
}
TITLES = {
    "contrast": "Contrast",
    "estimate": "Estimate",
    "std_error": "SE",
    "conf_low": "Lower limit",
    "conf_high": "Upper limit",
}


@view.register
def _(found: MarginalMeans | PairedMeans) -> list[Element]:
    return [TableView(found.table, f"{_caption(found)}:", "NA"), paragraph(*_notes(found))]


def groups_layout(found: MarginalMeans | PairedMeans) -> PaperLayout:
    return layout_of(found.table, TITLES, [f"{_caption(found)}.", *_notes(found)])


def _caption(found: MarginalMeans | PairedMeans) -> str:
    errors = f"{kind} standard errors and " if (kind := found.grid.model.covariance) else ""
    return f"{subject(found)}, with {errors}{100 * found.level:g}% intervals"


def _notes(found: MarginalMeans | PairedMeans) -> list[str]:
    notes = conditions(found)
    if found.table["estimate"].has_nulls():
        notes.append(_why_null(found))
    model = found.grid.model
    if model.covariance_note:
        notes.append(model.covariance_note)
    return [*notes, SEARCHED] if model.searched else notes


def _why_null(found: MarginalMeans | PairedMeans) -> str:
    if not (aliased := found.grid.model.aliased):
        return "NA marks where a term is undefined, or has a level that the rows used lack."
    note = (
        f"NA marks what is undefined, or what the aliasing of {listing(aliased, 3)} leaves unknown."
    )
    if isinstance(found, MarginalMeans):
        note += " Their differences, from pairs, may still be identified."
    return note


def subject(found: MarginalMeans | PairedMeans) -> str:
    response = spell(found.grid.design.formula.response)
    what = f"slope of {response} on {found.slope}" if found.slope else f"mean of {response}"
    return f"Differences in the {what}" if isinstance(found, PairedMeans) else f"Estimated {what}"


def conditions(found: MarginalMeans | PairedMeans) -> list[str]:
    """What the figures were averaged over and held at, their scale, and any adjustment."""
    grid, lines = found.grid, []
    averaged = [
        d.name if d.levelled else f"{d.name} ({listing(d.texts)})"
        for d in grid.others
        if len(d.values) > 1
    ]
    held = [f"{d.name} = {d.texts[0]}" for d in grid.others if len(d.values) == 1]
    if averaged:
        lines.append(f"Averaged with equal weights over {listing(averaged, 8)}.")
    if held:
        lines.append(f"Held at {listing(held, 8)}.")
    if grid.nests:
        nested = (f"{nest.columns[0]} within {listing(nest.columns[1:])}" for nest in grid.nests)
        lines.append(f"Taken as nested: {listing(nested)}.")
    lines = [" ".join(lines)]
    if not isinstance(response := grid.design.formula.response, Name):
        lines.append(f"The response is transformed: these are on the scale of {spell(response)}.")
    if isinstance(found, PairedMeans):
        within = f", separately for each {listing(grid.by)}" if grid.by else ""
        lines.append(f"The {METHODS[found.adjust]}{'' if found.adjust == 'none' else within}.")
    return lines
