"""`lmpick report`."""

import atexit
import gc
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import lmpick as lp
from lmpick.cli.options import (
    Columns,
    ErrorFlags,
    FamilyFlags,
    File,
    Formula,
    Json,
    Reading,
    RowFlags,
)
from lmpick.cli.output import Output, emit
from lmpick.cli.parameters import Option, Section, flag, text
from lmpick.cli.searching import SearchFlags, uses_folds
from lmpick.errors import OptionError, listing
from lmpick.files import HTML, PICTURES, check_replaceable, replacing
from lmpick.show.document import Code, Heading, Paragraph, paragraph

EXAMPLES = """\b
Examples:
  lmpick report cars.csv "mpg ~ ." -o cars.html
  lmpick report cars.csv "mpg ~ ." --method stepwise --criterion aic -o cars.html
  lmpick report cars.csv "mpg ~ wt + hp" --no-search -o cars.html
  lmpick report cars.csv "mpg ~ ." --plot path -o path.svg
"""
LONGEST_EQUATION = 600  # characters; a longer one is left to the file
EVERYDAY = ["output", "no_search", "plot", "title", "include", "missing"]


@dataclass(frozen=True)
class BriefSearchFlags(SearchFlags):
    """A report repeats its search hundreds of times, and should still take under a minute."""

    time_limit: Annotated[
        str, Option(metavar="SECONDS", help="The first search's limit, or none.")
    ] = "10"


@dataclass(frozen=True)
class PictureFlags:
    terms: Annotated[
        list[str] | None, text("NAME", "A predictor to draw; repeatable."), Section("With --plot")
    ] = None
    by: Annotated[str | None, text("COLUMN", "Draw a line for each of its levels.")] = None
    no_by: Annotated[bool, flag("no-by", "Draw one line.")] = False
    no_points: Annotated[bool, flag("no-points", "Leave out the data points.")] = False
    average: Annotated[str | None, text("HOW", "How to weight levels: equal or rows.")] = None
    panel: Annotated[int | None, text("N", "Draw this panel alone.")] = None

    def keywords(self) -> dict[str, Any]:
        given = asdict(self) | {"by": False if self.no_by else self.by}
        given["points"] = False if self.no_points else None
        return {k: v for k, v in given.items() if v not in (None, []) and not k.startswith("no_")}


def command(
    file: File,
    formula: Formula,
    *,
    output: Annotated[
        str, Option("--output", "-o", metavar="PATH", help="The file to write.")
    ] = "report.html",
    no_search: Annotated[bool, flag("no-search", "Report the formula as it stands.")] = False,
    plot: Annotated[str | None, text("KIND", "Write this one picture: PNG, SVG or PDF.")] = None,
    title: Annotated[str | None, text("TEXT", "The report's or the picture's heading.")] = None,
    plane: Annotated[
        bool | None,
        Option("--plane/--no-plane", help="The 3-D plane; by default, for two predictors."),
    ] = None,
    resamples: Annotated[int, Option(metavar="N", help="How many to draw for stability.")] = 250,
    folds: Annotated[int | None, text("N", "The number of folds; by default 10.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The random seed.")] = 0,
    check_limit: Annotated[
        float, Option(metavar="SECONDS", help="The time limit of validation and stability.")
    ] = 20.0,
    search: BriefSearchFlags,
    drawing: PictureFlags,
    as_json: Json = False,
    family: FamilyFlags,
    rows: RowFlags,
    errors: ErrorFlags,
    columns: Columns,
    reading: Reading,
) -> None:
    """Choose a model, check it, and write it all up as one HTML file."""
    if search.method == "all":
        raise OptionError("A report is about one search. lmpick select --method all compares them.")
    given = [
        f"--{n.replace('_', '-')}"
        for n, v in asdict(search).items()
        if v != getattr(BriefSearchFlags, n)
    ]
    if no_search and given:
        raise OptionError(f"--no-search leaves nothing for {listing(given)} to do.")
    if plot is None and drawing.keywords():
        raise OptionError(f"Only --plot has a use for {listing(drawing.keywords())}.")
    source, suffix = reading.open(file), Path(output).suffix.lower()
    kind = HTML if plot in (None, "plane") else PICTURES.get(suffix, HTML)
    check_replaceable(output, source.files, kind)
    _check_format(suffix, plot)
    if source.in_memory:  # numba and matplotlib make many objects, and sweeping them takes 1 s
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    keywords = columns.keywords(source) | errors.keywords() | rows.keywords() | family.keywords()
    if uses_folds(search.keywords()):
        keywords |= {"folds": folds, "seed": seed}
    result = (
        lp.fit(formula, source, **keywords)
        if no_search
        else lp.select(formula, source, **search.keywords(), **keywords)
    )
    written = Output({"path": output, "formula": result.formula}, [paragraph(f"Wrote {output}.")])
    if plot is not None:
        picture = result.plot(plot, title=title, **drawing.keywords())
        with replacing(output, source.files, kind) as stream:
            if plot == "plane":
                stream.write(picture.to_html(include_plotlyjs=True).encode())
            else:
                picture.savefig(stream, format=suffix[1:])
        emit([written], as_json)
        return
    from lmpick.show.report import write  # matplotlib loads slowly

    line = shlex.join(["lmpick", *sys.argv[1:]])
    report = write(
        result.record,
        output,
        title=title,
        plane=plane,
        seed=seed,
        folds=folds,
        resamples=resamples,
        time_limit=check_limit,
        command=line,
    )
    headings = [element.text for element in report.answer if isinstance(element, Heading)]
    texts = [element.lines for element in report.answer if isinstance(element, Paragraph)]
    data = {
        "terms": result.terms,
        "equation": report.equation,
        "answer": dict(zip(headings, texts, strict=True)),
        "omitted": report.omitted,
    }
    lines = report.equation.splitlines() if len(report.equation) <= LONGEST_EQUATION else []
    emit([Output(data, [*report.answer, *map(Code, lines)]), written], as_json)


def _check_format(suffix: str, plot: str | None) -> None:
    if plot in (None, "plane") and suffix not in ("", ".html", ".htm"):
        what = "The plane" if plot else "A report"
        other = "" if plot or suffix not in PICTURES else " For one picture, add --plot KIND."
        raise OptionError(f"{what} is an HTML file, not {suffix}.{other}")
    if plot not in (None, "plane") and suffix not in PICTURES:
        raise OptionError("--plot needs an --output that ends in .png, .svg or .pdf.")
