"""What a family is: its likelihood, the figures that it shows, and the calls that it offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.response import BackTransform
from lmpick.errors import OptionError
from lmpick.model.measures import Measure

OFFERED_BY = {"firth": "the binomial family", "events": "the binomial family"}


@dataclass(frozen=True)
class Totals:
    """All that a whole model's statistics are made from."""

    n: int
    size: int  # the rank without the intercept
    intercept: bool
    df_residual: int
    deviance: float  # for least squares, the residual sum of squares
    explained: float  # the null model's deviance less that
    constant: float  # the part of the log-likelihood that no coefficient changes
    pearson: float = math.nan
    dispersion_p: float = 0.0  # of a second test, which is made if Pearson's statistic is large
    unabsorbed: float | None = None  # with absorbed factors, the total sum of squares before them
    df_separated: int = 0  # of `df_residual`, those in rows that are fitted exactly

    @property
    def df_pearson(self) -> int:
        """Separated rows add nothing to Pearson's statistic, and so must not dilute it."""
        return self.df_residual - self.df_separated


class Statistics(SimpleNamespace):
    """A family's statistics, in the order of its print. Every family has those named here."""

    n: int
    rank: int
    df_residual: int
    r_squared: float
    log_lik: float | None
    aic: float | None
    aicc: float | None
    bic: float | None


@dataclass(frozen=True)
class Family(ABC):
    """Its fields are the parameters that it estimates besides the coefficients, such as θ."""

    name: ClassVar[str]
    title: ClassVar[str]  # as "Poisson regression"
    known_dispersion: ClassVar[bool]
    inverse_link: ClassVar[BackTransform]
    mean_name: ClassVar[str]  # what it predicts, as "probability"
    ratio: ClassVar[str]  # what the exponential of a coefficient is
    is_linear: ClassVar[bool]  # one least-squares fit is the answer, so R alone serves
    offers: ClassVar[frozenset[str]]  # the calls and criteria that not every family has
    measures: ClassVar[tuple[Measure, ...]]  # of held-out rows; cross-validation uses the first
    # What views show of `statistics`:
    summary: ClassVar[tuple[str, ...]]  # a fit's lines, with their names in braces
    in_brief: ClassVar[str]  # the same for a search's choice
    deviance_name: ClassVar[str]
    compared: ClassVar[tuple[str, ...]]  # beside the deviance, where models stand side by side
    ranked: ClassVar[tuple[str, ...]]  # likewise among the models of a search
    for_papers: ClassVar[dict[str, str]]  # by their headings, with their formats

    @property
    @abstractmethod
    def calibration(self) -> Measure: ...

    @abstractmethod
    def statistics(self, totals: Totals) -> Statistics: ...

    @abstractmethod
    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """Each row's, at weight 1, for a linear predictor that includes the offset."""

    @abstractmethod
    def losses(self, y: Floats, eta: Floats, null: Floats) -> dict[str, Floats]:
        """The values for each row that the `measures` sum. `eta` has a line for each model, and
        `null` is the linear predictor of a model without predictors.
        """

    def rules_out(self, y: Floats, eta: Floats) -> Bools:
        """The responses to which a linear predictor gives next to no chance."""
        return np.zeros(len(y), dtype=np.bool_)

    def remarks(self, totals: Totals, robust: bool) -> Iterator[str]:
        """What a fit's summary must say of its assumptions."""
        return iter(())

    def compares_with(self, other: "Family") -> bool:
        """Whether their likelihoods are on one scale."""
        return self.name == other.name or "counts" in self.offers & other.offers

    def test_df(self, df_residual: int) -> float:
        """The residual degrees of freedom of its tests. Infinite ones give z and χ²."""
        return math.inf if self.known_dispersion else df_residual

    def require(self, offer: str, what: str) -> None:
        if offer not in self.offers:
            raise OptionError(
                f"{what} is for {OFFERED_BY.get(offer, 'least squares')}, "
                f"not the {self.name} family."
            )
