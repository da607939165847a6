import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from lmpick.cli import main

pytest.register_assert_rewrite("reference_cases")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def need():
    """Skip a test when something outside the project is absent. In CI, fail it."""

    def need(present, what):
        if not present:
            (pytest.fail if os.environ.get("LMPICK_NO_SKIPS") else pytest.skip)(f"needs {what}")

    return need


@pytest.fixture(scope="session")
def shared(need):
    """The folder of real data and R's answers that sits beside the checkout."""
    need(SHARED.is_dir(), "../shared")
    return SHARED


@pytest.fixture
def rows():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 60))
    return pl.DataFrame({"y": 1 + a - b + noise, "a": a, "b": b, "c": c})


@pytest.fixture
def command(monkeypatch, capsys, tmp_path, rows):
    """Run the command line in a folder that holds d.csv. Gives stdout, or stderr on a failure."""
    monkeypatch.chdir(tmp_path)
    rows.write_csv("d.csv")

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["lmpick", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return err if status else out

    return command
