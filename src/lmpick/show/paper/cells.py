"""A table whose every cell is already text."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from lmpick.show.document import RATIOS, Element, TableView, paragraph, table_cells
from lmpick.show.views.base import view

TITLES = {
    **{name: name.capitalize() for name in ("term", "estimate", "contrast", "model", "formula")},
    **{name: name.capitalize() for name in ("block", "deviance", "weight", "measure", "size")},
    **{name: name.capitalize() for name in ("apparent", "held out", "predictor", "terms", "full")},
    **{name: name.capitalize() for name in ("chosen", "frequency", "median", "conditional")},
    **{name: name.capitalize() for name in ("label", "fitted", "residual", "leverage")},
    **{name: name.upper() for name in ("f", "aic", "bic", "ebic", "rss", "gvif", "dffits")},
    **{name: name.replace("_", " ").capitalize() for name in RATIOS},
    "std_error": "SE",
    "conf_low": "Lower limit",
    "conf_high": "Upper limit",
    "lower": "2.5%",
    "upper": "97.5%",
    "df_residual": "Residual df",
    "sum_sq": "Sum of squares",
    "mean_sq": "Mean square",
    "partial_eta_squared": "Partial η²",
    "chi_sq": "χ²",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "delta_r_squared": "ΔR²",
    "delta": "Δ",
    "extract_aic": "AIC",
    "aicc": "AICc",
    "cp": "Cp",
    "gvif_scaled": "Scaled GVIF",
    "std_residual": "Standardised",
    "student_residual": "Studentised",
    "cooks_distance": "Cook's distance",
    "rmsd_ratio": "RMSD ratio",
    "relative_conditional_bias": "Relative bias",
}


@dataclass(frozen=True)
class PaperCell:
    text: str
    mark: str = ""  # stars or a dagger, to be raised
    numeric: bool = False  # a hyphen in it is a minus sign
    indented: bool = False


PaperRow = tuple[PaperCell, ...]


@dataclass(frozen=True)
class PaperLayout:
    header: PaperRow
    sections: tuple[tuple[PaperRow, ...], ...]  # a rule stands between them
    notes: tuple[str, ...]


def figure(text: str, mark: str = "") -> PaperCell:
    return PaperCell(text, mark, numeric=True)


def tabulated(table: TableView, notes: Iterable[str]) -> PaperLayout:
    """A table of results, with its numbers as they print. Its caption is the first note."""
    columns = [
        [PaperCell(text, numeric=table.is_numeric(column)) for text in texts]
        for column, texts in zip(table.frame, table_cells(table), strict=True)
    ]
    header = tuple(PaperCell(TITLES.get(name, name)) for name in table.frame.columns)
    caption = table.caption and f"{table.caption.removesuffix(':')}."
    rows = tuple(zip(*columns, strict=True))
    return PaperLayout(header, (rows,), tuple(filter(None, [caption, *notes])))


def frame_of(layout: PaperLayout, aligned: bool = False) -> pl.DataFrame:
    """If `aligned`, marks are padded so that figures line up, and a blank row parts sections."""
    blank = (PaperCell(""),) * len(layout.header)
    rows: list[PaperRow] = []
    for section in layout.sections:
        rows += [blank, *section] if aligned and rows else section
    columns: dict[str, list[str]] = {}
    for place, column in enumerate(zip(layout.header, *rows, strict=True)):
        room = max(len(cell.mark) for cell in column) if aligned and place else 0
        name, *texts = (
            ("  " if aligned and cell.indented else "") + cell.text + cell.mark.ljust(room)
            for cell in column
        )
        while name in columns:
            name += " "
        columns[name] = texts
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


@view.register
def paper_view(layout: PaperLayout) -> list[Element]:
    frame = frame_of(layout, aligned=True)
    return [TableView(frame, figures=tuple(frame.columns[1:])), paragraph(*layout.notes)]
