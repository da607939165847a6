from families.conftest import ask_r, data  # noqa: F401
