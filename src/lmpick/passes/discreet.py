"""Rows as a pickle or a report may hold them, since those go to other people.

They have only a model's own columns and rows. No pooled level has its name, and no row has a
name unless the user gave `label`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Bools
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator
from lmpick.design.pooling import pool_of, pooled_rows, unused_number
from lmpick.design.values import OTHER, as_labels
from lmpick.errors import DataError
from lmpick.formula.syntax import Name, Place
from lmpick.passes.dataset import Dataset
from lmpick.passes.rows import PlacedPart, Rows
from lmpick.passes.snapshot import FramePart, Snapshot
from lmpick.passes.supplied import Supplemented
from lmpick.sources import scan
from lmpick.sources.base import Column, Source, Table, TextColumns
from lmpick.sources.options import ReadOptions
from lmpick.sources.paths import File
from lmpick.sources.typed import TypedSource

PICKLED = "the pickled columns"


def for_pickle(
    rows: Rows,
    design: Design,
    names: Iterable[str] | None,
    named: Collection[str | None],
    regainable: bool = False,
) -> Rows:
    """With these columns, and blank in the rows that the design does not use.

    The levels of `named` columns keep their names. With `regainable`, a row that lacks only
    predictors stays. A streamed file stays on disk.
    """
    source, label = rows.source, rows.anonymous.label
    if not source.in_memory:
        return _by_reference(replace(rows, label=label), design)
    names = list(dict.fromkeys(rows.columns if names is None else names))
    frame = pl.concat(batch for part in rows.parts for batch in part.batches())
    bare = replace(design, formula=replace(design.formula, variables={}, terms=()))
    used = design.examine(frame)[1]
    kept = pl.Series(bare.examine(frame)[1] if regainable else used)
    frame = frame[names]
    if label is not None and label not in names:
        frame = frame.with_columns(rows.labels(np.arange(len(frame))).alias(label))
    # Gathered anew, so that no buffer of the original is shared.
    frame = frame.select(pl.all().gather(pl.when(kept).then(pl.int_range(len(frame)))))
    own = design if design.schema.columns.keys() <= {*names} else design.trimmed()
    hidden = own.schema.columns.keys() - {label, *named}
    frame = frame.with_columns(_with_pseudonyms(frame, own, name, used) for name in hidden)
    frame = frame.with_columns(map(_unshared, frame.select(pl.col(pl.String))))
    held = {name: _without_absent_levels(rows.columns[name], frame[name], own) for name in names}
    columns, index = dict.fromkeys(frame.columns, Column("text")) | held, _numbering(source)
    return replace(
        rows,
        source=Snapshot(PICKLED, columns, (FramePart(frame),), source.files, index),
        columns=held,
        parts=(PlacedPart(FramePart(frame), 0, 0, rows.row_counts.used),),
        label=label,
        numbered=rows.numbered or isinstance(index, int),
    )


def dataset_on(dataset: Dataset, rows: Rows, design: Design) -> Dataset:
    """On the rows from `for_pickle`. They no longer hold all that transforms learned from."""
    return replace(
        dataset,
        source=rows.source,
        label=rows.label,
        factors=dict(design.schema.factors),
        learned={**dataset.learned, **design.schema.learned},
    )


def blanked(values: pl.Series, rows: Rows) -> pl.Series:
    """One value for each row, left blank where the rows from `for_pickle` are."""
    frame = pl.concat(batch for part in rows.parts for batch in part.batches())
    kept = pl.any_horizontal(pl.all().is_not_null())
    return values.gather(frame.select(pl.when(kept).then(pl.int_range(len(frame)))).to_series())


def without_rows(dataset: Dataset, names: Iterable[str]) -> Dataset:
    index = None if dataset.source.pandas_index is None else 0
    columns = dict.fromkeys(names, Column("text"))
    source = Snapshot(dataset.source.name, columns, (), dataset.source.files, index)
    return replace(dataset, source=source, factors={}, label=None)


def as_modelled(rows: Rows, design: Design) -> Source:
    """The rows used, in which a pooled level has the name of its pool."""
    own = design.trimmed()
    columns, variables = dict(own.schema.columns), own.formula.variables
    levelled = own.factor_columns | {*own.text_levels}
    pools = {name: pool for name in levelled if (pool := pool_of(own.codings, variables, name))}
    columns |= {name: Column("text", columns[name].levels) for name in pools}
    parts = tuple(_Modelled(part, design, pools) for part in rows.parts if part.used)
    return Snapshot(rows.source.name, columns, parts, in_memory=rows.source.in_memory)


@dataclass(frozen=True)
class _Modelled:
    part: PlacedPart
    design: Design
    pools: dict[str, str]  # by column

    def batches(self) -> Iterator[pl.DataFrame]:
        own = self.design.trimmed()
        for block in self.part.blocks(self.design.with_terms([])):
            batch = pl.DataFrame(map(block.column, own.schema.columns))
            evaluate = Evaluator(own.schema, batch)
            for name, pool in self.pools.items():
                levels = as_labels(evaluate.column(Name(Place("", 0, 0), name)), name).values
                rare = pl.Series(pooled_rows(evaluate, own.codings, own.formula.variables, name))
                levels = levels.set(rare & levels.is_not_null(), pool)
                batch = batch.with_columns(levels.alias(name))
            yield batch


def _with_pseudonyms(frame: pl.DataFrame, design: Design, name: str, used: Bools) -> pl.Series:
    """Each pooled level stays a level of its own, so that folds and clusters are as they were."""
    column = frame[name]
    rare = pooled_rows(Evaluator(design.schema, frame), design.codings, design.nodes, name)
    if not rare.any() or column.dtype not in (pl.String, pl.Float64):
        return column
    is_text = column.dtype == pl.String
    rows = pl.DataFrame({"value": column if is_text else column.fill_nan(None)})
    rows = rows.with_columns(rare=rare, used=used)
    # A level keeps its name if rows that are won back could make it common enough.
    few = (pl.len() < (design.rare or 0)) | pl.col("used").all()
    number = pl.when((pl.col("rare").all() & few).over("value")).then("value").rank("dense")
    pseudonym = number + unused_number(design.codings.values(), "number")
    if is_text:
        pseudonym = pl.format(f"{OTHER} {{}}", number)
    return rows.select(pl.coalesce(pseudonym, "value").alias(name)).to_series()


def _unshared(text: pl.Series) -> pl.Series:
    """polars keeps long texts in buffers that outlive the rows which held them."""
    return pl.Series(text.name, text.to_list(), pl.String)


def _without_absent_levels(column: Column, values: pl.Series, design: Design) -> Column:
    if column.levels is None:
        return column
    known = {
        *values.unique(),
        *(design.schema.columns.get(values.name, Column("text")).levels or ()),
    }
    return replace(column, levels=tuple(level for level in column.levels if level in known))


def _numbering(source: Source) -> Any:
    """An index of whole numbers with no name is pandas' own numbering of the rows, and stays."""
    index = source.pandas_index
    if index is None or (index.name is None and index.dtype.kind in "iu"):
        return index
    return len(index)


def _by_reference(rows: Rows, design: Design) -> Rows:
    """An open file has the text of a small file, samples of each column, and its categories."""
    source, names = _reopening(rows.source), tuple(rows.columns)
    factors = design.factor_columns | {n for n in names if rows.columns[n].kind == "text"}
    parts = tuple(
        replace(part, part=_Reread(source, names, frozenset(factors), place))
        for place, part in enumerate(rows.parts)
    )
    known = design.schema.columns
    columns = {n: known.get(n) or replace(c, levels=None) for n, c in rows.columns.items()}
    return replace(rows, source=source, columns=columns, parts=parts)


def _reopening(source: Source) -> Source:
    if isinstance(source, Supplemented):
        return replace(source, inner=_reopening(source.inner))
    if not isinstance(source, TypedSource) or source.origin is None:
        return source
    return _Reopened(
        source.name,
        source.names,
        source.row_names,
        *source.origin,
        source.options,
        source.batch_rows,
    )


@dataclass(frozen=True)
class _Reopened:
    """A streamed `Source` that is opened when its rows are first needed."""

    name: str
    names: tuple[str, ...]
    row_names: str | None
    path: str
    stamps: tuple[File, ...]
    options: ReadOptions
    batch_rows: int | None
    in_memory: bool = False
    pandas_index: Any = None
    index_names: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file.path for file in self.stamps)

    @cached_property
    def _opened(self) -> Source:
        opened = scan(self.path, batch_rows=self.batch_rows, **vars(self.options))
        assert isinstance(opened, TypedSource)
        if opened.origin is None or _versions(opened.origin[1]) != _versions(self.stamps):
            raise DataError(f"{self.name} has changed since it was opened. Open it again.")
        return opened

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        return self._opened.select(names, factors=factors, text=text)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))


def _versions(files: Sequence[File]) -> list[tuple[int, int]]:
    return [(file.size, file.modified) for file in files]


@dataclass(frozen=True)
class _Reread:
    source: Source
    names: tuple[str, ...]
    factors: frozenset[str]
    place: int

    def batches(self) -> Iterator[pl.DataFrame]:
        return self.source.select(self.names, factors=self.factors).parts[self.place].batches()
