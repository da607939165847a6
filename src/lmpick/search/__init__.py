"""Searches over terms. They see the triangular factor and groups of columns, never a row."""
