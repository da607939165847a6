"""`lmpick predict`."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import polars as pl

import lmpick as lp
from lmpick.cli.formats import writer_for
from lmpick.cli.options import File, Json, Level, Reading
from lmpick.cli.output import standard_output
from lmpick.cli.parameters import Argument, text
from lmpick.errors import OptionError, suggestion
from lmpick.files import TABLE, check_replaceable, replacing
from lmpick.model.predict import Predictor
from lmpick.sources import Source

EXAMPLES = """\b
Examples:
  lmpick fit cars.csv "mpg ~ wt + hp" --save model.json
  lmpick predict model.json new_cars.csv
  lmpick predict model.json new_cars.csv --scale response --unseen average
  lmpick predict model.json "new/*.parquet" --label id -o predictions.parquet
"""
EVERYDAY = ["output", "label", "scale", "unseen"]


def command(
    model: Annotated[str, Argument(help="A model saved by --save or Fit.save.")],
    file: File,
    *,
    output: Annotated[
        str | None,
        text("PATH", "A file: .csv, .tsv, .json, .parquet, .arrow, ...", "--output", "-o"),
    ] = None,
    level: Level = 0.95,
    label: Annotated[str | None, text("COLUMN", "A column to copy to the output.")] = None,
    weights: Annotated[str | None, text("COLUMN", "The new rows' weights; by default 1.")] = None,
    unseen: Annotated[
        str | None, text("RULE", "For a level that the fit did not see: error, null or average.")
    ] = None,
    scale: Annotated[
        str, text("SCALE", "model, or response to undo a log, sqrt or scale of the response.")
    ] = "model",
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Predict each row of a file from a saved model, as CSV unless -o names another format."""
    write = writer_for(output, as_json)
    fit, source = lp.load(model), reading.open(file)
    inputs = [Path(os.path.expanduser(model)), *source.files]
    if output:
        check_replaceable(output, inputs, TABLE)
    frames = fit.predict_batches(source, level, weights=weights, unseen=unseen, scale=scale)
    schema: dict[str, pl.DataType] = dict.fromkeys(Predictor(fit.record).columns, pl.Float64())
    if label is not None:
        frames, schema = _labelled(frames, source, label), {"label": pl.String(), **schema}
    # Most mistakes show in the first batch, before anything is written.
    frames = chain([next(frames, pl.DataFrame(schema=schema))], frames)
    if output:
        with replacing(output, inputs, TABLE) as stream:
            write(frames, stream)
    else:
        with standard_output() as out:
            write(frames, out.buffer)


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
