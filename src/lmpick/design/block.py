"""The usable rows of a batch, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.absorption import Effects, LevelSums, Placement
from lmpick.linalg.columns import Columns, Selector, joined
from lmpick.linalg.root import Root
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle

OPTIONAL = ("weights", "trials", "eta", "prior_weights")  # fields with a value for each row


@dataclass(frozen=True)
class Block:
    """Nothing is weighted yet, and there is no column of ones."""

    x: Columns
    y: Floats  # as the data have it
    response: Floats  # what least squares fits: y less the offset, or a working response
    weights: Floats | None
    offset: Floats | float
    rows: Ints  # positions in the source, from 0
    used_before: int = 0  # how many usable rows precede these
    batch: pl.DataFrame | None = None  # all rows as read, with any columns carried along
    read_before: int = 0
    placement: Placement | None = None  # among the levels of absorbed factors
    trials: Floats | None = None  # of `cbind(successes, failures)`, where y is the share
    # Of the working rows of a model that iterates:
    eta: Floats | None = None  # the linear predictor, with the offset
    prior_weights: Floats | None = None

    @staticmethod
    def stacked(blocks: "Sequence[Block]") -> "Block":
        """The rows of all, without their batches."""
        return Block(
            Columns.stacked([block.x for block in blocks]),
            np.concatenate([block.y for block in blocks]),
            np.concatenate([block.response for block in blocks]),
            joined([block.weights for block in blocks]),
            np.concatenate([np.broadcast_to(block.offset, len(block)) for block in blocks]),
            np.concatenate([block.rows for block in blocks]),
            trials=joined([block.trials for block in blocks]),
            placement=Placement.stacked([block.placement for block in blocks]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def matrix(self) -> Floats:
        """The design columns with every dummy written out, and then the response."""
        matrix = np.empty((len(self), self.x.width + 1), order="F")
        self.x.write(matrix[:, :-1])
        matrix[:, -1] = self.response
        return matrix

    def column(self, name: str) -> pl.Series:
        """A column of the data, such as a cluster, on the usable rows."""
        assert self.batch is not None
        whole = self.batch[name]
        return whole if self._places is None else whole.gather(self._places)

    @cached_property
    def _places(self) -> pl.Series | None:
        """Of the rows in the batch; None if they are all of it."""
        assert self.batch is not None
        places = self.rows - self.read_before
        every = np.array_equal(places, np.arange(len(self.batch)))
        return None if every else pl.Series(places, dtype=pl.get_index_type())

    def subset(self, rows: Selector) -> "Block":
        """Some rows, by their places in this block."""
        optional = {name: getattr(self, name) for name in OPTIONAL}
        return replace(
            self,
            x=self.x.take(rows),
            y=self.y[rows],
            response=self.response[rows],
            offset=self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset,
            rows=self.rows[rows],
            **{name: values[rows] for name, values in optional.items() if values is not None},
            placement=self.placement and self.placement.take(rows),
        )

    def select(self, columns: Sequence[int] | Ints) -> "Block":
        """With only these design columns."""
        placement = self.placement
        if placement and placement.effects:
            placement = replace(placement, effects=placement.effects.of_columns(list(columns)))
        return replace(self, x=self.x.select(columns), placement=placement)

    def working(self, response: Floats, weights: Floats | None) -> "Block":
        """The same rows, set another least-squares problem."""
        return replace(self, response=response, weights=weights)

    def take(self, rows: Ints) -> tuple[Floats, Floats | None]:
        """The matrix and the weights of some rows."""
        some = self.subset(rows)
        return some.matrix, some.weights

    def root(self, weights: Floats | None = None, response: Floats | None = None) -> Root:
        """What a pass merges on its way to the triangle. By default, of the block's own problem."""
        response = self.response if response is None else response
        return Root.of(self.x, response, self.weights if weights is None else weights)

    def triangle(self, weights: Floats | None = None, response: Floats | None = None) -> Triangle:
        triangle = self.root(weights, response).triangle
        effects = self.placement and self.placement.effects
        return effects.finished(triangle) if effects else triangle

    def level_sums(self) -> LevelSums:
        assert self.placement is not None
        return LevelSums.of(self.x, self.response, self.weights, self.placement)

    def without(self, effects: Effects) -> "Block":
        """With absorbed factors taken out. Their effects on the response join the offset."""
        assert self.placement is not None
        placement = replace(self.placement, effects=effects)
        x, effect = effects.removed(self.x, placement.codes), placement.effect
        offset, response = self.offset + effect, self.response - effect
        return replace(self, x=x, response=response, offset=offset, placement=placement)

    def absorbed_anew(self) -> "Block":
        """With the effects that these rows alone give, as a resample needs."""
        if self.placement is None or (before := self.placement.effects) is None:
            return self
        return self.without(replace(self.level_sums().effects(), lengths=before.lengths))

    def absorbed_leverage(self) -> Floats | float:
        """What absorbed factors add to each row's leverage; see `Design.require_leverage`."""
        if self.placement is None:
            return 0.0
        found = self.placement.leverage()
        return found if self.weights is None else found * self.weights

    def residuals(self, solution: Solution) -> Floats:
        fitted = solution.times(self.x, solution.shifted)
        residuals: Floats = self.response - solution.origin[-1] - fitted
        return residuals
