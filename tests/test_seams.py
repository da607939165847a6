"""The seams that let a family or a procedure enter once."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import lmpick
from lmpick.inference.multiplicity import Tukey
from lmpick.model.estimates import Estimates
from lmpick.model.families import FAMILIES

ROOT = Path(lmpick.__file__).parent


def lines_with(pattern, *folders, outside=()):
    return [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        if not any(path.is_relative_to(ROOT / other) for other in outside)
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.search(pattern, line)
    ]


def test_views_and_front_ends_read_no_solver():
    solver = r"\.solution\b|\.triangle\b|lmpick\.linalg"
    assert lines_with(solver, "model")
    assert lines_with(solver, "show", "results", "cli") == []


def test_only_the_families_know_one_another_apart():
    names = "|".join(FAMILIES)
    classes = "|".join(type(family).__name__ for family in FAMILIES.values())
    test = (
        rf"""(==|!=|\bin|\bcase) [({{\[]?["']({names})["']"""
        r"|family\.name (==|!=|in) |family (==|is) [A-Z]{3}"
        rf"|isinstance\(.*\b({classes})\b|import .*\b({classes})\b"
    )
    assert re.search(test, 'if model.family.name == "poisson":')
    assert lines_with(test, ".", outside=["model/families"]) == []


def test_infinite_degrees_of_freedom_give_z_and_chi_squared():
    estimates = Estimates(np.array([1.0, 2.0]), np.eye(2), np.inf)
    found = estimates.table(["a", "b"], 0.95)
    assert found["p"].to_list() == pytest.approx(2 * stats.norm.sf(found["z"]))
    assert found["conf_high"][0] == pytest.approx(1 + stats.norm.ppf(0.975))
    assert estimates.wald().figures == pytest.approx({"chi_sq": 5, "p": stats.chi2.sf(5, 2)})
    expected = stats.studentized_range.sf(2.5 * 2**0.5, 4, np.inf)
    assert Tukey(6, np.inf).p(np.array([2.5]))[0] == pytest.approx(expected)
