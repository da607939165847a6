"""A source with the user's account of its columns, and the way from a formula to a triangle."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from lmpick.design.design import Design, required
from lmpick.design.evaluate import IMPLICIT, Schema
from lmpick.design.functions import arguments, calls_in, learning_calls, made_factors
from lmpick.design.learning import (
    ColumnStatistics,
    Summariser,
    check_kinds,
    checked_width,
    learn,
    learn_calls,
)
from lmpick.design.medians import with_fills
from lmpick.design.ranges import clampable, with_ranges
from lmpick.design.values import level_label
from lmpick.errors import OptionError, listing, suggestion
from lmpick.formula.parser import parse
from lmpick.formula.syntax import Formula, Name, Node, names_in, quote_name, walk
from lmpick.formula.terms import Terms, expand
from lmpick.passes.absorbing import with_effects, with_levels, without_singletons
from lmpick.passes.dot import Reason, Screening, in_words, set_aside
from lmpick.passes.options import ModelOptions
from lmpick.passes.workers import Workers
from lmpick.sources import matching_name, open_source
from lmpick.sources.base import Part, Source, Table
from lmpick.sources.typed import TypedSource

Factors = str | Iterable[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class Dataset:
    source: Source
    options: ModelOptions
    factors: dict[str, tuple[str, ...]]
    label: str | None
    workers: Workers
    notes: tuple[str, ...] = ()  # what was decided on the user's behalf
    learned: Mapping[str, Any] = field(default_factory=dict)  # by the subset's calls, once for all
    label_given: bool = False  # by the user; only then may its values be passed on to others

    @staticmethod
    def of(
        data: Any,
        *,
        weights: str | None = None,
        factors: Factors = None,
        label: str | None = None,
        executor: Any = None,
        threads: int | None = None,
    ) -> "Dataset":
        source, declared = open_source(data), _declared(factors)
        named = [("weights", weights), ("label", label), *(("factors", name) for name in declared)]
        for option, name in named:
            if name is not None:
                check_column(source, name, option)
        given, label = label is not None, source.row_names if label is None else label
        with_na = [name for name, levels in declared.items() if "NA" in levels]
        if with_na and isinstance(source, TypedSource):
            source = source.keeping_na(with_na)
        source, workers = _spread(source, Workers.of(executor, threads))
        return Dataset(
            source, ModelOptions(weights=weights), declared, label, workers, label_given=given
        )

    def with_options(self, **changes: Any) -> "Dataset":
        return replace(self, options=replace(self.options, **changes))

    @property
    def pandas(self) -> bool:
        return self.source.pandas_index is not None

    @property
    def is_here(self) -> bool:
        """Whether its rows are in memory, and are worked on in this process."""
        return self.source.in_memory and self.workers.executor is None

    @property
    def carried(self) -> list[str]:
        """The columns that every block has, whether or not the model uses them."""
        return list(dict.fromkeys(filter(None, [*self.options.clusters, self.options.order])))

    @property
    def free_columns(self) -> list[str]:
        """The columns that a dot may stand for."""
        aside = {self.options.weights, self.label, self.source.row_names, *self.options.clusters}
        aside.update(self.source.index_names)
        return [name for name in self.source.names if name not in aside]

    @property
    def weight_text(self) -> str | None:
        """The weights as an expression."""
        is_column = self.options.weights is not None and self.options.weights in self.source.names
        return quote_name(str(self.options.weights)) if is_column else self.options.weights

    def restricted(self, subset: str) -> "Dataset":
        """To the rows where an expression holds."""
        node, dataset = parse(subset).predictors, self.with_options(subset=subset)
        if not learning_calls([node]):
            return dataset
        alone = Terms(node, {}, (), True, ())
        table = dataset.table(alone)
        run = partial(statistics_of, table.parts, self.workers)
        design = learn_calls(dataset.draft(alone, table), [node], run)
        return replace(dataset, learned=design.schema.learned)

    def expand(self, text: str, wanted: Iterable[str] = ()) -> tuple["Dataset", Terms]:
        """The formula's terms, and this data set with what its dot brought to light.

        The dot keeps the `wanted` columns, whatever they hold.
        """
        text, recasings = self.recased(text)
        if recasings:
            return replace(self, notes=(*self.notes, *recasings)).expand(text, wanted)
        formula = parse(text)
        self.check_names([formula.predictors, *filter(None, [formula.response])])
        model = expand(formula, self.free_columns)
        for call in calls_in(model.removed):  # they are never evaluated
            arguments(call)
        reasons = set_aside(formula, self.source, self.options.clusters)
        reasons |= self._unusable(formula, model, wanted)
        if not reasons:
            return self, model
        usable = [name for name in self.free_columns if name not in reasons]
        label, notes = self.label, []
        if label is None:
            label = next((n for n, why in reasons.items() if why is Reason.ALL_DIFFERENT), None)
            if label is not None:
                del reasons[label]
                notes.append(
                    f"{label} differs in every row, so it is the label and not a predictor."
                )
        found = replace(self, label=label, notes=(*self.notes, *notes, *in_words(reasons)))
        return found, expand(formula, usable)

    def recased(self, text: str) -> tuple[str, list[str]]:
        """A formula with its names spelt as the columns are, and a note on each that changed."""
        formula, known, notes = parse(text), {*self.source.names, *IMPLICIT}, {}
        sides = [*filter(None, [formula.response]), formula.predictors]
        for part in reversed([part for side in sides for part in walk(side)]):
            if (
                isinstance(part, Name)
                and part.name not in known
                and (column := matching_name(part.name, self.source.names))
            ):
                text = text[: part.place.start] + quote_name(column) + text[part.place.stop :]
                notes[part.name] = f"{part.name} is taken to be the column {column}."
        return text, list(notes.values())

    def learn(
        self, model: Terms, *, for_search: bool = False, penalised: bool = False
    ) -> tuple[Design, Table]:
        """The learned design, and the columns that it reads."""
        self.check_names(model.nodes)
        table = self.table(model)
        design = self._learned(replace(self.draft(model, table), penalised=penalised), table)
        if model.absorbed:
            design = self._without_singletons(design, table)
        if self.options.clamp:
            run = partial(statistics_of, table.parts, self.workers)
            design = with_ranges(design, clampable(design, self.options.order), run)
        if for_search:
            design = checked_width(replace(design, for_search=True))
        if design.absorption and not design.absorption.covers(design.keys):
            design = with_effects(design, table.parts, self.workers)
        return design, table

    def _without_singletons(self, design: Design, table: Table) -> Design:
        """With the absorbed levels. What else is learned from the rows used is learned again."""
        if self.options.regains:
            raise OptionError(
                'Absorbed factors cannot regain rows. Use missing="fill" (--missing fill).'
            )
        model, index = design.formula, self.source.pandas_index
        names = [
            name
            for name in table.columns
            if any(name in names_in(n) for n in model.absorbing.values())
        ]
        keys = self.source.select(names, factors=design.factor_columns) if names else table
        design = with_levels(design, keys.parts, self.workers, self.factors)
        design = without_singletons(design, table.parts, self.workers, index)
        if design.effects or not (design.factors or design.schema.fills):
            return design
        draft = replace(
            self.draft(model, table), absorption=design.absorption, penalised=design.penalised
        )
        return self._learned(draft, table)

    def _learned(self, draft: Design, table: Table) -> Design:
        run = partial(statistics_of, table.parts, self.workers)
        if self.options.missing == "fill":
            draft = with_fills(draft, run)
        return learn(draft, run, self.source.pandas_index)

    def draft(self, model: Terms, table: Table) -> Design:
        """The design before anything is learned from the rows."""
        own = table.columns.keys() - model.keys_only  # any value is a level there already
        factors = {name: levels for name, levels in self.factors.items() if name in own}
        schema = Schema(table.columns, factors, self.learned)
        return Design(
            model, schema, {}, self.weight_text, subset=self.options.subset, rare=self.options.rare
        )

    def table(self, model: Terms) -> Table:
        """The typed columns that a model reads."""
        present = set(self.source.names)
        if all(present.isdisjoint(names_in(node)) for node in model.nodes):
            raise model.response.place.error("The formula names no column of the data.")
        nodes = required(model, self.weight_text, self.options.subset).values()
        names = list(dict.fromkeys(n for node in nodes for n in names_in(node) if n in present))
        factors = (self.factors.keys() | made_factors(nodes)) & set(names)
        extra = [name for name in self.carried if name not in names]
        factors |= (set(extra) & {*self.options.clusters}) | (
            model.keys_only & present
        )  # only names
        return self.source.select([*names, *extra], factors=factors)

    def check_names(self, nodes: Sequence[Node]) -> None:
        known = {*self.source.names, *IMPLICIT}
        for part in (part for node in nodes for part in walk(node)):
            if isinstance(part, Name) and part.name not in known:
                raise part.place.error(
                    f"There is no column '{part.name}' in {self.source.name}. "
                    + suggestion(part.name, self.source.names)
                )

    def _unusable(self, formula: Formula, model: Terms, wanted: Iterable[str]) -> dict[str, Reason]:
        """Among the columns that came in by the dot alone."""
        asked = {*names_in(formula.predictors), *wanted}
        dotted = [
            node.name
            for label, node in model.variables.items()
            if isinstance(node, Name) and asked.isdisjoint([node.name, label])
        ]
        if not dotted:
            return {}
        table = self.table(model)
        draft = self.draft(model, table)
        check_kinds(draft)
        return Screening(draft, self.source, table, self.workers, self.options.missing).left_out(
            dotted
        )


def check_column(source: Source, name: object, option: str) -> None:
    if not isinstance(name, str):
        raise OptionError(f"{option} takes the name of a column, not a {type(name).__name__}.")
    if name not in source.names:
        raise OptionError(
            f"{option} names '{name}', which is not a column of {source.name}. "
            + suggestion(name, source.names)
        )


def _spread(source: Source, workers: Workers) -> tuple[Source, Workers]:
    """An executor reads files for itself, even small ones. Rows in memory are never sent to it."""
    if not isinstance(source, TypedSource):
        return source, workers
    if source.on_disk is None:
        workers = replace(workers, rows_here=True)
    elif workers.executor is not None:
        source = replace(source, store=source.on_disk)
    return replace(source, run=workers.map), workers


def _declared(factors: Factors) -> dict[str, tuple[str, ...]]:
    if isinstance(factors, str):
        return {factors: ()}
    if not isinstance(factors, Mapping):
        return dict.fromkeys([] if factors is None else factors, ())
    declared = {}
    for name, given in factors.items():
        many = isinstance(given, Iterable) and not isinstance(given, str)
        levels = given if many else [] if given is None else [given]
        declared[name] = tuple(level_label(level, numeric=False) for level in levels)
        if len(set(declared[name])) < len(declared[name]):
            raise OptionError(f"factors repeats a level of {name}: {listing(declared[name], 12)}.")
    return declared


def statistics_of(
    parts: Sequence[Part], workers: Workers, summariser: Summariser
) -> ColumnStatistics:
    return workers.total(summariser, parts, "Learning levels, parts") or ColumnStatistics()
