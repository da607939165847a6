"""SPSS, Stata and SAS files, with their value labels."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lmpick.errors import DataError, listing
from lmpick.sources.conversions import Provenance
from lmpick.sources.numbers import MEANS_MISSING
from lmpick.sources.options import ReadOptions, advised, option
from lmpick.sources.paths import File
from lmpick.sources.stores import MemoryStore
from lmpick.sources.values import as_text, without_missing_codes

STATS_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_LIKE_A_CODE = re.compile(r"-[0-9]+|9*[5-9]|9+[0-9]|66+|77+|88+")
# A label that gives an amount, or the end of a scale.
_IS_A_VALUE = re.compile(
    r"(?i)[0-9]|\b(?:or|and) (?:more|over|above|older|less|under|below)|top.?cod"
)


def read_stats_file(file: File, options: ReadOptions) -> MemoryStore:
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
        columns, notes = {}, {}
        for name in frame.columns:
            codes, own = without_missing_codes(frame[name], options), labels.get(name)
            if not own:
                columns[name] = codes
            elif _is_measurement(codes, own, name in scales):
                columns[name], notes[name] = _measurement(codes, own, options)
            else:
                columns[name] = _levels(codes, own)
    return MemoryStore.of(columns, Provenance(typed=True, column_notes=notes))


def _is_measurement(codes: pl.Series, labels: Mapping[Any, str], is_scale: bool) -> bool:
    """Whether the labels only annotate numbers. Those of missing values have no say."""
    present = codes.drop_nulls().unique()
    answers = [code for code in present if not MEANS_MISSING.search(labels.get(code, ""))]
    unlabelled = sum(code not in labels for code in answers)
    annotated = unlabelled > (0 if is_scale else len(answers) / 2)
    return codes.dtype != pl.String and (annotated or present.is_empty())


def _measurement(
    codes: pl.Series, labels: Mapping[Any, str], options: ReadOptions
) -> tuple[pl.Series, str]:
    """The numbers without the codes that stand for no answer, and a note on the labelled ones."""
    if not codes.dtype.is_numeric() or not codes.count():
        return codes, ""
    present = codes.drop_nulls().unique().sort().to_list()
    plain = [code for code in present if code not in labels]
    missing, doubtful = [], []
    for code in filter(labels.__contains__, present):
        outside = not plain[0] - 1 <= code <= plain[-1] + 1
        coded = code < 0 <= plain[0] or (outside and _LIKE_A_CODE.fullmatch(f"{code:.15g}"))
        if MEANS_MISSING.search(labels[code]) or (coded and not _IS_A_VALUE.search(labels[code])):
            missing.append(code)
        elif outside:
            doubtful.append(code)

    def named(some: list[float]) -> str:
        return listing(f"{code:.15g} ({labels[code]!r})" for code in some)

    notes = [f"has {named(missing)} read as missing."] if missing else []
    if doubtful:
        na = option("na", *options.na, *(f"{code:.15g}" for code in doubtful))
        kept = f"keeps {named(doubtful)} as numbers. If that is no measurement, pass {na}."
        notes.append(advised(kept))
    return codes.set(codes.is_in(missing).fill_null(False), None), " It ".join(notes)


def _levels(codes: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """In the order of their codes."""
    codes = codes.replace("", None) if codes.dtype == pl.String else codes
    present = codes.drop_nulls().unique().sort()
    written = dict(zip(present, as_text(present), strict=True))
    names = [labels.get(code) or text for code, text in written.items()]
    # Two codes with one label are still two levels.
    levels = [
        f"{name} ({text})" if names.count(name) > 1 else name
        for name, text in zip(names, written.values(), strict=True)
    ]
    return codes.replace_strict(present, levels, default=None, return_dtype=pl.Enum(levels))
