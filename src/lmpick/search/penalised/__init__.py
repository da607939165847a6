"""Penalised least squares, on a root of the cross-products."""
