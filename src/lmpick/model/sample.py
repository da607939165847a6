"""Some rows as a design sees them: what every procedure is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from lmpick.design.design import Block, Design
from lmpick.design.learning import Summariser
from lmpick.design.row_counts import RowCounts
from lmpick.formula.terms import Terms
from lmpick.linalg.columns import Columns
from lmpick.linalg.solve import Solution, solve, solve_nested
from lmpick.linalg.triangle import Triangle
from lmpick.model.families import Family, family_of
from lmpick.model.families.generalised import Generalised
from lmpick.model.fitted import Fitted
from lmpick.model.likelihood import Likelihood
from lmpick.model.smaller import smaller_models
from lmpick.model.unseen import Unseen
from lmpick.passes.absorbing import with_effects
from lmpick.passes.dataset import Dataset, statistics_of
from lmpick.passes.discreet import for_pickle
from lmpick.passes.options import ModelOptions
from lmpick.passes.rows import BLOCK_CELLS, Rows, encode_rows, reduce_blocks, reduce_rows
from lmpick.passes.workers import Workers
from lmpick.sources.base import Part, Table

Result = TypeVar("Result")

HELD_CELLS, DENSE_CELLS = 2**28, 2**19
TALL_WIDTH, TALL_CELLS = 12, 2**19
MOST_PARTS_AT_HAND = 2
MOST_HELD = 2  # encoded columns for each of the data's, if all rows are to be held at once


@dataclass(frozen=True, eq=False)
class Sample:
    """In a fold the design knows the levels of all the data, so a column may be empty."""

    design: Design
    triangle: Triangle
    family: Family
    options: ModelOptions
    row_counts: RowCounts  # for blaming missing values when rows run short
    threads: int
    rows: Rows | None = None  # None in a fold or a resample that need not be read again
    block: Block | None = None  # the rows of such a sample, where they are at hand
    within: Callable[[Block], Block] | None = None  # takes its own from among the `rows`
    fleeting: bool = False  # it is dropped before the user can edit the data that it reads
    kept: "_Kept | None" = None  # from the pass that made the triangle

    @staticmethod
    def of(
        dataset: Dataset, terms: Terms, *, for_search: bool = False, fleeting: bool = False
    ) -> "Sample":
        design, table = dataset.learn(terms, for_search=for_search)
        read = design, dataset.source, table, dataset.workers, dataset.label
        iterates = not family_of(dataset.options, design).is_linear
        # Clustered errors take another pass, most of which would be to take the effects out again.
        again = fleeting and bool(design.absorption) and len(dataset.options.clusters) == 1
        again &= dataset.is_here and len(table.parts) <= MOST_PARTS_AT_HAND
        if not (again or (iterates and can_hold(dataset, design, table))):
            return Sample.of_rows(dataset, design, *reduce_rows(*read))
        blocks, rows = encode_rows(*read)
        triangle = reduce_blocks(blocks, design, dataset.workers)
        rows = replace(rows, at_hand=(design, blocks)) if again else rows
        sample = Sample.of_rows(dataset, design, triangle, rows)
        return replace(sample, fleeting=fleeting).keeping(blocks)

    @staticmethod
    def of_rows(dataset: Dataset, design: Design, triangle: Triangle, rows: Rows) -> "Sample":
        rows = replace(rows, label_given=dataset.label_given)
        options, threads = dataset.options, dataset.workers.threads
        regains = design.for_search and options.regains and rows.row_counts.incomplete
        kind = RegainingSample if regains else Sample
        return kind(
            design, triangle, family_of(options, design), options, rows.row_counts, threads, rows
        )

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
        if self._held is None:
            own: Callable[[Block], Result] = partial(_on_own, self.within, work)
            return self.source.total(self.design, own, doing)
        found = (
            self.source.workers.total(work, self._held, doing)
            if len(self._held) > 1
            else work(self._held[0].block)
        )
        assert found is not None
        return found

    def keeping(self, blocks: Iterable[Block]) -> Self:
        """With all its rows as they have just been encoded, if it would hold them anyway."""
        return replace(self, kept=_Kept(self.design, self.triangle, self._hold(blocks)))

    @cached_property
    def _held(self) -> "list[_Held] | None":
        """Rows in memory are encoded once for the many passes of a family that iterates."""
        if (kept := self.kept) and kept.design is self.design and kept.triangle is self.triangle:
            return kept.blocks
        return self._hold(None)

    def _hold(self, blocks: Iterable[Block] | None) -> "list[_Held] | None":
        cells = self.n * self.design.stored_width
        if self.family.is_linear or not self.source.source.in_memory or cells > HELD_CELLS:
            return None
        step = max(BLOCK_CELLS * (4 if self.fleeting else 1) // (self.design.width + 2), 1024)
        blocks = blocks or self.source.blocks(self.design, False)
        blocks = map(self.within or (lambda block: block), blocks)
        return [
            _Held.of(block.subset(slice(start, start + step)), borrowed=self.fleeting)
            for block in blocks
            for start in range(0, len(block), step)
        ]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Of a family that iterates."""
        assert isinstance(self.family, Generalised)
        width, in_memory = self.design.width, self.block is not None or self._held is not None
        tall = in_memory and width >= TALL_WIDTH and self.n * width >= TALL_CELLS
        intercept = self.design.formula.intercept
        return Likelihood(self.total, self.triangle, intercept, self.family, tall)

    @property
    def largest_columns(self) -> range:
        """All, or none if so many would fit every row exactly."""
        rank = solve(self.triangle, self.design.formula.intercept).rank
        return range(self.design.width if self.triangle.df_residual(rank) > 0 else 0)

    @cached_property
    def held_family(self) -> Family:
        """With its own parameters, such as θ, at the largest model's, so that deviances compare."""
        if not vars(self.family):
            return self.family
        return self.likelihood.maximum(self.largest_columns).family

    @cached_property
    def held_likelihood(self) -> Likelihood:
        assert isinstance(self.held_family, Generalised)
        return self.likelihood.under(self.held_family)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self, kept=None))  # without what is cached

    def part(self, triangle: Triangle, within: Callable[[Block], Block]) -> Self:
        """Some of the rows. For least squares their triangle is enough."""
        if self.family.is_linear:
            return replace(self, triangle=triangle, rows=None)
        return replace(self, triangle=triangle, within=within)

    def of_block(self, block: Block) -> Self:
        """Other rows, which are at hand."""
        block = block.absorbed_anew()
        return replace(self, triangle=block.triangle(), rows=None, block=block, within=None)

    def over(
        self, parts: Sequence[Part], design: Design | None = None, *, held_out: bool = False
    ) -> Self:
        """Other rows, or the same ones under another design. It takes a pass.

        Absorbed effects are learned anew, unless the rows are `held_out`.
        """
        design, own = design or self.design, self.source
        if not held_out:
            design = with_effects(design, parts, own.workers)
        elif design.absorption is not None:
            design = replace(design, absorption=replace(design.absorption, drops_others=False))
        table = Table(dict(design.schema.columns), tuple(parts))
        triangle, rows = reduce_rows(design, own.source, table, own.workers, None)
        rows = replace(rows, columns=own.columns, label=own.label, label_given=own.label_given)
        return replace(
            self,
            design=design,
            triangle=triangle,
            row_counts=rows.row_counts,
            rows=rows,
            block=None,
            within=None,
        )

    def for_pickle(self, *, regainable: bool, by: str | None = None) -> Self:
        """`by` is a column whose levels must keep their names."""
        named = {by, self.options.order}
        return replace(self, rows=for_pickle(self.source, self.design, None, named, regainable))

    def restricted(self, design: Design) -> "Sample":
        """For a submodel on the same rows, from the triangle alone."""
        columns = design.columns_in(self.design)
        block = None if self.block is None else self.block.select(columns)
        triangle = self.triangle.take(columns)
        return Sample(**vars(replace(self, design=design, triangle=triangle, block=block)))

    def blas(self) -> AbstractContextManager[None]:
        """For work on the triangle in this thread."""
        return Workers(None, self.threads).blas(self.design.width)

    def columns(self, terms: Iterable[int]) -> list[int]:
        return [column for position in terms for column in self.design.spans[position]]

    @cached_property
    def unseen(self) -> Unseen | None:
        """The rule for levels that the design has and these rows lack; None if there are none."""
        unseen = Unseen(self.design, self.triangle)
        return unseen if unseen.has_empty_cells else None

    @cached_property
    def null(self) -> Fitted:
        """The model without predictors, on the rows that the largest model has."""
        if self.family.is_linear:
            return self.restricted(self.design.with_terms([])).fit([()])[0]
        return Fitted((), 0, np.zeros(0), np.zeros(0), self.held_likelihood.null.level)

    def fit(self, models: Iterable[Sequence[int]]) -> list[Fitted]:
        """The unpenalised fit of each model, which is given by the positions of its terms."""
        every, intercept = [tuple(sorted(terms)) for terms in models], self.design.formula.intercept
        if self.family.is_linear and not self.regains:
            nested = solve_nested(self.triangle, intercept, [*map(self.columns, every)])
            if nested is not None:
                (order, solutions), origin = nested, self.triangle.centre(intercept)[:-1]
                pairs = zip(every, solutions, strict=True)
                return [Fitted.of(terms, order, own, origin, self.unseen) for terms, own in pairs]
        return [*map(self._fit, every)]

    def fitted(self, terms: tuple[int, ...], solution: Solution, unseen: Unseen | None) -> Fitted:
        """From a solution on the columns of these terms."""
        origin = self.triangle.centre(solution.intercept)[:-1]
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
        found = statistics_of(parts, self.source.workers, Summariser(design, factors=factors))
        return {label: set(counts) for label, counts in found.used_levels.items()}

    def _fit(self, terms: tuple[int, ...]) -> Fitted:
        if not self.family.is_linear:
            return self._maximised(terms, self.likelihood, self.columns(terms), self.unseen)
        solution = solve(self.triangle.take(self.columns(terms)), self.design.formula.intercept)
        return self.fitted(terms, solution, self.unseen)

    def _maximised(
        self, terms: tuple[int, ...], of: Likelihood, columns: Sequence[int], seen: Unseen | None
    ) -> Fitted:
        found = of.maximum(columns, reduce_bias=self.options.firth)
        unseen = seen and Unseen(self.design, found.triangle, terms, seen)
        if seen and unseen:
            firth, losable = self.options.firth, seen.incomplete_terms
            unseen = replace(unseen, smaller=smaller_models(of, self.design, terms, losable, firth))
        fit = replace(self.fitted(terms, found.solution, unseen), size=found.size)
        return fit.separated(found.separation, self.columns(terms))


@dataclass(frozen=True)
class _Held:
    block: Block

    @staticmethod
    def of(block: Block, *, borrowed: bool) -> "_Held":
        x = block.x
        if x.coded and not x.mostly_coded and x.height * x.width <= DENSE_CELLS:
            x = Columns.of(x.dense())  # which is quicker to take columns from
        elif not borrowed or x.height * x.width <= DENSE_CELLS // 8:
            x = replace(x, vectors=np.array(x.numbers))
        return _Held(replace(block, x=x, batch=None))

    def batches(self) -> Iterator[Block]:
        yield self.block


@dataclass(frozen=True)
class _Kept:
    """Held rows. They serve only a sample that still has this design and this triangle."""

    design: Design
    triangle: Triangle
    blocks: list[_Held] | None


def can_hold(dataset: Dataset, design: Design, table: Table) -> bool:
    """Whether all rows may be encoded at once, before their number is known."""
    here = dataset.is_here and not design.absorption
    return here and design.stored_width <= MOST_HELD * len(table.columns)


def _on_own(
    within: Callable[[Block], Block] | None, work: Callable[[Block], Any], block: Block
) -> Any:
    block = block if within is None else within(block)
    return work(block) if len(block) else None


class RegainingSample(Sample):
    """Each model has every row that is complete for its own terms."""

    @property
    def regains(self) -> bool:
        return True

    def of_terms(self, terms: Sequence[int]) -> Sample:
        """With only these terms' columns, on the rows that are complete for them."""
        own = replace(self.design.with_terms(terms).trimmed(), for_search=True)
        return Sample(**vars(self.over(self.parts, own)))

    def with_every_level(self) -> Self:
        """A row that returns may bring a level that no complete row has."""
        found: dict[str, set[str]] = {}
        for label, node in self.design.formula.variables.items():
            alone = replace(self.design.formula, variables={label: node}, terms=())
            found |= self.levels_in(self.parts, replace(self.design, formula=alone))
        return self.with_levels(found)

    def _fit(self, terms: tuple[int, ...]) -> Fitted:
        own = self.of_terms(terms)
        unseen = Unseen(self.design, own.triangle, terms)
        if not self.family.is_linear:
            return self._maximised(terms, own.likelihood, range(own.design.width), unseen)
        return self.fitted(terms, solve(own.triangle, self.design.formula.intercept), unseen)
