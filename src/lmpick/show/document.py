"""What a result shows, apart from whether it goes to a terminal or a page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

DIGITS = 4
# A column that needs more of either is written number by number instead.
WIDEST_FIXED, MOST_DECIMALS = 11, 6
INTERVAL = ["conf_low", "conf_high"]
LIMITS = (INTERVAL, ("2.5%", "97.5%"))
RATIOS = ("ratio", "odds_ratio", "rate_ratio")
P_COLUMNS = {"p", "f_p"}
DECIMALS = {
    **dict.fromkeys(
        ["r", "r_squared", "adj_r_squared", "delta_r_squared", "partial_eta_squared"], 4
    ),
    **dict.fromkeys(["cp", "t", "z", "leverage", "weight"], 3),
    **dict.fromkeys(["aic", "bic", "extract_aic", "f", "chi_sq", "gvif", "gvif_scaled"], 2),
}
TITLES = {"r_squared": "R²", "adj_r_squared": "adj_R²", "delta_r_squared": "R²_change"}


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Sentences, each starting on its own line."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Code:
    """A formula or an equation."""

    text: str
    wraps: bool = True  # not if a program is to read it


@dataclass(frozen=True)
class TableView:
    frame: pl.DataFrame
    caption: str = ""
    null: str = ""  # what stands for an undefined value
    figures: tuple[str, ...] = ()  # text columns that hold numbers, already written out

    def is_numeric(self, column: pl.Series) -> bool:
        return column.dtype.is_numeric() or column.name in self.figures


Element = Heading | Paragraph | Code | TableView


def paragraph(*lines: str) -> Paragraph:
    return Paragraph(tuple(line for line in lines if line))


def number(value: float | None, digits: int = DIGITS) -> str:
    """At least `digits` significant digits, and no exponent unless the number is extreme."""
    if value is None or math.isnan(value):
        return "NA"
    if value == 0 or math.isinf(value):
        return f"{abs(value) if value == 0 else value:g}"
    if not 1e-4 <= abs(value) < 1e10:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{_decimals(value, digits)}f}"


def p_value(p: float | None) -> str:
    if p is None:
        return "NA"
    return "<2e-16" if p < 2e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}"


def filled(template: str, values: Mapping[str, Any], **texts: str) -> str:
    """A sentence whose braces name statistics, each written as a table would write it."""
    return template.format_map({name: figure(name, v) for name, v in values.items()} | texts)


def figure(name: str, value: Any) -> str:
    if isinstance(value, float) and name in DECIMALS:
        return f"{value:z.{DECIMALS[name]}f}"
    return f"{value:,}" if isinstance(value, int) else number(value)


def title(name: str) -> str:
    return TITLES.get(name, name)


def cells(column: pl.Series, null: str) -> list[str]:
    """A column as text. Numbers share their decimals where that is not too wide."""
    values = column.to_list()
    if column.dtype == pl.List:
        return [" + ".join(items or ["(none)"]) for items in values]
    if column.dtype == pl.Boolean:
        return ["*" if value else "" for value in values]
    if not column.dtype.is_float():
        return [null if value is None else str(value) for value in values]
    if column.name in P_COLUMNS:
        return [null if value is None else p_value(value) for value in values]
    sized = [value for value in values if value and math.isfinite(value)]
    needed = 0
    if not all(value.is_integer() for value in sized):
        # The smallest number may go one digit short, so that it does not widen all the others.
        sizes = sorted(map(abs, sized))
        needed = max(_decimals(sizes[0], DIGITS - 1), _decimals(sizes[len(sizes) // 2], DIGITS))
    decimals = DECIMALS.get(column.name, needed)
    fixed = [null if value is None else f"{value:.{decimals}f}" for value in values]
    if decimals <= MOST_DECIMALS and max(map(len, fixed), default=0) <= WIDEST_FIXED:
        return fixed
    return [null if value is None else number(value) for value in values]


def table_cells(table: TableView, *, paired: bool = False) -> list[list[str]]:
    """Each column as text. If `paired`, the two limits of an interval get the same decimals."""
    frame = table.frame
    texts = {column.name: cells(column, table.null) for column in frame}
    for low, high in LIMITS if paired else ():
        if all(name in texts and frame[name].dtype.is_float() for name in (low, high)):
            both = cells(pl.concat([frame[low], frame[high]]), table.null)
            for row, values in enumerate(frame[low, high].rows()):
                pair = both[row], both[row + len(frame)]
                texts[low][row], texts[high][row] = _alike(values, pair)
    if all(name in texts and frame[name].dtype.is_float() for name in INTERVAL):
        _part_narrow_intervals(frame, texts)
    return list(texts.values())


def _part_narrow_intervals(frame: pl.DataFrame, texts: dict[str, list[str]]) -> None:
    """Where the usual digits would blur an interval, as for a ratio near 1, its row gets more."""
    beside = frame.columns[frame.columns.index(INTERVAL[0]) - 1]
    names = [*INTERVAL, beside] if beside in RATIOS else INTERVAL
    for row, (low, high) in enumerate(frame[INTERVAL].rows()):
        if low is None or high is None or not 10.0**-MOST_DECIMALS < high - low < 1:
            continue
        shown, needed = [texts[name][row] for name in INTERVAL], _decimals(high - low, 2)
        if all("e" not in text for text in shown) and any(
            len(text.partition(".")[2]) < needed for text in shown
        ):
            for name in names:
                texts[name][row] = f"{frame[name][row]:.{needed}f}"


def _alike(values: tuple[float | None, ...], texts: tuple[str, str]) -> tuple[str, ...]:
    known = [value for value in values if value is not None and math.isfinite(value)]
    if len(known) < len(values) or all("e" in text for text in texts) or "e+" in "".join(texts):
        return texts
    sized = [(abs(v), text) for v, text in zip(known, texts, strict=True) if "e" not in text]
    decimals = len(max(sized)[1].partition(".")[2])
    return tuple(f"{value:.{decimals}f}" for value in known)


def _decimals(value: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(value))))
