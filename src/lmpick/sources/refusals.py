"""The message for a column that has no safe reading, with the rows that cause it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from lmpick.errors import DataError, listing, rows_named
from lmpick.sources.census import tidy, traits
from lmpick.sources.conversions import Provenance, Trouble
from lmpick.sources.numbers import (
    MISSING_MARK,
    MISSING_WORDS,
    NEARLY_A_NUMBER,
    is_amount,
    looks_numeric,
)
from lmpick.sources.options import ReadOptions, advised, dropping
from lmpick.sources.stores import Store
from lmpick.sources.values import as_text

_ROWS_SHOWN = 5
_MOST_LABEL_ROWS, _ROWS_JUDGED = 6, 50
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+")

Labels = dict[str, dict[int, str]]  # for each column, its cells by their row


def leading_labels(store: Store, options: ReadOptions) -> Labels:
    """The words in the first rows, where those hold units or labels in place of values.

    A row is judged whole, so a level such as `rotary` may come first beside other numbers.
    """
    odd: Labels = {}
    values = [0] * _MOST_LABEL_ROWS
    for name, cells in _first_rows(store, options):
        filled = [cell for cell in cells if cell and cell.lower() not in MISSING_WORDS]
        tests = looks_numeric, is_amount, _DATE.match
        test = next((t for t in tests if 2 * sum(map(bool, map(t, filled))) >= len(filled)), None)
        for at, cell in enumerate(cells[:_MOST_LABEL_ROWS]):
            if not (test and cell and cell in filled) or MISSING_MARK.fullmatch(cell):
                continue
            if test(cell) or NEARLY_A_NUMBER.fullmatch(cell) or cell in cells[_MOST_LABEL_ROWS:]:
                values[at] += 1
            else:
                odd.setdefault(name, {})[at + 1] = cell
    for row, count in enumerate(values, 1):
        if count and count >= len({words[row] for words in odd.values() if row in words}):
            odd = {name: {r: w for r, w in words.items() if r < row} for name, words in odd.items()}
            return {name: words for name, words in odd.items() if words}
    return {}


def _first_rows(store: Store, options: ReadOptions) -> Iterator[tuple[str, list[str | None]]]:
    def usable(name: str) -> bool:
        with suppress(DataError):
            (dtype,) = store.dtypes([name])
            return dtype == pl.String or dtype.is_numeric() or dtype in (pl.Date, pl.Datetime)
        return False

    names = list(filter(usable, store.names))
    pieces = store.pieces(names, names, _ROWS_JUDGED)
    batch = next((batch for piece in pieces for batch in piece.batches()), [])
    for name, cells in zip(names, batch, strict=False):
        yield name, tidy(as_text(cells), options).to_list()


def label_refusal(
    name: str, labels: Labels, provenance: Provenance, options: ReadOptions
) -> DataError:
    rows = range(1, 1 + max(row for words in labels.values() for row in words))
    what, them = ("rows", "them") if rows[1:] else ("a row", "it")
    remedy = f"Remove {them} from the data, and convert the column to numbers."
    if provenance.read_with or not provenance.typed:
        options = provenance.read_with or options
        # These rows are counted without those that are already left out.
        left = (r for r in range(1, len(options.drop_rows) + len(rows) + 1))
        more = [row for row in left if row not in options.drop_rows][: len(rows)]
        remedy = advised(
            f"Leave {them} out with {dropping(more, options, provenance.passed_over)}."
        )
    shown = listing(repr(word[:40]) for word in dict.fromkeys(labels[name].values()))
    return DataError(
        f"Column '{name}' begins with {what} of units or labels: {shown} in "
        f"{rows_named(list(labels[name]))}. {remedy}"
    )


def refusal(
    name: str, trouble: Trouble, batches: Iterable[pl.Series], options: ReadOptions
) -> DataError:
    """Read on until the first rows in trouble are found, and name them."""
    found: dict[int, str] = {}
    options, offset = replace(options, units=trouble.units or options.units), 0
    for stored in batches:
        cells = tidy(stored, options)
        marked = traits(cells, options).with_columns(cells)
        absent = set(trouble.where.meta.root_names()) - set(marked.columns)
        marked = marked.with_columns(pl.lit(False).alias(trait) for trait in absent)
        hits = marked.with_row_index("row", offset + 1).filter(trouble.where)
        found.update(hits.select("row", "cell").head(_ROWS_SHOWN + 1).iter_rows())
        offset += len(cells)
        if len(found) > _ROWS_SHOWN:
            break
    rows = list(found)[:_ROWS_SHOWN]
    shown = list(dict.fromkeys(repr(found[row][:40]) for row in rows))[:3]
    more = len(found) > _ROWS_SHOWN
    where = f"rows {', '.join(map(str, rows))} and more" if more else rows_named(rows)
    message = f"Column '{name}' {trouble.cause} {listing(shown)} in {where}. "
    message += advised(trouble.remedy)
    if not trouble.is_quantity:
        message += f" To keep the values as levels, pass factors=[{name!r}] (--factor {name!r})."
    return DataError(message)
