"""`lmpick describe`."""

from dataclasses import replace
from typing import Annotated, Any

import lmpick as lp
from lmpick.cli.options import Columns, File, Json, Level, Reading
from lmpick.cli.output import Output, emit
from lmpick.cli.paper import Style, check_style, print_tables
from lmpick.cli.parameters import Argument, flag, text
from lmpick.design.functions import made_factors
from lmpick.explore.correlation import PairCorrelations, correlate
from lmpick.explore.description import ColumnSummaries
from lmpick.formula.syntax import Name, names_in
from lmpick.passes.dataset import Dataset
from lmpick.show.document import paragraph
from lmpick.show.views import view
from lmpick.sources import Source

EXAMPLES = """\b
Examples:
  lmpick describe cars.csv
  lmpick describe cars.csv --target mpg
  lmpick describe cars.csv --by am --table latex
  lmpick describe cars.csv --correlations --factor cyl
  lmpick describe "trips/*.parquet" "fare ~ distance + factor(zone)" --json
"""
EVERYDAY = ["by", "target", "correlations", "table"]


def command(
    file: File,
    formula: Annotated[
        str | None, Argument(help="Describe only its columns; its response is the target.")
    ] = None,
    *,
    by: Annotated[str | None, text("COLUMN", "Describe its groups side by side.")] = None,
    table: Style = None,
    target: Annotated[str | None, text("COLUMN", "Test each column's correlation with it.")] = None,
    correlations: Annotated[bool, flag("correlations", "Correlate every pair of columns.")] = False,
    level: Level = 0.95,
    as_json: Json = False,
    columns: Columns,
    reading: Reading,
) -> None:
    """Summarise each column, count the missing values, and find correlations."""
    check_style(table, as_json or correlations or target is not None)
    source = reading.open(file)
    keywords, names, response, notes = columns.keywords(source), None, None, list[str]()
    if formula is not None:
        keywords, names, response, notes = _of_formula(formula, source, keywords)
    described = lp.describe(source, by=by, columns=names, **keywords)
    if table is not None:
        print_tables([described.table()], table)
        return
    description = described.record
    dataset = description.dataset
    sections = [Output(_summary(description), view(description))]
    # A response is a target only by default, so it must not fail where there is nothing to test.
    measured = {*description.numeric["name"], *description.dates["name"]}
    if target is None and response in measured and len(measured - {dataset.options.weights}) > 1:
        target = response
    if target is not None:
        found = correlate(dataset, target, level, names)
        sections.append(Output({"target": target, "tests": found.table}, _view(found, description)))
    if correlations:
        found = correlate(dataset, None, level, names)
        matrix = {"columns": found.matrix.columns, "values": found.matrix.rows()}
        data = {"pairs": found.table, "collinear": found.collinear, "matrix": matrix}
        sections.append(Output(data, _view(found, description)))
    emit([*sections, Output({"notes": notes}, [paragraph(*notes)])], as_json)


def _summary(description: ColumnSummaries) -> dict[str, Any]:
    tables = ("numeric", "dates", "categorical", "gaps", "sizes")
    return {
        **{name: getattr(description, name) for name in ("n_rows", "n_complete", "troubles")},
        **{name: description.stacked(name) for name in tables},
    }


def _view(found: PairCorrelations, description: ColumnSummaries) -> list[Any]:
    """Without the troubles that the description has already named."""
    causes = tuple(description.troubles.values())
    return view(replace(found, notes=tuple(n for n in found.notes if not n.endswith(causes))))


def _of_formula(
    formula: str, source: Source, keywords: dict[str, Any]
) -> tuple[dict[str, Any], list[str], str | None, list[str]]:
    """The options, columns, target and notes that a formula stands for."""
    dataset, model = Dataset.of(source, **keywords).expand(formula)
    names = [name for node in model.nodes for name in names_in(node) if name in source.names]
    factors = dict.fromkeys(made_factors(model.nodes) & set(names), ()) | keywords["factors"]
    inputs = names_in(model.response)
    computed = any(not (isinstance(node, Name) or made_factors([node])) for node in model.nodes)
    notes = (
        ["Columns are described as stored, before the formula's arithmetic."] if computed else []
    )
    response = next(iter(inputs)) if len(inputs) == 1 else None
    return keywords | {"factors": factors}, names, response, [*dataset.notes, *notes]
