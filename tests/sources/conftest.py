import csv
import datetime as dt
import io
from functools import cache

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.sources import open_source

FORMULA = "price ~ area + rooms + town + sold + garden"


@pytest.fixture(scope="session")
def houses():
    """A clean table with a column of each kind, and two missing values."""
    random, size = np.random.default_rng(7), 24
    area = np.round(random.normal(100, 20, size), 2)
    return pl.DataFrame(
        {
            "price": np.round(25 * area + random.normal(0, 300, size), 2),
            "area": [None if row in (3, 11) else value for row, value in enumerate(area.tolist())],
            "rooms": random.integers(1, 6, size),
            "town": ["Zürich", "New York", "Malmö, SE"] * (size // 3),
            "sold": [dt.date(2024, 1, 1) + dt.timedelta(13 * row) for row in range(size)],
            "garden": random.random(size) > 0.5,
        }
    )


@pytest.fixture
def rows(houses):
    """`houses` as rows of text, the header first, for a test to spoil."""
    return list(csv.reader(io.StringIO(houses.write_csv())))


@pytest.fixture
def write(tmp_path):
    """Write text, or rows of cells, to a file."""

    def write(content, name="data.csv", *, sep=",", encoding="utf-8", **dialect):
        if not isinstance(content, str):
            text = io.StringIO()
            csv.writer(text, delimiter=sep, **{"lineterminator": "\n", **dialect}).writerows(
                content
            )
            content = text.getvalue()
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding))
        return path

    return write


@pytest.fixture(scope="session")
def same_fit(houses):
    """Assert that some data give the fit of `houses`."""

    clean_fit = cache(lambda formula: lp.fit(formula, houses))

    def same_fit(data, formula=FORMULA):
        found, clean = lp.fit(formula, data), clean_fit(formula)
        assert found.stats.n == clean.stats.n
        ours, theirs = found.coefficients(), clean.coefficients()
        assert list(ours["term"]) == list(theirs["term"])
        np.testing.assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-10)

    return same_fit


@pytest.fixture(scope="session")
def typed():
    """All typed rows of some data, as one frame."""

    def typed(data, names=None, **how):
        source = open_source(data)
        parts = source.select(names or source.names, **how).parts
        return pl.concat(batch for part in parts for batch in part.batches())

    return typed


@pytest.fixture(scope="session")
def refusal(typed):
    """The message that a file is refused with, in memory, streamed and by way of `read` alike."""

    def refusal(path, **options):
        messages = set()
        for way in (open_source, lp.read, lambda path, **o: lp.scan(path, batch_rows=5, **o)):
            with pytest.raises(lp.LmpickError) as caught:
                typed(way(path, **options))
            messages.add(str(caught.value).replace("the data frame", str(path)))
        (message,) = messages
        return message

    return refusal


@pytest.fixture(scope="session")
def notes():
    """What reading says about all the columns of some data."""

    def notes(data):
        source = open_source(data)
        return " ".join(source.select(source.names).notes)

    return notes
