"""Sizes past which lmpick refuses, before it builds anything large."""

MAX_COLUMNS = 10_000  # design columns; their triangular factor alone takes 800 MB
MAX_FORMULA_LENGTH = 500_000  # characters
MAX_NESTING = 50  # brackets, calls, signs and powers inside one another
MAX_DEGREE = 30  # of poly()
MAX_MAGNITUDE = 1e100  # sums of squares of larger values would overflow
