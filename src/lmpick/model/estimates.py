"""Estimates with their covariance: the one home of standard errors, t tests and Wald tests."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.distributions import f_p, t_critical, t_p
from lmpick.linalg.solve import back_substitute
from lmpick.linalg.triangle import RowRoot, invert, lengths
from lmpick.tables import table

DEPENDENT = 1e-10  # a singular value this small, among vectors of length 1, is rounding


class NullDistribution(Protocol):
    """Takes the place of Student's t where many statistics are judged at once."""

    def critical(self, level: float) -> float: ...

    def p(self, t: Floats) -> Floats: ...


@dataclass(frozen=True)
class WaldTest:
    df: int
    df_residual: float
    f: float
    p: float

    @property
    def figures(self) -> dict[str, float]:
        """The statistic under its name, and p."""
        return test_columns(self.f, self.df, self.df_residual) | {"p": self.p}


def test_columns(f: Any, df: Any, df_residual: float) -> dict[str, Any]:
    """F, or with infinite residual degrees of freedom the χ² that it stands for."""
    return {"f": f} if np.isfinite(df_residual) else {"chi_sq": f * df}


@dataclass(frozen=True)
class Estimates:
    """Values whose covariance is `scale² root root'`. Nothing is squared, so nothing overflows.

    A value that the data cannot identify is NaN. With no `root`, the values are uncorrelated.
    """

    values: Floats
    root: Floats | None
    df: float
    scale: float = 1.0
    # Of Q'y: a combination of length 1 with a shorter root has no error that the rows can
    # show, as the mean of one cluster has none.
    floor: float = 0.0
    # The root of a part to subtract. With two-way clusters, a variance can come out negative.
    negative: Floats | None = None

    @cached_property
    def std_errors(self) -> Floats:
        unscaled = np.ones(len(self.values)) if self.root is None else lengths(self.root.T)
        if self.negative is not None:
            less = lengths(self.negative.T)
            unscaled = np.sqrt(np.where(less < unscaled, unscaled - less, np.nan)) * np.sqrt(
                unscaled + less
            )
        return np.where(np.isnan(self.values), np.nan, self.scale * unscaled)

    @property
    def covariance(self) -> Floats:
        root = self.scale * (np.eye(len(self.values)) if self.root is None else self.root)
        with np.errstate(over="ignore"):
            less = np.zeros((len(root), 0)) if self.negative is None else self.scale * self.negative
            return root @ root.T - less @ less.T if less.size else root @ root.T

    def linear(self, combinations: Floats, values: Floats | None = None) -> "Estimates":
        """One estimate for each row. `values` are the same ones, where they are known better."""
        root = combinations if self.root is None else combinations @ self.root
        if self.floor:
            root[lengths(root.T) < self.floor * lengths(combinations.T)] = np.nan
        values = combinations @ self.values if values is None else values
        negative = None if self.negative is None else combinations @ self.negative
        return replace(self, values=values, root=root, floor=0.0, negative=negative)

    def joint(self, basis: Floats, values: Floats, given: int = 0) -> WaldTest:
        """Of Q'y: the F test that orthonormal combinations with these `values` are zero.

        The first `given` are taken to be zero already. F is NaN if the covariance is singular.
        """
        count = len(basis) - given
        if self.root is not None and count:
            triangle = self._triangle(basis)
            # The least singular value is no greater than any entry of the diagonal.
            if (
                triangle is None
                or np.abs(triangle.diagonal()).min() <= self.floor
                or not _stretches_beyond(triangle, self.floor)
            ):
                return WaldTest(count, self.df, np.nan, np.nan)
            values = back_substitute(triangle, values, transposed=True)
        with np.errstate(all="ignore"):
            t = values[given:] / self.scale
            return self._tested(t, count)

    def _triangle(self, combinations: Floats) -> Floats | None:
        """A square root of their covariance, unless that is plainly not positive definite."""
        assert self.root is not None
        if self.root.shape[1] < len(combinations):
            return None
        triangle = RowRoot.of((combinations @ self.root).T).r
        if not (np.isfinite(triangle).all() and triangle.diagonal().all()):
            return None
        if self.negative is None:
            return triangle
        less = back_substitute(triangle, combinations @ self.negative, transposed=True)
        with suppress(np.linalg.LinAlgError):
            return np.asarray(np.linalg.cholesky(np.eye(len(less)) - less @ less.T).T @ triangle)
        return None

    def take(self, places: Ints) -> "Estimates":
        root = None if self.root is None else self.root[places]
        negative = None if self.negative is None else self.negative[places]
        return replace(self, values=self.values[places], root=root, negative=negative)

    def wald(self, combinations: Floats | None = None) -> WaldTest:
        """The F test that these combinations, or else all the values, are zero.

        A combination that repeats others does not count. F is NaN if the covariance is singular.
        """
        tested = self
        if self.floor or self.negative is not None:
            basis = np.eye(len(self.values)) if combinations is None else _row_basis(combinations)
            return self.joint(basis, basis @ self.values)
        if combinations is not None:
            tested = self.linear(_row_basis(combinations))
        count = len(tested.values)
        with np.errstate(all="ignore"):
            t = tested.values / tested.std_errors
        if not np.isfinite(t).all() or not count:
            return WaldTest(count, self.df, np.nan, np.nan)
        if tested.root is not None:
            axes, sizes, _ = np.linalg.svd(_unit_rows(tested.root), full_matrices=False)
            singular = len(sizes) < count or sizes[-1] < DEPENDENT
            t = np.full(1, np.nan) if singular else t @ axes / sizes
        return self._tested(t, count)

    def _tested(self, independent: Floats, count: int) -> WaldTest:
        f = independent @ independent / count if count and self.df else np.nan
        return WaldTest(count, self.df, float(f), float(f_p(f, count, self.df)))

    def limits(self, level: float, null: NullDistribution | None = None) -> tuple[Floats, Floats]:
        critical = t_critical(level, self.df) if null is None else null.critical(level)
        return self.values - critical * self.std_errors, self.values + critical * self.std_errors

    def table(
        self, names: Sequence[str], level: float, null: NullDistribution | None = None
    ) -> pl.DataFrame:
        t, (low, high) = (
            self.values / np.where(self.std_errors > 0, self.std_errors, np.nan),
            self.limits(level, null),
        )
        return table(
            {
                "term": pl.Series(names, dtype=pl.String),
                "estimate": self.values,
                "std_error": self.std_errors,
                "t" if np.isfinite(self.df) else "z": t,
                "p": t_p(t, self.df) if null is None else null.p(t),
                "conf_low": low,
                "conf_high": high,
            }
        )


def _stretches_beyond(triangle: Floats, floor: float) -> bool:
    """Whether the least singular value exceeds the floor. The inverse bounds it more cheaply."""
    with np.errstate(all="ignore"):
        if floor * np.linalg.norm(invert(triangle)) < 1:
            return True
    return bool(np.linalg.svd(triangle, compute_uv=False)[-1] > floor)


def _unit_rows(matrix: Floats) -> Floats:
    unit: Floats = matrix / lengths(matrix.T).clip(np.finfo(np.float64).tiny)[:, None]
    return unit


def _row_basis(matrix: Floats) -> Floats:
    _, sizes, rows = np.linalg.svd(_unit_rows(matrix), full_matrices=False)
    basis: Floats = rows[sizes > DEPENDENT]
    return basis
