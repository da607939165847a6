"""SPSS, Stata and SAS files, with their value labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lmpick.errors import DataError
from lmpick.sources.options import ReadOptions
from lmpick.sources.paths import File
from lmpick.sources.values import as_text, without_missing_codes

STATS_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_stats_file(file: File, options: ReadOptions) -> dict[str, pl.Series]:
    try:
        import pyreadstat
    except ImportError:
        raise DataError(
            f"Reading {file.name} needs an extra: pip install 'lmpick[stats-files]'."
        ) from None
    read, arguments = getattr(pyreadstat, STATS_READERS[file.suffix]), {"output_format": "polars"}
    if options.encoding:
        arguments["encoding"] = options.encoding
    with file.reading():
        frame, meta = read(str(file.path), **arguments)
        # As times of day, durations would wrap at 24 hours. Stata's are moments in any case.
        if file.suffix != ".dta" and (times := frame.select(pl.col(pl.Time)).columns):
            seconds = read(str(file.path), disable_datetime_conversion=True, **arguments)[0]
            frame = frame.with_columns(
                (seconds.select(times) * 1e6).select(pl.all().round().cast(pl.Duration("us")))
            )
        labels = dict(meta.variable_value_labels)
        catalogs = (file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat"))
        if file.suffix == ".sas7bdat" and (catalog := next(filter(Path.exists, catalogs), None)):
            formats = pyreadstat.read_sas7bcat(str(catalog), **arguments)[1].value_labels
            labels |= {n: formats[f] for n, f in meta.variable_to_label.items() if f in formats}
        scales = {name for name, level in meta.variable_measure.items() if level == "scale"}
        return {
            name: _labelled(
                without_missing_codes(frame[name], options), labels.get(name), name in scales
            )
            for name in frame.columns
        }


def _labelled(codes: pl.Series, labels: Mapping[Any, str] | None, is_scale: bool) -> pl.Series:
    """Levels in the order of their codes, unless the labels only annotate a measurement."""
    if not labels:
        return codes
    is_text = codes.dtype == pl.String
    codes = codes.replace("", None) if is_text else codes
    present = codes.drop_nulls().unique().sort()
    written = dict(zip(present, as_text(present), strict=True))
    unlabelled = written.keys() - labels.keys()
    annotated = len(unlabelled) > (0 if is_scale else len(written) / 2)
    if not is_text and (annotated or not written):
        return codes
    names = [labels.get(code) or text for code, text in written.items()]
    # Two codes with one label are still two levels.
    levels = [
        f"{name} ({text})" if names.count(name) > 1 else name
        for name, text in zip(names, written.values(), strict=True)
    ]
    return codes.replace_strict(present, levels, default=None, return_dtype=pl.Enum(levels))
