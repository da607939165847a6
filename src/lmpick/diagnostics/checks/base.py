"""What a check is, and what it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lmpick.diagnostics.grouping import AlikeResiduals, grouping
from lmpick.diagnostics.influence import leading_rows
from lmpick.diagnostics.shape import ROWS_NAMED, ResidualShape, residual_shape
from lmpick.model.record import Model
from lmpick.passes.options import ModelOptions
from lmpick.passes.rows import Rows

ALPHA = 0.01  # for each kind of finding, shared among its tests
GRAVE = 10  # a check of lower gravity than this makes the whole model doubtful


@dataclass(frozen=True)
class Finding:
    """One thing that `Fit.check` found: its `kind`, a `message`, and what lies behind it."""

    kind: str
    message: str
    statistic: float
    p: float | None = None
    terms: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()  # labels, as in `influence`


@dataclass(frozen=True)
class Examination:
    """A model, with the passes that several checks share. Each is made on first use."""

    model: Model

    @property
    def rows(self) -> Rows:
        return self.model.data("check").rows

    @property
    def options(self) -> ModelOptions:
        return self.model.data("check").dataset.options

    @cached_property
    def shape(self) -> ResidualShape:
        return residual_shape(self.model)

    @cached_property
    def leading(self) -> pl.DataFrame:
        """The most influential rows."""
        return leading_rows(self.model, ROWS_NAMED)

    @property
    def robust(self) -> str:
        """The kind of robust error to advise. A row of leverage one leaves HC3 undefined."""
        return "HC1" if (self.leading["leverage"] == 1).any() else "HC3"

    @cached_property
    def clusters(self) -> AlikeResiduals | None:
        """Those that the model's covariance ignores."""
        return grouping(self.model) if self.options.cluster is None else None

    @property
    def covariance(self) -> str:
        """The kind in use or already advised. Clustered errors allow for unequal variance too."""
        return "clustered" if self.clusters else self.model.covariance


@dataclass(frozen=True)
class Check:
    test: Callable[[Examination], Iterable[Finding]]
    gravity: int  # the place of its findings, from 1 for the gravest
    sentence: str  # for a reader with no statistics; with {y}, {terms}, {in_terms} and {rows}
    subject: str = ""  # what the model is free of if nothing is found, as "curvature"
    needs_residuals: bool = True  # so it is not made on an exact fit
    of_the_data: bool = False  # it needs no solution, so it suits a penalised model too
    needs: str | None = None  # something that the family must offer
    possible: Callable[[Examination], bool] = lambda seen: True  # or else it is not said to be made


def p_text(p: float) -> str:
    return f"p = {p:.2g}" if p > 1e-16 else "p < 1e-16"
