"""What predictions need to know of a model's rows, beyond their triangle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block, Design
from lmpick.design.response import BackTransform, SmearingSums, known_back_transform
from lmpick.linalg.solve import Solution


@dataclass(frozen=True)
class RowSummary:
    leverage: float  # the largest, with each row taken at weight 1
    smearing: SmearingSums

    def __add__(self, later: "RowSummary") -> "RowSummary":
        return RowSummary(max(self.leverage, later.leverage), self.smearing + later.smearing)


def row_summariser(design: Design, solution: Solution) -> Callable[[Block], RowSummary]:
    return partial(_summary, solution, known_back_transform(design) or BackTransform())


def leverages(whitened: Floats) -> Floats:
    found: Floats = np.einsum("ij,ij->i", whitened, whitened)
    return found


def _summary(solution: Solution, back: BackTransform, block: Block) -> RowSummary:
    return RowSummary(
        float(leverages(solution.condensed(block.x)).max()),
        back.sums(block.residuals(solution), block.weights),
    )
