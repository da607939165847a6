"""The triangular factor of the rows, and least squares on it."""
