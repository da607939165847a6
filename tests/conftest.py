import os
from pathlib import Path

import pytest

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
