"""Parquet and Arrow files. polars reads them by ranges of rows; pyarrow, those that it cannot."""

import json
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from lmpick.sources.conversions import Provenance
from lmpick.sources.failures import failing_as
from lmpick.sources.formats.frames import from_arrow, is_foreign
from lmpick.sources.names import distinct_names
from lmpick.sources.paths import File
from lmpick.sources.stores import MemoryStore, Piece, cut

ARROW_SUFFIXES = (".arrow", ".feather", ".ipc", ".arrows")
_READS_PER_PART = 4
_FEWEST_COLUMNS = 5


@dataclass(frozen=True)
class ColumnarPiece:
    file: File
    places: dict[str, int]
    dtypes: list[pl.DataType]
    rows: range
    batch_rows: int

    def batches(self) -> Iterator[list[pl.Series]]:
        with self.file.reading():
            pairs = zip(self.places.items(), self.dtypes, strict=True)
            columns = [pl.nth(place).cast(dtype).alias(name) for (name, place), dtype in pairs]
            rows = _scan(self.file).slice(self.rows.start, len(self.rows))
            # polars holds whole row groups of the columns it reads, so it gets a few at a time.
            step = max(len(columns) // _READS_PER_PART, _FEWEST_COLUMNS)
            reads = (rows.select(columns[at : at + step]) for at in range(0, len(columns), step))
            table = pl.DataFrame([cells for read in reads for cells in read.collect()])
        for batch in table.iter_slices(self.batch_rows):
            yield batch.get_columns()


@dataclass(frozen=True)
class ColumnarStore:
    file: File
    schema: dict[str, pl.DataType]
    height: int
    provenance: Provenance
    ordered: set[str] = field(default_factory=set)  # categoricals whose order polars would lose

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.schema)

    @property
    def size(self) -> int:
        return max(self.height, 1) * len(self.schema) * 8

    def dtypes(self, names: Sequence[str]) -> list[pl.DataType]:
        for name in self.ordered.intersection(names):
            self.schema[name] = _arrow_column(self.file, self.ordered, name).dtype
            self.ordered.remove(name)
        return [self.schema[name] for name in names]

    def pieces(
        self, names: Sequence[str], written: Collection[str], batch_rows: int | None
    ) -> list[Piece]:
        place_of = {name: place for place, name in enumerate(self.schema)}
        places, dtypes = {name: place_of[name] for name in names}, self.dtypes(names)
        parts, batch = cut(self.height, len(names), batch_rows)
        return [ColumnarPiece(self.file, places, dtypes, rows, batch) for rows in parts]

    def loaded(self) -> MemoryStore:
        dtypes = self.dtypes(self.names)
        with self.file.reading():
            columns = [
                cells.cast(dtype)
                for cells, dtype in zip(_scan(self.file).collect(), dtypes, strict=True)
            ]
        return MemoryStore.of(dict(zip(self.names, columns, strict=True)), self.provenance)


def open_columnar(file: File) -> ColumnarStore | MemoryStore:
    import pyarrow as pa
    from pyarrow import parquet

    with failing_as(f"{file.name} is damaged or cut short"), file.path.open("rb") as stream:
        schema, whole = pa.schema([]), None
        with suppress(pa.ArrowNotImplementedError):  # polars alone has integers of 128 bits
            if file.is_parquet:
                schema = parquet.read_schema(stream)
            elif (magic := stream.peek(6)[:6]) == b"ARROW1":
                schema = pa.ipc.open_file(stream).schema
            else:
                is_version_1 = magic.startswith(b"FEA1")
                whole = (
                    _arrow_table(file, None)
                    if is_version_1
                    else pa.ipc.open_stream(stream).read_all()
                )
                schema = whole.schema
        about = schema.metadata or {}
        # The levels of a pandas MultiIndex are usually groups, so only a lone index counts.
        indexes = json.loads(about.get(b"pandas", "{}")).get("index_columns", [])
        index = indexes[0] if len(indexes) == 1 and indexes[0] in schema.names else None
        # pandas and R write the levels in their declared order; others, as they met them.
        declares = bool(about.keys() & {b"pandas", b"r"})
        coded = [each for each in schema if pa.types.is_dictionary(each.type)]
        ordered = {each.name for each in coded if declares or each.type.ordered}
        provenance = Provenance(typed=True, index=index)
        if whole is not None or any(map(is_foreign, schema.types)):
            load = partial(_arrow_column, file, ordered, whole=whole)
            return MemoryStore(tuple(schema.names), load, provenance)
        found, height = _scan(file).collect_schema(), _scan(file).select(pl.len()).collect().item()
    dtypes = dict(zip(distinct_names(found.names()), found.dtypes(), strict=True))
    ordered = {name for name in ordered if dtypes.get(name) == pl.Categorical}
    return ColumnarStore(file, dtypes, height, provenance, ordered)


def _arrow_table(file: File, names: list[str] | None) -> Any:
    from pyarrow import feather, parquet

    with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        if file.is_parquet:
            return parquet.ParquetFile(stream).read(names)
        return feather.read_table(stream, names)  # which warns that version 1 is old


def _arrow_column(file: File, ordered: Collection[str], name: str, whole: Any = None) -> pl.Series:
    with file.reading() if whole is None else failing_as(f"Column '{name}' cannot be read"):
        table = _arrow_table(file, [name]) if whole is None else whole
        return from_arrow(table[name], declared=name in ordered)


def _scan(file: File) -> pl.LazyFrame:
    scan = pl.scan_parquet if file.is_parquet else pl.scan_ipc
    return scan(file.path, glob=False, hive_partitioning=False)
