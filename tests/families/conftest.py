import json
import shutil
import subprocess

import pytest
from families.cases import study


@pytest.fixture(scope="session")
def data():
    return study()


@pytest.fixture(scope="session")
def ask_r(need, tmp_path_factory):
    """Runs R code on the study, as `d`, and gives what it put in the list `out`."""
    need(shutil.which("Rscript"), "R")
    folder = tmp_path_factory.mktemp("r")
    study().write_csv(folder / "study.csv")

    def ask(code):
        (folder / "code.R").write_text(
            "suppressMessages({library(MASS); library(splines); library(sandwich)})\n"
            "d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)\n"
            "tight <- glm.control(1e-14, 200); out <- list()\n"
            f'{code}\ncat(jsonlite::toJSON(out, digits = NA, auto_unbox = TRUE, na = "null"))\n'
        )
        command = ["Rscript", folder / "code.R", folder / "study.csv"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout)

    return ask
