"""A store whose columns get their kinds on demand: the one implementation of `Source`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

import polars as pl

from lmpick.errors import DataError, OptionError, listing, suggestion
from lmpick.sources.base import Column, Table, TextColumns
from lmpick.sources.census import CellCensus, census
from lmpick.sources.conversions import TEXT, Conversion, Trouble
from lmpick.sources.grids import GridStore, check_rows
from lmpick.sources.kinds import decide
from lmpick.sources.names import (
    check_usable,
    is_unnamed_index,
    matching_name,
    row_name_column,
)
from lmpick.sources.options import ReadOptions
from lmpick.sources.paths import File
from lmpick.sources.refusals import Labels, label_refusal, leading_labels, refusal
from lmpick.sources.several import SeveralStore
from lmpick.sources.stores import Piece, Run, Store
from lmpick.sources.values import stored_conversion, values


def _in_turn(job: Callable[[Any], Any], pieces: Sequence[Any], _: str) -> Iterator[Any]:
    return map(job, pieces)


@dataclass(frozen=True, eq=False)
class TypedPart:
    piece: Piece
    outputs: tuple[tuple[str, int, Conversion], ...]  # a name, a place in the piece, and how
    options: ReadOptions

    def batches(self) -> Iterator[pl.DataFrame]:
        for batch in self.piece.batches():
            yield pl.DataFrame(
                [values(batch[at].alias(name), how, self.options) for name, at, how in self.outputs]
            )


@dataclass(frozen=True, eq=False)
class TypedSource:
    name: str
    store: Store
    options: ReadOptions = field(default_factory=ReadOptions)
    files: tuple[Path, ...] = ()
    in_memory: bool = True
    pandas_index: Any = None
    batch_rows: int | None = None
    on_disk: Store | None = None  # the same rows as paths and ranges, if the format allows
    origin: tuple[str, tuple[File, ...]] | None = None  # an absolute path or glob, and its files
    run: Run = _in_turn
    _seen: dict[tuple[str, ReadOptions], CellCensus] = field(default_factory=dict)
    _decisions: dict[tuple[str, bool], Conversion | Trouble] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in set(self.options.keep_na) - set(self.store.names):
            raise OptionError(
                f"keep_na names '{name}', which is not a column of {self.name}. "
                + suggestion(name, self.names)
            )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each trip through pandas can leave one more index, and only the label is kept."""
        return tuple(n for n in self.store.names if n == self.row_names or not is_unnamed_index(n))

    @cached_property
    def row_names(self) -> str | None:
        return self.store.provenance.index or row_name_column(self.store.names)

    @property
    def index_names(self) -> tuple[str, ...]:
        return self.store.provenance.index_names

    def __repr__(self) -> str:
        return f"<lmpick source: {self.name}; columns {listing(self.names, 8)}>"

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        known = set(self.names)
        stored_as = {name: self._stored_name(name, known) for name in names}
        if not stored_as:
            # A frame without columns has no height, so one column stands in to carry the rows.
            return Table({}, self.select(self.names[:1], text=self.names[:1]).parts)
        places = {name: at for at, name in enumerate(dict.fromkeys(stored_as.values()))}
        roles = ({stored_as[n] for n in role if n in stored_as} for role in (factors, text))
        decisions, provenance = self.decisions(list(places), *roles), self.store.provenance
        outputs, notes = [], list(provenance.notes)
        for name, stored in stored_as.items():
            if isinstance(how := decisions[stored], Trouble):
                raise self.refusal(stored, how)
            if isinstance(text, Mapping) and "NA" in text.get(name, ()):
                how = replace(how, keeps_na=True)
            outputs.append((name, places[stored], how))
            if name != stored:
                notes.append(
                    f"{name} is read from the column {stored}, whose name differs only in case."
                )
            if note := how.note or provenance.column_notes.get(stored):
                notes.append(f"{name} {note}")
        written = {stored_as[name] for name, _, how in outputs if how.kind != "number"}
        pieces = self.store.pieces(list(places), written, self.batch_rows)
        columns = {
            name: Column(
                how.kind,
                how.levels,
                how.zoned,
                how.units or provenance.units.get(stored_as[name], ()),
                how.date_order,
            )
            for name, _, how in outputs
        }
        parts = tuple(TypedPart(piece, tuple(outputs), self.options) for piece in pieces)
        return Table(columns, parts, tuple(notes))

    def decisions(
        self, names: Sequence[str], factors: Collection[str] = (), text: Collection[str] = ()
    ) -> dict[str, Conversion | Trouble]:
        """One pass covers all text columns not seen before; typed columns need none."""
        self.check_rows()
        typed, settled = self.store.provenance.typed, {}
        for name, dtype in zip(names, self.store.dtypes(names), strict=True):
            if name in factors and dtype == pl.Float64 and not typed:
                dtype = pl.String()  # as levels, numbers may differ in their spelling alone
            keeps_na = name in self.options.keep_na and (dtype == pl.String or not typed)
            as_written = name in text or keeps_na
            how = stored_conversion(name, dtype, factor=name in factors, text=as_written)
            settled[name] = replace(TEXT, keeps_na=typed or keeps_na) if how is TEXT else how
        self._census([name for name in names if not settled[name]], self.options)
        return {name: settled[name] or self._decision(name, name in factors) for name in names}

    def check_rows(self) -> None:
        stores = self.store.stores if isinstance(self.store, SeveralStore) else [self.store]
        check_rows([store for store in stores if isinstance(store, GridStore)], self.run)

    def stored(self, name: str, *, written: bool) -> Iterator[pl.Series]:
        """A column's batches before any conversion."""
        for piece in self.store.pieces([name], [name] if written else [], self.batch_rows):
            yield from (cells.alias("cell") for (cells,) in piece.batches())

    def refusal(self, name: str, trouble: Trouble) -> DataError:
        if self.is_headed(name):
            return label_refusal(name, self._labels, self.store.provenance, self.options)
        return refusal(name, trouble, self.stored(name, written=True), self.options)

    def is_headed(self, name: str) -> bool:
        return name in self._labels

    @cached_property
    def _labels(self) -> Labels:
        return leading_labels(self.store, self.options)

    def keeping_na(self, names: Collection[str]) -> "TypedSource":
        """The same rows, with NA as a level of these columns too."""
        kept = tuple(dict.fromkeys([*self.options.keep_na, *names]))
        return replace(self, options=replace(self.options, keep_na=kept))

    def _stored_name(self, name: str, known: Collection[str]) -> str:
        if (stored := matching_name(name, known)) is None:
            raise DataError(
                f"There is no column '{name}' in {self.name}. {suggestion(name, self.names)}"
            )
        check_usable(stored, known, self.name)
        return stored

    def _decision(self, name: str, factor: bool) -> Conversion | Trouble:
        if (name, factor) not in self._decisions:
            store, provenance = self.store, self.store.provenance
            if isinstance(store, SeveralStore) and any(t.is_numeric() for t in store.holders(name)):
                provenance = replace(provenance, typed=False)
            look = lambda options: self._census([name], options)[0]  # noqa: E731
            self._decisions[name, factor] = decide(
                name, look, partial(self.is_headed, name), provenance, self.options, factor=factor
            )
        return self._decisions[name, factor]

    def _census(self, names: list[str], options: ReadOptions) -> list[CellCensus]:
        if new := [name for name in names if (name, options) not in self._seen]:
            pieces = self.store.pieces(new, new, self.batch_rows)
            each = self.run(partial(_census_of_piece, options), pieces, "Finding types, parts")
            found: list[CellCensus] = reduce(_merged, each, []) or [CellCensus()] * len(new)
            self._seen.update(zip(((name, options) for name in new), found, strict=True))
        return [self._seen[name, options] for name in names]


def _census_of_piece(options: ReadOptions, piece: Piece) -> list[CellCensus]:
    return reduce(_merged, ([census(c, options) for c in batch] for batch in piece.batches()), [])


def _merged(earlier: list[CellCensus], later: list[CellCensus]) -> list[CellCensus]:
    """Column by column. A piece without rows gives an empty list."""
    return [one + other for one, other in zip(earlier, later, strict=False)] or earlier or later
