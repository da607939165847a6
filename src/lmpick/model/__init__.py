"""A fitted model as plain data, and the tables and tests that follow from it."""
