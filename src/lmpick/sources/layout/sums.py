"""Whether a row of numbers is the sum or the mean of other rows, and not by chance."""

import math
import re

import numpy as np

from lmpick.arrays import Bools, Floats

_ROUNDING = 1e-4
_LARGEST = 1e90  # whose squares can still be summed
_GROUPS_JUDGED = 200
_CHAIN_ROWS, _CHAIN_COLUMNS = 2_000, 12  # searched for each subtotal that has no label
_WORDS = (
    r"(?:(?:grand|sub|sous|column|zwischen|gesamt)[ -]?)?(?:totals?|totale|totaal|sums?|summe"
    r"|gesamt|insgesamt|ergebnis|somme|suma|mean|average|avg|median|mittelwert|durchschnitt"
    r"|moyenne)"
)
_LABEL = r"(?i)^\s*(?:{})\s*(?:[:.]|\(.*\)|\s[0-9]{{4}})?\s*$"
TOTAL = re.compile(_LABEL.format(_WORDS))
# The further words are also ordinary values, so one of them alone proves nothing.
SUMMARY = re.compile(_LABEL.format(_WORDS + "|overall|all|count|std|sd|min|max"))
SUBTOTAL = re.compile(rf"(?i)^\s*{_WORDS}(?:$|[ :])|[ -]{_WORDS}[ :)]*$")


def sums_of(numbers: Floats) -> Floats:
    """Each column's count, sum and sum of squares, which add and subtract between runs of rows."""
    counts = np.full(numbers.shape[1], len(numbers))
    if not ((squares := np.einsum("ij,ij->j", numbers, numbers)) < _LARGEST**2).all():
        counts = (usable := abs(numbers) < _LARGEST).sum(0)
        numbers = np.where(usable, numbers, 0)
        squares = np.einsum("ij,ij->j", numbers, numbers)
    return np.array([counts, numbers.sum(0), squares])


def are_sums(row: Floats, others: Floats) -> bool:
    """Small counts add up by chance, so a sum must stand well above what it is the sum of."""
    compared = np.isfinite(row) & (others[0] >= 4)
    equal = compared & _near(row, others[1])
    heights = abs(row[equal]) / np.sqrt(np.maximum(others[2, equal], 1e-300))
    return bool(heights.max(initial=0) > (1.25 if equal.sum() * 2 > max(compared.sum(), 2) else 2))


def chance_of_mean(written: str, numbers: Floats, above: Floats) -> float:
    """How often the last of `numbers` would be the mean above; infinite if it is not."""
    value, decimals = float(numbers[-1]), re.search(r"[.,]([0-9]+)\D*$", written)
    rounding = max(0.5 * 10.0 ** -len(decimals[1] if decimals else ""), 1e-9 * abs(value))
    if above[0] < 4 or abs(value - above[1] / above[0]) > rounding * 1.001:
        return math.inf
    near = numbers[:-1][np.isfinite(numbers[:-1])]
    if len(set(near)) * 2 <= len(near) or not len(near):
        return 1  # a design has few settings, and its centre is their mean on purpose
    return rounding / max(2 * float(np.median(abs(near - value))), rounding)


def subtotal_rows(numbers: Floats, labelled: list[int]) -> list[int]:
    """Rows that total the group above them, or the one below; `labelled` are called totals."""
    last = len(numbers) - 1
    flipped = [last - at for at in reversed(labelled)]
    if labelled and (_close_groups(numbers, labelled) or _close_groups(numbers[::-1], flipped)):
        return labelled
    return _chain(numbers) or [last - at for at in reversed(_chain(numbers[::-1]))]


def _close_groups(numbers: Floats, rows: list[int]) -> bool:
    """Whether in one column half of these rows sum the rows before, or all but one average them."""
    sums = means = np.zeros(numbers.shape[1])
    for before, at in zip([-1, *rows], rows := rows[:_GROUPS_JUDGED], strict=False):
        count, total, squares = sums_of(numbers[before + 1 : at])
        row = np.where(abs(numbers[at]) < _LARGEST, numbers[at], np.nan)
        sums = sums + ((count > 1) & (total != 0) & _near(row, total, slack=10))
        means = means + ((squares * count > total**2 * 1.001) & _near(row * count, total, slack=30))
    return bool((sums * 2 >= len(rows)).any() or (means >= max(len(rows) - 1, 2)).any())


def _chain(numbers: Floats) -> list[int]:
    """Rows that each add up all the rows since the last, in more digits than chance would."""
    rows, digits = [-1], 0.0
    while len(group := numbers[rows[-1] + 1 :][:_CHAIN_ROWS, :_CHAIN_COLUMNS]) > 2:
        usable = abs(group) < _LARGEST
        before = np.cumsum(np.where(usable, group, 0), axis=0)[1:-1]
        equal = _near(group[2:], before) & (before != 0)
        if not (hits := np.flatnonzero(equal.sum(1) * 2 > usable[2:].sum(1))).size:
            break
        values = abs(before[hits[0], equal[hits[0]]])
        digits += np.log10(np.where(values % 1, 1e3, np.minimum(values, 1e3))).sum()
        rows.append(rows[-1] + 3 + int(hits[0]))
    rows, left = rows[1:], len(numbers) - 1 - rows[-1]
    if len(rows) < 2 or digits < max(12 if left > 2 else 7, 2 * len(rows)):
        return []
    grand = left and _near(numbers[rows[-1] + 1], sums_of(numbers[rows])[1]).any()
    return [*rows, rows[-1] + 1] if grand else rows


def _near(values: Floats, totals: Floats, slack: float = 1) -> Bools:
    return np.isfinite(values) & (abs(values - totals) <= slack * _ROUNDING * abs(values))
