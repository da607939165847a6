"""Following the advice in a refusal, option by option, ends at the right table."""

import ast
import re

import numpy as np
import openpyxl
import pytest

import lmpick as lp
from lmpick.sources.formats import text

ADVICE = re.compile(r"\b(skip|skip_footer|drop_rows|na|units)=(\[.*?\]|'.*?'|\d+) \(--")
NAMES = ["site", "x", "y"]


def table(size, seed=0):
    x, y = np.random.default_rng(seed).normal(50, 9, (2, size)).round(2).tolist()
    return [[f"s{at % 3}", *pair] for at, pair in enumerate(zip(x, y, strict=True))]


ROWS, OTHER = table(30), table(8, seed=1)
WIDER = [[*row, 1.5, 7] for row in table(40, seed=2)]
QUESTIONS = ["Where do you live?", "How old are you?", "What do you earn?"]


@pytest.fixture(params=["csv", "xlsx", "streamed"])
def opener(request, write, tmp_path, monkeypatch):
    def opener(rows):
        if request.param == "streamed":
            monkeypatch.setattr(text, "BLOCK_BYTES", 300)
            return lambda **options: lp.scan(write(rows), batch_rows=20, **options)
        path = write(rows)
        if request.param == "xlsx":
            workbook = openpyxl.Workbook()
            for row in rows:
                workbook.active.append(row)
            workbook.save(path := tmp_path / "book.xlsx")
        return lambda **options: lp.read(path, **options)

    return opener


@pytest.fixture
def followed(opener, typed):
    """The rows after taking each refusal's first option, or the `preferred` one if it is there."""

    def followed(rows, preferred=None, **options):
        opened = opener(rows)
        for _ in range(4):
            try:
                return list(map(list, typed(opened(**options), NAMES).rows()))
            except lp.DataError as error:
                advice = ADVICE.findall(str(error))
                assert advice and "lp.read" in str(error), error
                name, value = next((one for one in advice if one[0] == preferred), advice[0])
                options[name] = ast.literal_eval(value)
        raise AssertionError(f"{options} do not settle it")

    return followed


BELOW = {
    "title": [[], ["Yearly returns"], NAMES, *OTHER],
    "title with a year": [[], ["Year", 2023], ["in", "percent"], [], NAMES, *OTHER],
    "no title": [[], NAMES, *OTHER],
    "other names": [["place", "mean", "peak"], *OTHER],
    "narrower": [[], ["Summary"], ["place", "count"], *(row[:2] for row in OTHER)],
    "wider": [[], [*NAMES, "u", "v"], *WIDER],
    "years as names": [[], ["site", 2022, 2023], *OTHER],
    "two more": [[], ["B"], NAMES, *OTHER, [], ["C"], NAMES, *OTHER],
    "totals between": [["Total", 1, 2], [], ["B"], NAMES, *OTHER],
}


@pytest.mark.parametrize("below", BELOW)
def test_a_second_table_is_cut_off(followed, below):
    assert followed([["Monthly returns"], [], NAMES, *ROWS, *BELOW[below]]) == ROWS


@pytest.mark.parametrize("below", ["title", "wider"])
def test_the_second_table_can_be_read_instead(followed, below):
    rows = [["A title\nof two lines"], [], NAMES, *ROWS[:9], [], *ROWS[9:], *BELOW[below]]
    assert followed(rows, "skip") == (OTHER if below == "title" else [row[:3] for row in WIDER])


def test_files_that_were_joined_with_their_headers(followed):
    head = [NAMES, ["", "cm", "kg"]]
    assert followed([*head, *ROWS[:9], *head, *ROWS[9:20], *head, *ROWS[20:]], "drop_rows") == ROWS


@pytest.mark.parametrize("width", [2, 3])
def test_settings_above_the_table(followed, width):
    settings = [["Fan", "Flow", "Lamp"], [4, 21, 9], [], ["Area", "Leaf", "Gain"], [6, 90, 5]]
    assert followed([*(row[:width] for row in settings), NAMES, *ROWS]) == ROWS


@pytest.mark.parametrize(
    "labels",
    [
        [["", "cm", "%"]],
        [["name", "degC", "ppm"], ["", "Avg", "Avg"]],
        [["Site", "Estimate!!Age", "Estimate!!Income"], ["", "", ""], ["", "years", "$"]],
        [QUESTIONS, ["", "years", "EUR"]],
    ],
)
def test_rows_of_units_and_labels(followed, labels):
    marked = [*ROWS[:20], ["s0", "-", 3], ["s1", 4, "?"]]
    assert followed([NAMES, *labels, *marked]) == [*ROWS[:20], ["s0", None, 3], ["s1", 4, None]]


def test_a_loggers_own_line_above_its_names_and_units(followed):
    head = [["TOA5", "Station", "CR1000", 1234, "Table1"], NAMES, ["ID", "degC", "ppm"]]
    assert followed([*head, ["", "Avg", "Max"], *ROWS]) == ROWS


def test_advice_keeps_what_the_options_already_say(followed):
    rows = [NAMES, ["", "degC", "ppm"], ["", "Avg", "Max"], *ROWS]
    assert followed(rows, drop_rows=[1, 5]) == ROWS[:2] + ROWS[3:]


def test_two_spellings_of_one_unit(followed):
    spelt = [[s, f"${x}", f"{y} {'lbs' if at % 4 else 'lb'}"] for at, (s, x, y) in enumerate(ROWS)]
    assert followed([NAMES, ["", "price", "weight"], *spelt]) == ROWS


@pytest.mark.parametrize(
    "odd", [["s0", "absent", "refused"], ["s0", "sick", "sick"], ["site", 51.5, 48.25]]
)
def test_a_row_of_words_is_no_header(write, odd):
    assert lp.read(write([NAMES, *ROWS[:9], [], odd, *ROWS[9:]])).height == 31
