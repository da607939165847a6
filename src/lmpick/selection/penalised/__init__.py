"""Procedures that shrink the coefficients: the elastic net, and the blend."""
