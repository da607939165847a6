"""What a report calls the response, in the words that its family and its transformation ask for."""

from dataclasses import dataclass

from lmpick.design.functions import arguments
from lmpick.design.response import known_back_transform
from lmpick.errors import listing
from lmpick.formula.syntax import Call, Name, Node, names_in
from lmpick.model.record import Model
from lmpick.show.plots.names import spoken


@dataclass(frozen=True)
class Outcome:
    title: str
    name: str  # of the column that is predicted, as "Salary"
    predicted: str  # as "Salary", "rate of visits" or "chance that Status is bad"
    explained: str  # what R² is a share of, as "the variation in log(Salary)"
    case: str = ""  # as "a case where Status is bad", if the predictions are chances

    @staticmethod
    def of(model: Model) -> "Outcome":
        family, formula, name = model.family, model.design.formula, _name(model)
        if family.is_linear:
            explained = f"the variation in {_bare(formula.response)}"
            if formula.absorbed:
                explained += f", net of {listing(formula.absorbed_labels)},"
            elif not formula.intercept:
                explained = f"the sum of squares of {_bare(formula.response)}"
            return Outcome(f"A linear model of {name}", name, name, explained)
        title, explained = f"{family.title} of {name}", f"the uncertainty about {name}"
        if "events" in family.offers:
            if model.design.has_trials:  # the deviance of shares leaves out that within a row
                explained = f"the variation between rows in the proportion of {name}"
                return Outcome(title, name, f"chance of {name}", explained, f"a case of {name}")
            event = _event(model, name)
            return Outcome(title, name, f"chance that {event}", explained, f"a case where {event}")
        rate = "counts" in family.offers and formula.offsets
        return Outcome(title, name, f"rate of {name}" if rate else name, explained)


def _name(model: Model) -> str:
    """The response's column, if the predictions can be given in its units."""
    design, response = model.design, model.design.formula.response
    if design.has_trials and isinstance(response, Call):
        return _bare(arguments(response)["successes"])
    if model.family.is_linear and known_back_transform(design) is not None:
        return next(name for name in names_in(response) if name in design.schema.columns)
    return _bare(response)


def _bare(node: Node) -> str:
    while isinstance(node, Call) and node.function in ("I", "factor", "as.factor"):
        node = node.arguments[0][1]
    return spoken(node)


def _event(model: Model, name: str) -> str:
    design, response = model.design, model.design.formula.response
    if design.outcomes is not None:
        return f"{name} is {design.outcomes[1]}"
    logical = isinstance(response, Name) and design.schema.columns[response.name].kind == "logical"
    if logical or any(sign in name for sign in "<=>"):
        return f"{name} is TRUE"
    return f"{name} is 1"
