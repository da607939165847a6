"""Delimited text as grids of cells, a block of lines at a time.

pyarrow reads the blocks in which each line is one full row. Python's csv module reads those that
need their lines told apart: titles, ragged rows, cells of several lines, and aligned columns.
"""

import csv
import importlib
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, zip_longest
from typing import Any

import numpy as np
import polars as pl

from lmpick.errors import DataError
from lmpick.sources.failures import failing_as
from lmpick.sources.paths import File

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
BLOCK_BYTES = 4_000_000
_HELD_BYTES = 64_000_000
_PACKING = 5
_FIELDS_TO_A_BLOCK = 200  # wider rows get larger blocks, since each column has a fixed cost
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEEKABLE = re.compile(r"(?i)utf.?8|ascii|latin|iso.?8859|(?:cp|windows).?125")
_SAMPLE_BYTES = 200_000
_MOST_SAMPLES = 400
_LONGEST_CELL = 20_000_000
_ROWS_AROUND_CUT = 8


@dataclass(frozen=True)
class Dialect:
    sep: str
    padded: bool = False  # blanks stand between a separator and a quote
    aligned: bool = False  # any run of spaces and tabs is one separator
    decimal: str = "."

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        if self.aligned:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        blanks = self.padded or self.aligned
        return csv.reader(lines, delimiter=self.sep, skipinitialspace=blanks, strict=strict)

    def closed_row(self, lines: Iterable[str]) -> list[str] | None:
        """The first row, unless one of its quotes is not closed at the end of its field."""
        with suppress(csv.Error):
            return next(self.split(lines, strict=True), [])
        return None


@dataclass(frozen=True)
class TextSpan:
    """Whole rows of a text: those from byte `start` to `stop`, after `skip` lines."""

    content: File | bytes
    name: str
    encoding: str = "utf-8"
    dialect: Dialect = Dialect(",")
    skip: int = 0
    start: int = 0
    stop: int | None = None  # None: all of a text that can be read only from its beginning

    @property
    def packed(self) -> bool:
        return isinstance(self.content, File) and self.content.suffix in _COMPRESSIONS

    @property
    def size(self) -> int:
        """The bytes of the whole text; an estimate, if it is compressed."""
        size = len(self.content) if isinstance(self.content, bytes) else self.content.size
        return size * _PACKING if self.packed else size

    def with_encoding(self) -> "TextSpan":
        """chardet judges the first stretch that is not plain ASCII, which tells it nothing."""
        with self._bytes() as stream:
            samples = islice(iter(lambda: stream.read(_SAMPLE_BYTES), b""), _MOST_SAMPLES)
            if not (sample := next((s for s in samples if not s.isascii() or b"\0" in s), None)):
                return self
            sample += stream.read(100)  # the rest of a character that the stretch may end in
        import chardet

        found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise DataError(
                f"{self.name} is not text. Workbooks, Parquet and other formats are known by their "
                "extension; for text in a rare encoding, pass encoding= (--encoding)."
            )
        return replace(self, encoding=found["encoding"])

    def held_content(self) -> File | bytes:
        """A small file's bytes, so that the file may change or vanish while results live on."""
        if self.size > _HELD_BYTES:
            return self.content
        with self._bytes() as stream:
            return bytes(stream.read())

    def head(self, lines: int) -> str:
        with self._opened() as stream:
            return "".join(x.rstrip("\r\n") + "\n" for x in islice(self._lines(stream), lines))

    def first_rows(self, count: int) -> tuple[list[list[str]], list[int]]:
        """Rows until `count` have content, and the lines above each of them and the next."""
        rows, lines = [], [0]
        for cells, line in self.records():
            rows.append(cells)
            lines.append(line)
            if not (count := count - any(map(str.strip, cells))):
                break
        return rows, lines

    def records(self) -> Iterator[tuple[list[str], int]]:
        """Each row, with the lines up to its end."""
        with self._opened() as stream:
            yield from self._rows(self._lines(stream), 0)

    def cut(self, fields: int) -> list["TextSpan"]:
        """Spans of about two blocks. A cut amid lines that are all full rows is not in quotes."""
        if self.packed or not _SEEKABLE.match(self.encoding):
            return [self]
        cuts, size, step = [0], self.size, 2 * _block_bytes(fields)
        with self._bytes() as stream:
            above = b"".join(islice(stream, self.skip))
            if re.search(b"\r(?!\n)", above):
                return [self]
            for offset in range(len(above) + step, size - step // 2, step):
                stream.seek(offset)
                lines = list(islice(stream, 1 + 2 * _ROWS_AROUND_CUT))
                rows = [self.dialect.closed_row([self._decoded(line)]) for line in lines[1:]]
                at = offset + sum(map(len, lines[: 1 + _ROWS_AROUND_CUT]))
                if cuts[-1] < at < size and all(row and len(row) == fields for row in rows):
                    cuts.append(at)
        return [
            replace(self, start=start, stop=stop, skip=0 if start else self.skip)
            for start, stop in pairwise([*cuts, size])
        ]

    def grids(
        self, fields: int, places: Sequence[int], numbers: Collection[int]
    ) -> Iterator[pl.DataFrame]:
        """The cells at `places`, and each row's number of `fields`.

        The places in `numbers` come as doubles where the block allows it.
        """
        before = 0  # lines in earlier blocks, counted only if the text cannot be sought
        with self._opened() as stream:
            while block := self._block(stream, _block_bytes(fields)):
                plain = isinstance(block, bytes) and block.isascii()
                data = block if plain else self._decoded(block).encode()
                grid = self._full_rows(data, fields, places, numbers)
                if grid is None:
                    lines = io.StringIO(data.decode(), newline="").readlines()
                    rows, start = [], stream.tell() - len(block) if self.stop else None
                    for cells, line in self._rows(chain(lines, self._lines(stream)), before, start):
                        # A quoted nothing in a lone column is missing, even in the last line.
                        rows.append(["NA"] if fields == 1 and cells == [""] else cells)
                        if line >= len(lines):
                            break
                    grid = _grid(rows, places)
                before += 0 if self.stop else data.count(b"\n")
                yield grid

    def _full_rows(
        self, data: bytes, fields: int, places: Sequence[int], numbers: Collection[int]
    ) -> pl.DataFrame | None:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        dialect, quoted = self.dialect, b'"' in data
        if (
            dialect.aligned
            or dialect.padded
            or not dialect.sep.isascii()
            or (quoted and fields == 1)
        ):
            return None
        last_line = data[data.rfind(b"\n", 0, -1) + 1 :].decode()
        escapes = b"\\" in data and b'\\"' in data  # one byte is found a hundred times as fast
        if quoted and (escapes or dialect.closed_row([last_line]) is None):
            return None
        types = {str(at): pa.float64() if at in numbers else pa.string() for at in places}
        names = list(map(str, range(fields)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(delimiter=dialect.sep, ignore_empty_lines=fields > 1),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=["", "NA"],
                    decimal_point=dialect.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return self._full_rows(data, fields, places, ()) if numbers else None
        if quoted and len(table) != 1 + np.count_nonzero(np.frombuffer(data, "u1")[:-1] == 10):
            return None
        grid = pl.DataFrame(table)
        if numbers and all(table[str(at)].null_count for at in numbers):
            missing = pl.all_horizontal(pl.col(pl.Float64).is_null())
            if grid.select(
                missing.any()
            ).item():  # only the text tells a row of NA from an empty one
                return self._full_rows(data, fields, places, ())
        return grid.hstack([pl.Series("fields", np.full(len(table), fields))])

    def _rows(
        self, lines: Iterable[str], before: int, start: int | None = None
    ) -> Iterator[tuple[list[str], int]]:
        """Each row, with the lines taken so far. Stray quotes must never swallow rows."""
        taken: list[str] = []
        count, sep = 0, self.dialect.sep
        rows = self.dialect.split(_noting(lines, taken), strict=True)
        while True:
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error:
                if len(taken) > 1 or taken[0].count('"') % 2 or '\\"' in taken[0]:
                    raise self._quote_error(before + count + 1, start) from None
                cells = next(self.dialect.split(taken))  # as in: "Big" Jim
            # Two ditto marks make one valid cell of all the rows between them.
            if taken[1:] and len(cells) > 2 and all(x.count(sep) == len(cells) - 1 for x in taken):
                raise self._quote_error(before + count + 1, start)
            count += len(taken)
            taken.clear()
            yield cells, count

    def _quote_error(self, line: int, start: int | None) -> DataError:
        with self._bytes() as stream:
            line += self.skip if start is None else 0
            while start and (earlier := stream.read(min(BLOCK_BYTES, start - stream.tell()))):
                line += earlier.count(b"\n")
        return DataError(
            f"{self.name} has a quote in or near line {line} that is not closed at the end of its "
            'field. Close or remove it; a quote inside a quoted field is written twice (""), not '
            'as \\". In R, write the file with qmethod="double".'
        )

    def _block(self, stream: Any, size: int) -> Any:
        if self.stop and self.stop - stream.tell() < size * 3 // 2:
            return stream.read(self.stop - stream.tell())
        return stream.read(size) + stream.readline()

    def _lines(self, stream: Any) -> Iterator[str]:
        while not (self.stop and stream.tell() >= self.stop) and (line := stream.readline()):
            yield self._decoded(line)

    def _decoded(self, data: bytes | str) -> str:
        text = data if isinstance(data, str) else data.decode(self.encoding, "backslashreplace")
        return text.removeprefix("\ufeff")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._bytes() as stream:
            if self.stop:
                stream.seek(self.start)
            else:
                stream = io.TextIOWrapper(stream, self.encoding, "backslashreplace", newline="")
            for _ in islice(iter(stream.readline, ""), self.skip):
                pass
            yield stream

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        if isinstance(file := self.content, bytes):
            with failing_as(f"{self.name} cannot be read"):
                yield io.BytesIO(file)
            return
        module = importlib.import_module(_COMPRESSIONS.get(file.suffix, "io"))
        with file.reading(), module.open(file.path, "rb") as stream:
            yield stream


def _noting(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line.replace("\r\n", "\n")  # a level is the same whichever system saved it


def _block_bytes(fields: int) -> int:
    return BLOCK_BYTES * max(1, fields // _FIELDS_TO_A_BLOCK)


def _grid(rows: list[list[str]], places: Sequence[int]) -> pl.DataFrame:
    columns = list(
        islice(zip_longest(*rows, [""] * (max(places) + 1), fillvalue=""), max(places) + 1)
    )
    cells = [pl.Series(str(at), columns[at][:-1], pl.String) for at in places]
    return pl.DataFrame([*cells, pl.Series("fields", [len(row) or 1 for row in rows], pl.Int64)])
