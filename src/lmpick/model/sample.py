"""Some rows as a design sees them: what every procedure is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

from lmpick.design.account import Account
from lmpick.design.design import Block, Design
from lmpick.design.survey import Surveyor
from lmpick.errors import DataError
from lmpick.formula.syntax import spell
from lmpick.formula.terms import Terms
from lmpick.linalg.rank import scaled
from lmpick.linalg.solve import Solution, solve
from lmpick.linalg.triangle import Triangle
from lmpick.model.families import USUAL, Family
from lmpick.model.fitted import Fitted
from lmpick.model.unseen import Unseen
from lmpick.passes.dataset import Dataset, survey_of
from lmpick.passes.discreet import for_pickle
from lmpick.passes.options import ModelOptions
from lmpick.passes.rows import Rows, reduce_rows
from lmpick.sources.base import Part, Table

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Sample:
    """In a fold the design knows the levels of all the data, so a column may be empty."""

    design: Design
    triangle: Triangle
    family: Family
    options: ModelOptions
    account: Account  # for blaming missing values when rows run short
    threads: int
    rows: Rows | None = None  # None in a fold or a resample that need not be read again
    block: Block | None = None  # the rows of such a sample, where they are at hand

    @staticmethod
    def of(dataset: Dataset, terms: Terms, *, for_search: bool = False) -> "Sample":
        design, triangle, rows = dataset.reduce(terms, for_search=for_search)
        rows = replace(rows, label_given=dataset.label_given)
        options, threads = dataset.options, dataset.workers.threads
        regains = for_search and options.regains and rows.account.incomplete
        kind = RegainingSample if regains else Sample
        return kind(design, triangle, USUAL, options, rows.account, threads, rows)

    @property
    def n(self) -> int:
        return self.triangle.n

    @property
    def source(self) -> Rows:
        assert self.rows is not None
        return self.rows

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(placed.part for placed in self.source.parts)

    @property
    def regains(self) -> bool:
        """Whether a model can have more rows than the largest one has."""
        return False

    def total(self, work: Callable[[Block], Result], doing: str) -> Result:
        if self.block is not None:
            return work(self.block)
        return self.source.total(self.design, work, doing)

    def on(self, triangle: Triangle) -> Self:
        """Other rows, which are known only by their triangle."""
        return replace(self, triangle=triangle, rows=None, block=None)

    def of_block(self, block: Block) -> Self:
        """Other rows, which are at hand."""
        return replace(self, triangle=block.triangle(), rows=None, block=block)

    def over(self, parts: Sequence[Part], design: Design | None = None) -> Self:
        """Other rows, or the same ones under another design. It takes a pass."""
        design, own = design or self.design, self.source
        table = Table(dict(design.schema.columns), tuple(parts))
        triangle, rows = reduce_rows(design, own.source, table, own.workers, None)
        rows = replace(rows, columns=own.columns, label=own.label, label_given=own.label_given)
        return replace(
            self, design=design, triangle=triangle, account=rows.account, rows=rows, block=None
        )

    def for_pickle(self, *, regainable: bool, by: str | None = None) -> Self:
        """`by` is a column whose levels must keep their names."""
        named = {by, self.options.order}
        return replace(self, rows=for_pickle(self.source, self.design, None, named, regainable))

    def restricted(self, design: Design) -> "Sample":
        """For a submodel on the same rows, from the triangle alone."""
        triangle = self.triangle.take(design.columns_in(self.design))
        return Sample(
            design, triangle, self.family, self.options, self.account, self.threads, self.rows
        )

    def columns(self, terms: Iterable[int]) -> list[int]:
        return [column for position in terms for column in self.design.spans[position]]

    def triangle_of(self, terms: Sequence[int]) -> Triangle:
        """Of these terms' columns, on the rows that their model is fitted to."""
        return self.triangle.take(self.columns(terms))

    @cached_property
    def unseen(self) -> Unseen | None:
        """The rule for levels that the design has and these rows lack; None if there are none."""
        unseen = Unseen(self.design, self.triangle)
        return unseen if unseen.has_empty_cells else None

    @cached_property
    def null(self) -> Fitted:
        """The model without predictors, on the rows that the largest model has."""
        return self.restricted(self.design.with_terms([])).fit([()])[0]

    def fit(self, models: Iterable[Sequence[int]]) -> list[Fitted]:
        """The unpenalised fit of each model, which is given by the positions of its terms."""
        return [self._fit(tuple(sorted(terms))) for terms in models]

    def fitted(self, terms: tuple[int, ...], solution: Solution, unseen: Unseen | None) -> Fitted:
        """From a solution on the columns of these terms."""
        origin = self.triangle.origin[:-1] * solution.intercept
        return Fitted.of(terms, self.columns(terms), solution, origin, unseen)

    def with_levels(self, found: Mapping[str, set[str]]) -> Self:
        design = self.design.with_levels(found)
        return self if design.codings == self.design.codings else self.over(self.parts, design)

    def with_every_level(self) -> Self:
        """With a column for each level that any of its models can meet."""
        return self

    def levels_in(self, parts: Sequence[Part], design: Design) -> dict[str, set[str]]:
        """The levels of each factor that pools none, in the usable rows of these parts."""
        factors = tuple(
            label
            for label in design.formula.variables
            if design.codings[label].levels not in (None, ("FALSE", "TRUE"))
            and not design.codings[label].pooled
        )
        if not factors:
            return {}
        found = survey_of(parts, self.source.workers, Surveyor(design, factors=factors))
        return {label: set(counts) for label, counts in found.used_levels.items()}

    def check_response(self) -> None:
        if not scaled(self.triangle.take([]), self.design.formula.intercept).matrix.any():
            raise DataError(
                f"The response {spell(self.design.formula.response)} is the same in every row "
                "used, so there is nothing to explain."
            )

    def _fit(self, terms: tuple[int, ...]) -> Fitted:
        solution = solve(self.triangle_of(terms), self.design.formula.intercept)
        return self.fitted(terms, solution, self.unseen)


class RegainingSample(Sample):
    """Each model has every row that is complete for its own terms."""

    @property
    def regains(self) -> bool:
        return True

    def triangle_of(self, terms: Sequence[int]) -> Triangle:
        own = replace(self.design.with_terms(terms).trimmed(), for_search=True)
        return self.over(self.parts, own).triangle

    def with_every_level(self) -> Self:
        """A row that returns may bring a level that no complete row has."""
        found: dict[str, set[str]] = {}
        for label, node in self.design.formula.variables.items():
            alone = replace(self.design.formula, variables={label: node}, terms=())
            found |= self.levels_in(self.parts, replace(self.design, formula=alone))
        return self.with_levels(found)

    def _fit(self, terms: tuple[int, ...]) -> Fitted:
        triangle = self.triangle_of(terms)
        solution = solve(triangle, self.design.formula.intercept)
        return self.fitted(terms, solution, Unseen(self.design, triangle, terms))
