import numpy as np
import polars as pl
import pytest
from reports import sections

from lmpick.show.report import svg


@pytest.fixture(scope="session")
def data():
    random, n = np.random.default_rng(7), 60
    a, b, c = random.uniform(1, 9, n), random.normal(size=n), random.normal(size=n)
    g = random.choice(["p", "q", "r"], n)
    y = 2 * np.log(a) + b + 1.5 * (g == "q") + random.normal(scale=0.5, size=n)
    y[11] += 4
    names = [f"row-{number}" for number in range(n)]
    return pl.DataFrame(
        {
            "y": y,
            "a": a,
            "b": b + 0.1 * a,
            "c": c,
            "g": g,
            "w": random.uniform(0.5, 3, n),
            "id": names,
        }
    )


@pytest.fixture(scope="session")
def marked_up(data):
    """The same rows, with names that some renderer would take for markup."""
    return data.select(
        pl.col("y").alias("a'b"),
        pl.col("a").alias("$x$"),
        pl.col("b").alias("<b>"),
        pl.col("g").replace({"p": "_x", "q": r"$\frac$", "r": "[red]"}).alias("_g"),
        ("</script>" + pl.col("id")).alias("id"),
    )


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is most of a report's time, and the tests in a browser cover it."""
    monkeypatch.setattr(svg, "panels", lambda chart, name: [])


@pytest.fixture
def report(tmp_path, undrawn):
    def write(result, **options):
        return sections(result.report(tmp_path / "report.html", **{"resamples": 10} | options))

    return write
