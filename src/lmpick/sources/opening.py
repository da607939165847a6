"""The ways in: `open_source`, `read` and `scan`."""

import os
import sys
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from lmpick.errors import DataError, OptionError, listing
from lmpick.sources.base import STANDARD_INPUT, Source
from lmpick.sources.census import census
from lmpick.sources.conversions import TEXT, Conversion, Provenance, Trouble
from lmpick.sources.failures import check_not_stranded, failing_as
from lmpick.sources.formats.columnar import ARROW_SUFFIXES, ColumnarStore, open_columnar
from lmpick.sources.formats.frames import is_pandas, store_of
from lmpick.sources.formats.stats_files import STATS_READERS, read_stats_file
from lmpick.sources.formats.workbooks import WORKBOOK_SUFFIXES
from lmpick.sources.grids import GridStore, open_sheet, open_text
from lmpick.sources.kinds import decide
from lmpick.sources.names import ROW_NAMES
from lmpick.sources.options import ReadKeywords, ReadOptions, check_count, read_options
from lmpick.sources.paths import File, find_files, located
from lmpick.sources.several import SeveralStore
from lmpick.sources.stores import MemoryStore, Store
from lmpick.sources.typed import TypedSource
from lmpick.sources.values import values, without_missing_codes

PathLike = str | os.PathLike[str]

LARGEST_IN_MEMORY = 200_000_000  # bytes, as estimated from a file's shape or first rows
_TYPED = Provenance(typed=True)
_READ_FRAMES: dict[int, Provenance] = {}  # by a frame's id, as a frame has no place for notes


def open_source(data: Any, **options: Unpack[ReadKeywords]) -> Source:
    """Any input as a `Source`. Small files are read into memory, and large ones stream."""
    chosen = read_options(options)
    if isinstance(data, str | os.PathLike):
        return _open_path(data, chosen, LARGEST_IN_MEMORY)
    check_not_stranded()
    if isinstance(data, TypedSource) and chosen != ReadOptions():
        raise OptionError("Give reading options to lp.scan, which has already opened the file.")
    if hasattr(type(data), "row_names") and hasattr(type(data), "select"):
        return data  # type: ignore[no-any-return]
    return _open_frame(data, chosen)


def _open_frame(data: Any, options: ReadOptions) -> TypedSource:
    _check_no_layout(options, "a frame")
    store = store_of(data)
    store = replace(store, provenance=_READ_FRAMES.get(id(data), store.provenance))
    if store.names == store.provenance.index_names:
        raise DataError("The data frame has no columns.")
    index = data.index if is_pandas(data, "DataFrame") else None
    return TypedSource("the data frame", store, options, pandas_index=index)


def scan(
    path: PathLike, *, batch_rows: int | None = None, **options: Unpack[ReadKeywords]
) -> Source:
    """Open data to be read in batches, however large they are.

    Args:
        path: a file, a glob or a folder of Parquet.
        batch_rows: the most rows in a batch; by default, about a million cells.
        **options: those of `read`.

    Returns:
        A source that every verb takes as its data. Its `names` are those of the columns.

    Examples:
        >>> import lmpick as lp
        >>> cars = lp.scan("examples/mpg.csv", batch_rows=100)
        >>> lp.fit("hwy ~ displ", cars).stats.n
        234
    """
    check_count("batch_rows", batch_rows, least=1)
    return replace(_open_path(path, read_options(options), 0), batch_rows=batch_rows)


def read(path: Any, **options: Unpack[ReadKeywords]) -> pl.DataFrame:
    """Read data into a polars frame. What no option gives is decided from the file.

    Args:
        path: a file, a glob, a folder of Parquet, "-" for standard input, or a frame whose text
            needs an option.
        **options: any of these.

            - `sep`: the separator of fields: one character, "tab" or "space".
            - `encoding`: the text encoding.
            - `header`: False calls the columns V1, V2 and so on; True takes the first row as names.
            - `skip`: lines above the header.
            - `skip_footer`: rows below the data; 0 turns the checks for totals and footers off.
            - `drop_rows`: rows of data to leave out, counted from 1.
            - `sheet`: a workbook's sheet, by name or by its number from 1.
            - `na`: further spellings of a missing value, such as "?" or -99.
            - `keep_na`: columns in which the text NA is a level.
            - `decimal`: the decimal mark, "." or ",".
            - `thousands`: the mark between thousands.
            - `units`: text to take off numbers, such as "$" or "kg".
            - `dates`: the order in dates: "dmy", "mdy" or "ymd".
            - `rename_repeats`: call columns that share a name x_1, x_2 and so on.

    Returns:
        The file's columns as numbers, logicals, dates or text. One that cannot be read safely
        stays text, and is refused when a model uses it.

    Examples:
        >>> import lmpick as lp
        >>> cars = lp.read("examples/mpg.csv", drop_rows=[1, 2])
        >>> cars.height, cars.schema["displ"]
        (232, Float64)
    """
    chosen, is_path = read_options(options), isinstance(path, str | os.PathLike)
    source = _open_path(path, chosen, float("inf")) if is_path else _open_frame(path, chosen)
    source.check_rows()
    provenance, columns, notes, units = source.store.provenance, [], {}, {}
    for name in source.names:
        # A frame knows its label by the name alone.
        is_index = name == provenance.index and ROW_NAMES not in source.names
        cells, how = _column(source, name)
        notes[name] = how.note or provenance.column_notes.get(name, "")
        units[name] = how.units or provenance.units.get(name, ())
        columns.append(cells.alias(ROW_NAMES if is_index else name))
    frame = pl.DataFrame(columns)
    _READ_FRAMES[id(frame)] = Provenance(
        typed=True,
        index_names=provenance.index_names,
        notes=provenance.notes,
        column_notes=notes,
        passed_over=provenance.passed_over,
        read_with=None if provenance.typed else chosen,
        units=units,
    )
    weakref.finalize(frame, _READ_FRAMES.pop, id(frame))
    return frame


def _column(source: TypedSource, name: str) -> tuple[pl.Series, Conversion]:
    """A column that, in a frame, is understood or refused just as in its file."""
    options, typed = source.options, source.store.provenance.typed
    (dtype,) = source.store.dtypes([name])

    def whole(written: bool) -> pl.Series:
        return pl.concat(list(source.stored(name, written=written)) or [pl.Series(dtype=dtype)])

    stored = whole(name in (source.row_names, *options.keep_na))
    if dtype != pl.String and (typed or dtype != pl.Float64):
        return without_missing_codes(stored, options), TEXT
    how = source.decisions([name], text=[source.row_names or ""])[name]
    if isinstance(how, Trouble):
        text = values(stored, replace(TEXT, keeps_na=typed), options)
        again = decide(
            name, partial(census, text), partial(source.is_headed, name), _TYPED, ReadOptions()
        )
        if not isinstance(again, Trouble):
            raise source.refusal(name, how)  # the doubt comes from the file, and would be lost
        return text, TEXT
    found = values(stored, how, options)
    if how.kind == "number" and (found := found.fill_nan(None)).count() and (found % 1 == 0).all():
        integers = values(whole(True), TEXT, options).cast(pl.Int128, strict=False)
        if integers.count() == found.count():
            found = integers.cast(pl.Int64) if (found.abs() < 2**53).all() else integers
    found = found.dt.replace_time_zone("UTC") if how.zoned else found
    return found.cast(pl.Categorical) if how.like_numbers else found, how


def _open_path(path: PathLike, options: ReadOptions, largest: float) -> TypedSource:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"A path is needed here, not {type(path).__name__}.")
    check_not_stranded()
    files, notes = ([], ()) if (name := os.fsdecode(path)) == "-" else find_files(name)
    paths = tuple(file.path for file in files)
    if piped := not (files and paths[0].is_file()):  # a pipe is read once, so its rows are kept
        name = name if files else "standard input"
        with failing_as(f"{name} cannot be read"):
            content = paths[0].read_bytes() if files else sys.stdin.buffer.read()
        paths, files = (STANDARD_INPUT,) if not files and STANDARD_INPUT.is_file() else (), []
    stores = (
        [open_text(content, name, options)] if piped else [_open_file(f, options) for f in files]
    )
    if all(isinstance(store, GridStore) and not store.layout.has_rows for store in stores):
        raise DataError(f"{name} has column names but no rows of data.")

    def joined(stores: Sequence[Store]) -> Store:
        several = files[1:] or notes or any(file.keys for file in files)
        return SeveralStore(files, stores, notes) if several else stores[0]

    sizes = [store.size for store in stores]  # 0 for a format that is held in memory in any case
    in_memory = piped or not any(sizes) or sum(sizes) < largest
    store = joined([store.loaded() for store in stores] if in_memory else stores)
    on_disk = joined(stores) if all(sizes) and not piped else None
    origin = None if piped else (str(located(name).absolute()), tuple(files))
    source = TypedSource(name, store, options, paths, in_memory, on_disk=on_disk, origin=origin)
    if any(isinstance(store, GridStore) and store.layout.has_word_rows for store in stores):
        source.check_rows()  # now, or a formula would be blamed for lacking the wrong names
    return source


def _open_file(file: File, options: ReadOptions) -> GridStore | ColumnarStore | MemoryStore:
    if not file.size:
        raise DataError(f"{file.name} is empty.")
    if file.suffix in WORKBOOK_SUFFIXES:
        return open_sheet(file, options)
    if options.sheet is not None:
        raise OptionError(f"{file.name} is not a workbook, so sheet does not apply.")
    if not (file.is_parquet or file.suffix in (*ARROW_SUFFIXES, *STATS_READERS)):
        return open_text(file, file.name, options)
    _check_no_layout(options, file.name)
    if not file.is_parquet and file.suffix in STATS_READERS:
        return read_stats_file(file, options)
    return open_columnar(file)


def _check_no_layout(options: ReadOptions, name: str) -> None:
    unused = [name for name in ("skip", "skip_footer", "drop_rows") if getattr(options, name)]
    if unused := unused + (["header"] if options.header is False else []):
        raise OptionError(f"{listing(unused)} applies to text and workbooks, not to {name}.")
