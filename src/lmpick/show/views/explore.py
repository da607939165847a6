"""Views of a description and of correlations."""

from typing import Any

import polars as pl

from lmpick.errors import counted, listing
from lmpick.explore.correlation import COLLINEAR, PairCorrelations
from lmpick.explore.description import CENTRES, ColumnSummaries
from lmpick.show.document import DIGITS, Element, TableView, number, paragraph
from lmpick.show.paper.cells import paper_view
from lmpick.show.paper.description import description_layout
from lmpick.show.views.base import view

LEVELS_SHOWN = 5
LONGEST_LEVEL = 24  # characters
PREDICTORS_SHOWN, PAIRS_SHOWN = 40, 15
LIMITS = ("conf_low", "conf_high")


def column_tables(description: ColumnSummaries) -> list[TableView]:
    tables = [
        TableView(_numbers(description.numeric), "Numbers:", figures=(*CENTRES, "sd")),
        TableView(_dates(description.dates), "Dates:"),
        TableView(_levels(description.categorical), "Levels:"),
    ]
    return [table for table in tables if len(table.frame)]


@view.register
def description_view(description: ColumnSummaries) -> list[Element]:
    numeric, levelled, dates = description.numeric, description.categorical, description.dates
    rows, weights = description.n_rows, description.dataset.options.weights
    width = len(numeric) + len(levelled) + len(dates)
    complete = "all" if description.n_complete == rows else f"{description.n_complete:,}"
    gaps = TableView(description.gaps, "Missing values, and the rows regained without each column:")
    named = {
        "The same in every row that has a value": (
            (
                [
                    *numeric.filter(pl.col("min") == pl.col("max"))["name"],
                    *dates.filter(pl.col("min") == pl.col("max"))["name"],
                    *levelled.filter(levels=1)["name"],
                ]
            )
            if rows > 1
            else []
        ),
        "With infinite values": numeric.filter(
            pl.any_horizontal(pl.col("min", "max").is_infinite())
        )["name"].to_list(),
        "Different in every row, as a label is": levelled.filter(
            pl.col("levels") == pl.col("n"), 2 * pl.col("n") > max(rows, 2), ~pl.col("estimated")
        )["name"].to_list(),
    }
    return [
        paragraph(
            f"{counted(rows, 'row')}, {complete} complete, in {counted(width, 'column')}.",
            (f"Means and standard deviations are weighted by {weights}." if weights else ""),
        ),
        *(
            paper_view(description_layout(description))
            if description.by is not None
            else [*column_tables(description), *[gaps] * bool(len(gaps.frame))]
        ),
        paragraph(
            *(f"{what}: {listing(names, 10)}." for what, names in named.items() if names),
            *description.notes,
            *(f"Not described: {cause}" for cause in description.troubles.values()),
        ),
    ]


def _numbers(numeric: pl.DataFrame) -> pl.DataFrame:
    """Each line has its own unit, so its own digits: enough to tell its quartiles apart."""
    lines = []
    for row in numeric.iter_rows(named=True):
        distinct = {row[name] for name in CENTRES[:5]}
        digits = next(
            (
                d
                for d in range(DIGITS, 15)
                if len({number(v, d) for v in distinct}) == len(distinct)
            ),
            15,
        )
        texts = {name: _trimmed(row[name], digits) for name in CENTRES}
        lines.append(row | texts | {"sd": _trimmed(row["sd"], DIGITS)})
    return pl.DataFrame(lines)


def _trimmed(value: float | None, digits: int) -> str:
    text = number(value, digits + (1000 <= abs(value or 0) < 10_000))  # a median year of 2003.5
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _dates(dates: pl.DataFrame) -> pl.DataFrame:
    def spelt(row: dict[str, Any]) -> dict[str, Any]:
        timed = any(end and end.time() != end.min.time() for end in (row["min"], row["max"]))
        form = "%Y-%m-%d %H:%M:%S" if timed else "%Y-%m-%d"
        return row | {name: row[name].strftime(form) if row[name] else "NA" for name in CENTRES}

    return pl.DataFrame([spelt(row) for row in dates.iter_rows(named=True)])


def _levels(levelled: pl.DataFrame) -> pl.DataFrame:
    lines = [
        {name: row[name] for name in ("name", "levels", "n", "missing")} | {"counts": _counts(row)}
        for row in levelled.iter_rows(named=True)
    ]
    return pl.DataFrame(lines)


def _counts(row: dict[str, Any]) -> str:
    if row["counts"] is None:
        return "too many to count" + ("; levels is an estimate" if row["estimated"] else "")
    counts = list(row["counts"].items())
    if len(counts) > LEVELS_SHOWN:
        counts.sort(key=lambda pair: -pair[1])
    texts = (
        f"{level if len(level) <= LONGEST_LEVEL else level[: LONGEST_LEVEL - 3] + '...'} ({n:,})"
        for level, n in counts[:LEVELS_SHOWN]
    )
    return listing(texts, LEVELS_SHOWN, len(counts))


@view.register
def correlations_view(found: PairCorrelations) -> list[Element]:
    tests, weights, collinear = found.strongest, found.dataset.options.weights, found.collinear
    kind = f"Correlations{f' weighted by {weights}' if weights else ''}"
    order = f"strongest first, with {100 * found.level:g}% intervals:"
    if found.target is None:
        shown = tests.head(PAIRS_SHOWN).select(
            pl.col("against").alias("column"),
            pl.col("predictor").alias("with"),
            "r",
            "p",
            *LIMITS,
            "n",
        )
        caption, noun = f"{kind} of pairs of columns, {order}", "pair"
        pairs = (f"{a} with {b}" for a, b in collinear.head(5)["against", "predictor"].iter_rows())
        verdict = (
            f"Most collinear (|r| of {COLLINEAR} or more): {listing(pairs, 5, len(collinear))}."
            if len(collinear)
            else f"No pair is clearly collinear (|r| of {COLLINEAR} or more)."
        )
    else:
        shown = tests.head(PREDICTORS_SHOWN).select("predictor", "r", "t", "p", *LIMITS, "n")
        caption, noun, verdict = f"{kind} with {found.target}, {order}", "predictor", ""
    limits = (pl.Series(n, ["NA" if v is None else f"{v:.4f}" for v in shown[n]]) for n in LIMITS)
    return [
        TableView(shown.with_columns(limits), caption, "NA", figures=LIMITS),
        paragraph(
            (
                f"These are {len(shown)} of the {counted(len(tests), noun)} in the table."
                if len(shown) < len(tests)
                else ""
            ),
            verdict,
            (
                "Each pair uses the n rows that have both values."
                if tests["n"].n_unique() > 1
                else ""
            ),
            (
                "r is NA where a column does not vary on the rows that the pair shares."
                if shown["r"].has_nulls()
                else ""
            ),
            *found.notes,
        ),
    ]
