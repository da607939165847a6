"""What a family is: its likelihood, the figures that it shows, and the calls that it offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.errors import OptionError
from lmpick.linalg.solve import Solution
from lmpick.model.measures import Measure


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
    name: ClassVar[str]
    is_linear: ClassVar[bool]  # one least-squares fit is the answer, so R alone serves
    offers: ClassVar[frozenset[str]]  # the calls and criteria that not every family has
    measures: ClassVar[tuple[Measure, ...]]  # of held-out rows; cross-validation uses the first
    calibration: ClassVar[Measure]
    # What views show of `statistics`:
    summary: ClassVar[tuple[str, ...]]  # a fit's lines, with their names in braces
    in_brief: ClassVar[str]  # the same for a search's choice
    deviance_name: ClassVar[str]
    compared: ClassVar[tuple[str, ...]]  # beside the deviance, where models stand side by side
    ranked: ClassVar[tuple[str, ...]]  # likewise among the models of a search
    for_papers: ClassVar[dict[str, str]]  # by their headings, with their formats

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

    @abstractmethod
    def working(self, solution: Solution, block: Block) -> Block:
        """The rows on which the solution is a weighted least-squares fit."""

    def require(self, offer: str, what: str) -> None:
        if offer not in self.offers:
            raise OptionError(f"{what} is for least squares, and this model is {self.name}.")
