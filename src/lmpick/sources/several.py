"""Several files as one store."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lmpick.errors import DataError, listing
from lmpick.sources.conversions import Provenance
from lmpick.sources.failures import failing_as
from lmpick.sources.names import is_unnamed_index
from lmpick.sources.paths import File
from lmpick.sources.stores import Piece, Store
from lmpick.sources.values import as_text


@dataclass(frozen=True)
class MemberPiece:
    """One file's rows, in the types that all the files share."""

    piece: Piece
    stored: Sequence[str]
    keys: dict[str, str | None]
    dtypes: dict[str, pl.DataType]

    def batches(self) -> Iterator[list[pl.Series]]:
        for batch in self.piece.batches():
            columns = {
                n: pl.repeat(key, len(batch[0]), dtype=pl.String, eager=True)
                for n, key in self.keys.items()
            }
            columns |= zip(self.stored, batch, strict=True)
            with failing_as("The files hold a column in types that do not mix"):
                shared = [_cast(columns[name], dtype) for name, dtype in self.dtypes.items()]
            yield shared


@dataclass(frozen=True)
class SeveralStore:
    files: Sequence[File]
    stores: Sequence[Store]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        expected = set(self.names)
        for file, store in zip(self.files, self.stores, strict=True):
            names = dict.fromkeys((*store.names, *file.keys))
            lacks = [repr(name) for name in self.names if name not in names]
            adds = [repr(n) for n in names if n not in expected and not is_unnamed_index(n)]
            if how := [
                f"{verb} {listing(n)}" for verb, n in (("lacks", lacks), ("adds", adds)) if n
            ]:
                raise DataError(
                    f"The columns of {file.name} differ from those of {self.files[0].name}: "
                    f"it {' and '.join(how)}."
                )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """pandas stores its index only where it is not 0, 1, 2, so some files may lack it."""
        return tuple(
            name
            for name in dict.fromkeys((*self.stores[0].names, *self.files[0].keys))
            if not is_unnamed_index(name) or all(name in store.names for store in self.stores)
        )

    @cached_property
    def provenance(self) -> Provenance:
        each = [store.provenance for store in self.stores]
        return Provenance(
            typed=all(one.typed for one in each),
            marks="".join(mark for mark in ".," if any(mark in one.marks for one in each)),
            sep=";" if any(one.sep == ";" for one in each) else each[0].sep,
            index=next((one.index for one in each if one.index in self.names), None),
            notes=(*self.notes, *dict.fromkeys(note for one in each for note in one.notes)),
            column_notes={n: note for one in each[::-1] for n, note in one.column_notes.items()},
            passed_over=each[0].passed_over,
            guessed_encoding=any(one.guessed_encoding for one in each),
        )

    def holders(self, name: str) -> dict[pl.DataType, str]:
        """Each type that a column has, with the first file that holds it so."""
        found: dict[pl.DataType, str] = {}
        for file, store in zip(self.files, self.stores, strict=True):
            dtype = store.dtypes([name])[0] if name in store.names else _key_type(file.keys[name])
            found.setdefault(dtype, file.name)
        return found

    def dtypes(self, names: Sequence[str]) -> list[pl.DataType]:
        return [self._shared_dtype(name) for name in names]

    def pieces(
        self, names: Sequence[str], written: Collection[str], batch_rows: int | None
    ) -> list[Piece]:
        dtypes = dict(zip(names, self.dtypes(names), strict=True))
        if not self.provenance.typed:
            dtypes |= {name: pl.String() for name in written if dtypes[name] == pl.Float64}
        texts = [name for name in names if dtypes[name] == pl.String]
        pieces: list[Piece] = []
        for file, store in zip(self.files, self.stores, strict=True):
            own = set(store.names)
            stored = [name for name in names if name in own] or store.names[:1]
            found = store.pieces(stored, texts, batch_rows)
            pieces += [MemberPiece(piece, stored, file.keys, dtypes) for piece in found]
        return pieces

    def _shared_dtype(self, name: str) -> pl.DataType:
        holders = self.holders(name)
        dtypes = [dtype for dtype in holders if dtype != pl.Null] or [pl.Null()]
        if len(dtypes) == 1:
            return dtypes[0]
        if all(dtype.is_numeric() for dtype in dtypes):
            return pl.Int64() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
        if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
            zoned = {bool(getattr(dtype, "time_zone", None)): holders[dtype] for dtype in dtypes}
            if len(zoned) > 1:
                raise DataError(
                    f"Column '{name}' has a time zone in {zoned[True]} and none in {zoned[False]}. "
                    "Give the times of every file their zone, or of none."
                )
            return pl.Datetime("us", "UTC" if True in zoned else None)
        if pl.String in dtypes and not any(dtype.is_nested() for dtype in dtypes):
            return pl.String()
        if name in self.files[0].keys or all(
            dtype in (pl.Enum, pl.Categorical) for dtype in dtypes
        ):
            return pl.Categorical()
        holdings = listing(f"{dtype} in {holders[dtype]}" for dtype in dtypes)
        raise DataError(f"Column '{name}' differs between files: it holds {holdings}.")


def _key_type(key: str | None) -> pl.DataType:
    if key is None or re.fullmatch(r"0|-?[1-9][0-9]{0,14}", key):
        return pl.Int64()
    return pl.Categorical() if key.isdecimal() else pl.String()  # 01 is a code, and is not 1


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if cells.dtype == dtype:
        return cells
    return as_text(cells).cast(dtype) if dtype in (pl.String, pl.Categorical) else cells.cast(dtype)
