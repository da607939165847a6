"""The first screen, in plain words: the predictors, the error of predictions, and the worries."""

from collections.abc import Iterable
from dataclasses import dataclass

from lmpick.design.design import Design
from lmpick.errors import counted, listing
from lmpick.formula.syntax import names_in
from lmpick.inference.grid import Grid
from lmpick.model.penalised import PenalisedModel
from lmpick.show.document import Element, Heading, paragraph
from lmpick.show.report.accuracy import accuracy
from lmpick.show.report.evidence import Evidence
from lmpick.show.report.importance import Importance
from lmpick.show.report.outcome import Outcome
from lmpick.show.report.wording import Claim, readable, some
from lmpick.show.report.worries import worries

HEADINGS = ("The predictors", "How well it predicts", "What to worry about")
MOST_LISTED = 20  # predictors, in a terminal


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    choice: Claim
    predictors: list[Importance]
    key: str  # how to read the list of predictors
    accuracy: list[Claim]
    worries: list[Claim]

    def elements(self) -> list[Element]:
        """For a terminal."""
        listed = [
            f"- {one.name} ({one.percent}): {one.direction}".removesuffix(": ")
            for one in self.predictors[:MOST_LISTED]
        ]
        if more := len(self.predictors) - len(listed):
            listed.append(f"- {more:,} more are in the report.")
        lead = f"Each line gives a share, and how the predicted {self.outcome.predicted} changes."
        texts = (
            [self.choice.text, *([lead, *listed, self.key] if listed else [])],
            [claim.text for claim in self.accuracy],
            [f"- {claim.text}" for claim in self.worries],
        )
        return [
            element
            for heading, lines in zip(HEADINGS, texts, strict=True)
            for element in (Heading(heading), paragraph(*map(readable, lines)))
        ]


def answer(evidence: Evidence) -> Answer:
    choice = _choice(evidence)
    if absorbed := evidence.model.design.formula.absorbed_labels:
        choice += f" Each {listing(absorbed)} also has a level of its own (fixed effects)."
    saturated = evidence.model.saturated
    return Answer(
        evidence.outcome,
        Claim(choice, "data" if saturated else "predictors"),
        evidence.predictors,
        _key(evidence),
        [Claim(text, "data" if saturated else "validation") for text in accuracy(evidence)[0]],
        worries(evidence),
    )


def _key(evidence: Evidence) -> str:
    share = f"the part of {evidence.outcome.explained} that only this predictor accounts for"
    if evidence.shrunk:
        share = "this predictor's part in the spread of the predictions"
    lines = [f"Each share is {share}."]
    if len(evidence.predictors) > 1 and evidence.predictors[0].slight:
        lines.append("No predictor accounts for much alone.")
    if any(len(set(names)) > 1 for names in Grid(evidence.model).of_term.values()):
        lines.append("A term with several predictors counts for each.")
    if any(one.direction for one in evidence.predictors):
        alike = " in rows that are otherwise alike" * (len(evidence.predictors) > 1)
        lines.append(f"The changes{alike} are associations, not causes.")
    return " ".join(lines)


def _columns(design: Design, positions: Iterable[int]) -> list[str]:
    formula = design.formula
    nodes = (formula.variables[label] for at in positions for label in formula.terms[at])
    names = (name for node in nodes for name in names_in(node) if name in design.schema.columns)
    return list(dict.fromkeys(names))


def _choice(evidence: Evidence) -> str:
    model = evidence.model
    used = _columns(model.design, range(len(model.design.spans)))
    shrinking = " Their effects are shrunk on purpose, to predict better." * evidence.shrunk
    if evidence.search is None:
        count = counted(len(used), "predictor") if used else "no predictors"
        return f"The model has {count}.{shrinking * bool(used)}"
    choice, chooser = evidence.search.choice, "The search chose"
    if isinstance(model, PenalisedModel):
        method = model.penalty.method.replace("_", " ").replace("ridge", "ridge fit")
        chooser = f"The {method} {'kept' if model.penalty.mixture else 'uses'}"
    design = choice.sample.design
    forced = _columns(design, choice.forced)
    offered = [name for name in _columns(design, range(len(design.spans))) if name not in forced]
    chosen, candidates = len({*used} - {*forced}), counted(len(offered), "candidate")
    if not used:
        name = evidence.outcome.name
        if model.cut_short:
            return f"The search stopped before it had chosen any of {candidates}."
        return f"No predictor helps to predict {name}: {chooser.lower()} none of {candidates}."
    fixed = f"{some(forced)} {'was' if len(forced) == 1 else 'were'} forced in" if forced else ""
    if not offered:
        return f"{fixed}, and there was no other predictor to choose."
    if not chosen:
        none = "none was chosen in time" if model.cut_short else "no predictor helps beyond that"
        return f"{fixed}. Of {candidates}, {none}."
    beside = f" Besides those, {fixed}." if forced else ""
    fewer = chosen == len(offered) and len(choice.terms) < len(design.spans)
    left = (
        term for at, term in enumerate(design.formula.terms) if at not in choice.chosen.fit.terms
    )
    kinds = sorted({"interactions" if len(term) > 1 else "curves" for term in left})
    but = f", but not all their {' and '.join(kinds)}" * (fewer and not evidence.shrunk)
    return f"{chooser} {chosen:,} of {candidates}{but}.{shrinking}{beside}"
