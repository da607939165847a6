import itertools
from types import SimpleNamespace

import pytest

from lmpick.search.exact import driver, tree


@pytest.fixture
def ticking(monkeypatch):
    """A clock that gains a second each time that it is read, with little work in between."""

    def install(work):
        monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=itertools.count().__next__))
        monkeypatch.setattr(driver, "seconds_compiling", lambda: 0)
        monkeypatch.setattr(tree, "SLICE", work)
        monkeypatch.setattr(driver, "SHORT_WORK", 0)

    return install
