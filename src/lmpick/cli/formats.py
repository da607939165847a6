"""Writing batches of predictions in the format that a file's name says."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from lmpick.cli.output import plain
from lmpick.errors import OptionError, listing

Frames = Iterator[pl.DataFrame]  # at least one, which may have no rows
Writer = Callable[[Frames, BinaryIO], None]

FORMULA_START = r"^([=+\-@\t\r])"  # a spreadsheet would run a cell that starts so
NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"  # unless it is only a number


def _delimited(separator: str, frames: Frames, stream: BinaryIO) -> None:
    text = pl.col(pl.String)
    marked = text.str.replace(FORMULA_START, "'${1}")
    for number, frame in enumerate(frames):
        inert = frame.with_columns(pl.when(text.str.contains(NUMBER)).then(text).otherwise(marked))
        stream.write(inert.write_csv(include_header=not number, separator=separator).encode())


def _json(frames: Frames, stream: BinaryIO) -> None:
    stream.write(b'{"predictions": [')
    for number, frame in enumerate(frames):
        if number:
            stream.write(b", ")
        stream.write(json.dumps(plain(frame))[1:-1].encode())
    stream.write(b"]}\n")


def _json_lines(frames: Frames, stream: BinaryIO) -> None:
    for frame in frames:
        infinite = frame.select(pl.any_horizontal(pl.col(pl.Float64).is_infinite())).to_series()
        if infinite.any():  # polars would write null, as for a row without a prediction
            stream.write("".join(f"{json.dumps(row)}\n" for row in plain(frame)).encode())
        else:
            stream.write(frame.write_ndjson().encode())


def _columnar(frames: Frames, stream: BinaryIO, *, as_parquet: bool) -> None:
    from pyarrow import ipc, parquet

    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first = next(tables)
    opener = partial(parquet.ParquetWriter, compression="zstd") if as_parquet else ipc.new_file
    with opener(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _compressed(opener: Callable[..., Any], write: Writer, frames: Frames, raw: BinaryIO) -> None:
    with opener(raw, "wb") as stream:
        write(frames, stream)


TEXT: dict[str, Writer] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".json": _json,
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
}
COLUMNAR: dict[str, Writer] = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], partial(_columnar, as_parquet=True)),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], partial(_columnar, as_parquet=False)),
}
COMPRESSORS: dict[str, Callable[..., Any]] = {
    # Without a name of its own, gzip would record that of the draft.
    ".gz": lambda raw, mode: gzip.GzipFile("", mode, fileobj=raw),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def writer_for(name: str | None, as_json: bool) -> Writer:
    """A name that says no format, like standard output, gets CSV or, on request, JSON."""
    path = Path((name or "").lower())
    compressor = COMPRESSORS.get(path.suffix)
    suffix = Path(path.stem).suffix if compressor else path.suffix
    if suffix in ("", ".txt"):
        suffix = ".json" if as_json else ".csv"
    write = (TEXT if compressor else TEXT | COLUMNAR).get(suffix)
    if write is None:
        raise OptionError(
            f"lmpick does not write the format of {name}. It writes "
            f"{listing([*TEXT, *COLUMNAR], 20)}, and text compressed as {listing(COMPRESSORS)}."
        )
    if as_json and write not in (_json, _json_lines):
        raise OptionError(f"--json contradicts the name {name}. Drop it, or end the name in .json.")
    return partial(_compressed, compressor, write) if compressor else write
