"""A fitted model's absorbed effects, as a table in which new rows look their levels up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Design
from lmpick.design.keys import JOINT, UNKNOWN, Keys
from lmpick.linalg.linked import Linked, StandIn, borrowed
from lmpick.linalg.solve import Solution


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """Each factor's effects average zero over the rows, so a new level gets none.

    Where rows fall into unconnected groups, it gets the average in the group of its other level.
    """

    levels: Sequence[Keys]
    effects: Sequence[Floats]
    groups: Sequence[Linked]
    stand_ins: Sequence[StandIn] = ()

    @staticmethod
    def of(design: Design, solution: Solution) -> "FixedEffects":
        assert design.absorption is not None and design.effects is not None
        combination = np.zeros(design.width + 1)
        combination[solution.kept], combination[-1] = -solution.shifted, 1.0
        effects = [combination @ table[:, :-1] for table in design.effects.tables]
        links = design.effects.links
        return FixedEffects(
            design.absorption.levels, effects, links.groups, links.stand_ins(effects)
        )

    def at(self, codes: Sequence[Ints]) -> Floats:
        pairs = zip(self.effects, codes, strict=True)
        each = [np.where(own == UNKNOWN, 0.0, effects[own]) for effects, own in pairs]
        each.append(borrowed(self.stand_ins, [own == UNKNOWN for own in codes], codes))
        return np.asarray(np.sum(each, axis=0))

    def unlinked(self, codes: Sequence[Ints]) -> Bools:
        """The rows with two levels that no chain of the model's rows connects."""
        found = np.zeros(len(codes[0]), dtype=np.bool_)
        for link in self.groups:
            one, other = codes[link.earlier], codes[link.later]
            known = (one != UNKNOWN) & (other != UNKNOWN)
            found |= known & (link.of_earlier[one] != link.of_later[other])
        return found

    def table(self, labels: Sequence[str], constant: float) -> pl.DataFrame:
        """The first factor holds the constant. A later one's first level in each group is zero."""
        effects = [self.effects[0] + constant, *self.effects[1:]]
        for link in reversed(self.groups):
            link.move(effects, effects[link.later][np.unique(link.of_later, return_index=True)[1]])
        return pl.concat(
            pl.select(
                factor=pl.lit(label), level=keys.labels.str.replace_all(JOINT, "_"), estimate=own
            )
            for label, keys, own in zip(labels, self.levels, map(pl.Series, effects), strict=True)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "factors": [
                {"kind": keys.kind, "levels": keys.values.to_list(), "effects": own.tolist()}
                for keys, own in zip(self.levels, self.effects, strict=True)
            ],
            "groups": [
                [link.earlier, link.of_earlier.tolist(), link.of_later.tolist()]
                for link in self.groups
            ],
            "stand_ins": [[own.factor, own.guide, own.values.tolist()] for own in self.stand_ins],
        }

    @staticmethod
    def from_json(data: dict[str, Any], count: int) -> "FixedEffects":
        levels, effects = [], []
        for _, factor in zip(range(count), data["factors"], strict=True):
            dtype = pl.String if factor["kind"] == "text" else pl.Float64
            levels.append(Keys(pl.Series(factor["levels"], dtype=dtype), factor["kind"]))
            effects.append(np.asarray_chkfinite(factor["effects"], float).reshape(len(levels[-1])))

        def groups_of(factor: int, groups: list[int]) -> Ints:
            return np.array(groups, dtype=np.int64).reshape(len(levels[factor]))

        groups = [
            Linked(earlier, later, groups_of(earlier, one), groups_of(later, other))
            for later, (earlier, one, other) in enumerate(data["groups"], 1)
        ]
        stand_ins = [
            StandIn(factor, guide, np.asarray_chkfinite(own).reshape(len(levels[guide]) + 1))
            for factor, guide, own in data.get("stand_ins", ())
        ]
        return FixedEffects(levels, effects, groups, stand_ins)
