"""The first screen, in plain words: the predictors, the error of predictions, and the worries."""

from dataclasses import dataclass

from lmpick.errors import counted
from lmpick.formula.syntax import names_in
from lmpick.show.document import Element, Heading, number, paragraph
from lmpick.show.report.evidence import Evidence
from lmpick.show.report.importance import Importance, outcome_name
from lmpick.show.report.wording import Claim, grouped, readable
from lmpick.show.report.worries import worries
from lmpick.validation.held_out import HeldOut

HEADINGS = ("The predictors", "How well it predicts", "What to worry about")


@dataclass(frozen=True)
class Answer:
    outcome: str
    choice: Claim
    predictors: list[Importance]
    accuracy: list[Claim]
    worries: list[Claim]

    @property
    def key(self) -> str:
        """How to read the list of predictors."""
        return (
            f"Each share is the part of the variation in {self.outcome} that only this predictor "
            "accounts for. Directions compare rows that are alike in the other predictors: they "
            "are associations, not causes."
        )

    def elements(self) -> list[Element]:
        """For a terminal."""
        listed = [
            f"- {one.name} ({one.percent}): {one.direction}".removesuffix(": ")
            for one in self.predictors
        ]
        texts = (
            [self.choice.text, *listed, self.key if listed else ""],
            [claim.text for claim in self.accuracy],
            [f"- {claim.text}" for claim in self.worries],
        )
        return [
            element
            for heading, lines in zip(HEADINGS, texts, strict=True)
            for element in (Heading(heading), paragraph(*map(readable, lines)))
        ]


def answer(evidence: Evidence) -> Answer:
    outcome = outcome_name(evidence.model)
    return Answer(
        outcome,
        Claim(_choice(evidence, outcome), "predictors"),
        evidence.predictors,
        [Claim(text, "validation") for text in _accuracy(evidence, outcome)],
        worries(evidence),
    )


def _choice(evidence: Evidence, outcome: str) -> str:
    count = len(evidence.predictors)
    if evidence.search is None:
        return f"The model has {counted(count, 'predictor') if count else 'no predictors'}."
    choice = evidence.search.choice
    design, forced = choice.sample.design.trimmed(), choice.search.units.forced
    used = {name for node in design.formula.variables.values() for name in names_in(node)}
    candidates = counted(len(used & design.schema.columns.keys()), "candidate")
    if not count:
        return f"No predictor helps to predict {outcome}: the search chose none of {candidates}."
    if set(choice.outcome.chosen.units) == forced and len(forced) < len(choice.search.units.names):
        return f"Of {candidates}, no predictor helps beyond what was forced into the model."
    return f"The search chose {count:,} of {candidates}."


def _accuracy(evidence: Evidence, outcome: str) -> list[str]:
    found = evidence.errors
    if not isinstance(found, HeldOut) or found.table["mae"][0] is None:
        return ["The predictions could not be tested on held-out rows, so their error is unknown."]
    own, *_, null = (
        {name: grouped(number(row[name])) for name in ("mae", "rmse")}
        for row in found.table.to_dicts()
    )
    rows = "new rows"
    if found.order is not None:
        rows = "later times"
    elif found.by is not None:
        rows = f"a new {found.by}"
    average = "average" if evidence.model.design.weights is None else "average (weighted)"
    lines = [f"For {rows}, predictions of {outcome} are off by {own['mae']} on {average}."]
    if not evidence.predictors:
        return [*lines, f"Counting large misses more heavily, they are off by {own['rmse']}."]
    return [
        *lines,
        f"With no predictors they would be off by {null['mae']}.",
        f"Counting large misses more heavily, it is {own['rmse']} against {null['rmse']}.",
    ]
