"""The view of what a penalty or the blend chose."""

from lmpick.errors import counted, listing
from lmpick.selection.penalised.folds import groups_of
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.show.document import Element, number, paragraph
from lmpick.show.views import model_penalised as own
from lmpick.show.views.base import view
from lmpick.show.views.choice import copies, flattering_folds


def verdict(result: PenalisedResult) -> list[str]:
    """Sentences on how the penalty was set, and on the model that it gave."""
    model, labels = result.model, result.sample.design.formula.labels
    forced = listing([labels[position] for position in result.forced], 10)
    return [
        f"{own.penalty_phrase(model)}{_choice(result)}.",
        _folds(result),
        f"{own.size_phrase(model)}; {counted(len(result.terms), 'term')} of {len(labels):,}.",
        f"Not penalised: {forced}." if result.forced else "",
    ]


def _choice(result: PenalisedResult) -> str:
    if (tuning := result.tuned) is None:
        return ""
    loss = result.family.measures[0]
    chosen, least = (tuning.table.row(at, named=True) for at in (tuning.chosen, tuning.least))
    text = f", by cross-validation in {result.folds} folds: held-out {loss.label} "
    text += number(chosen[loss.name])
    if result.options.criterion is None:
        return text
    return (
        f"{text}. This is the largest penalty within one standard error of the least, "
        f"{number(least[loss.name])} at {number(least['penalty'])}"
    )


def _folds(result: PenalisedResult) -> str:
    if result.folds is None:
        return ""
    groups, said = groups_of(result.sample), []
    if groups.order is not None:
        said.append(f"Each fold held out the future, by {groups.order}.")
    elif groups.by is not None:
        said.append(f"The rows of each {groups.by} stayed in one fold.")
    if result.sample.design.formula.absorbed and result.tuned:
        said.append("That loss takes the absorbed effects as known.")
    return " ".join(said)


@view.register
def _(result: PenalisedResult) -> list[Element]:
    model = result.model
    return [
        own.formula_view(model),
        *copies(model),
        paragraph(
            *verdict(result), flattering_folds(model) if result.folds else "", *own.about(model)
        ),
        own.estimates(model),
        paragraph(
            own.interval_note(model),
            own.SHRUNK,
            "This R² is too good. validate() gives the honest error (--validate).",
        ),
    ]
