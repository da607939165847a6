"""Has LibreOffice calculate `equation("excel")` for every formula function, against `predict`.

python benchmarks/excel.py
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.table import Table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from export_cases import CASES, NEW, fitted


def calculated(formulas, folder, rows):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append([*NEW.columns, *(f"case{number}" for number in range(len(formulas)))])
    # A file stores the long form of what is typed as [@[name]].
    stored = [formula.replace("[@[", "rows[[#This Row],[") for formula in formulas]
    for row in rows:
        sheet.append([*row, *stored])
    corner = f"{get_column_letter(sheet.max_column)}{sheet.max_row}"
    sheet.add_table(Table(displayName="rows", ref=f"A1:{corner}"))
    book.save(folder / "cases.xlsx")
    command = ["soffice", "--headless", "--convert-to", "xlsx", "--outdir", "done", "cases.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    done = openpyxl.load_workbook(folder / "done" / "cases.xlsx", data_only=True).active
    columns = done.iter_cols(min_col=NEW.width + 1, min_row=2, values_only=True)
    return [np.array([np.nan if isinstance(v, str) else v for v in c], float) for c in columns]


def stored_as_text(row):
    return [None if value is None else str(value) for value in row]


def main():
    warnings.simplefilter("ignore")
    fits = [(fitted(formula, options), scale) for formula, options, scale in CASES]
    formulas = [fit.equation("excel", scale=scale) for fit, scale in fits]
    with tempfile.TemporaryDirectory() as folder:
        columns = calculated(formulas, Path(folder), NEW.rows())
        of_text = calculated(formulas, Path(folder), map(stored_as_text, NEW.rows()))
    print(
        "largest relative error, rows whose missing values differ, "
        "wrong numbers when all is stored as text, characters, model"
    )
    for (fit, scale), formula, found, text in zip(fits, formulas, columns, of_text, strict=True):
        expected = fit.predict(NEW, unseen="null", scale=scale)["fit"].to_numpy()
        error = np.nanmax(np.abs(found - expected) / np.abs(expected).clip(1e-280))
        differ = np.sum(np.isnan(found) != np.isnan(expected))
        wrong = np.sum(~np.isnan(text) & ~np.isclose(text, expected, rtol=1e-9))
        print(f"{error:7.0e} {differ:3} {wrong:3} {len(formula):5} {fit.formula[:70]}")


if __name__ == "__main__":
    main()
