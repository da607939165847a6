"""The options of a search. They stand apart so that other commands need not import it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from lmpick.cli.options import split_terms
from lmpick.cli.parameters import Option, Section, text
from lmpick.errors import OptionError
from lmpick.search.criteria import CRITERIA
from lmpick.search.methods import METHODS
from lmpick.selection.procedures import PROCEDURES


@dataclass(frozen=True)
class SearchFlags:
    """The options of `lp.select`."""

    method: Annotated[
        str, Option(metavar="NAME", help=f"{', '.join(PROCEDURES)}, or all."), Section("The search")
    ] = "best"
    criterion: Annotated[
        str | None,
        text("NAME", f"{', '.join(CRITERIA)}, or a penalty; by default bic, or if wide, ebic."),
    ] = None
    curves: Annotated[
        bool | None, Option("--curves/--no-curves", help="Let each number enter as a curve too.")
    ] = None
    penalty: Annotated[float | None, text("N", "Of lasso, ridge and elastic_net.")] = None
    mixture: Annotated[float | None, text("SHARE", "The lasso's part in elastic_net; 0.5.")] = None
    include: Annotated[list[str] | None, text("TERMS", "Terms to force in; repeatable.")] = None
    group: Annotated[
        list[str] | None,
        text(
            "NAME=TERMS", "Terms that enter and leave together; repeatable.", "--group", "--groups"
        ),
    ] = None
    needs: Annotated[
        list[str] | None, text("TERM=TERMS", "A term that enters only with others; repeatable.")
    ] = None
    start: Annotated[str | None, text("FORMULA", "Where stepwise methods begin, or full.")] = None
    max_size: Annotated[int | None, text("N", "The most coefficients, intercept aside.")] = None
    top: Annotated[int | None, text("N", "How many models to keep; by default 5.")] = None
    each_size: Annotated[bool, Option("--each-size", help="Keep models of every size.")] = False
    time_limit: Annotated[str, Option(metavar="SECONDS", help="The search's limit, or none.")] = (
        "60"
    )
    p_enter: Annotated[float | None, text("P", "A term enters below this p; by default 0.05.")] = (
        None
    )
    p_remove: Annotated[float | None, text("P", "A term leaves above this p; by default 0.05.")] = (
        None
    )

    def keywords(self) -> dict[str, Any]:
        keywords = {name: value for name, value in asdict(self).items() if name != "group"}
        return keywords | {
            "criterion": self.criterion and _number_if_any(self.criterion.lower()),
            "include": [term for given in self.include or [] for term in split_terms(given)],
            "groups": _by_name(self.group, "--group", "road=fai,pa,ma"),
            "needs": _by_name(self.needs, "--needs", "'I(x^2)=x'"),
            "time_limit": None
            if self.time_limit.lower() == "none"
            else _number_if_any(self.time_limit),
        }


def uses_folds(search: Mapping[str, Any]) -> bool:
    """Whether a search with these options has folds of its own."""
    criterion = search["criterion"]
    return search["method"] not in METHODS or (
        isinstance(criterion, str) and criterion in CRITERIA and CRITERIA[criterion].cross_validated
    )


def _by_name(flags: list[str] | None, flag: str, example: str) -> dict[str, list[str]]:
    found = {}
    for given in flags or []:
        name, *terms = split_terms(given, "=") or [""]
        if len(terms) != 1 or name in found:
            raise OptionError(
                f"{flag} takes a new name and its terms, as in {example}, not '{given}'."
            )
        found[name] = split_terms(terms[0])
    return found


def _number_if_any(given: str) -> str | float:
    try:
        return float(given)
    except ValueError:
        return given
