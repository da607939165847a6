"""`lmpick predict`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import polars as pl

import lmpick as lp
from lmpick.cli.options import File, Json, Level, Reading
from lmpick.cli.output import plain
from lmpick.cli.parameters import Argument, text
from lmpick.errors import OptionError, suggestion
from lmpick.files import replacing
from lmpick.model.predict import COLUMNS
from lmpick.sources import Source

EXAMPLES = """\b
Examples:
  lmpick fit cars.csv "mpg ~ wt + hp" --save model.json
  lmpick predict model.json new_cars.csv
  lmpick predict model.json "new/*.parquet" --label id -o predictions.csv
"""
FORMULA_START = r"^([=+\-@\t\r])"  # a spreadsheet would run a cell that starts so


def command(
    model: Annotated[str, Argument(help="A model saved by --save or Fit.save.")],
    file: File,
    *,
    output: Annotated[str | None, text("PATH", "Write to this file.", "--output", "-o")] = None,
    level: Level = 0.95,
    label: Annotated[str | None, text("COLUMN", "A column to copy to the output.")] = None,
    weights: Annotated[str | None, text("COLUMN", "The new rows' weights; by default 1.")] = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Predict each row of a file from a saved model, as CSV."""
    fit, source = lp.load(model), reading.open(file)
    frames = fit.predict_batches(source, level, weights=weights)
    if label is not None:
        frames = _labelled(frames, source, label)
    # Most mistakes show in the first batch, before anything is written.
    frames = chain([next(frames, pl.DataFrame(schema=COLUMNS))], frames)
    inputs = [Path(os.path.expanduser(model)), *source.files]
    with (
        replacing(output, inputs, table=True)
        if output
        else nullcontext(sys.stdout.buffer) as stream
    ):
        (_write_json if as_json else _write_csv)(frames, stream)


def _labelled(frames: Iterator[pl.DataFrame], source: Source, label: str) -> Iterator[pl.DataFrame]:
    if label not in source.names:
        raise OptionError(
            f"There is no column '{label}' to label by. {suggestion(label, source.names)}"
        )
    parts = source.select([label], text=[label]).parts
    batches = (batch.to_series() for part in parts for batch in part.batches())
    held = pl.Series("label", dtype=pl.String)
    for frame in frames:
        while len(held) < len(frame):
            held = pl.concat([held, next(batches).alias("label")])
        yield frame.select(held.head(len(frame)), pl.all())
        held = held.slice(len(frame))


def _write_csv(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    for number, frame in enumerate(frames):
        inert = frame.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'${1}"))
        stream.write(inert.write_csv(include_header=not number).encode())


def _write_json(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    stream.write(b'{"predictions": [')
    for number, frame in enumerate(frames):
        stream.write(b", " * bool(number) + json.dumps(plain(frame))[1:-1].encode())
    stream.write(b"]}\n")
