"""The one warning of a call to predict: which rows have no prediction, or a doubtful one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lmpick.arrays import Bools
from lmpick.errors import listing, warn
from lmpick.tables import rows_at

SHOWN = 5
# Of one row and of several. The braces take the names of columns or coefficients.
WORDS = {
    "missing": ("has", "have", "no prediction, for a missing or undefined value of {}"),
    "unseen": ("has", "have", "no prediction, for a level of {} that the fit did not see"),
    "new level": ("has", "have", "a level of {} that the fit did not see, which counts as zero"),
    "clamped": ("is", "are", "clamped to the range that the fit saw of {}"),
    "overflow": ("has", "have", "no prediction, because it is too large for a number"),
    "far": ("lies", "lie", "far outside the data that the model was fitted to"),
    "separated": (
        "is",
        "are",
        "predicted with certainty, only because the fit is separated by {}",
    ),
    "unlinked": (
        "joins",
        "join",
        "levels of {} that no rows of the fit connect; the data say nothing about such rows",
    ),
    "aliased": (
        "breaks",
        "break",
        "the dependency that aliased {}; the data say nothing about such rows",
    ),
}


@dataclass(frozen=True)
class Flagged:
    """Some rows of a batch, and the names of what is wrong with them."""

    rows: Bools
    names: Iterable[str] = ()


@dataclass
class Cautions:
    """Counts flagged rows over the batches of one call, in bounded memory."""

    read: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    first: dict[str, list[int]] = field(default_factory=dict)
    names: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, flags: dict[str, Flagged], height: int) -> None:
        for kind, flagged in flags.items():
            if len(rows := np.flatnonzero(flagged.rows) + self.read):
                self.counts[kind] = self.counts.get(kind, 0) + len(rows)
                self.first[kind] = [*self.first.get(kind, []), *rows[:SHOWN].tolist()][:SHOWN]
                self.names.setdefault(kind, {}).update(dict.fromkeys(flagged.names))
        self.read += height

    def warn(self, index: Any) -> None:
        if sentences := [self._sentence(kind, index) for kind in WORDS if kind in self.counts]:
            warn(" ".join(sentences))

    def _sentence(self, kind: str, index: Any) -> str:
        (one, several, what), count = WORDS[kind], self.counts[kind]
        rows = rows_at(self.first[kind], index, count, "new ")
        return (
            f"{rows[0].upper()}{rows[1:]} ({count:,} of {self.read:,}) "
            f"{one if count == 1 else several} {what.format(listing(sorted(self.names[kind])))}."
        )
