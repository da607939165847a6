"""The columns to explore. One that cannot be read is set aside, with its cause."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.values import Numbers, from_series
from lmpick.errors import DataError
from lmpick.limits import MAX_MAGNITUDE
from lmpick.passes.dataset import Dataset, check_column
from lmpick.sources.base import Table

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Readable:
    table: Table  # these columns, the weights and any that were asked for beside them
    names: tuple[str, ...]
    troubles: dict[str, str]


def chosen_names(dataset: Dataset, columns: Names) -> list[str]:
    """Those asked for, or else all that do not name the rows."""
    source = dataset.source
    if columns is None:
        aside = {dataset.label, source.row_names, *source.index_names}
        return [name for name in source.names if name not in aside]
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    for name in names:
        check_column(dataset.source, name, "columns")
    return names


def readable(dataset: Dataset, names: list[str], extra: Iterable[str] = ()) -> Readable:
    source, weights = dataset.source, list(filter(None, [dataset.options.weights]))

    def typed(names: list[str]) -> Table:
        return source.select(names, factors=dataset.factors.keys())

    if not names:
        raise DataError(f"There is no column of {source.name} left to describe.")
    # Asking for text reads no rows. With those troubles aside, one pass types all other columns.
    troubles = _troubles(names, lambda some: source.select(some, text=some))
    troubles |= _troubles([name for name in names if name not in troubles], typed)
    sound = [name for name in names if name not in troubles]
    if not sound:
        raise DataError(troubles[names[0]])
    table = typed([*sound, *weights, *extra])
    for name in weights:
        if table.columns[name].kind != "number" or name in dataset.factors:
            raise DataError(f"A weight must be a number, but {name} is not.")
    return Readable(table, tuple(sound), {n: troubles[n] for n in names if n in troubles})


def _troubles(names: list[str], select: Callable[[list[str]], Table]) -> dict[str, str]:
    try:
        select(names)
    except DataError:
        found: dict[str, str] = {}
        for name in names:
            try:
                select([name])
            except DataError as error:
                if str(error) in found.values():
                    raise error from None  # the fault is the file's, and no one column's
                found[name] = str(error)
        return found
    return {}


def numbers(column: pl.Series) -> Floats:
    """As a model sees them: NaN if missing, and days or seconds for a date."""
    value = from_series(column, None)
    assert isinstance(value, Numbers)
    return value.values


def weights_in(batch: pl.DataFrame, name: str | None) -> Floats | None:
    """A row without a weight has weight 0."""
    if name is None:
        return None
    weights = numbers(batch[name])
    if (wrong := (weights < 0) | (weights > MAX_MAGNITUDE)).any():
        raise DataError(
            f"The weight {name} is {weights[wrong][0]:g} in some rows, and a weight must be "
            "finite and not negative. Correct or remove those values."
        )
    return np.nan_to_num(weights)
